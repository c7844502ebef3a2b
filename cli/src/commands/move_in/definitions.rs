//! Whether Kanon's CRDs can take the place of those that are installed.

use anyhow::Result;
use cluster::object;
use policy_model::ObjectRef;
use serde_json::Value;

use crate::{checks::Findings, world::installation::Installation};

/// The installed CRDs of Kyverno and its reports.
pub fn list(installation: &Installation) -> Result<Vec<Value>> {
    let cluster = &installation.cluster;
    let Some(resource) = cluster.resource("apiextensions.k8s.io", "customresourcedefinitions")
    else {
        return Ok(Vec::new());
    };
    let is_kyvernos = |crd: &Value| {
        let groups = [".kyverno.io", ".wgpolicyk8s.io", ".openreports.io"];
        groups.iter().any(|group| object::name(crd).ends_with(group))
    };
    let mut crds = Vec::new();
    for page in cluster.pages(&resource, "") {
        crds.extend(page?.into_iter().filter(is_kyvernos));
    }
    Ok(crds)
}

pub fn check(
    installation: &Installation,
    installed: &[Value],
    findings: &mut Findings,
) -> Result<()> {
    let ours = policy_model::api::crd::all();
    for crd in installed {
        let name = object::name(crd);
        let Some(own) = ours.iter().find(|it| object::name(it) == name) else {
            findings.note(
                format_args!("Kanon does not act on {name}"),
                "Its objects stay once the CRD is marked as kept, but have no effect.",
            );
            continue;
        };
        let versions = object::items(own, "/spec/versions");
        let is_known = |version: &&Value| versions.iter().any(|it| it.get("name") == Some(version));
        for version in
            object::items(crd, "/status/storedVersions").iter().filter(|it| !is_known(it))
        {
            findings.problem(
                format_args!("{name} may have objects stored as {version}, which Kanon's CRD lacks"),
                format_args!("The API server would refuse the upgrade. First run: kyverno migrate --resource {name}"),
            );
        }
        check_fields(installation, own, findings);
    }
    Ok(())
}

/// The API server drops a field that the new schema lacks.
fn check_fields(installation: &Installation, crd: &Value, findings: &mut Findings) {
    let mut versions = object::items(crd, "/spec/versions").iter();
    let stored = versions.find(|it| it.get("storage") == Some(&Value::Bool(true)));
    let schema = stored.and_then(|it| it.pointer("/schema/openAPIV3Schema/properties/spec"));
    let [group, kind] = ["/spec/group", "/spec/names/kind"].map(|it| object::text(crd, it));
    for document in installation.policies.iter().chain(&installation.exceptions) {
        let name = ObjectRef::of(document);
        let spec = document.get("spec").filter(|_| name.kind == kind && name.gvk().group == group);
        for field in
            spec.zip(schema).into_iter().flat_map(|(it, schema)| unknown(it, schema, "spec"))
        {
            findings.problem(
                format_args!("{name} would lose {field}, which Kanon's CRD lacks"),
                "Write it without that field before the move.",
            );
        }
    }
}

/// The paths of the fields that a schema would prune.
fn unknown(value: &Value, schema: &Value, path: &str) -> Vec<String> {
    let is_open = schema.get("x-kubernetes-preserve-unknown-fields") == Some(&Value::Bool(true));
    let of_field = |(name, value): (&String, &Value)| {
        let declared = schema.get("properties").and_then(|it| it.get(name));
        match declared.or(schema.get("additionalProperties")) {
            Some(Value::Bool(true)) => Vec::new(),
            Some(inner) => unknown(value, inner, &format!("{path}.{name}")),
            None if is_open => Vec::new(),
            None => vec![format!("{path}.{name}")],
        }
    };
    match (value, schema.get("items")) {
        (Value::Object(fields), _) => fields.iter().flat_map(of_field).collect(),
        (Value::Array(items), Some(inner)) => {
            items.iter().flat_map(|it| unknown(it, inner, &format!("{path}[]"))).collect()
        }
        _ => Vec::new(),
    }
}
