//! The Values and UserInfo files: what a request would carry besides its object.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::{Context, Result};
use policy_model::{
    Cluster, Given, Gvk, Operation, Policy, Roles, Rule, Served, UserInfo, document,
};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny},
};
use serde_json::{Map, Value, json};

use crate::input::{clusters::Described, files};

const OPERATION: &str = "request.operation";

/// Values by their dotted paths.
type Variables = BTreeMap<String, Value>;

/// What a request would carry besides its object, and stand-ins for look-ups.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Values {
    /// `cli.kyverno.io/v1alpha1`.
    #[serde(rename = "apiVersion")]
    #[schemars(with = "Value")]
    _api_version: IgnoredAny,
    /// `Value` or `Values`.
    #[serde(rename = "kind")]
    #[schemars(with = "Value")]
    _kind: IgnoredAny,
    /// Its name and the like.
    #[serde(rename = "metadata")]
    #[schemars(with = "Value")]
    _metadata: IgnoredAny,
    /// Variables for every policy, by their dotted paths.
    global_values: Variables,
    /// Variables for single policies.
    policies: Vec<ForPolicy>,
    /// The labels of namespaces.
    namespace_selector: Vec<NamespaceLabels>,
    /// Whole Namespace objects.
    namespaces: Vec<Value>,
    /// The subresources that some resources stand for.
    subresources: Vec<Subresource>,
    /// The cluster in which the resources are judged; without it, home.
    #[serde(deserialize_with = "cluster")]
    #[schemars(with = "Option<Described>")]
    pub cluster: Arc<Cluster>,
    /// From `--set`, which goes before the rest.
    #[serde(skip)]
    overrides: Variables,
}

fn cluster<'de, D: Deserializer<'de>>(source: D) -> Result<Arc<Cluster>, D::Error> {
    let described = Option::<Described>::deserialize(source)?.map(Described::into_cluster);
    Ok(described.transpose().map_err(D::Error::custom)?.unwrap_or_default().into())
}

/// The values for one policy.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ForPolicy {
    /// Its name.
    name: String,
    /// Variables by resource.
    resources: Vec<Named>,
    /// Variables by rule.
    rules: Vec<Named>,
}

/// The values for one resource or rule.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Named {
    /// Its name.
    name: String,
    /// Variables by their dotted paths.
    values: Variables,
    /// Variables with one value for each element of a foreach.
    foreach_values: BTreeMap<String, Vec<Value>>,
}

/// The labels of one namespace.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct NamespaceLabels {
    /// Its name.
    name: String,
    /// Its labels.
    labels: Map<String, Value>,
}

/// A subresource that resources stand for.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Subresource {
    /// The resource that has it.
    parent_resource: ApiResource,
    /// The subresource, with a name such as `pods/exec`.
    subresource: ApiResource,
}

/// A resource as discovery lists it.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct ApiResource {
    /// Its name.
    name: String,
    /// Its group, version and kind.
    #[serde(flatten)]
    #[schemars(with = "BTreeMap<String, Value>")]
    gvk: Gvk,
}

impl Values {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        path.map_or_else(|| Ok(Self::default()), |path| files::read_one(path)?.parse())
    }

    /// Takes a `name=value` argument.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let (name, value) = assignment
            .split_once('=')
            .with_context(|| format!("--set {assignment}: expected name=value"))?;
        self.overrides.insert(name.trim().into(), value.trim().into());
        Ok(())
    }

    pub fn has_variables(&self) -> bool {
        !(self.global_values.is_empty() && self.policies.is_empty() && self.overrides.is_empty())
    }

    fn of_policy(&self, policy: &Policy) -> impl Iterator<Item = &ForPolicy> {
        self.policies
            .iter()
            .filter(|entry| entry.name == policy.name() || entry.name == policy.key())
    }

    /// The variables for a policy and resource, those that win last.
    fn layers(&self, policy: &Policy, resource: &str) -> impl Iterator<Item = &Variables> {
        let resources = self.of_policy(policy).flat_map(|entry| &entry.resources);
        let own = resources.filter(move |entry| entry.name == resource).map(|entry| &entry.values);
        [&self.global_values].into_iter().chain(own).chain([&self.overrides])
    }

    pub fn operation(&self, policy: &Policy, resource: &str) -> Result<Operation> {
        match self.layers(policy, resource).filter_map(|layer| layer.get(OPERATION)).last() {
            None => Ok(Operation::Create),
            Some(name) if name == "" => Ok(Operation::Create),
            Some(name) => name.as_str().and_then(Operation::parse).with_context(|| {
                format!("{OPERATION} is {name}, and not CREATE, UPDATE, DELETE or CONNECT")
            }),
        }
    }

    /// Writes the values for `request.object` into the object, so that matching sees them too.
    pub fn amend(&self, policy: &Policy, resource: &str, object: &mut Value) {
        for (path, value) in self.layers(policy, resource).flatten() {
            if let Some(path) = path.strip_prefix("request.object.") {
                assign(object, path, value);
            }
        }
    }

    pub fn given(&self, policy: &Policy, rule: &Rule, resource: &str) -> Given {
        let mut given = Given::default();
        let shared = self.layers(policy, resource).flatten().filter(|(path, _)| *path != OPERATION);
        shared.for_each(|(path, value)| assign(&mut given.variables, path, value));
        let rules = self.of_policy(policy).flat_map(|entry| &entry.rules);
        for entry in rules.filter(|entry| names_rule(&entry.name, rule)) {
            entry.values.iter().for_each(|(path, value)| assign(&mut given.variables, path, value));
            for (path, values) in &entry.foreach_values {
                for (index, value) in values.iter().enumerate() {
                    assign(given.by_element.entry(index).or_default(), path, value);
                }
            }
        }
        given
    }

    pub fn namespace(&self, name: &str) -> Option<Value> {
        let whole =
            self.namespaces.iter().find(|object| document::metadata(object, "name") == name);
        let labelled = self.namespace_selector.iter().find(|entry| entry.name == name);
        whole.cloned().or_else(|| labelled.map(|entry| namespace(name, &entry.labels)))
    }

    /// The subresource that an object of this kind is sent to, if the file declares one.
    pub fn subresource(&self, kind: &Gvk) -> Option<Served> {
        let declared = self.subresources.iter().find(|entry| entry.subresource.gvk == *kind)?;
        let (plural, subresource) = declared.subresource.name.split_once('/')?;
        Some(Served {
            gvk: declared.parent_resource.gvk.clone(),
            plural: plural.into(),
            namespaced: true,
            subresource: subresource.into(),
            subresource_kind: Some(kind.clone()),
        })
    }
}

pub fn namespace(name: &str, labels: &Map<String, Value>) -> Value {
    let mut labels = labels.clone();
    labels.insert("kubernetes.io/metadata.name".into(), name.into());
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

/// Whether `name` is the rule's, or that of the rule that it was generated from.
pub fn names_rule(name: &str, rule: &Rule) -> bool {
    matches!(rule.name().strip_suffix(name), Some("" | "autogen-" | "autogen-cronjob-"))
}

/// Sets a dotted path, in which a key that holds dots is quoted.
fn assign(mut target: &mut Value, path: &str, value: &Value) {
    let mut quoted = false;
    let keys = path.split(|c| {
        quoted ^= c == '"';
        c == '.' && !quoted
    });
    for key in keys {
        if !target.is_object() {
            *target = json!({});
        }
        let Value::Object(map) = target else { return };
        target = map.entry(key.trim_matches('"')).or_insert(Value::Null);
    }
    match (target, value) {
        (Value::Object(map), Value::Object(more)) => map.extend(more.clone()),
        (target, value) => *target = value.clone(),
    }
}

/// Who sends the requests.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct User {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    #[serde(rename = "metadata")]
    _metadata: IgnoredAny,
    #[serde(rename = "synchronize")]
    _synchronize: IgnoredAny,
    roles: Vec<String>,
    cluster_roles: Vec<String>,
    pub user_info: UserInfo,
}

impl User {
    pub fn read(path: Option<&Path>) -> Result<Option<Self>> {
        path.map(|path| files::read_one(path)?.parse()).transpose()
    }

    pub fn roles(&self) -> Roles {
        Roles { roles: self.roles.clone(), cluster_roles: self.cluster_roles.clone() }
    }
}
