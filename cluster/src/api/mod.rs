//! The API server.
//!
//! Kanon's own objects go through `kube::Api` and are followed by a [`Watch`], on kube-runtime.
//! Users' objects are of any kind and size, so they stay JSON and are listed and followed by a [`Query`].

mod access;
mod backoff;
mod catalog;
mod change;
mod client;
mod discovery;
mod document;
mod error;
mod lanes;
mod multiplexed;
mod paging;
mod query;
mod quota;
mod resource;
mod server_clock;
mod transport;
mod watch;

pub use self::{
    access::Access,
    backoff::Backoff,
    catalog::Catalog,
    change::{Change, key},
    client::{Client, JSON},
    discovery::Discovery,
    document::{Document, Metadata, Parser, pack},
    error::{Error, Found},
    query::{Query, WatchEvent},
    quota::Quota,
    resource::{Resource, Scope},
    server_clock::micro_time,
    watch::Watch,
};
