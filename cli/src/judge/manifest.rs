//! The Test file, and the inputs that it names.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use policy_model::{ObjectRef, Operation, Policy, Rule};
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    input::{
        document::Document,
        files,
        load::{self, Policies},
        values::{User, Values, names_rule},
    },
    judge::Subject,
    output::warn,
    world::{
        mocks::{self, Mocks},
        sources::World,
    },
};

const RESULTS: [&str; 5] = ["pass", "fail", "warn", "error", "skip"];

/// A test: policies, resources, and the results that are expected.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Manifest {
    /// `cli.kyverno.io/v1alpha1`.
    #[serde(rename = "apiVersion")]
    #[schemars(with = "Value")]
    _api_version: IgnoredAny,
    /// `Test`.
    #[serde(rename = "kind")]
    #[schemars(with = "Value")]
    _kind: IgnoredAny,
    /// Its name and the like.
    metadata: Value,
    /// Older place of `metadata.name`.
    #[serde(rename = "name")]
    #[schemars(with = "Value")]
    _name: IgnoredAny,
    /// The files of the policies, which mutate in this order.
    policies: Vec<String>,
    /// The files of PolicyExceptions.
    exceptions: Vec<String>,
    /// The files of the resources to judge.
    resources: Vec<String>,
    /// A file of JSON that is no Kubernetes object.
    json_payload: Option<String>,
    /// Several such files.
    json_payloads: Vec<String>,
    /// Not supported.
    envoy_payloads: Vec<String>,
    /// Not supported.
    http_payloads: Vec<String>,
    /// The files of the objects that mutate-existing rules may change.
    target_resources: Vec<String>,
    /// The files of the parameters of admission policies.
    param_resources: Vec<String>,
    /// The files of the objects that rules may look up.
    cluster_resources: Vec<String>,
    /// A Context file, with objects and images that rules may look up.
    context: Option<String>,
    /// A Values file.
    variables: Option<String>,
    /// What a Values file would hold.
    values: Option<Values>,
    /// A UserInfo file.
    userinfo: Option<String>,
    /// Replies to calls.
    api_call_responses: Vec<mocks::Call>,
    /// The data of GlobalContextEntries.
    global_context_entries: Vec<mocks::Entry>,
    /// What is expected.
    pub results: Vec<Expectation>,
}

/// The result that one rule must give for some resources.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("additionalProperties" = false, "patternProperties" = {
    "^is.*Policy$": {"type": "boolean", "description": "Has no effect: the policy's kind says the same."},
    "^(status|patchedResource)$": {"type": "string", "description": "Older names of result and patchedResources."},
}))]
pub struct Expectation {
    /// The policy, as `name` or `namespace/name`.
    pub policy: String,
    /// The rule, which also stands for its autogen rules.
    pub rule: String,
    /// The kind of the resources.
    pub kind: String,
    /// The resources, as `name` or `namespace/name`.
    pub resources: Vec<String>,
    /// Resources by type, where a name is not enough.
    pub resource_specs: Vec<ResourceSpec>,
    /// The operation of the request.
    #[schemars(with = "Option<policy_model::api::Operation>")]
    pub operation: Option<Operation>,
    /// What the rule must give.
    #[serde(alias = "status")]
    #[schemars(extend("enum" = RESULTS))]
    pub result: String,
    /// The file of the objects after mutation.
    #[serde(alias = "patchedResource")]
    pub patched_resources: Option<String>,
    /// The file of the generated object.
    pub generated_resource: Option<String>,
    /// Several such files.
    pub generated_resources: Vec<String>,
    /// The file of the object that is cloned.
    clone_source_resource: Option<String>,
    /// Whether a name that no resource has fails the test.
    pub fail_on_missing_resources: bool,
    /// Flags such as `isValidatingPolicy`.
    #[serde(flatten)]
    #[schemars(skip)]
    others: BTreeMap<String, IgnoredAny>,
}

/// Resources by type and name. A field that is left out stands for any.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ResourceSpec {
    /// The API group.
    group: String,
    /// The API version.
    version: String,
    /// The kind of the resources.
    kind: String,
    /// The namespace.
    namespace: String,
    /// The name.
    pub name: String,
    /// Has no effect.
    #[serde(rename = "subresource")]
    #[schemars(with = "Value")]
    _subresource: IgnoredAny,
}

impl ResourceSpec {
    pub fn names(&self, object: &ObjectRef) -> bool {
        let gvk = object.gvk();
        let parts = [&self.group, &self.version, &self.kind, &self.namespace, &self.name];
        let actual = [&gvk.group, &gvk.version, &gvk.kind, &object.namespace, &object.name];
        parts.into_iter().zip(actual).all(|(wanted, actual)| wanted.is_empty() || wanted == actual)
    }
}

impl Expectation {
    pub fn names_policy(&self, policy: &Policy) -> bool {
        match (self.policy.split_once('/'), policy.namespace()) {
            (Some((namespace, name)), own) => {
                policy.name() == name && own.is_none_or(|own| own == namespace)
            }
            (None, _) => policy.name() == self.policy,
        }
    }

    pub fn names_rule(&self, rule: &Rule) -> bool {
        self.rule.is_empty() || rule.name().is_empty() || names_rule(&self.rule, rule)
    }
}

/// Whether an entry of `resources` names the object.
pub fn is_named(object: &ObjectRef, name: &str) -> bool {
    object.name == name
        || name.split_once('/').is_some_and(|(namespace, name)| {
            // Kyverno puts even an object without a namespace into `default`.
            object.name == name
                && (object.namespace == namespace
                    || (object.namespace.is_empty() && namespace == "default"))
        })
}

/// What a test applies, and to what.
pub struct Inputs {
    pub policies: Policies,
    pub subjects: Vec<Subject>,
    pub targets: Vec<ObjectRef>,
    pub world: World,
}

impl Manifest {
    pub const FILE_NAME: &str = "kyverno-test.yaml";
    /// An annotation that makes a test strict, and fails it for an expected object that is not written.
    pub const EXACT: &str = "kanon.io/exact";

    pub fn is_exact(&self) -> bool {
        self.metadata
            .get("annotations")
            .and_then(|it| it.get(Self::EXACT))
            .is_some_and(|it| it == "true")
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(
            self.envoy_payloads.is_empty() && self.http_payloads.is_empty(),
            "Envoy and HTTP authorization payloads are not supported: Kanon judges Kubernetes objects and JSON"
        );
        for (index, expected) in self.results.iter().enumerate() {
            // Flags such as `isValidatingPolicy` only repeat the policy's kind.
            let is_kind_flag = |key: &&String| key.starts_with("is") && key.ends_with("Policy");
            if let Some(key) = expected.others.keys().find(|key| !is_kind_flag(key)) {
                bail!("results[{index}]: unknown field `{key}`");
            }
            ensure!(
                RESULTS.contains(&expected.result.as_str()),
                "results[{index}].result: {:?} is not pass, fail, warn, error or skip",
                expected.result
            );
        }
        Ok(())
    }

    pub fn load(&self, folder: &Path) -> Result<Inputs> {
        let mut policies = Policies::default();
        for names in [&self.policies, &self.exceptions] {
            let paths: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
            policies.add(files::read_all(&paths)?)?;
        }
        self.load_for(policies, folder)
    }

    /// The same with other policies than it names.
    pub fn load_for(&self, policies: Policies, folder: &Path) -> Result<Inputs> {
        let path = |name: &Option<String>| {
            name.as_ref().filter(|it| !it.is_empty()).map(|it| folder.join(it))
        };
        let paths =
            |names: &[String]| names.iter().map(|name| folder.join(name)).collect::<Vec<PathBuf>>();
        let objects = |names: &[String]| load::resources(files::read_all(&paths(names))?);

        let mut world = World {
            values: self
                .values
                .clone()
                .map_or_else(|| Values::read(path(&self.variables).as_deref()), Ok)?,
            user: User::read(path(&self.userinfo).as_deref())?,
            store_is_complete: !self.cluster_resources.is_empty() || self.context.is_some(),
            mocks: Mocks::new(&self.api_call_responses, &self.global_context_entries, folder)?,
            ..World::default()
        };
        let mut stored = [paths(&self.cluster_resources), paths(&self.param_resources)].concat();
        stored.extend(path(&self.context));
        stored.extend(
            self.results.iter().filter_map(|expected| path(&expected.clone_source_resource)),
        );
        stored.iter().try_for_each(|file| world.store.add_file(file))?;

        let mut resources = load::located_resources(files::read_all(&paths(&self.resources))?)?;
        let mut targets = objects(&self.target_resources)?;
        resources.iter().for_each(|it| world.store.kinds.define(&it.value));
        (resources.iter_mut().map(|it| &mut it.value))
            .chain(&mut targets)
            .for_each(|object| world.store.kinds.default_namespace(object));
        let target_references = targets.iter().map(ObjectRef::of).collect();
        world.store.add(targets);
        world.store.add(resources.iter().map(|it| it.value.clone()).collect());

        let mut subjects = Vec::<Subject>::new();
        for Document { value, origin } in resources {
            let subject = Subject { origin: Some(origin), ..Subject::resource(value) };
            if subjects.iter().any(|other| other.reference == subject.reference) {
                warn(format_args!(
                    "{}: only the first {} is tested",
                    folder.display(),
                    subject.reference
                ));
            } else {
                subjects.push(subject);
            }
        }
        for name in self.json_payload.iter().chain(&self.json_payloads) {
            let Document { value, origin } = files::read_one(&folder.join(name))?;
            subjects.push(Subject { origin: Some(origin), ..Subject::payload(name, value) });
        }
        Ok(Inputs { policies, subjects, targets: target_references, world })
    }
}
