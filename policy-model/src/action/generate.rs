//! The generate action: which objects a trigger calls for.

pub(crate) mod cel;
pub(crate) mod desired;
pub(crate) mod generated;
pub(crate) mod lifecycle;
pub(crate) mod recipe;
mod rights;
pub(crate) mod yaml_template;

use std::ops::ControlFlow;

use serde_json::json;

use self::{cel::CelGenerator, desired::Desired, lifecycle::Lifecycle, recipe::Recipe};
use crate::{
    action::{finding::Finding, foreach::ForEach},
    language::{
        access::Access, cel::ActiveRule, compiler::Compiler, invalid::Invalid, scope::Scope,
    },
    resource::{object, secret::MASK},
};

#[derive(Debug)]
pub(crate) struct Generate {
    pub lifecycle: Lifecycle,
    direct: Option<Recipe>,
    foreach: Vec<ForEach<Recipe>>,
    generators: Vec<CelGenerator>,
}

impl Generate {
    pub fn compile(
        c: &mut Compiler,
        spec: &api::PolicySpec,
        rule: &api::Rule,
        source: &api::Generation,
    ) -> Result<Self, Invalid> {
        let lifecycle = Lifecycle {
            synchronize: source.synchronize.unwrap_or_default(),
            generate_existing: source
                .generate_existing
                .or(spec.generate_existing)
                .unwrap_or_default(),
            orphan_on_policy_delete: source.orphan_downstream_on_policy_delete.unwrap_or_default(),
            orphans_clones: true,
            server_side_apply: spec.use_server_side_apply.unwrap_or_default(),
            reapplies: false,
            takes_over: true,
            shape: shape(rule),
        };
        let api::Generation { api_version, kind, namespace, name, data, clone, clone_list, .. } =
            source.clone();
        let direct = api::ForEachGeneration {
            api_version,
            kind,
            namespace,
            name,
            data,
            clone,
            clone_list,
            ..Default::default()
        };
        let has_direct =
            [&direct.kind, &direct.name].into_iter().flatten().any(|it| !it.is_empty())
                || direct.data.is_some();
        if has_direct && !source.foreach.is_empty() {
            return Err(c.invalid("foreach cannot be used beside a target of the rule's own"));
        }
        Ok(Self {
            lifecycle,
            generators: Vec::new(),
            direct: source.foreach.is_empty().then(|| Recipe::compile(c, &direct)).transpose()?,
            foreach: c.each("foreach", &source.foreach, |c, entry| {
                let recipe = |c: &mut Compiler| Recipe::compile(c, entry);
                ForEach::compile(
                    c,
                    entry.list.as_deref(),
                    &entry.context,
                    entry.preconditions.as_ref(),
                    recipe,
                )
            })?,
        })
    }

    pub fn of_cel(generators: Vec<CelGenerator>, lifecycle: Lifecycle) -> Self {
        Self { lifecycle, direct: None, foreach: Vec::new(), generators }
    }

    pub fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        self.direct.iter().chain(self.foreach.iter().map(|entry| &entry.body))
    }

    /// `accesses` are those that the rule's text spells out, for its targets and its sources.
    pub fn run<'a>(
        &self,
        active: &ActiveRule<'_>,
        accesses: impl Iterator<Item = &'a Access>,
        desired: &mut Desired,
    ) -> Finding<'static> {
        let mut finding = self.render(active, desired);
        if let Err(cause) = desired.confine(active.scope.view, self.lifecycle.verbs()) {
            finding = Finding::error("failed to generate", cause);
        }
        desired.has_secret_names = self.names_from_secrets(active, accesses, desired);
        if desired.has_secret_names {
            finding.properties.values_mut().for_each(|it| *it = MASK.into());
        }
        finding
    }

    /// Whether a name would be another if every Secret were blank.
    fn names_from_secrets<'a>(
        &self,
        active: &ActiveRule<'_>,
        accesses: impl Iterator<Item = &'a Access>,
        desired: &Desired,
    ) -> bool {
        let view = active.scope.view;
        if !view.env.secrets.is_exposed() {
            return false;
        }
        // Names that the policy or the request spells out are safe. If no other is left, the rule
        // need not be rendered again.
        let request = view.request();

        let mut names = desired.names();
        for fixed in accesses.flat_map(|it| [&it.namespace, &it.name]).flatten() {
            names.remove(fixed);
        }
        let cloned = desired.objects.iter().filter_map(|it| Some(&it.source.as_ref()?.name));
        for known in cloned.chain([&request.namespace, &request.name, &String::new()]) {
            names.remove(known);
        }
        let with_blank_secrets = |scope: &Scope<'_>| {
            let mut redacted = Desired::default();
            self.render(&active.in_scope(*scope), &mut redacted);
            redacted.names()
        };
        !names.is_empty() && !names.is_subset(&active.scope.with_blank_secrets(with_blank_secrets))
    }

    fn render(&self, active: &ActiveRule<'_>, desired: &mut Desired) -> Finding<'static> {
        let failed = |cause| Finding::error("failed to generate", cause);
        if !self.generators.is_empty() {
            return CelGenerator::run_all(&self.generators, active, desired)
                .map_or_else(failed, |()| desired.pass("policy evaluated successfully"));
        }
        let scope = &active.scope;
        if let Some(Err(cause)) = self.direct.as_ref().map(|recipe| recipe.follow(scope, desired)) {
            return failed(cause);
        }
        for entry in &self.foreach {
            let ran = entry.run(scope, |iteration| {
                let followed = iteration.applies.and_then(|applies| {
                    if applies { entry.body.follow(&iteration.scope, desired) } else { Ok(()) }
                });
                followed.map_or_else(ControlFlow::Break, ControlFlow::Continue)
            });
            match ran {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(cause)) => return failed(cause),
                Err(no_list) => return no_list.finding,
            }
        }
        desired.pass("")
    }
}

/// See [`Lifecycle::shape`].
fn shape(rule: &api::Rule) -> u64 {
    let mut rule = rule.clone();
    if let Some(generate) = &mut rule.generate {
        generate.data = None;
        generate.generate_existing = None;
        generate.orphan_downstream_on_policy_delete = None;
        generate.foreach.iter_mut().for_each(|entry| entry.data = None);
    }
    object::digest(json!(rule).to_string())
}
