//! The requests that the installation hides from every policy, as selectors and a match condition.

use expr::{cel::has_format, wildcard::contains_wildcard};
use serde_json::{Value, json};

use crate::{
    frontend::{
        convert::text::regex_of,
        export::{conditions, set_conditions},
    },
    lookup::lookups::Lookups,
    resource::{
        document::overlay,
        kinds::{KindSelector, Served},
        object,
    },
};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const NAME: &str = "request.?name.orValue('')";

/// The API server shows no webhook its admission configuration, and Kanon does not judge its own
/// intermediate objects or the status that it writes. Each goes with the groups that it is for.
const NEVER_JUDGED: [(&str, &str); 5] = [
    ("admissionregistration.k8s.io", "true"),
    ("reports.kyverno.io", "true"),
    ("kyverno.io", "request.resource.resource == 'updaterequests'"),
    ("kyverno.io", "request.?subResource.orValue('') == 'status'"),
    ("policies.kyverno.io", "request.?subResource.orValue('') == 'status'"),
];

/// One of `resourceFilters`.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceFilter {
    /// Each part may hold wildcards, as may the namespace and the name.
    pub kinds: KindSelector,
    /// The only groups that it is meant for, if it names a well-known kind without one.
    pub groups: Option<&'static [&'static str]>,
    /// A Namespace is filtered along with what is in it.
    pub namespace: String,
    /// The object's.
    pub name: String,
}

/// What the webhook does not judge.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exclusions {
    /// `resourceFilters`.
    pub filters: Vec<ResourceFilter>,
    /// Wildcards, of which those with a leading `!` take back what the others include.
    pub usernames: Vec<String>,
    /// The same.
    pub groups: Vec<String>,
    /// Whether some roles are excluded.
    pub by_role: bool,
    /// Namespaces that are left out besides.
    pub namespaces: Vec<String>,
    /// The webhooks'.
    pub namespace_selector: Option<api::LabelSelector>,
    /// The webhooks'.
    pub object_selector: Option<api::LabelSelector>,
    /// The webhooks', which hold for what is judged.
    pub conditions: Vec<String>,
}

impl Exclusions {
    /// Narrows a native policy and its binding by these, and by `more` match conditions.
    pub(super) fn apply(
        &self,
        policy: &mut Value,
        binding: &mut Value,
        more: impl Iterator<Item = (String, String)>,
        lookups: &dyn Lookups,
    ) {
        let (whole, partial): (Vec<_>, Vec<_>) =
            self.filters.iter().partition(|it| it.is_namespace());
        let mut namespaces: Vec<_> =
            whole.iter().map(|it| &it.namespace).chain(&self.namespaces).collect();
        namespaces.sort();
        namespaces.dedup();
        let by_name = json!({"key": NAME_LABEL, "operator": "NotIn", "values": namespaces});
        let by_name = (!namespaces.is_empty()).then_some(by_name);
        narrow(binding, "namespaceSelector", requirements(&self.namespace_selector).chain(by_name));
        narrow(binding, "objectSelector", requirements(&self.object_selector));

        let rules = object::items(policy, "/spec/matchConstraints/resourceRules");
        let own = NEVER_JUDGED
            .iter()
            .filter(|(group, _)| rules.iter().any(|it| has(it, "/apiGroups", group)));
        let own = own.map(|(group, test)| format!("request.resource.group == '{group}' && {test}"));
        let users = [
            has_any(&self.usernames, "[request.userInfo.?username.orValue('')]"),
            has_any(&self.groups, "request.userInfo.?groups.orValue([])"),
        ];
        let filtered = partial.iter().filter_map(|it| it.test(rules, lookups));
        let hidden: Vec<_> = users.into_iter().flatten().chain(own).chain(filtered).collect();
        let judged = (!hidden.is_empty()).then(|| format!("!({})", hidden.join(" || ")));
        let added = judged.into_iter().chain(self.conditions.iter().cloned());
        let stated: Vec<_> = conditions(policy, &["spec", "matchConditions"]).collect();
        let added = added.map(|it| ("kanon.io/not-excluded".to_owned(), it));
        if let Some(spec) = policy.get_mut("spec").and_then(Value::as_object_mut) {
            set_conditions(spec, stated.into_iter().chain(added).chain(more));
        }
    }
}

impl ResourceFilter {
    /// Whether it hides one namespace whole, which a selector does at less cost than a condition.
    fn is_namespace(&self) -> bool {
        let KindSelector { group, version, kind, subresource, .. } = &self.kinds;
        [group, version, kind, subresource, &self.name].iter().all(|it| *it == "*")
            && has_format("dns1123Label", &self.namespace)
    }

    /// The CEL that holds for its requests, unless none of them meets the resource rules.
    fn test(&self, rules: &[Value], lookups: &dyn Lookups) -> Option<String> {
        let KindSelector { group, version, kind, subresource, .. } = &self.kinds;
        let mut tests = vec![
            glob("request.resource.group", group),
            glob("request.resource.version", version),
            glob("request.?subResource.orValue('')", subresource),
        ];
        if kind != "*" {
            // A request for a subresource does not tell its parent's kind.
            let parents = KindSelector { subresource: String::new(), ..self.kinds.clone() };
            let mut served = lookups.served(&parents).unwrap_or_default();
            served.retain(|it| {
                self.groups.is_none_or(|groups| groups.contains(&it.gvk.group.as_str()))
                    && parents.names(&it.gvk)
                    && rules.iter().any(|rule| may_meet(rule, it))
            });
            let mut names: Vec<_> =
                served.iter().map(|it| format!("{}/{}", it.gvk.group, it.plural)).collect();
            names.sort();
            names.dedup();
            names.first()?;
            let resource = "request.resource.group + '/' + request.resource.resource";
            tests.push(Some(format!("{resource} in {}", json!(names))));
        }
        let mut place =
            all([glob("request.?namespace.orValue('')", &self.namespace), glob(NAME, &self.name)]);
        if self.namespace != "*" && (self.name == "*" || self.name.is_empty()) {
            let is_namespace =
                "request.resource.group == '' && request.resource.resource == 'namespaces'";
            place = format!(
                "({place} || {})",
                all([Some(is_namespace.into()), glob(NAME, &self.namespace)])
            );
        }
        Some(all(tests.into_iter().chain([Some(place).filter(|it| it != "true")])))
    }
}

fn all(tests: impl IntoIterator<Item = Option<String>>) -> String {
    tests
        .into_iter()
        .flatten()
        .reduce(|a, b| format!("{a} && {b}"))
        .unwrap_or_else(|| "true".into())
}

/// `None` if it always holds.
fn glob(text: &str, pattern: &str) -> Option<String> {
    (pattern != "*").then(|| match contains_wildcard(pattern) {
        true => format!("{text}.matches({})", json!(format!("(?s)^{}$", regex_of(pattern)))),
        false => format!("{text} == {}", json!(pattern)),
    })
}

fn has_any(patterns: &[String], names: &str) -> Option<String> {
    let any = |patterns: Vec<&str>| {
        let tests = patterns.iter().map(|it| all([glob("it", it)]));
        tests.reduce(|a, b| format!("{a} || {b}")).map(|test| format!("{names}.exists(it, {test})"))
    };
    let included = any(patterns.iter().map(String::as_str).collect())?;
    let taken_back = any(patterns.iter().filter_map(|it| it.strip_prefix('!')).collect());
    Some(all([Some(included), taken_back.map(|it| format!("!{it}"))]))
}

fn has(rule: &Value, field: &str, wanted: &str) -> bool {
    let listed = object::items(rule, field).iter().filter_map(Value::as_str);
    listed.filter_map(|it| it.split('/').next()).any(|it| it == "*" || it == wanted)
}

fn may_meet(rule: &Value, served: &Served) -> bool {
    has(rule, "/apiGroups", &served.gvk.group) && has(rule, "/resources", &served.plural)
}

fn requirements(selector: &Option<api::LabelSelector>) -> impl Iterator<Item = Value> {
    let api::LabelSelector { match_labels, match_expressions } =
        selector.clone().unwrap_or_default();
    let labels = match_labels.into_iter().flatten();
    let labels =
        labels.map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}));
    labels.chain(match_expressions.into_iter().flatten().map(|it| json!(it)))
}

fn narrow(binding: &mut Value, selector: &str, more: impl Iterator<Item = Value>) {
    let stated =
        object::items(binding, &format!("/spec/matchResources/{selector}/matchExpressions"));
    let all: Vec<_> = stated.iter().cloned().chain(more).collect();
    if !all.is_empty() {
        overlay(
            binding,
            &json!({"spec": {"matchResources": {selector: {"matchExpressions": all}}}}),
        );
    }
}
