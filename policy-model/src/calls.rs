//! Who may call services, and which registries a policy's own text names.

use crate::{Config, Exception, Invalid, Needs, Policy, compile::Compiler};

const NO_SERVICES: &str = "calls to services are not allowed in namespaced policies or in \
    exceptions without --allowHTTPInNamespacedPolicies";

/// That of whoever may have written the text that makes a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Privilege {
    /// Whoever may write in one namespace: the author of a namespaced policy or of an exception.
    #[default]
    Tenant,
    Cluster,
}

impl Privilege {
    /// Checks a call to a service, by whichever way it goes.
    pub(crate) fn check_service(self, config: &Config) -> Result<(), String> {
        match self == Self::Tenant && !config.http_in_namespaced_policies {
            true => Err(NO_SERVICES.into()),
            false => Ok(()),
        }
    }

    fn check_needs(self, needs: Needs, field: &str, config: &Config) -> Result<(), Invalid> {
        let ways = "apiCall.service, http, a proxy subresource or a TUF mirror";
        let checked = if needs.service { self.check_service(config) } else { Ok(()) };
        checked.map_err(|cause| Invalid::new(field, format_args!("it uses {ways}: {cause}")))
    }
}

impl Policy {
    pub(crate) fn privilege(&self) -> Privilege {
        if self.kind.namespaced { Privilege::Tenant } else { Privilege::Cluster }
    }

    /// Refuses a policy whose text shows a call that it would not be let make.
    pub fn check_calls(&self, config: &Config) -> Result<(), Invalid> {
        let check = |rule: &crate::Rule| {
            let field = Some(rule.field()).filter(|it| !it.is_empty()).unwrap_or("spec");
            self.privilege().check_needs(rule.needs, field, config)
        };
        self.rules.iter().try_for_each(check)
    }
}

impl Exception {
    /// As [`Policy::check_calls`].
    pub fn check_calls(&self, config: &Config) -> Result<(), Invalid> {
        Privilege::Tenant.check_needs(self.needs, "spec.matchConditions", config)
    }
}

impl Compiler {
    /// Notes the registry that an image, a repository or a pattern for them spells out.
    pub fn name_registry(&mut self, reference: &str) {
        let Some((host, _)) = reference.trim().split_once('/') else { return };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-:[]".contains(c);
        if self.privilege == Privilege::Cluster && host.chars().all(is_plain) {
            self.registries.insert(host.into());
        }
    }
}

/// Whether the API server would pass a request for this path on to a Service or a Pod.
pub(crate) fn is_proxied(path_and_query: &str) -> bool {
    let path = path_and_query.split('?').next().unwrap_or_default();
    let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    matches!(
        *segments,
        ["api", _, "namespaces", _, _, _, "proxy", ..]
            | ["apis", _, _, "namespaces", _, _, _, "proxy", ..]
    )
}
