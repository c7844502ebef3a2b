//! Decides when a guest gets reports: once it has their CRDs, and while it has no engine of its own.

use std::sync::Arc;

use cluster::{Catalog, Change, Context, Metadata, Resource, Scope};
use futures::StreamExt;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;

use crate::report::Format;

/// Every installation of Kanon or Kyverno has it. Its reports have the names that ours would.
const OWN_ENGINE: &str = "kyverno-policy-validating-webhook-cfg";

pub async fn report<F: Future<Output = ()>>(guest: &Context, format: Format, run: impl Fn() -> F) {
    let kinds = Scope::ALL.map(|scope| format.resource(scope));
    let has_reports = |catalog: &Arc<Catalog>| {
        kinds.iter().all(|it| catalog.by_kind(&it.api_version(), &it.kind).is_some())
    };
    drop(guest.discovery.subscribe().wait_for(has_reports).await);
    let configurations = Resource::of::<ValidatingWebhookConfiguration>();
    let watch = guest.client.watch_resource::<Metadata>(&configurations, "");
    let mut changes = watch.named(OWN_ENGINE).changes();
    let mut has_engine = false;
    while let Some(change) = changes.next().await {
        match change {
            Change::Applied(_) => has_engine = true,
            Change::Deleted(_) => has_engine = false,
            Change::Failed(error) if error.code() != 403 => continue,
            Change::Listed | Change::Failed(_) => {}
        }
        if !has_engine {
            let arrival =
                async { while !matches!(changes.next().await, Some(Change::Applied(_)) | None) {} };
            tokio::select! {
                () = run() => return,
                () = arrival => has_engine = true,
            }
        }
        tracing::info!(guest = guest.cluster.name(), "a guest's own engine keeps its reports");
    }
}
