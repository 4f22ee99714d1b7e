//! A price list that refreshes itself, survives outages and remembers stock-outs.
