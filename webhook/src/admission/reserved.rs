//! Admits a namespace that policies read only from someone who gains nothing by it.

use cluster::{Access, Resource};
use policy_model::Request;
use tokio::time::{Instant, timeout_at};

use super::{Admission, Answer};

impl Admission {
    /// An API server that knows match conditions asks only about those who lack the right.
    pub(super) async fn reserved(&self, request: &Request, deadline: Instant) -> Answer {
        let user = request.user_info.clone().unwrap_or_default();
        let access =
            Access { verb: "create", resource: &Resource::config_maps(), namespace: "", name: "" };
        match timeout_at(deadline, self.context.client.allows_user(&user, access)).await {
            Ok(Ok(true)) => Answer::default(),
            _ => Answer::deny(
                "policies read their data from the namespace of this name, so creating it takes \
                 the right to create ConfigMaps in every namespace",
            ),
        }
    }
}
