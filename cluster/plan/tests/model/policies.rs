//! The policies of a history, and what each means, worked out without the engine.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock, Mutex},
};

use policy_model::{Policy, PolicySet, object};
use serde_json::{Value, json};

use crate::store::Store;

/// What decides which ConfigMaps a Service gets, in its own namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// One for each of its slots.
    Slots,
    /// The same, by a GeneratingPolicy.
    CelSlots,
    /// One for each name that a look-up with a `default` gives.
    Directory,
    Clone,
    CloneList,
    CelCloneList,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub form: Form,
    /// The start of each name, or the namespace of the sources.
    pub prefix: &'static str,
    pub text: &'static str,
    /// The label that a Service needs.
    pub gate: &'static str,
    pub synchronizes: bool,
    pub orphans: bool,
}

impl Variant {
    /// Whether its objects stay when it is removed.
    pub fn leaves_behind(self) -> bool {
        self.orphans || !self.synchronizes || self.clones_stay()
    }

    pub fn clones_stay(self) -> bool {
        matches!(self.form, Form::Clone | Form::CloneList)
    }

    pub fn matches(self, trigger: &Value) -> bool {
        object::label(trigger, self.gate) == Some("yes")
    }

    /// The `data` of each object, by its name.
    pub fn wants(self, trigger: &Value, store: &Store) -> BTreeMap<String, Value> {
        let Self { form, prefix, text, .. } = self;
        let made = |name: &str| (format!("{prefix}-{name}"), json!({ "text": text }));
        let sources =
            store.within("ConfigMap", prefix).map(|it| (object::name(it), it["data"].clone()));
        match form {
            _ if !self.matches(trigger) => BTreeMap::new(),
            Form::Slots | Form::CelSlots => object::items(trigger, "/spec/slots")
                .iter()
                .filter_map(Value::as_str)
                .map(made)
                .collect(),
            Form::Directory => store.directory.iter().map(|it| made(it)).collect(),
            Form::Clone => sources
                .filter(|(name, _)| *name == "left-a")
                .map(|(_, data)| (format!("{prefix}-a"), data))
                .collect(),
            Form::CloneList | Form::CelCloneList => {
                sources.map(|(name, data)| (name.into(), data)).collect()
            }
        }
    }

    pub fn compiled(self) -> Arc<PolicySet> {
        static SETS: LazyLock<Mutex<HashMap<Variant, Arc<PolicySet>>>> =
            LazyLock::new(Mutex::default);
        let compile = || {
            Arc::new(PolicySet::new(vec![Policy::compile(&self.document()).unwrap().into()], &[]))
        };
        SETS.lock().unwrap().entry(self).or_insert_with(compile).clone()
    }

    pub fn document(self) -> Value {
        let Self { form, prefix, text, gate, synchronizes, orphans } = self;
        let namespace = "{{ request.namespace }}";
        let each = |list| {
            json!({ "foreach": [{
            "list": list, "apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace,
            "name": format!("{prefix}-{{{{ element }}}}"), "data": { "data": { "text": text } },
        }] })
        };
        let cel = |objects: String| {
            json!({
                "apiVersion": "policies.kyverno.io/v1", "kind": "GeneratingPolicy", "metadata": { "name": "p" },
                "spec": {
                    "evaluation": {
                        "synchronize": { "enabled": synchronizes }, "generateExisting": { "enabled": true },
                        "orphanDownstreamOnPolicyDelete": { "enabled": orphans },
                    },
                    "matchConstraints": {
                        "resourceRules": [{ "apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"], "operations": ["CREATE", "UPDATE"] }],
                        "objectSelector": { "matchLabels": { gate: "yes" } },
                    },
                    "generate": [{ "expression": format!("generator.Apply(object.metadata.namespace, {objects})") }],
                },
            })
        };
        let mut generate = match form {
            Form::Slots => each("request.object.spec.slots"),
            Form::Directory => each("directory"),
            Form::Clone => json!({
                "apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": format!("{prefix}-a"),
                "clone": { "namespace": prefix, "name": "left-a" },
            }),
            Form::CloneList => {
                json!({ "namespace": namespace, "cloneList": { "namespace": prefix, "kinds": ["v1/ConfigMap"] } })
            }
            Form::CelCloneList => {
                return cel(format!("[resource.List('v1', 'configmaps', '{prefix}')]"));
            }
            Form::CelSlots => {
                return cel(format!(
                    "object.spec.slots.map(it, {{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), \
                     'metadata': dyn({{'name': '{prefix}-' + it}}), 'data': dyn({{'text': '{text}'}})}})"
                ));
            }
        };
        generate["synchronize"] = synchronizes.into();
        generate["generateExisting"] = true.into();
        generate["orphanDownstreamOnPolicyDelete"] = orphans.into();
        let lookup =
            json!({ "name": "directory", "apiCall": { "urlPath": "/directory", "default": [] } });
        json!({
            "apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": { "name": "p" },
            "spec": { "rules": [{
                "name": "r", "generate": generate,
                "context": Vec::from_iter((form == Form::Directory).then_some(lookup)),
                "match": { "any": [{ "resources": { "kinds": ["Service"], "selector": { "matchLabels": { gate: "yes" } } } }] },
            }] },
        })
    }
}
