//! Whether something other than Kanon may deny a request that Kanon admits.

use std::future::ready;

use cluster::{Context, Error, object};
use futures::TryStreamExt;
use policy_model::{Request, TWIN_LABEL};
use serde_json::Value;

use crate::{configurations, native::GROUP, route::Phase};

/// Goes by the rules of validating webhooks and native policies, and not by their selectors.
pub async fn may_deny(context: &Context, request: &Request) -> Result<bool, Error> {
    let client = &context.client;
    let names = |holder: &Value, at| object::items(holder, at).iter().any(|it| covers(it, request));
    let others = configurations::ours(context).replace('=', "!=");
    let mut webhooks =
        client.query(&configurations::resource(Phase::Validate)).labels(&others).list();
    while let Some(configuration) = webhooks.try_next().await? {
        if object::items(&configuration, "/webhooks").iter().any(|it| names(it, "/rules")) {
            return Ok(true);
        }
    }
    let catalog = context.discovery.current();
    let native = catalog.by_plural(GROUP, "validatingadmissionpolicies");
    let Some(native) = native else { return Ok(false) };
    let matches = |policy| ready(names(&policy, "/spec/matchConstraints/resourceRules"));
    // A twin denies nothing that Kanon admits.
    client.query(native).labels(&format!("!{TWIN_LABEL}")).list().try_any(matches).await
}

/// The group is left aside, since a rule also meets a resource in its equivalent groups.
fn covers(rule: &Value, request: &Request) -> bool {
    let has = |field, name: &str| {
        let listed = object::items(rule, field).iter().filter_map(Value::as_str);
        listed.filter_map(|it| it.split('/').next()).any(|it| it == "*" || it == name)
    };
    has("/operations", request.operation.as_str()) && has("/resources", &request.resource.resource)
}
