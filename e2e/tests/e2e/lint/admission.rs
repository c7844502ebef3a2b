//! Lint in the webhook, and the commands that read a cluster.

use e2e::*;

use super::{MISSPELT, formats::assert_formats, write};
use crate::fixtures::{WEBHOOK_ONLY, command_line, pod};

const WIDGETS: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
    metadata: {name: widgets.toys.example}, spec: {group: toys.example, scope: Namespaced,
    names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {
    openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {colour: {type: string}}}}}}}]}}";

/// What `kubectl apply` says of a policy: its warnings, or its refusal.
fn said(kanon: &Kanon, policy: &str) -> String {
    let arguments = ["apply", "--dry-run=server", "--warnings-as-errors", "-f", "-"];
    kanon
        .kubectl_with_input(&arguments, policy)
        .err()
        .map(|it| format!("{it:#}"))
        .unwrap_or_default()
}

fn warns_as_the_command_line_does(kanon: &Kanon) -> Result<()> {
    kanon.apply(WIDGETS)?;
    let custom = MISSPELT.replace("[Pod]", "[Widget]").replace("=(hostPid): false", "color: red");
    for (policy, meant) in
        [(MISSPELT, "hostPID"), (&custom, "colour"), (&MISSPELT.replace("[Pod]", "[Pods]"), "Pod")]
    {
        write(kanon.dir().join("policy.yaml"), policy)?;
        eventually(|| {
            let report =
                command_line(kanon, &["lint", "policy.yaml", "--cluster", "-o", "json"])?.1;
            let finding = serde_json::from_str::<Value>(&report)?["findings"][0].clone();
            let [field, message] = ["/field", "/message"].map(|it| text(&finding, it));
            let warning = format!("Warning: {field}: {message}; did you mean `{meant}`?");
            ensure!(
                said(kanon, policy).contains(&warning),
                "{warning} is not in {}",
                said(kanon, policy)
            );
            Ok(())
        })?;
    }
    let in_cel = MISSPELT.replace(
        "pattern: {spec: {=(hostPid): false}}",
        "cel: {expressions: [expression: '!has(object.spec.hostPid)']}",
    );
    assert_contains(
        said(kanon, &in_cel),
        "Kind=Pod: ERROR: <input>:1:5: undefined field 'hostPid'",
    );
    let silenced = "{name: hosts, annotations: {kanon.io/lint-allow: unknown-field}}";
    assert_eq!(said(kanon, &MISSPELT.replace("{name: hosts}", silenced)), "");
    Ok(())
}

fn warns_only_of_permissions_that_it_lacks(kanon: &Kanon, sound: &str) {
    let reading =
        |path: &str| format!("{sound}    context: [{{name: a, apiCall: {{urlPath: {path}}}}}]");
    assert_contains(said(kanon, &reading("/api/v1/nodes")), "permission to list nodes");
    assert_eq!(said(kanon, &reading("/apis/rbac.authorization.k8s.io/v1/roles")), "");
}

fn refuses_what_can_only_err(kanon: &Kanon, sound: &str) -> Result<()> {
    for variable in ["to_uper(request.name)", "split(request.name)", "request.objcet.kind"] {
        let policy = sound.replace("false", &format!("'{{{{ {variable} }}}}'"));
        assert_contains(kanon.refusal(&policy)?, "denied the request");
        // A message that fails changes no verdict.
        let message = format!("{sound}      message: '{{{{ {variable} }}}}'");
        let warning = said(kanon, &message);
        assert!(warning.contains("Warning: ") && !warning.contains("denied"), "{warning}");
    }
    let erring = sound.replace("false", "'{{ to_uper(request.name) }}'").replace("hosts", "old");
    let allowed = erring.replace(
        "{name: old}",
        "{name: old, annotations: {kanon.io/lint-allow: unknown-function}}",
    );
    kanon.apply(allowed)?;
    // Once it is stored, the fault blocks no edit.
    kanon.patch("ClusterPolicy", "old", json!({"metadata": {"annotations": null}}))?;
    kanon.delete("ClusterPolicy", "old")
}

#[test]
fn the_webhook_and_the_command_line_agree_on_a_cluster() -> Result<()> {
    let kanon = Kanon::start(WEBHOOK_ONLY)?;
    let sound = MISSPELT.replace("hostPid", "hostPID");
    assert_eq!(said(&kanon, &sound), "");
    warns_as_the_command_line_does(&kanon)?;
    warns_only_of_permissions_that_it_lacks(&kanon, &sound);
    refuses_what_can_only_err(&kanon, &sound)?;

    let mut hosted = pod("web", json!({}));
    hosted["spec"]["hostPID"] = json!(true);
    kanon.apply_object(&hosted)?;
    let message = "a \"b\" <c> | *d* [e](f) & 100%";
    write(kanon.dir().join("policy.yaml"), format!("\n{sound}      message: '{message}'"))?;
    let preview = |format: &str| command_line(&kanon, &["preview", "policy.yaml", format]);
    assert_formats(preview, message, "policy.yaml:2", |format| {
        !matches!(format, "json" | "markdown")
    })?;

    kanon.apply_policy(&sound)?;
    let (code, explained) = command_line(&kanon, &["explain", "--cluster", "-r", "pod/web"])?;
    assert!(code == 1 && explained.contains("FAIL  hosts/no-host"), "{explained}");
    let exception = "{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: a, namespace: default}, spec: {
        exceptions: [{policyName: hosts, ruleNames: [no-hosts]}], match: {any: [{resources: {kinds: [Pod]}}]}}}";
    assert_contains(said(&kanon, exception), "did you mean `no-host`?");
    Ok(())
}
