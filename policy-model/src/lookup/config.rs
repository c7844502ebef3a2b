//! The installation's settings that bear on evaluation.

use std::sync::Arc;

use crate::{lookup::eval_error::EvalError, resource::cluster::Cluster};

/// The installation's settings that bear on evaluation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The registry of an image that names none.
    pub default_registry: String,
    /// Whether `images` shows that registry.
    pub default_registry_mutation: bool,
    /// The bytes that one rule's context entries may hold; 0 for no limit.
    pub max_context_size: usize,
    /// The memory for looked-up data, of which a rule's copies may take a part; 0 for no limit.
    pub max_lookup_bytes: usize,
    /// Whether namespaced policies and exceptions may call services.
    pub http_in_namespaced_policies: bool,
    /// The cluster whose requests and objects are judged.
    pub cluster: Arc<Cluster>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default_registry: expr::image::DEFAULT_REGISTRY.into(),
            default_registry_mutation: true,
            max_context_size: 2 << 20,
            max_lookup_bytes: 0,
            http_in_namespaced_policies: false,
            cluster: Arc::default(),
        }
    }
}

impl Config {
    /// Unpacks a listed object, unless it is heavier than one that is read by name may be.
    pub(crate) fn unpack(&self, object: &expr::Packed) -> Result<serde_json::Value, EvalError> {
        let what = format_args!("the object {}", object.text_at(&["metadata", "name"]));
        self.check_copies(what, object.unpacked_weight(), 2).map(|()| object.unpack())
    }

    /// Refuses copies of stored objects that take more than this fraction of the memory for look-ups.
    pub(crate) fn check_copies(
        &self,
        what: impl std::fmt::Display,
        bytes: usize,
        fraction: usize,
    ) -> Result<(), EvalError> {
        match self.max_lookup_bytes / fraction {
            limit @ 1.. if bytes > limit => Err(format!(
                "{what} may take at most {limit} bytes; select fewer, or raise --maxLookupBytes"
            )
            .into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn shown_registry(&self) -> &str {
        if self.default_registry_mutation { &self.default_registry } else { "" }
    }
}
