//! `kanon preview`: what a change of policies would do to the objects of a cluster.

mod cleanup;
mod forecast;
mod generation;
mod mutation;
mod output;
mod proposal;
mod verdicts;

use std::{io::Write, path::Path};

use anyhow::Result;
use clap::Args;
use cluster::{Resource, Settings};
use plan::RuleId;
use policy_model::{
    Action, Candidate, Decision, Evaluation, Operation, Request, Rounds, Sequence, Trace,
};
use rayon::prelude::*;
use serde_json::Value;

use self::{forecast::Forecast, generation::Inventories, proposal::Proposal};
use crate::{
    output::{Progress, findings::Format},
    world::{
        guests::Choice,
        installation::{self, Installation},
        sources::World,
    },
};

#[derive(Args)]
pub struct Options {
    /// Policies and exceptions: files, folders, git URLs, or - for standard input
    #[arg(value_name = "POLICY", required_unless_present = "delete")]
    policies: Vec<String>,
    /// An installed policy or exception to remove, as [KIND/][NAMESPACE/]NAME
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    delete: Vec<String>,
    /// Looks only at the objects of this namespace
    #[arg(short, long, default_value = "", hide_default_value = true)]
    namespace: String,
    /// The format
    #[arg(short, long, visible_alias = "output", default_value = "text")]
    output_format: Format,
    /// Lets rules read image registries
    #[arg(long)]
    registry: bool,
    #[command(flatten)]
    installation: installation::Options,
    #[command(flatten)]
    guest: Choice,
}

struct Preview<'a> {
    options: &'a Options,
    installation: &'a Installation,
    proposal: &'a Proposal,
    settings: Settings,
    world: World,
    forecast: Forecast,
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<u8> {
    let installation = &Installation::read(&options.installation, &options.guest, kubeconfig)?;
    let cluster = Some(installation.cluster.sources.clone());
    let world = World { cluster, reads_registries: options.registry, ..World::default() };
    let proposal = &Proposal::new(options, installation)?;
    let settings = installation.settings()?;
    let forecast = Forecast::default();
    let preview = Preview { options, installation, proposal, settings, world, forecast };
    preview.scan();
    let findings = preview.forecast.finish();
    output::write(&findings, proposal, options.output_format, out)?;
    Ok(findings.changes.iter().any(|it| it.change.is_harmful()).into())
}

impl Preview<'_> {
    fn scan(&self) {
        let proposal = self.proposal;
        let cluster = &self.installation.cluster;
        for rule in proposal.changed_rules(&proposal.after) {
            self.caveats(&rule).into_iter().for_each(|why| self.forecast.cannot_judge(&rule, why));
        }
        for rule in proposal.changed_rules(&proposal.before).filter(|it| it.rule.is_auditable()) {
            let remains = proposal.after.rules().any(|it| RuleId::from(&it) == RuleId::from(&rule));
            if let Some(why) = self.why_unjudgeable(&rule).filter(|_| !remains) {
                self.forecast.cannot_judge(&rule, why.into());
            }
        }
        let inventories = Inventories::read(self);
        self.plan_removed_rules(&inventories);
        let rules = || {
            [&proposal.before, &proposal.after]
                .into_iter()
                .flat_map(|set| proposal.changed_rules(set))
        };
        let namespace = &self.options.namespace;
        let progress = Progress::new("objects", 0);
        for resource in
            cluster.matched(rules()).iter().filter(|it| it.namespaced || namespace.is_empty())
        {
            let looked = cluster.pages(resource, namespace).try_for_each(|page| {
                page?.into_par_iter().for_each(|object| {
                    self.compare(resource, object, &inventories);
                    progress.advance();
                });
                anyhow::Ok(())
            });
            if let Err(error) = looked {
                let matches = |it: &Candidate<'_>| {
                    it.rule.interests().iter().any(|it| it.kinds.selects(&resource.into()))
                };
                rules()
                    .filter(matches)
                    .for_each(|it| self.forecast.cannot_judge(&it, format!("{error:#}")));
            }
        }
    }

    fn compare(&self, resource: &Resource, object: Value, inventories: &Inventories) {
        let mut request = Request { scan: true, ..Request::for_stored(&resource.into(), object) };
        self.compare_verdicts(&request);
        if self.settings.filters(&request) {
            return;
        }
        request.scan = false;
        self.compare_cleanup(&request);
        let update = Request {
            operation: Operation::Update,
            old_object: request.object.clone().into(),
            ..request.clone()
        };
        self.compare_mutations([&update, &request]);
        for rule in self
            .proposal
            .changed_rules(&self.proposal.after)
            .filter(|it| plan::is_background(it.rule.action()) && self.can_judge(it))
        {
            if rule.rule.interests().iter().any(|it| it.kinds.selects(&resource.into())) {
                self.plan_trigger(rule, resource, &request.object, inventories);
            }
        }
    }

    /// Takes a request through one round of admission.
    fn admit<'s>(
        &self,
        rounds: Rounds,
        request: &Request,
        rules: &[Candidate<'s>],
        trace: Option<&Trace>,
    ) -> Decision<'s> {
        let sources = self.world.sources(&self.proposal.after, &request.name);
        Sequence { trace, ..Sequence::new(&sources, &self.settings.engine) }
            .admit(rounds, request, rules)
    }

    fn evaluate<T>(&self, request: &Request, run: impl FnOnce(&Evaluation<'_>) -> T) -> T {
        let sources = self.world.sources(&self.proposal.after, &request.name);
        run(&Evaluation::new(request, &sources, &self.settings.engine))
    }

    fn can_judge(&self, rule: &Candidate<'_>) -> bool {
        self.why_unjudgeable(rule).is_none()
    }

    /// Why no stored object can show what a rule would do.
    fn why_unjudgeable(
        &self,
        Candidate { rule, needs, .. }: &Candidate<'_>,
    ) -> Option<&'static str> {
        let takes = |operation| {
            rule.interests()
                .iter()
                .any(|it| it.operations.contains(&operation) && !it.kinds.is_subresource())
        };
        let judges = matches!(rule.action(), Action::Validate | Action::VerifyImages);
        Some(if needs.user || needs.roles {
            "it depends on who sends the request"
        } else if !takes(Operation::Create) && (judges || !takes(Operation::Update)) {
            "it is only for requests that no stored object stands for"
        } else if needs.old_object && !judges {
            "it depends on what an update changes"
        } else if rule.action() == Action::VerifyImages && !self.options.registry {
            "it reads registries; pass --registry"
        } else {
            return None;
        })
    }

    /// Why a rule is not judged, or only in part.
    fn caveats(&self, candidate: &Candidate<'_>) -> Vec<String> {
        if let Some(reason) = self.why_unjudgeable(candidate) {
            return vec![reason.into()];
        }
        let rule = candidate.rule;
        let catalog = self.installation.cluster.discovery.current();
        let unserved = rule.unserved(&|kinds| catalog.select(kinds).next().is_some());
        let mut reasons: Vec<_> = unserved.iter().map(|it| format!("{it} is not served")).collect();
        let covers_existing =
            rule.runs_on_policy_update() || rule.lifecycle().is_some_and(|it| it.generate_existing);
        if plan::is_background(rule.action()) && !covers_existing {
            reasons.push("it also acts for each trigger that is created or changed later".into());
        }
        if candidate.needs.old_object {
            reasons.push(
                "it is judged as for a creation, but also depends on what an update changes".into(),
            );
        }
        reasons
    }
}
