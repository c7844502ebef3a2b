//! Writes what mutate-existing rules do to their targets.

use std::collections::HashSet;

use cluster::Resource;
use policy_model::{ObjectRef, Request, Target, TargetMutation, Verdict};

use crate::{announce, controller::Failure, plan::Active, reconcile::Pass, write::without_values};

/// How often targets that others keep changing are read and mutated again at once.
const ROUNDS: usize = 5;

impl Pass<'_> {
    pub async fn mutate(&self, rule: &Active<'_>, request: &Request) -> Result<(), Failure> {
        let controller = self.controller;
        // A patch need not be idempotent, so no later round may repeat it.
        let mut done = HashSet::new();
        let mut result = Ok(());
        for _ in 0..ROUNDS {
            let mut conflicted = false;
            result = Ok(());
            let (mutations, secrets) = controller
                .evaluate(request, |it| (it.mutate_existing(&rule.candidate), it.secrets()));
            for TargetMutation { outcome, target } in mutations {
                if outcome.verdict == Verdict::Error {
                    result = Err(Failure::lasting(&*outcome.message));
                }
                let Some(Target { kind, object, mutated: Some(mutated) }) = target else {
                    continue;
                };
                let target = ObjectRef::of(&object);
                if done.contains(&target) {
                    continue;
                }
                match controller
                    .context
                    .client
                    .replace(&Resource::from(&kind).path(&target.namespace, &target.name), &mutated)
                    .await
                {
                    Ok(_) => {
                        announce::mutated(controller, &outcome, request, &target);
                        done.insert(target);
                    }
                    Err(error) if error.is_gone() => {}
                    Err(error) => {
                        conflicted |= error.code() == 409;
                        result = Err(without_values(error.into(), &mutated).without(&secrets));
                    }
                }
            }
            if !conflicted {
                break;
            }
        }
        result
    }
}
