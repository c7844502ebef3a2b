//! A running controller: its flags and settings, its Events, its turn as leader, and its start and end.

mod context;
mod events;
pub mod flags;
mod leader;
mod probes;
mod process;
mod settings;
mod tls;

pub use self::{
    context::{Context, Guest, Home},
    events::{Event, Events},
    leader::{BACKGROUND_LEASE, lead},
    probes::{Readiness, listen},
    process::{Component, run},
    settings::{Settings, WebhookSettings},
};
