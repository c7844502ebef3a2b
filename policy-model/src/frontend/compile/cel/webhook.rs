//! What the webhook of a CEL policy tells the API server, so that it is spared needless calls.

use api::cel::{MatchResources, WebhookConfiguration};
use serde_json::Value;

use super::autogen;
use crate::{
    language::{compiler::Compiler, invalid::Invalid},
    policy::{rule::Rule, settings::Settings},
    resource::{request::Operation, selector},
};

/// The settings that follow from a policy's constraints, conditions and webhook configuration.
pub(super) fn settings(
    c: &mut Compiler,
    spec: &Value,
    rules: &[Rule],
    constraints: Option<&MatchResources>,
    webhook: Option<&WebhookConfiguration>,
) -> Result<Settings, Invalid> {
    let stated = |selector: &Option<api::LabelSelector>| {
        selector.clone().filter(|it| *it != Default::default() && selector::is_native(it))
    };
    let timeout = webhook.and_then(|it| it.timeout_seconds);
    let timeout_seconds = c.timeout("webhookConfiguration.timeoutSeconds", timeout)?;
    let exact_versions = constraints.is_some_and(|it| it.match_policy.as_deref() == Some("Exact"));
    let derived =
        if rules.iter().any(Rule::is_autogen) { autogen::specs(spec) } else { Vec::new() };
    let conditions = autogen::webhook_conditions(spec, derived);
    let forwards = conditions.iter().all(|(_, it)| means_the_same(it, rules));
    Ok(Settings {
        timeout_seconds,
        own_webhook: exact_versions || timeout_seconds.is_some() || !forwards,
        exact_versions,
        namespace_selector: constraints.and_then(|it| stated(&it.namespace_selector)),
        object_selector: constraints.and_then(|it| stated(&it.object_selector)),
        match_conditions: if forwards { conditions } else { Vec::new() },
        ..Settings::default()
    })
}

/// Whether a condition decides in the API server as it does in the engine. There it has no
/// `namespaceObject` or `cluster`, no `object` on DELETE, and none of the request's empty fields.
fn means_the_same(expression: &str, rules: &[Rule]) -> bool {
    let mut interests = rules.iter().flat_map(Rule::interests);
    let sees_deletions = interests.any(|it| it.operations.contains(&Operation::Delete));
    let may_lack = [
        "namespaceObject",
        "request.name",
        "request.namespace",
        "subResource",
        "requestSubResource",
    ];
    !(may_lack.iter().any(|it| expression.contains(it))
        || expression.contains("cluster") && rules.iter().any(|it| it.gate_needs.cluster)
        || sees_deletions && expression.contains("object"))
}
