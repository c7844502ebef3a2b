//! The webhook for the namespaces that policies read. A guest often lacks one that home has, and
//! whoever created it there would choose the policies' data.

use std::collections::BTreeSet;

use cluster::Snapshot;
use serde_json::{Value, json};

use super::desired::Plan;

/// Such a user gains nothing by a namespace of their own.
const MAY_WRITE_ANYWHERE: &str =
    "authorizer.group('').resource('configmaps').check('create').allowed()";

/// The namespaces that the policies, their exceptions and `entries` name. Kanon's own is among them
/// if anything is looked up, since a variable may name it.
pub fn namespaces(snapshot: &Snapshot, entries: &[String], own: &str) -> BTreeSet<String> {
    if !snapshot.set.rules().any(|it| it.needs.outside) {
        return BTreeSet::new();
    }
    let policies = snapshot.set.policies().iter().flat_map(|it| it.namespaces_read());
    let exceptions = snapshot.exceptions.iter().flat_map(|it| &it.compiled);
    let named = policies.chain(exceptions.flat_map(|it| it.namespaces_read())).chain(entries);
    named.cloned().chain([own.into()]).collect()
}

impl Plan<'_> {
    pub(super) fn reserving_webhook(&self) -> Option<Value> {
        let rule = json!({
            "apiGroups": [""], "apiVersions": ["v1"], "resources": ["namespaces"],
            "operations": ["CREATE"], "scope": "*",
        });
        let names = json!({ "key": "kubernetes.io/metadata.name", "operator": "In", "values": self.reserved });
        let condition = json!({ "name": "kanon.io/reserved-namespace", "expression": format!("!{MAY_WRITE_ANYWHERE}") });
        let more = json!({ "namespaceSelector": { "matchExpressions": [names] }, "matchConditions": [condition] });
        (!self.reserved.is_empty())
            .then(|| self.webhook("reserved-namespaces.kanon.io", "/reserved", vec![rule], more))
    }
}

#[cfg(test)]
mod tests {
    use policy_model::{Policy, PolicySet};

    use super::*;

    fn reserved(document: Value) -> String {
        let set = PolicySet::new(vec![Policy::compile_stored(&document).unwrap().into()], &[]);
        let mut snapshot = Snapshot::default();
        snapshot.set = set.into();
        Vec::from_iter(namespaces(&snapshot, &["entry".into()], "own")).join(" ")
    }

    #[test]
    fn each_way_to_name_a_namespace_reserves_it() {
        let of_rule = |mut rule: Value| {
            rule["name"] = "r".into();
            rule["match"] = json!({"resources": {"kinds": ["Secret"]}});
            reserved(
                json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": {"rules": [rule]}}),
            )
        };
        let of_entry = |mut entry: Value| {
            entry["name"] = "e".into();
            of_rule(json!({"context": [entry], "validate": {"deny": {}}}))
        };
        let by_variable = |variable: Value, mut entry: Value| {
            entry["name"] = "e".into();
            of_rule(
                json!({"context": [{"name": "n", "variable": variable}, entry], "validate": {"deny": {}}}),
            )
        };
        let of_cel = |variable: &str, expression: &str| {
            let rules = [
                json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE"]}),
            ];
            reserved(json!({
                "apiVersion": "policies.kyverno.io/v1", "kind": "ValidatingPolicy", "metadata": {"name": "p"},
                "spec": {"matchConstraints": {"resourceRules": rules}, "variables": [{"name": "v", "expression": variable}],
                    "validations": [{"expression": expression}]},
            }))
        };
        let params = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "paramRef": {"namespace": "a", "name": "b"},
            "expressions": [{"expression": "params != null"}]});
        let clone = json!({"apiVersion": "v1", "kind": "Secret", "namespace": "to", "name": "b", "clone": {"namespace": "a", "name": "b"}});
        for found in [
            of_entry(json!({"configMap": {"namespace": "a", "name": "{{ request.name }}"}})),
            of_entry(json!({"apiCall": {"urlPath": "/api/v1/namespaces/a/secrets?limit=1"}})),
            of_entry(json!({"apiCall": {"urlPath": "/apis/apps/v1/namespaces/a/deployments/b"}})),
            of_entry(json!({"apiCall": {"urlPath": "/api/v1/namespaces/a"}})),
            of_rule(json!({"validate": {"cel": params}})),
            of_rule(json!({"generate": clone})),
            of_entry(
                json!({"apiCall": {"urlPath": "/api/v1/secrets?limit=1&fieldSelector=type=b,metadata.namespace%3D%3Da"}}),
            ),
            by_variable(
                json!({"value": "a"}),
                json!({"configMap": {"namespace": "{{ n }}", "name": "b"}}),
            ),
            by_variable(
                json!({"jmesPath": "request.name", "default": "a"}),
                json!({"apiCall": {"urlPath": "/api/v1/namespaces/{{n}}/secrets"}}),
            ),
            of_cel("resource.Get('v1', 'configmaps', 'a', 'b')", "has(variables.v.data)"),
            of_cel(
                "['a']",
                "variables.v.all(it, resource.Get('v1', 'configmaps', it, 'b') != null)",
            ),
            of_cel(
                "has(object.data) ? 'a' : object.metadata.name",
                "resource.Get(object.apiVersion, 'configmaps', variables.v, 'b') != null",
            ),
            of_cel("resource.Get('v1', 'namespaces', '', 'a')", "variables.v != null"),
            of_cel("1", "{resource.Get('v1', 'configmaps', 'a', 'b').data.c: 1}.size() == 1"),
            of_cel("'a'", "has(resource.List('v1', 'configmaps', variables.v).items)"),
        ] {
            assert_eq!(found, "a entry own");
        }
        let relative = json!({"configMap": {"namespace": "{{ request.namespace }}", "name": "b"}});
        assert_eq!(of_entry(relative), "entry own");
        assert_eq!(
            of_cel(
                "'a' + object.metadata.name",
                "resource.Get('v1', 'configmaps', variables.v, 'b') != null"
            ),
            "entry own"
        );
        assert_eq!(of_entry(json!({"variable": {"value": 1}})), "");
    }
}
