apiVersion: v2
name: karpenter-provider-hetzner
description: Karpenter for Hetzner Cloud, in Rust. Turns pending pods into the cheapest servers that fit.
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [karpenter, hetzner, autoscaling]
