//! What the autoscaler needs from a cloud: offerings, launches and typed errors.
