//! Rules and settings that compile but cannot do what they say.

use serde_json::Value;

use super::written_rules;
use crate::{
    action::{body::Body, verify::Verify},
    language::{
        invalid::Invalid,
        warning::{Code, Warning},
    },
    lookup::lookups::Lookups,
    policy::{compiled::Policy, rule::Rule},
    resource::{document::at, kinds::Served, malformed::Malformed},
    runtime::rule_info::Action,
};

pub(super) fn check(
    policy: &Policy,
    document: &Value,
    lookups: &dyn Lookups,
    warnings: &mut Vec<Warning>,
) -> Result<(), Invalid> {
    let spec = document.get("spec").unwrap_or(&Value::Null);
    check_settings(policy, spec, warnings)?;
    let sources = spec
        .get("rules")
        .and_then(Value::as_array)
        .map_or(std::slice::from_ref(spec), Vec::as_slice);
    for ((field, rule), source) in written_rules(policy).zip(sources) {
        check_source(policy, rule, source, spec)
            .map_err(|(part, cause)| Invalid::new(format!("{field}.{part}"), cause))?;
        check_kinds(policy, rule, lookups)
            .map_err(|cause| Invalid::new(format!("{field}.match"), cause))?;
    }
    Ok(())
}

fn check_settings(
    policy: &Policy,
    spec: &Value,
    warnings: &mut Vec<Warning>,
) -> Result<(), Invalid> {
    let settings = policy.settings();
    if !settings.admission && !policy.kind().scheduled {
        if !settings.background {
            return Err(Invalid::new(
                "spec",
                "disabling both admission and background processing is not allowed",
            ));
        }
        if policy.rules().iter().any(|rule| rule.action() != Action::Validate) {
            return Err(Invalid::new(
                "spec.admission",
                "disabling admission processing is only allowed with validation policies",
            ));
        }
    }
    if spec.get("generateExistingOnPolicyUpdate").is_some_and(|it| !it.is_null()) {
        return Err(Invalid::new(
            "spec.generateExistingOnPolicyUpdate",
            "this field is no longer honoured: use generate.generateExisting",
        ));
    }
    for (old, new) in
        [("failurePolicy", "failurePolicy"), ("webhookTimeoutSeconds", "timeoutSeconds")]
    {
        if spec
            .get(old)
            .zip(at(spec, &["webhookConfiguration", new]))
            .is_some_and(|(old, new)| old != new)
        {
            return Err(Invalid::new(
                format!("spec.{old}"),
                format_args!("it contradicts webhookConfiguration.{new}: remove it"),
            ));
        }
    }
    if matches!(
        spec.get("validationFailureAction").and_then(Value::as_str),
        Some("audit" | "enforce")
    ) {
        warnings.push(Warning::new(
            Code::Deprecated,
            "spec.validationFailureAction",
            "Validation failure actions enforce/audit are deprecated, use Enforce/Audit instead.",
        ));
    }
    Ok(())
}

fn check_source(
    policy: &Policy,
    rule: &Rule,
    source: &Value,
    spec: &Value,
) -> Result<(), (&'static str, &'static str)> {
    for clause in ["match", "exclude"] {
        if source.get(clause).is_some_and(|it| it.to_string().contains("{{")) {
            return Err((clause, "variables are not allowed here"));
        }
    }
    if source.get("exclude") == source.get("match") {
        return Err(("exclude", "it excludes all that the rule matches"));
    }
    if policy.namespace().is_some() && rule.matcher.names_namespaces() {
        return Err(("match", "Filtering namespaces not allowed in namespaced policies"));
    }
    if let Body::VerifyImages(Verify::Entries(entries)) = &rule.body {
        if rule.interests().iter().any(|interest| interest.kinds.kind == "*") {
            return Err(("match", "wildcard policy does not support rule type verifyImages"));
        }
        if entries.audits_and_pins() {
            return Err((
                "verifyImages",
                "mutateDigest must be set to false for ‘Audit’ failure action",
            ));
        }
    }
    let on_update = at(source, &["mutate", "mutateExistingOnPolicyUpdate"])
        .or(spec.get("mutateExistingOnPolicyUpdate"));
    if rule.action() == Action::Mutate && on_update == Some(&Value::Bool(true)) {
        return Err((
            "mutate.targets",
            "targets are required when mutateExistingOnPolicyUpdate is set",
        ));
    }
    Ok(())
}

fn check_kinds(policy: &Policy, rule: &Rule, lookups: &dyn Lookups) -> Result<(), Malformed> {
    let scanned = policy.settings().background && rule.action() == Action::Validate;
    for kinds in rule.interests().iter().map(|interest| &interest.kinds) {
        // A kind that is not served yet is no fault; the policy's status says so.
        let served = lookups.served(kinds).unwrap_or_default();
        let every = |is: fn(&Served) -> bool| !served.is_empty() && served.iter().all(is);
        if scanned && (!kinds.subresource.is_empty() || every(|it| !it.subresource.is_empty())) {
            return Err(format!(
                "background scan enabled with subresource {kinds}: set spec.background=false"
            )
            .into());
        }
        if policy.namespace().is_some() && every(|it| !it.namespaced) {
            return Err(format!(
                "Cluster-wide resource {kinds} is not allowed in namespaced policy"
            )
            .into());
        }
    }
    Ok(())
}
