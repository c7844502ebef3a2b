//! End-to-end tests against a real API server, one file per behaviour.
#![cfg(test)]

mod conformance;
mod crds;
mod harness;
