//! In which clusters a policy's rules apply, and an exception counts.

use serde_json::Value;

use crate::{
    language::invalid::Invalid,
    policy::{compiled::Policy, exception::Exception, rule::Rule},
    resource::{
        cluster::{Cluster, Clusters},
        object,
    },
    runtime::rule_info::Action,
};

/// How much of a policy applies in a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Whole,
    /// It has rules that write or delete stored objects too, and those do not apply.
    AdmissionRules,
    Absent,
}

fn writes(rule: &Rule) -> bool {
    matches!(rule.action(), Action::Generate | Action::MutateExisting | Action::Delete)
}

impl Clusters {
    /// `is_tenants` is true of a namespaced policy, and of an exception that is confined.
    pub(crate) fn check(&self, is_tenants: bool) -> Result<(), Invalid> {
        let cause = match self {
            Self::Unstated => return Ok(()),
            _ if is_tenants => "what belongs to one namespace applies only in the home cluster",
            Self::Selected(_) => return Ok(()),
            Self::Unreadable(cause) => cause,
        };
        Err(Invalid::new(format_args!("metadata.annotations[{}]", Self::ANNOTATION), cause))
    }

    /// Whether rules that write or delete apply; `None` if the annotation cannot be read.
    fn invite(&self, cluster: &Cluster) -> Option<bool> {
        match self {
            Self::Unstated => Some(cluster.guest().is_none()),
            Self::Selected(selector) => Some(selector.matches(cluster.labels())),
            Self::Unreadable(_) => None,
        }
    }
}

impl Policy {
    pub fn presence(&self, cluster: &Cluster) -> Presence {
        let clusters = if self.stays_home { &Clusters::Unstated } else { &self.clusters };
        match clusters.invite(cluster) {
            Some(true) => Presence::Whole,
            _ if self.stays_home || matches!(clusters, Clusters::Selected(_)) => Presence::Absent,
            _ if self.rules.iter().all(writes) => Presence::Absent,
            _ if self.rules.iter().any(writes) => Presence::AdmissionRules,
            _ => Presence::Whole,
        }
    }

    /// Whether no selector can take it to a guest.
    pub fn stays_home(&self) -> bool {
        self.stays_home
    }

    /// Whether one of its rules applies in a cluster.
    pub fn applies(&self, rule: &Rule, cluster: &Cluster) -> bool {
        match self.presence(cluster) {
            Presence::Whole => true,
            Presence::AdmissionRules => !writes(rule),
            Presence::Absent => false,
        }
    }

    /// Whether it is [`Presence::AdmissionRules`] in some cluster.
    pub fn may_apply_in_part(&self) -> bool {
        self.presence(&Cluster::new("", [])) == Presence::AdmissionRules
    }

    /// What is left of it where it is [`Presence::AdmissionRules`].
    pub fn into_admission_rules(mut self) -> Self {
        self.rules.retain(|rule| !writes(rule));
        self
    }

    /// Whether a stored policy says for certain that it is not to write in a cluster.
    pub fn stays_out_of(document: &Value, cluster: &Cluster) -> bool {
        let is_local = !object::namespace(document).is_empty();
        let clusters = if is_local { Clusters::Unstated } else { Clusters::of(document) };
        clusters.invite(cluster) == Some(false)
    }
}

impl Exception {
    pub fn counts_in(&self, cluster: &Cluster) -> bool {
        match &self.clusters {
            Clusters::Unstated if self.tenant.is_none() => true,
            clusters => clusters.invite(cluster) == Some(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Presence::*, *};

    #[test]
    fn only_a_selector_takes_rules_that_write_to_a_guest() {
        let rule = |name: &str, body: Value| json!({ "name": name, "match": { "resources": { "kinds": ["Secret"] } }, name: body });
        let deny = rule("validate", json!({ "deny": {} }));
        let generate =
            rule("generate", json!({ "apiVersion": "v1", "kind": "Namespace", "name": "a" }));
        let both = json!([deny, generate]);
        let clusters = [Cluster::default(), Cluster::new("a", [("env".into(), "edge".into())])];
        for (kind, rules, selector, expected) in [
            ("ClusterPolicy", json!([deny]), None, [Whole, Whole]),
            ("ClusterPolicy", json!([generate]), None, [Whole, Absent]),
            ("ClusterPolicy", both.clone(), None, [Whole, AdmissionRules]),
            ("ClusterPolicy", both.clone(), Some("env=edge"), [Absent, Whole]),
            ("ClusterPolicy", both.clone(), Some("kanon.io/cluster=home"), [Whole, Absent]),
            ("ClusterPolicy", both, Some("env: edge"), [AdmissionRules, AdmissionRules]),
            ("Policy", json!([deny]), None, [Whole, Absent]),
            ("Policy", json!([deny]), Some("env=edge"), [Whole, Absent]),
        ] {
            let document = json!({
                "apiVersion": "kyverno.io/v1", "kind": kind, "spec": { "rules": rules },
                "metadata": { "name": "p", "annotations": { Clusters::ANNOTATION: selector } },
            });
            let policy = Policy::compile_stored(&document).unwrap();
            assert_eq!(clusters.each_ref().map(|it| policy.presence(it)), expected, "{document}");
        }
    }
}
