//! The expression languages, through the crate's public interface.
#![cfg(test)]

mod cel;
mod formats;
mod jmespath;
mod jmespath_suite;
mod packed;
mod robustness;
mod templates;
