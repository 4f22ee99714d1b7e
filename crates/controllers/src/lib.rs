//! The control loops that carry out plans and see nodes through their life.
