//! `matchConstraints`, in the form that the API server takes.

use api::cel::{MatchResources, NamedRuleWithOperations as ResourceRule};
use expr::wildcard::contains_wildcard;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    frontend::convert::refusal::{Obstacle, Refusal},
    resource::selector,
};

const SUBRESOURCES: [&str; 2] = ["ephemeralcontainers", "resize"];

#[derive(Clone)]
pub(super) struct Constraints(MatchResources);

/// The operations on Pods that a policy names.
#[derive(Clone, Copy)]
pub(super) struct PodOperations {
    pub create: bool,
    pub update: bool,
}

impl Constraints {
    /// Those of a spec, confined to `namespace` if there is one.
    pub fn read(spec: &Value, namespace: Option<&str>) -> Result<Self, Refusal> {
        let source = spec.get("matchConstraints").unwrap_or(&Value::Null);
        let stated = MatchResources::deserialize(source)
            .map_err(|error| Refusal::new(Obstacle::Invalid, error));
        stated.and_then(|it| Self::new(it, namespace)).map_err(|it| it.at("matchConstraints"))
    }

    fn new(mut stated: MatchResources, namespace: Option<&str>) -> Result<Self, Refusal> {
        let selectors = [
            ("namespaceSelector", &stated.namespace_selector),
            ("objectSelector", &stated.object_selector),
        ];
        for (field, selector) in selectors {
            if !selector.as_ref().is_none_or(selector::is_native) {
                return Err(Refusal::new(Obstacle::Feature, "a wildcard in a selector").at(field));
            }
        }
        let lists = [
            ("resourceRules", &mut stated.resource_rules),
            ("excludeResourceRules", &mut stated.exclude_resource_rules),
        ];
        for (field, rules) in lists {
            for (index, rule) in rules.iter_mut().flatten().enumerate() {
                normalize(rule).map_err(|it| it.at(format_args!("{field}[{index}]")))?;
            }
        }
        let Some(namespace) = namespace else { return Ok(Self(stated)) };
        // A selector lets every cluster-scoped object through.
        let rules = stated.resource_rules.get_or_insert_default();
        rules.retain(|rule| rule.scope.as_deref() != Some("Cluster"));
        rules.iter_mut().for_each(|rule| rule.scope = Some("Namespaced".into()));
        if rules.is_empty() {
            let construct = "a namespaced policy for cluster-scoped objects";
            return Err(Refusal::new(Obstacle::Feature, construct).at("resourceRules"));
        }
        let selector = stated.namespace_selector.get_or_insert_default();
        selector.match_expressions.get_or_insert_default().push(api::LabelSelectorRequirement {
            key: "kubernetes.io/metadata.name".into(),
            operator: "In".into(),
            values: Some(vec![namespace.into()]),
        });
        Ok(Self(stated))
    }

    pub fn render(&self) -> Value {
        json!(self.0)
    }

    /// Those for the subresources that Kanon judges by the rules for Pods, if there are any.
    pub fn for_pod_subresources(&self) -> Option<(Self, PodOperations)> {
        let included = || self.0.resource_rules.iter().flatten();
        let names =
            |subresource, operation| included().any(|it| covers(it, subresource, operation));
        let operations = PodOperations { create: names("", "CREATE"), update: names("", "UPDATE") };
        let unnamed = SUBRESOURCES.into_iter().filter(|it| !names(it, "UPDATE"));
        let resources: Vec<_> = unnamed.map(|it| format!("pods/{it}")).collect();
        let derive = |rule: &ResourceRule| ResourceRule {
            api_groups: Some(vec![String::new()]),
            api_versions: Some(vec!["v1".into()]),
            operations: Some(vec!["UPDATE".into()]),
            resources: Some(resources.clone()),
            ..rule.clone()
        };
        let for_pods = included().filter(|it| covers(it, "", "CREATE") || covers(it, "", "UPDATE"));
        let rules: Vec<_> = for_pods.map(derive).collect();
        if rules.is_empty() || resources.is_empty() {
            return None;
        }
        let exclude = |rule: &ResourceRule| {
            let has = |is_named: bool, operation| !is_named || covers(rule, "", operation);
            match has(operations.create, "CREATE") && has(operations.update, "UPDATE") {
                true => derive(rule),
                false => rule.clone(),
            }
        };
        let excluded = self.0.exclude_resource_rules.as_ref();
        let constraints = MatchResources {
            resource_rules: Some(rules),
            exclude_resource_rules: excluded.map(|rules| rules.iter().map(exclude).collect()),
            ..self.0.clone()
        };
        Some((Self(constraints), operations))
    }
}

/// Whether the rule is for this operation on Pods, or on one of their subresources.
fn covers(rule: &ResourceRule, subresource: &str, operation: &str) -> bool {
    let has = |list: &Option<Vec<String>>, wanted: &str| {
        list.iter().flatten().any(|it| it == "*" || it == wanted)
    };
    let target = format!("pods/{subresource}");
    has(&rule.api_groups, "")
        && has(&rule.api_versions, "v1")
        && has(&rule.operations, operation)
        && rule.scope.as_deref() != Some("Cluster")
        && rule.resources.iter().flatten().any(|it| includes(it, &target))
}

/// Whether one entry of `resources` has all that another has.
fn includes(wide: &str, narrow: &str) -> bool {
    let (resource, subresource) = wide.split_once('/').unwrap_or((wide, ""));
    let other = narrow.split_once('/').unwrap_or((narrow, ""));
    ["*", other.0].contains(&resource) && ["*", other.1].contains(&subresource)
}

/// The API server needs operations, and refuses a list in which a wildcard repeats another entry.
fn normalize(rule: &mut ResourceRule) -> Result<(), Refusal> {
    let wildcard =
        |text: &str| Refusal::new(Obstacle::Feature, format_args!("the wildcard {text}"));
    let names = rule.resource_names.get_or_insert_default();
    if names.iter().any(|it| it == "*") {
        names.clear();
    }
    if let Some(name) = names.iter().find(|it| contains_wildcard(it)) {
        return Err(wildcard(name).at("resourceNames"));
    }
    names.sort();
    names.dedup();
    rule.resource_names.take_if(|it| it.is_empty());
    rule.operations.take_if(|it| it.is_empty());
    let lists = [
        ("apiGroups", &mut rule.api_groups),
        ("apiVersions", &mut rule.api_versions),
        ("operations", &mut rule.operations),
        ("resources", &mut rule.resources),
    ];
    for (field, list) in lists {
        let list = list.get_or_insert_with(|| vec!["*".into()]);
        let is_partial = |it: &&String| it.split('/').any(|it| it != "*" && contains_wildcard(it));
        if let Some(entry) = list.iter().find(is_partial) {
            return Err(wildcard(entry).at(field));
        }
        let all = list.clone();
        list.retain(|own| !all.iter().any(|other| other != own && includes(other, own)));
    }
    Ok(())
}
