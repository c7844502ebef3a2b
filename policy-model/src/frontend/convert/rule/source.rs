//! Reads what a rule matches, and marks where autogen would go down to the Pod template.

use std::collections::BTreeSet;

use api::{Decode, LabelSelector};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    frontend::{
        compile::{autogen, cel::autogen::move_expressions},
        convert::{
            Converter, Obstacle, Refusal,
            code::Code,
            exceptions::Named,
            kinds::{Kinds, Resource},
            matching::Clause,
            scope::TEMPLATE,
        },
    },
    policy::compiled::Policy,
    resource::{request::Operation, selector},
};

/// A ClusterPolicy or Policy that compiles.
pub(in crate::frontend::convert) struct Whole<'a> {
    pub document: &'a Value,
    pub policy: Policy,
    pub spec: api::PolicySpec,
    pub exceptions: &'a [Value],
}

pub(super) struct Source<'a> {
    pub whole: &'a Whole<'a>,
    pub position: usize,
    pub rule: api::Rule,
    pub validate: api::Validation,
    pub include: Clause,
    pub exclude: Clause,
    /// What `matchConstraints` take over from `include`.
    pub selectors: Vec<(&'static str, LabelSelector)>,
    pub operations: Vec<Operation>,
    pub exceptions: Vec<Named<'a>>,
    pub assumptions: BTreeSet<String>,
}

impl<'a> Whole<'a> {
    pub fn read(document: &'a Value, exceptions: &'a [Value]) -> Result<Self, Refusal> {
        let policy = Policy::compile(document)
            .map_err(|it| Refusal::new(Obstacle::Invalid, it.cause).at(it.path))?;
        let mut spec = document.get("spec").cloned().unwrap_or_default();
        for rule in spec.get_mut("rules").and_then(Value::as_array_mut).into_iter().flatten() {
            *rule = expr::resolve_references_in_rule(rule);
        }
        let spec = api::PolicySpec::decode(&spec, &mut Vec::new());
        let spec = spec.map_err(|_| Refusal::new(Obstacle::Invalid, "its spec").at("spec"))?;
        Ok(Self { document, policy, spec, exceptions })
    }

    /// The position and name of each rule, but for stored ones whose place autogen takes.
    pub fn rules(&self) -> impl Iterator<Item = (usize, &str)> {
        let is_replaced =
            |name: &str| self.policy.rules().iter().any(|it| it.is_autogen() && it.name() == name);
        self.spec
            .rules
            .iter()
            .map(|it| it.name.as_str())
            .enumerate()
            .filter(move |(_, name)| !is_replaced(name))
    }
}

impl<'a> Source<'a> {
    pub fn read(
        whole: &'a Whole<'a>,
        position: usize,
        converter: &Converter<'_>,
    ) -> Result<(Self, Kinds), Refusal> {
        let catalog = &converter.catalog;
        let written = whole
            .spec
            .rules
            .get(position)
            .filter(|it| it.validate.as_ref().is_some_and(|it| *it != Default::default()));
        let written = written.ok_or_else(|| Refusal::new(Obstacle::Action, "its action"))?;
        if whole.policy.settings().first_rule_only && whole.spec.rules.len() > 1 {
            return Err(Refusal::new(Obstacle::Feature, "`applyRules: One`"));
        }
        let field = format!("spec.rules[{position}]");
        let compiled: Vec<_> =
            whole.policy.rules().iter().filter(|it| it.field() == field).collect();
        let named = |kind: &str| Resource::named(kind, catalog);
        let own = Clause::read(&written.r#match, &named).map_err(|it| it.at("match"))?;
        let own = kinds_of(&own);
        let mut rules = Vec::new();
        for rule in &compiled {
            let selectors = rule.interests().iter().filter(|_| rule.is_autogen()).map(|it| {
                let kinds = &it.kinds;
                named(&format!("{}/{}/{}", kinds.group, kinds.version, kinds.kind))
            });
            let derived = selectors.collect::<Result<Vec<_>, _>>()?.concat();
            rules.push((*rule, if rule.is_autogen() { derived } else { own.clone() }));
        }
        let controllers: BTreeSet<_> =
            rules.iter().filter(|(it, _)| it.is_autogen()).flat_map(|(_, it)| it.clone()).collect();
        let controllers = Vec::from_iter(controllers);
        if !controllers.is_empty() && !own.iter().all(Resource::is_pod) {
            return Err(Refusal::new(
                Obstacle::Feature,
                "autogen for a rule that matches other kinds too",
            )
            .at("match"));
        }
        let rule = if controllers.is_empty() { written.clone() } else { marked(written)? };
        let with_controllers = |kind: &str| {
            let derived = controllers.iter().filter(|_| autogen::is_pod(kind)).cloned();
            Ok(named(kind)?.into_iter().chain(derived).collect())
        };
        let mut include =
            Clause::read(&rule.r#match, &with_controllers).map_err(|it| it.at("match"))?;
        let exclude = Clause::read(&rule.exclude.clone().unwrap_or_default(), &with_controllers)
            .map_err(|it| it.at("exclude"))?;
        let kinds = Kinds::new(own, controllers, catalog);
        let is_wanted = |operation: &Operation| {
            compiled
                .iter()
                .flat_map(|it| it.interests())
                .any(|it| it.operations.contains(operation))
                && kinds.all().any(|it| it.takes(*operation))
        };
        let operations: Vec<_> = Operation::ALL.into_iter().filter(is_wanted).collect();
        if operations.is_empty() {
            return Err(
                Refusal::new(Obstacle::Feature, "a rule that matches no request").at("match")
            );
        }
        let source = Self {
            whole,
            position,
            validate: rule.validate.clone().unwrap_or_default(),
            selectors: take_namespace_selector(&mut include, &kinds).into_iter().collect(),
            exceptions: Named::find(whole.exceptions, &whole.policy, &rules, converter.dialect)?,
            assumptions: guesses(&kinds),
            rule,
            include,
            exclude,
            operations,
        };
        Ok((source, kinds))
    }

    pub fn message(&self) -> String {
        let stated = self.validate.message.clone().filter(|it| !it.trim().is_empty());
        stated.unwrap_or_else(|| format!("validation error: rule {} failed", self.rule.name))
    }

    pub fn cel_variables(&self) -> Vec<(String, Code)> {
        let variables = self.validate.cel.iter().flat_map(|it| &it.variables);
        variables.map(|it| (it.name.clone(), Code::verbatim(&it.expression))).collect()
    }
}

/// With `all`, one filter's kinds are enough to send each request that matters.
fn kinds_of(clause: &Clause) -> Vec<Resource> {
    let filters = clause.filters.iter().filter(|it| !it.kinds.is_empty());
    let kinds =
        filters.take(if clause.every { 1 } else { usize::MAX }).flat_map(|it| it.kinds.clone());
    kinds.collect::<BTreeSet<_>>().into_iter().collect()
}

fn guesses(kinds: &Kinds) -> BTreeSet<String> {
    let unknown = kinds.all().filter(|it| it.served.is_none() && it.kind != "*");
    let guess = |it: &Resource| {
        format!(
            "{} is not a known kind, so its resource is taken to be `{}`: give its definition, or a cluster",
            it.kind, it.plural
        )
    };
    unknown.map(guess).collect()
}

fn take_namespace_selector(
    include: &mut Clause,
    kinds: &Kinds,
) -> Option<(&'static str, LabelSelector)> {
    let [only] = include.filters.as_mut_slice() else { return None };
    // In `matchConstraints` it would let every cluster-scoped object through.
    let taken = only
        .description
        .namespace_selector
        .take_if(|it| kinds.all_namespaced() && selector::is_native(it));
    Some(("namespaceSelector", taken?))
}

fn marked(rule: &api::Rule) -> Result<api::Rule, Refusal> {
    let mut rule = json!(rule);
    for pointer in ["/validate/cel", "/celPreconditions"] {
        if let Some(cel) = rule.pointer_mut(pointer) {
            move_expressions(cel, &["object", "oldObject"], &[TEMPLATE]);
        }
    }
    autogen::move_variables(&mut rule, &[TEMPLATE]);
    api::Rule::deserialize(rule).map_err(|it| Refusal::new(Obstacle::Invalid, it))
}
