//! Admits policies and GlobalContextEntries.

use cluster::{
    GlobalContext, Snapshot, object,
    permissions::{Lack, Stage},
};
use policy_model::{Policy, PolicyKind, Request, Reviewed, Wording};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{Admission, Answer};
use crate::registration::{Trial, try_conditions};

/// The bytes of an answer that may go to naming what a policy lacks.
const LONGEST_LIST: usize = 32 << 10;

/// The memory that the specs of one namespace's policies may take together, once parsed.
const NAMESPACE_QUOTA: usize = 32 << 20;
/// The same for one of them.
const HEAVIEST: usize = 4 << 20;

/// Why a namespaced policy may not be made, or grow. Every controller would have to hold it.
fn over_quota(request: &Request, snapshot: &Snapshot) -> Option<String> {
    let weigh = |policy: &Value| policy.get("spec").map_or(0, object::weight);
    let weight = weigh(&request.object);
    let growth = weight.saturating_sub(weigh(request.old_object.get()));
    let neighbours =
        snapshot.stored.iter().filter(|it| it.reference.namespace == request.namespace);
    let (what, limit) = match growth {
        _ if growth == 0 || request.namespace.is_empty() => return None,
        _ if weight > HEAVIEST => ("a namespaced policy", HEAVIEST),
        _ if growth + neighbours.map(|it| it.weight).sum::<usize>() > NAMESPACE_QUOTA => {
            ("the policies of one namespace", NAMESPACE_QUOTA)
        }
        _ => return None,
    };
    Some(format!("{what} may take at most {} MiB once parsed", limit >> 20))
}

/// A change that must go through even if the object is no longer valid, such as the removal of a finalizer.
pub(super) fn is_leaving(request: &Request) -> bool {
    // It is in force until it has gone, so an edit is checked like any other.
    let is_unedited = || request.object.get("spec") == request.old_object.get().get("spec");
    request.object.is_null() || object::is_going(&request.object) && is_unedited()
}

fn listed(lacking: &[Lack]) -> Vec<String> {
    let mut bytes = 0;
    let fits = |line: &String| {
        bytes += line.len();
        bytes <= LONGEST_LIST
    };
    let mut lines: Vec<_> = lacking.iter().map(Lack::to_string).take_while(fits).collect();
    let left = lacking.len() - lines.len();
    lines.extend((left > 0).then(|| format!("{left} more kinds or permissions are lacking")));
    lines
}

impl Admission {
    pub(super) async fn policy(&self, request: &Request, deadline: Instant) -> Answer {
        if is_leaving(request) {
            return Answer::default();
        }
        if let Some(refusal) = over_quota(request, &self.policies.borrow()) {
            return Answer::deny(refusal);
        }
        let lookups = self.session(request, deadline);
        let previous = Some(request.old_object.get()).filter(|previous| !previous.is_null());
        let Reviewed { policy, remarks, .. } = match self
            .blocking
            .run(&request.namespace, deadline, || {
                policy_model::review(&request.object, previous, &lookups)
            })
            .await
        {
            Ok(reviewed) => reviewed,
            Err(invalid) => {
                // For the CEL kinds Kyverno also says it as a warning, and scripts match on both.
                let twice = PolicyKind::of(PolicyKind::ALL, &request.object)
                    .is_some_and(|kind| kind.wording == Wording::ByPolicy);
                return Answer {
                    warnings: twice.then(|| invalid.to_string()).into_iter().collect(),
                    ..Answer::deny(invalid)
                };
            }
        };
        if let Err(invalid) = policy.check_calls(&self.context.settings.borrow().engine) {
            return Answer::deny(invalid);
        }
        let mut warnings = match self.lint(request, Some(&policy), Vec::new(), deadline).await {
            Ok(findings) => [remarks, findings].concat(),
            Err(refusal) => return Answer::deny(refusal),
        };
        let checks = async {
            if policy.kind().has_native_conditions
                && let Trial::Refused(cause) = try_conditions(&self.context, &policy).await
            {
                return Err(cause);
            }
            let mut checker = self.flags.checker(&self.context);
            let lacking = checker
                .lacking(&policy, Stage::Admission)
                .await
                .map_err(|error| format!("cannot check permissions: {error}"))?;
            match lacking.iter().any(|lack| lack.refuses) {
                true => Err(listed(&lacking).join("\n")),
                false => Ok(listed(&lacking)),
            }
        };
        match timeout_at(deadline, checks).await {
            Ok(Ok(lacking)) => warnings.extend(lacking),
            Ok(Err(fault)) => return Answer::deny(fault),
            Err(_) => {
                return Answer::deny(
                    "the API server did not answer in time whether the policy can be carried out",
                );
            }
        }
        warnings.extend(
            timeout_at(deadline, self.unreadable_for_reports(&policy)).await.ok().flatten(),
        );
        Answer { warnings, ..Answer::default() }
    }

    /// A warning, if the reports controller may not list something that the policy would have it scan.
    async fn unreadable_for_reports(&self, policy: &Policy) -> Option<String> {
        let user = Some(self.flags.reports_service_account_name.as_str())
            .filter(|user| !user.is_empty())?;
        let mut checker = self.flags.checker(&self.context);
        let refused = checker
            .unreadable(policy, |rule| {
                cluster::reports::is_reported(&self.context.flags, policy, rule)
            })
            .await
            .ok()?
            .into_iter()
            .filter(|(verb, resource)| *verb == "list" && resource.supports("list"));
        let refused: Vec<_> = refused.map(|(_, resource)| resource.to_string()).collect();
        (!refused.is_empty()).then(|| {
            format!("{user} may not list {}, so they will have no reports", refused.join(", "))
        })
    }
}

pub(super) fn global_context(request: &Request) -> Answer {
    let fault = GlobalContext::check(&request.object).err().filter(|_| !is_leaving(request));
    fault.map(Answer::deny).unwrap_or_default()
}
