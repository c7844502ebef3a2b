//! Writes the exception that would excuse one object from one rule.

use expr::wildcard;
use serde_json::{Value, json};

use crate::{
    frontend::kinds::Form,
    policy::{compiled::Policy, rule::Rule},
    resource::{document::ObjectRef, kinds::Gvk},
};

/// Objects of one kind.
struct Excused {
    gvk: Gvk,
    name: String,
    /// Whether their names only begin with that.
    is_prefix: bool,
}

/// A PolicyException of the kind that can name this policy, or why there can be none. That for a
/// Pod controller also covers what the controller makes, which has its name and a dash in front.
pub fn excuse(
    policy: &Policy,
    rule: &Rule,
    object: &ObjectRef,
    metadata: Value,
) -> Result<Value, &'static str> {
    if object.kind.is_empty() || object.name.is_empty() {
        return Err("it has no name by which to tell it from others");
    }
    let made = match object.kind.as_str() {
        _ if !rule.is_autogen() => &[][..],
        "CronJob" => &[("batch/v1", "Job"), ("v1", "Pod")],
        "DaemonSet" | "Job" | "ReplicaSet" | "ReplicationController" | "StatefulSet" => {
            &[("v1", "Pod")]
        }
        _ => &[("apps/v1", "ReplicaSet"), ("v1", "Pod")],
    };
    let made = made.iter().map(|(version, kind)| Excused {
        gvk: Gvk::new(version, kind),
        name: format!("{}-", object.name),
        is_prefix: true,
    });
    let own = Excused { gvk: object.gvk(), name: object.name.clone(), is_prefix: false };
    let excused = [own].into_iter().chain(made);
    let namespace = &object.namespace;
    let (api_version, spec) = match Form::of(policy.kind()) {
        None | Some(Form::Native) => return Err("the API server knows no exceptions"),
        Some(Form::Rules) if wildcard::contains_wildcard(&object.name) => {
            return Err("its name would be read as a pattern");
        }
        Some(Form::Rules) => {
            let is_meant =
                |it: &&Rule| it.field() == rule.field() && (rule.is_autogen() || !it.is_autogen());
            let rules: Vec<_> = policy.rules().iter().filter(is_meant).map(Rule::name).collect();
            let spec = json!({
                "exceptions": [{"policyName": policy.key(), "ruleNames": rules}],
                "match": {"any": excused.map(|it| it.filter(namespace)).collect::<Value>()},
            });
            ("kyverno.io/v2", spec)
        }
        Some(_) => {
            let tests: Vec<_> = excused.map(|it| it.test(namespace)).collect();
            let spec = json!({
                "policyRefs": [{"kind": policy.reference().kind, "name": policy.name()}],
                "matchConditions": [{"name": "this-object", "expression": tests.join(" || ")}],
            });
            ("policies.kyverno.io/v1beta1", spec)
        }
    };
    Ok(
        json!({"apiVersion": api_version, "kind": "PolicyException", "metadata": metadata, "spec": spec}),
    )
}

impl Excused {
    fn filter(self, namespace: &str) -> Value {
        let Gvk { group, kind, .. } = self.gvk;
        let name = if self.is_prefix { self.name + "*" } else { self.name };
        let fields =
            [("kinds", &*format!("{group}/*/{kind}")), ("names", &name), ("namespaces", namespace)];
        let stated = fields.into_iter().filter(|(_, text)| !text.is_empty());
        json!({"resources": stated.map(|(field, text)| (field, json!([text]))).collect::<Value>()})
    }

    fn test(self, namespace: &str) -> String {
        // A JSON string is a CEL string too.
        let [group, kind, name, quoted] =
            [&self.gvk.group, &self.gvk.kind, &self.name, namespace].map(|it| json!(it));
        let name =
            if self.is_prefix { format!(".startsWith({name})") } else { format!(" == {name}") };
        let place = if namespace.is_empty() {
            String::new()
        } else {
            format!(" && request.namespace == {quoted}")
        };
        format!(
            "request.kind.group == {group} && request.kind.kind == {kind} && request.name{name}{place}"
        )
    }
}
