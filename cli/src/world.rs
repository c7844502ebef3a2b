//! What stands in for a cluster, or reads one. It may use `input` and `output`.
//!
//! - `kinds`, `store` and `mocks` stand in for a cluster.
//! - `live`, `installation`, `guests` and `planning` read one.
//! - `sources` answers the engine's look-ups from both, and `definitions` those for schemas.

pub mod definitions;
pub mod guests;
pub mod installation;
pub mod kinds;
pub mod live;
pub mod mocks;
mod planning;
pub mod sources;
pub mod store;
