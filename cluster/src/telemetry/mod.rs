//! Logs, metrics and traces. To add a metric, see [`metrics`].

mod collector;
mod exposure;
mod flags;
pub(crate) mod logs;
pub mod metrics;
mod series;
pub(crate) mod traces;

pub(crate) use self::collector::Collector;
pub use self::flags::Flags;
