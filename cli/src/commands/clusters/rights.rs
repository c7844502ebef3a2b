//! What Kanon's account may do in a guest: the chart's rules for users' objects, and no writes to
//! those but what is asked for.

use anyhow::{Result, bail, ensure};
use cluster::{Catalog, Resource};
use serde_json::{Value, json};

use crate::output::warn;

const READ: &str = "get list watch";
const ALL: &str = "get list watch create update patch delete";
const WEBHOOKS: &str = "admissionregistration.k8s.io";

/// The group, resources and verbs.
const CORE: [[&str; 3]; 11] = [
    ["", "namespaces configmaps", READ],
    ["apiextensions.k8s.io", "customresourcedefinitions", READ],
    ["apiregistration.k8s.io", "apiservices", "list watch"],
    ["", "events", "create patch"],
    ["events.k8s.io", "events", "create patch"],
    ["authorization.k8s.io", "subjectaccessreviews", "create"],
    ["rbac.authorization.k8s.io", "roles rolebindings clusterroles clusterrolebindings", READ],
    // RBAC cannot hold a creation to a name.
    [
        WEBHOOKS,
        "mutatingwebhookconfigurations validatingwebhookconfigurations",
        "get list watch create",
    ],
    ["reports.kyverno.io", "ephemeralreports clusterephemeralreports", ALL],
    ["wgpolicyk8s.io", "policyreports clusterpolicyreports", ALL],
    ["openreports.io", "reports clusterreports", ALL],
];

/// For look-ups and scans. `view` is empty unless a controller manager fills it, from the second.
pub const VIEW_ROLES: [&str; 2] = ["view", "system:aggregate-to-view"];

fn rule([group, resources, verbs]: [&str; 3]) -> Value {
    let words = |text: &str| Value::from_iter(text.split(' '));
    json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)})
}

pub fn core(guest: &str) -> Vec<Value> {
    let own = |resource: &str, names: &[&str]| {
        let names = Value::from_iter(names.iter().map(|it| format!("kanon-{guest}-{it}")));
        let verbs = ["update", "patch", "delete"];
        json!({"apiGroups": [WEBHOOKS], "resources": [resource], "resourceNames": names, "verbs": verbs})
    };
    let own = [
        own("mutatingwebhookconfigurations", &["mutating"]),
        own("validatingwebhookconfigurations", &["validating", "pods", "ttl"]),
    ];
    CORE.map(rule).into_iter().chain(own).collect()
}

/// One `--allow`.
#[derive(Clone)]
pub struct Grant {
    /// A plural or a kind.
    name: String,
    group: Option<String>,
    /// With its slash.
    subresource: String,
    verbs: String,
}

impl Grant {
    /// Reads `RESOURCE[.GROUP][/SUBRESOURCE][=VERB,...]`.
    pub fn parse(text: &str) -> Result<Self> {
        let (resource, verbs) = match text.split_once('=') {
            Some((resource, verbs)) => (resource.trim(), verbs.split(',').map(str::trim).collect()),
            None => (text.trim(), Vec::from_iter(ALL.split(' '))),
        };
        let known = format!("{ALL} deletecollection bind escalate");
        for verb in &verbs {
            ensure!(
                known.split(' ').any(|it| it == *verb),
                "{verb:?} is none of the verbs {known}"
            );
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-./*".contains(c);
        ensure!(
            resource.starts_with(|c: char| c.is_ascii_alphabetic() || c == '*')
                && resource.chars().all(is_plain),
            "give one resource, such as secrets or jobs.batch"
        );
        let (resource, subresource) =
            resource.split_at(resource.find('/').unwrap_or(resource.len()));
        let (name, group) =
            resource.split_once('.').map_or((resource, None), |(name, it)| (name, Some(it.into())));
        Ok(Self {
            name: name.into(),
            group,
            subresource: subresource.into(),
            verbs: verbs.join(" "),
        })
    }

    /// RBAC takes any name, so a misspelt one would grant nothing and say nothing.
    pub fn rule(&self, catalog: &Catalog) -> Result<Value> {
        let Self { name, group, subresource, verbs } = self;
        let is_meant = |it: &&Resource| {
            it.preferred
                && !it.plural.contains('/')
                && [&it.plural, &it.kind].iter().any(|it| it.eq_ignore_ascii_case(name))
                && group.as_ref().is_none_or(|group| *group == it.group)
        };
        let meant: Vec<_> = catalog.resources.iter().filter(is_meant).collect();
        let core = meant.iter().find(|it| it.group.is_empty());
        let (plural, group) = match (core, meant.as_slice(), group) {
            (Some(it), ..) | (_, [it], _) => (&it.plural, &it.group),
            (_, [], Some(group)) => {
                if name != "*" {
                    warn(format_args!("the cluster does not serve {name}.{group} now"));
                }
                (name, group)
            }
            (_, [], None) => bail!("--allow: the cluster has no {name}; write RESOURCE.GROUP"),
            _ => bail!("--allow: several groups have {name}; write RESOURCE.GROUP"),
        };
        Ok(rule([group, &format!("{plural}{subresource}"), verbs]))
    }
}
