//! What every controller needs. A binary's `main` is one call of [`run`], which hands it a [`Context`].
//!
//! The modules are independent of each other but for the [`Client`]. Objects are plain JSON throughout.

mod access;
mod client;
mod discovery;
mod events;
mod exceptions;
pub mod flags;
mod leader;
mod lookups;
mod native;
pub mod outcomes;
pub mod permissions;
mod policies;
mod process;
pub mod reports;
mod resource;
mod server_clock;
mod settings;
pub mod telemetry;
pub mod watch;

pub use access::Access;
pub use client::{Client, Error};
pub use discovery::{Catalog, Discovery};
pub use events::{Event, Events};
pub use exceptions::StoredException;
pub use images;
pub use leader::{BACKGROUND_LEASE, micro_time};
pub use lookups::{GlobalContext, Session, Sources};
pub use policies::{Policies, Snapshot, Stored};
pub use policy_model::object;
pub use process::{Component, Context, Readiness, env, run};
pub use resource::Resource;
pub use settings::{Settings, WebhookSettings};
pub use telemetry::{metrics, server::listen};
