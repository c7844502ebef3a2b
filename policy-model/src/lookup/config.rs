//! The installation's settings that bear on evaluation.

/// The installation's settings that bear on evaluation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The registry of an image that names none.
    pub default_registry: String,
    /// Whether `images` shows that registry.
    pub default_registry_mutation: bool,
    /// The bytes that one rule's context entries may hold; 0 for no limit.
    pub max_context_size: usize,
    /// The memory that one rule's clones for one trigger may take; 0 for no limit.
    pub max_cloned_bytes: usize,
    /// Whether namespaced policies and exceptions may call services.
    pub http_in_namespaced_policies: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            default_registry: expr::image::DEFAULT_REGISTRY.into(),
            default_registry_mutation: true,
            max_context_size: 2 << 20,
            max_cloned_bytes: 0,
            http_in_namespaced_policies: false,
        }
    }
}

impl Config {
    pub(crate) fn shown_registry(&self) -> &str {
        if self.default_registry_mutation { &self.default_registry } else { "" }
    }
}
