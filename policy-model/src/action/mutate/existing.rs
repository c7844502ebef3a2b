//! Mutation of stored objects other than the trigger.

use expr::{Packed, Packer, Template, wildcard};
use serde_json::{Value, json};

use super::{Mutate, selected::Selected, steps::Steps};
use crate::{
    action::finding::Finding,
    language::{
        access::{Access, Necessity, Place, Role, Search},
        cel::ActiveRule,
        compiler::Compiler,
        conditions::Conditions,
        context::Binding,
        invalid::Invalid,
        matching::Matcher,
        prepared::Prepared,
        scope::{Local, Scope},
    },
    lookup::{eval_error::EvalError, principal::Principal, right::Right},
    resource::{
        document::ObjectRef,
        kinds::{KindSelector, Served},
        selector::Selector,
    },
    runtime::{
        discovery::{self, AssumedScope},
        stored,
    },
};

#[derive(Debug)]
pub(crate) struct MutateExisting {
    targets: Vec<Targets>,
    selected: Option<Selected>,
    patch: Mutate,
    pub on_policy_update: bool,
}

#[derive(Debug)]
struct Targets {
    api_version: Template,
    kind: Template,
    namespace: Template,
    name: Template,
    uid: Template,
    selector: Option<Prepared<Selector>>,
    bindings: Vec<Binding>,
    preconditions: Conditions,
}

impl MutateExisting {
    pub fn compile(
        c: &mut Compiler,
        spec: &api::PolicySpec,
        source: &api::Mutation,
    ) -> Result<Self, Invalid> {
        c.needs.outside = true;
        let targets = c.each("targets", &source.targets, |c, target| {
            c.scoped(|c| Targets::compile(c, target))
        })?;
        let patch = c.scoped(|c| {
            c.declare("target");
            targets.iter().flat_map(|it| &it.bindings).for_each(|binding| c.declare(&binding.name));
            Mutate::compile(c, source)
        })?;
        let on_policy_update =
            source.mutate_existing_on_policy_update.or(spec.mutate_existing_on_policy_update);
        Ok(Self {
            targets,
            selected: None,
            patch,
            on_policy_update: on_policy_update.unwrap_or_default(),
        })
    }

    pub fn of_steps(selected: Selected, steps: Steps, on_policy_update: bool) -> Self {
        Self {
            targets: Vec::new(),
            selected: Some(selected),
            patch: Mutate::Steps(steps),
            on_policy_update,
        }
    }

    /// What it reads and writes for targets that are selected in CEL.
    pub fn selected_accesses(
        &self,
        policy: &Principal,
        triggers: &Matcher,
        is_served: &dyn Fn(&KindSelector) -> bool,
    ) -> Vec<Access> {
        self.selected.iter().flat_map(|it| it.accesses(policy, triggers, is_served)).collect()
    }

    pub fn run(
        &self,
        active: &ActiveRule<'_>,
        report: &mut dyn FnMut(Finding<'static>, Option<Target>),
    ) {
        let listed =
            self.targets.iter().map(|targets| (targets.find(&active.scope), Some(targets)));
        let selected = self.selected.iter().map(|it| (it.find(active), None));
        let config = active.scope.view.env.config;
        let mut packer = Packer::default();
        for (found, targets) in listed.chain(selected) {
            let found = found.unwrap_or_else(|cause| {
                report(Finding::error("failed to load targets", cause), None);
                Vec::new()
            });
            for (kind, packed) in found {
                let right = || Right::on("update", &kind, packed.text_at(&["metadata", "name"]));
                let allowed = active.scope.view.check_right(right);
                let (mut finding, mutated) = match allowed.and_then(|()| config.unpack(&packed)) {
                    Ok(object) => self.run_on(active, targets, &object),
                    Err(cause) => (Finding::error("failed to mutate", cause), None),
                };
                let patched = mutated.as_ref().map(|it| ObjectRef::of(it).in_report());
                finding.properties.extend(patched.map(|it| ("patched-target".into(), it)));
                let mutated = mutated.map(|it| packer.pack(&it));
                report(finding, Some(Target { kind, object: packed, mutated }));
                if let Err(cause) = config.check_copies("the mutated targets", packer.weight(), 1) {
                    return report(Finding::error("failed to mutate", cause), None);
                }
            }
        }
    }

    fn run_on(
        &self,
        active: &ActiveRule<'_>,
        targets: Option<&Targets>,
        object: &Value,
    ) -> (Finding<'static>, Option<Value>) {
        active.scope.view.env.secrets.note(object);
        // Each target gets limits of its own, or their number would decide the result.
        let meter = Default::default();
        let view = active.scope.view.metered(&meter);
        let frame = active
            .scope
            .over(&view)
            .enter(Local::Target(object), targets.map_or(&[], |it| &it.bindings));
        let active = active.in_scope(frame.scope());
        let unmet = match (targets, &self.selected) {
            (Some(targets), _) => targets
                .preconditions
                .judge(&active.scope)
                .map(|it| (!it.holds).then(|| Finding::unmet(&it, &active.scope))),
            (None, selected) => {
                let conditions = selected.as_ref().map_or(&[][..], |it| &it.conditions);
                let holds = active.cel().all_hold(conditions, &active, Some(object), &Value::Null);
                holds.map(|holds| (!holds).then(|| Finding::skip("skip")))
            }
        };
        match unmet {
            Ok(None) => self.patch.run(&active, object),
            Ok(Some(skip)) => (skip, None),
            Err(cause) => (Finding::error("failed to evaluate preconditions", cause), None),
        }
    }
}

impl Targets {
    fn compile(c: &mut Compiler, source: &api::MutationTarget) -> Result<Self, Invalid> {
        let selector = source.selector.as_ref().map(|selector| json!(selector));
        let targets = Self {
            api_version: c.text("apiVersion", source.api_version.as_deref())?,
            kind: c.required_text("kind", source.kind.as_deref())?,
            namespace: c.text("namespace", source.namespace.as_deref())?,
            name: c.text("name", source.name.as_deref())?,
            uid: c.text("uid", source.uid.as_deref())?,
            selector: c.optional("selector", selector.as_ref(), Prepared::compile)?,
            bindings: {
                c.declare("target");
                Binding::compile_all(c, &source.context)?
            },
            preconditions: Conditions::compile(c, "preconditions", source.preconditions.as_ref())?,
        };
        if let Some((api_version, kind)) =
            targets.api_version.as_literal().zip(targets.kind.as_literal())
        {
            let fixed = |text: &Template| {
                let text = text.as_literal()?;
                (!text.is_empty() && !wildcard::contains_wildcard(text)).then(|| text.to_owned())
            };
            // A variable is taken to give one name.
            let is_one = |text: &Template| text.as_literal().is_none() || fixed(text).is_some();
            let search = match is_one(&targets.name) && targets.selector.is_none() {
                true if is_one(&targets.namespace) => Search::Named,
                true => Search::NamedAnywhere,
                false => Search::Listed,
            };
            let place = Place {
                kinds: KindSelector::of(api_version, kind),
                namespace: fixed(&targets.namespace),
                name: fixed(&targets.name),
            };
            c.accesses.push(Access::at(place, Role::Target(search), Necessity::Certain));
        }
        Ok(targets)
    }

    fn find(&self, scope: &Scope<'_>) -> Result<Vec<(Served, Packed)>, EvalError> {
        let view = scope.view;
        let text = |template| scope.text(template).map_err(EvalError::from);
        let namespace = text(&self.namespace)?;
        let name = text(&self.name)?;
        let uid = text(&self.uid)?;
        let namespace = view
            .rule
            .principal
            .namespace()
            .filter(|_| matches!(&*namespace, "" | "*"))
            .unwrap_or(&namespace);
        let exact = |pattern: &str| !pattern.is_empty() && !wildcard::contains_wildcard(pattern);
        let mut found = Vec::new();
        for kind in discovery::resolve(
            view,
            &KindSelector::of(&text(&self.api_version)?, &text(&self.kind)?),
            AssumedScope::Namespaced,
        )? {
            let objects = match &self.selector {
                Some(selector) => selector
                    .with(scope, |it| stored::search(view, &kind, namespace, &name, Some(it)))??,
                None if exact(&name) && (exact(namespace) || !kind.namespaced) => {
                    let missing =
                        || EvalError::NotFound(format!("{} {name:?} not found", kind.gvk.kind));
                    vec![stored::get(view, &kind, namespace, &name)?.ok_or_else(missing)?.into()]
                }
                None => stored::search(view, &kind, namespace, &name, None)?,
            };
            let objects = objects
                .into_iter()
                .filter(|it| uid.is_empty() || it.text_at(&["metadata", "uid"]) == uid);
            found.extend(objects.map(|object| (kind.clone(), object)));
        }
        Ok(found)
    }
}

/// A stored object that a mutate-existing rule looked at. It is packed, since there can be many.
#[derive(Clone, Debug)]
pub struct Target {
    pub kind: Served,
    pub object: Packed,
    /// `None` if the rule changed nothing.
    pub mutated: Option<Packed>,
}
