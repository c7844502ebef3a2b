//! Compiles policies and evaluates them.
