//! Runs Kanon against Kubernetes' own binaries, on loopback and without root.
//!
//! [`Cluster`] is a control plane. [`Kanon`] installs the chart into one and stands in for the
//! kubelet: it runs each binary with its Deployment's arguments, environment and token.
//! A [`Guest`] is a further control plane that such an installation serves.
//! Every call blocks, and every process ends with its cluster, even if the caller is killed.
//!
//! ```no_run
//! let mut kanon = Kanon::start("admissionController: {replicas: 2}")?;
//! kanon.apply_policy(POLICY)?;
//! assert_contains(kanon.refusal(BAD_POD)?, "denied the request");
//! kanon.kill(Component::Background);
//! eventually(|| kanon.get("ConfigMap", "team-a/settings"))?;
//! ```

mod binaries;
mod cluster;
mod component;
mod endpoint;
mod expect;
mod guest;
mod host;
mod isolation;
mod kanon;
mod manifest;

pub use anyhow::{Context, Result, bail, ensure};
pub use binaries::{binary, binary_dir, build_static, cargo, shipped};
pub use cluster::Cluster;
pub use cluster::audit::Write;
pub use component::{Component, NAMESPACE};
pub use endpoint::{Endpoint, Reply, block_on};
pub use expect::{assert_contains, consistently, eventually, eventually_within};
pub use guest::Guest;
pub use host::command::output;
pub use host::files::{copy_dir, project, read, shared};
pub use host::programs::program;
pub use host::sandbox::ProcessGroup;
pub use isolation::{isolated, name_host};
pub use kanon::Kanon;
pub use kanon::launch::Launch;
pub use kanon::replica::Replica;
pub use manifest::{documents, is_ready, open_crd, text};
pub use serde_json::{Value, json};
