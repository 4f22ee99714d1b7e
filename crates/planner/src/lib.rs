//! Turns a cluster snapshot into the cheapest plan, with no I/O.
