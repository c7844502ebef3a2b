//! An API server that holds several native policies at once, each in force for one group of users.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};

use e2e::*;
use policy_model::{Gvk, LookupError, Lookups, Request};

use super::items;

/// They would refuse or hold objects for what else is stored, such as a Pod's ServiceAccount.
const PLUGINS_OFF: &str = "ServiceAccount,Priority,RuntimeClass,PodSecurity,LimitRanger,\
    ResourceQuota,StorageObjectInUseProtection,PersistentVolumeClaimResize,DefaultTolerationSeconds";

const SENTINEL: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: sentinel}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [podtemplates]}]
  validations: [{expression: 'false'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: sentinel}
spec: {policyName: sentinel, validationActions: [Deny]}
";

pub struct Server {
    pub cluster: Cluster,
    /// What discovery lists, by API version.
    resources: Mutex<HashMap<String, Value>>,
    /// `None` for a name that the server refuses.
    namespaces: Mutex<HashMap<String, Option<Arc<Value>>>>,
}

impl Server {
    pub fn start() -> Result<Self> {
        let cluster = Cluster::without_controllers()?;
        cluster.restart_api_server_with(&format!("--disable-admission-plugins={PLUGINS_OFF}"))?;
        Ok(Self { cluster, resources: Mutex::default(), namespaces: Mutex::default() })
    }

    /// Serves the custom kinds of these requests: by their definitions, or else with any fields.
    pub fn define<'r>(
        &self,
        known: &[Value],
        requests: impl Iterator<Item = &'r Request>,
    ) -> Result<()> {
        let mut wanted = BTreeMap::new();
        for request in requests.filter(|it| it.sub_resource.is_empty()) {
            let Gvk { group, version, kind } = &request.kind;
            let is_custom =
                group.contains('.') && !group.ends_with(".k8s.io") || group == "autoscaling.k8s.io";
            if is_custom && !request.resource.resource.is_empty() {
                wanted.entry((group, kind)).or_insert((version, request));
            }
        }
        for ((group, kind), (version, request)) in wanted {
            let is_it =
                |it: &&Value| it["spec"]["group"] == *group && it["spec"]["names"]["kind"] == *kind;
            let mut definition = known.iter().find(is_it).cloned().unwrap_or_else(|| {
                let mut open = open_crd(group, version, kind);
                let plural = &request.resource.resource;
                open["metadata"]["name"] = format!("{plural}.{group}").into();
                open["spec"]["names"]["plural"] = plural.as_str().into();
                open
            });
            definition["spec"]["conversion"] = json!({"strategy": "None"});
            let name = text(&definition, "/metadata/name");
            if self.cluster.find("CustomResourceDefinition", name)?.is_none() {
                self.cluster.apply_object(&definition)?;
                self.resources.lock().unwrap().clear();
            }
        }
        Ok(())
    }

    /// The entry of discovery for the request's resource, if it is served.
    pub fn resource(&self, request: &Request) -> Result<Option<Value>> {
        let root = root(request);
        let mut known = self.resources.lock().unwrap();
        if !known.contains_key(&root) {
            let listed = self.cluster.api().send("GET", &root, &[], "")?.json();
            known.insert(root.clone(), listed.unwrap_or_default());
        }
        let is_it = |it: &&Value| match request.sub_resource.as_str() {
            "" => it["kind"] == request.kind.kind && !text(it, "/name").contains('/'),
            _ => it["name"] == request.resource.resource,
        };
        Ok(items(&known[&root], "/resources").iter().find(is_it).cloned())
    }

    /// Moves the request into a namespace with these labels, if it has any. Each set has its own.
    pub fn place(&self, request: &mut Request, labels: &Value) -> Result<()> {
        let mut labels = labels.as_object().cloned().unwrap_or_default();
        labels.remove("kubernetes.io/metadata.name");
        if labels.is_empty() || request.kind.kind == "Namespace" {
            return Ok(());
        }
        let labels = Value::from(labels);
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&labels);
        request.namespace = format!("{:.40}-{hash:x}", request.namespace);
        let namespace = request.namespace.clone();
        set_metadata(request, "namespace", &namespace);
        self.namespace_with(&request.namespace, labels).map(drop)
    }

    pub fn has_namespace(&self, name: &str) -> bool {
        let is_built_in =
            ["default", "kube-system", "kube-public", "kube-node-lease"].contains(&name);
        is_built_in || self.namespaces.lock().unwrap().get(name).is_some_and(Option::is_some)
    }

    /// Creates the namespace if it is new.
    pub fn namespace_named(&self, name: &str) -> Result<Option<Arc<Value>>> {
        self.namespace_with(name, json!({}))
    }

    fn namespace_with(&self, name: &str, labels: Value) -> Result<Option<Arc<Value>>> {
        let mut known = self.namespaces.lock().unwrap();
        if !known.contains_key(name) {
            let metadata = json!({"name": name, "labels": labels});
            let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
            let reply = self.cluster.post(&object, "")?;
            let stored = match reply.status {
                409 => Some(self.cluster.get("Namespace", name)?),
                422 => None,
                _ => Some(reply.json()?),
            };
            known.insert(name.into(), stored.map(Arc::new));
        }
        Ok(known[name].clone())
    }

    /// Puts each set of policies in force for its group, in place of those before.
    pub fn enforce(&self, sets: &[(String, &[Value])]) -> Result<()> {
        for kind in ["validatingadmissionpolicybindings", "validatingadmissionpolicies"] {
            let path = format!("/apis/admissionregistration.k8s.io/v1/{kind}");
            self.cluster.api().send("DELETE", &path, &[], "")?.text()?;
        }
        let last = format!("sentinel-{:08x}", rand::random::<u32>());
        let sentinel = documents(SENTINEL)?;
        for (group, documents) in sets.iter().chain([&(last.clone(), &sentinel[..])]) {
            for document in *documents {
                self.cluster.post(&confined(document.clone(), group), "")?.text()?;
            }
        }
        // The server learns of policies in the order of their creation.
        let probe = json!({
            "metadata": {"name": "probe"},
            "template": {"spec": {"containers": [{"name": "a", "image": "a"}]}},
        });
        let headers = [
            ("content-type", "application/json"),
            ("impersonate-user", "probe"),
            ("impersonate-group", "system:masters"),
            ("impersonate-group", &last),
        ];
        eventually(|| {
            let path = "/api/v1/namespaces/default/podtemplates?dryRun=All";
            let reply = self.cluster.api().send("POST", path, &headers, probe.to_string())?;
            ensure!(reply.body.contains(&last), "not in force yet: {}", reply.body);
            Ok(())
        })
    }
}

/// Changes a field in whichever of the request's objects has it.
pub fn set_metadata(request: &mut Request, field: &str, text: &str) {
    let mut old = request.old_object.get().clone();
    for object in [&mut request.object, &mut old] {
        if let Some(value) = object.pointer_mut(&format!("/metadata/{field}")) {
            *value = text.into();
        }
    }
    request.old_object = old.into();
}

/// The path of the request's API version.
pub fn root(request: &Request) -> String {
    match request.resource.group.as_str() {
        "" => format!("/api/{}", request.resource.version),
        group => format!("/apis/{group}/{}", request.resource.version),
    }
}

/// A policy that holds only for a group, or its binding. Other users can store what it denies.
fn confined(mut document: Value, group: &str) -> Value {
    for pointer in ["/metadata/name", "/spec/policyName"] {
        if let Some(name) = document.pointer_mut(pointer) {
            *name = format!("{}.{group}", name.as_str().unwrap()).into();
        }
    }
    if document["kind"] == "ValidatingAdmissionPolicy" {
        let own =
            json!({"name": "trial", "expression": format!("'{group}' in request.userInfo.groups")});
        let conditions = [&[own], items(&document, "/spec/matchConditions")].concat();
        document["spec"]["matchConditions"] = conditions.into();
    }
    document
}

impl Lookups for Server {
    fn namespace(&self, name: &str) -> Result<Arc<Value>, LookupError> {
        self.namespace_named(name).unwrap().ok_or_else(|| LookupError::Failed(name.into()))
    }
}
