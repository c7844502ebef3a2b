//! Lint's findings for a policy or an exception that is being stored.

use std::{collections::HashSet, sync::Arc, time::Duration};

use cluster::Access;
use policy_model::{Action, Diagnostic, Linter, Policy, Request, Severity, document};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::Admission;

/// The API server cuts warnings short once they are 4,096 characters in all.
const MOST_WARNINGS: usize = 15;
/// The rest of the request's time is for the checks that it depends on.
const LOOKUP_TIME: Duration = Duration::from_secs(3);

impl Admission {
    /// The warnings, or why it is refused. `known` are the policies that an exception may name.
    pub(super) async fn lint(
        &self,
        request: &Request,
        policy: Option<&Policy>,
        known: Vec<Arc<Policy>>,
        deadline: Instant,
    ) -> Result<Vec<String>, String> {
        let patience = deadline.min(Instant::now() + LOOKUP_TIME);
        let lookups = self.session(request, patience);
        let check = || {
            let mut linter = Linter::new(&lookups);
            linter.know(known);
            let found = linter.check(&request.object);
            let mut fatal = found.iter().filter(|it| it.always_errs).peekable();
            // A stored policy with such a fault can still be edited, by Flux for one.
            let stored = fatal.peek().map(|_| {
                let mut stored = request.old_object.get().clone();
                document::overlay(
                    &mut stored,
                    &json!({"metadata": {"annotations": {Linter::ANNOTATION: ""}}}),
                );
                linter.check(&stored)
            });
            let is_new =
                |it: &&Diagnostic| stored.iter().flatten().all(|old| old.message != it.message);
            fatal.find(is_new).map(Diagnostic::to_string).map_or(Ok(found.clone()), Err)
        };
        let mut found = self.blocking.run(&request.namespace, deadline, check).await?;
        found.retain(|it| it.code.severity() != Severity::Note);
        found.sort_by_key(|it| it.code.severity());
        let mut seen = HashSet::new();
        let mut warnings = Vec::new();
        for finding in &found {
            let is_granted = timeout_at(patience, self.is_granted(finding, policy)).await;
            if !matches!(is_granted, Ok(Some(true))) && seen.insert(finding.to_string()) {
                warnings.push(finding.to_string());
            }
        }
        if let Some(more) = warnings.len().checked_sub(MOST_WARNINGS).filter(|more| *more > 0) {
            warnings.truncate(MOST_WARNINGS);
            warnings.push(format!("`kanon lint` shows {more} more"));
        }
        Ok(warnings)
    }

    /// Whether the controller that runs the rule has the permission that a finding asks for.
    async fn is_granted(&self, finding: &Diagnostic, policy: Option<&Policy>) -> Option<bool> {
        let (right, policy) = finding.right.as_ref().zip(policy)?;
        let rule = policy.rules().iter().rfind(|it| finding.field().starts_with(it.field()))?;
        let user = match rule.action() {
            Action::Generate | Action::MutateExisting => {
                Some(self.flags.background_service_account_name.as_str())
            }
            Action::Delete => Some(self.flags.cleanup_service_account_name.as_str()),
            _ => None,
        };
        let catalog = self.context.discovery.current();
        let resource = catalog.by_plural(&right.group, &right.resource)?;
        let namespace = policy.namespace().unwrap_or_default();
        let access = Access { verb: &right.verb, resource, namespace, name: "" };
        match user {
            Some("") => None,
            _ => self.context.client.allows(user, access).await.ok(),
        }
    }
}
