//! The flags for look-ups.

use std::time::Duration;

use clap::Args;
use outbound::DEFAULT_BLOCKLIST;

use crate::config::duration;

/// Flags that govern what policies may fetch.
#[derive(Args, Clone, Debug)]
#[command(rename_all = "camelCase")]
pub struct Lookups {
    /// Largest reply to an API or service call, in bytes; 0 for no limit
    #[arg(long = "maxAPICallResponseLength", default_value_t = 2_000_000)]
    pub max_api_call_response_length: usize,
    /// Longest wait for an API or service call; 0 for no limit but the request's own
    #[arg(long, default_value = "30s", value_parser = duration)]
    pub api_call_timeout: Duration,
    /// Most memory for the lists and replies that rules read, and again for GlobalContextEntries and for each guest's followed objects, in bytes; 0 for no limit
    #[arg(long, default_value_t = 64 << 20)]
    pub max_lookup_bytes: usize,
    /// Most GlobalContextEntries held; 0 for no limit
    #[arg(long, default_value_t = 0)]
    pub max_global_context_entries: usize,
    /// Let namespaced policies and exceptions call services
    #[arg(long = "allowHTTPInNamespacedPolicies", env = "FLAG_ENABLE_HTTP_IN_NAMESPACED_POLICIES")]
    pub allow_http_in_namespaced_policies: bool,
    /// Addresses, ranges and host names that calls to services and registries may not reach
    #[arg(long, env = "FLAG_HTTP_BLOCKLIST", value_delimiter = ',', default_value = DEFAULT_BLOCKLIST)]
    pub http_blocklist: Vec<String>,
    /// URL prefixes to which service calls are confined, if any are given
    #[arg(long, env = "FLAG_HTTP_ALLOWLIST", value_delimiter = ',')]
    pub http_allowlist: Vec<String>,
    /// Whether a call that posts, and so might change something, fails instead.
    #[arg(skip)]
    pub posts: Posts,
    /// Flags for registries and signatures.
    #[command(flatten)]
    pub images: images::Options,
}

impl Lookups {
    /// The client for services and registries. It fails on a bad entry in the block or allow list.
    pub fn outbound(&self) -> anyhow::Result<outbound::Client> {
        let filter = outbound::Filter::new(&self.http_blocklist, &self.http_allowlist);
        Ok(outbound::Client::new(filter?))
    }
}

/// The POST requests that rules may send. Any other might write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Posts {
    #[default]
    All,
    AccessReviews,
    None,
}

impl Default for Lookups {
    fn default() -> Self {
        Self {
            max_api_call_response_length: 10_000_000,
            api_call_timeout: Duration::from_secs(30),
            max_lookup_bytes: 0,
            max_global_context_entries: 0,
            allow_http_in_namespaced_policies: false,
            http_blocklist: DEFAULT_BLOCKLIST.split(',').map(String::from).collect(),
            http_allowlist: Vec::new(),
            posts: Posts::All,
            images: Default::default(),
        }
    }
}
