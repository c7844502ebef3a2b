//! Writes what mutate-existing rules do to their targets.

use cluster::Resource;
use plan::{Active, Failure};
use policy_model::{ObjectRef, Request};

use super::{announce, pass::Pass, refusal};
use crate::state::Attempt;

/// How often targets that others keep changing are read and mutated again at once.
const ROUNDS: usize = 5;

impl Pass<'_> {
    pub async fn mutate(
        &self,
        rule: &Active<'_>,
        request: &Request,
        attempt: &mut Attempt,
    ) -> Result<(), Failure> {
        let controller = self.controller;
        let mut result = Ok(());
        for _ in 0..ROUNDS {
            let ((results, outage), exposure) =
                controller.evaluate(request, &attempt.moment, |it| {
                    (it.mutate_existing(&rule.candidate), it.outage().map(String::from))
                });
            let (mutations, mut failures) = attempt.progress.plan(results, outage.as_deref());
            let mut conflicted = false;
            for mutation in mutations {
                let before = mutation.before.unpack();
                let after = mutation.after.unpack();
                let target = ObjectRef::of(&before);
                let resource = Resource::from(&mutation.kind);
                let amendment = controller.sealing.key.amendment(&before, &after);
                let is_tenants = rule.candidate.policy.namespace().is_some();
                let manager = if is_tenants { plan::TENANT_MANAGER } else { plan::MANAGER };
                // A tenant's change to a cluster-wide rule's object is undone like a user's.
                let amends = mutation.kind.subresource.is_empty()
                    && (!is_tenants || plan::is_tenants(&before));
                let written = match amendment.filter(|_| amends) {
                    Some(write) => {
                        self.send_and_seal(&resource, &target, &write, manager).await.map(drop)
                    }
                    None => {
                        let path = resource.path(&target.namespace, &target.name);
                        let path = format!("{path}?fieldManager={manager}");
                        controller.context.client.replace(&path, &after).await.map(drop)
                    }
                };
                attempt.progress.note(&mutation, written.is_ok());
                match written {
                    Ok(()) => announce::mutated(controller, &mutation.outcome, request, &target),
                    Err(error) if error.is_gone() => {}
                    Err(error) => {
                        conflicted |= error.code() == 409;
                        failures.push(refusal::failure(error, &target, exposure).about(&target));
                    }
                }
            }
            result = Failure::worst(failures);
            if !conflicted {
                break;
            }
        }
        result
    }
}
