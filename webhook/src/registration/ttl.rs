//! The webhook for the TTL label. It fails closed in every namespace, so the API server itself
//! lets through all that it can: an outage stops only a TTL from someone who may not delete.

use policy_model::ttl::{LABEL, PROPAGATION};
use serde_json::{Value, json};

use super::desired::Plan;

/// Kubernetes' controllers copy a template's labels, and some may not delete what they create.
const BY_KUBERNETES: &str = "request.operation == 'CREATE' \
    && request.userInfo.username.startsWith('system:serviceaccount:kube-system:') \
    && request.userInfo.username.endsWith('-controller')";

/// A Binding is left to the webhook, since its labels are copied to a Pod.
const MAY_DELETE: &str = "request.kind.kind != 'Binding' \
    && authorizer.group(request.resource.group).resource(request.resource.resource)\
    .namespace(has(request.namespace) ? request.namespace : '')\
    .name(has(request.name) ? request.name : '').check('delete').allowed()";

impl Plan<'_> {
    pub(super) fn ttl_webhook(&self) -> Value {
        // A status update can change labels too.
        let rule = json!({
            "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"],
            "operations": ["CREATE", "UPDATE"], "scope": "*",
        });
        let entry = |object: &str, map: &str, key: &str| {
            let map = format!("{object}.metadata.{map}");
            format!("(has({map}) && '{key}' in {map} ? {map}['{key}'] : '')")
        };
        let differs =
            |map, key| format!("{} != {}", entry("object", map, key), entry("oldObject", map, key));
        // In a guest, anybody may have an account of that name.
        let background =
            self.guest.map_or(&*self.flags.background_service_account_name, |it| it.user);
        let background = json!(background);
        // One expression, since the API server evaluates every condition of a list.
        let expression = format!(
            "{} != '' && (oldObject == null || {} || {}) && request.userInfo.username != {background} \
             && !({BY_KUBERNETES}) && !({MAY_DELETE})",
            entry("object", "labels", LABEL),
            differs("labels", LABEL),
            differs("annotations", PROPAGATION),
        );
        let more = json!({
            "sideEffects": "NoneOnDryRun",
            "objectSelector": { "matchExpressions": [{ "key": LABEL, "operator": "Exists" }] },
            "matchConditions": [{ "name": "kanon.io/ttl-without-right", "expression": expression }],
        });
        self.webhook("validate-ttl.kyverno.svc", "/verifyttl", vec![rule], more)
    }
}
