//! Karpenter for Hetzner Cloud: turns pending pods into the cheapest servers that fit.

fn main() {}
