//! One validate rule of a ClusterPolicy or Policy, with what autogen derives from it.

mod documents;
mod draft;
mod old_violations;
mod printer;
mod source;

use std::cell::RefCell;

pub(super) use self::source::Whole;
use self::{draft::Draft, old_violations::Excuse, source::Source};
use super::{
    Converter, Dialect, Obstacle, Refusal, Rewrite,
    check::Check,
    code::Code,
    fault::Fault,
    matching::WithoutUser,
    scope::{Scope, State, Unit},
    validation::{self, Validation},
};
use crate::resource::request::Operation;

/// What a rule says of one state of the object.
struct Parts<'u> {
    /// With the rule's context entries.
    scope: Scope<'u>,
    included: Code,
    excluded: Code,
    preconditions: Check,
    validations: Vec<Validation>,
}

pub(super) fn convert(
    converter: &Converter<'_>,
    whole: &Whole<'_>,
    position: usize,
) -> Result<Rewrite, Refusal> {
    let (source, kinds) = Source::read(whole, position, converter)?;
    let unit = Unit {
        catalog: &converter.catalog,
        dialect: converter.dialect,
        kinds,
        is_namespaced: whole.policy.namespace().is_some(),
        fails_closed: whole.policy.settings().fail_closed,
        variables: RefCell::default(),
        assumptions: source.assumptions.clone().into(),
        idioms: RefCell::default(),
        loops: RefCell::default(),
    };
    let operations = source.operations_that_matter(&unit)?;
    unit.variables.replace(source.cel_variables());
    let excuse = Excuse::of(&source, converter, &operations);
    let scope =
        Scope { may_fail: !excuse.is_spelled_out(), ..Scope::new(&unit, State::New, &operations) };
    let draft = Draft::new(&source, source.parts(scope)?, excuse)?;
    let documents = draft.documents(converter)?;
    Ok(Rewrite { documents, assumptions: unit.assumptions.take().into_iter().collect() })
}

impl Source<'_> {
    /// Leaves out the operations for which the rule can find nothing.
    fn operations_that_matter(&self, unit: &Unit<'_>) -> Result<Vec<Operation>, Refusal> {
        let mut kept = Vec::new();
        for operation in &self.operations {
            let parts = self.parts(Scope::new(unit, State::New, &[*operation]))?;
            let checks = parts.validations.into_iter().map(|it| it.check);
            let check = match &self.validate.cel {
                Some(_) => Check::of(Fault::single(true.into(), "", [])),
                None => Check::any(checks),
            };
            let check =
                check.behind(&parts.preconditions).when(&parts.included.and(!parts.excluded));
            kept.extend((!check.is_void()).then_some(*operation));
        }
        Ok(if kept.is_empty() { self.operations.clone() } else { kept })
    }

    fn parts<'u>(&self, mut scope: Scope<'u>) -> Result<Parts<'u>, Refusal> {
        let included = match scope.state == State::New && self.include.is_plain() {
            true => true.into(),
            false => scope.included(&self.include).map_err(|it| it.at("match"))?,
        };
        let excluded = scope
            .clause(&self.exclude, &scope.subject(), WithoutUser::Fails)
            .map_err(|it| it.at("exclude"))?;
        scope.bind(&self.rule.context, "");
        let message = self.message();
        let source = validation::Source {
            pattern: self.validate.pattern.as_ref(),
            any_pattern: self.validate.any_pattern.as_ref(),
            deny: self.validate.deny.as_ref(),
            foreach: &self.validate.foreach,
            message: &message,
            field: "validate.",
        };
        let preconditions = scope.gate(self.rule.preconditions.as_ref(), &source)?;
        let mut validations = self.validations(&scope, &source).map_err(|it| it.at("validate"))?;
        for it in validations.iter_mut().filter(|_| source.always_denies()) {
            it.check = Check::stated_by(&preconditions, Vec::new());
        }
        Ok(Parts { scope, included, excluded, preconditions, validations })
    }

    fn validations(
        &self,
        scope: &Scope<'_>,
        source: &validation::Source<'_>,
    ) -> Result<Vec<Validation>, Refusal> {
        let validate = &self.validate;
        let has_tree = validate
            .assert
            .as_ref()
            .is_some_and(|it| it.as_object().is_none_or(|it| !it.is_empty()));
        let has_params = validate.cel.as_ref().is_some_and(|it| it.param_kind.is_some());
        let lacking = [
            ("assert", has_tree),
            ("manifests", validate.manifests.is_some()),
            ("cel.paramKind", has_params),
        ];
        if let Some((field, _)) = lacking.iter().find(|(_, is_set)| *is_set) {
            return Err(Refusal::new(Obstacle::Feature, format_args!("`{field}`")).at(field));
        }
        if let Some(standard) = &validate.pod_security {
            let partial = self.exceptions.iter().filter(|it| it.is_partial);
            // An update is excused by the exceptions that cover it, whatever the old object was.
            let present = Scope { state: State::New, ..scope.clone() };
            let exemptions =
                partial.map(|it| it.exemptions(&present)).collect::<Result<Vec<_>, _>>()?;
            return scope
                .pod_security(standard, &exemptions.concat())
                .map_err(|it| it.at("podSecurity"));
        }
        scope.validations(source, &scope.pod_of(&scope.object()))
    }

    /// The dialect in which this rule is written first. CEL goes to native policies from there.
    fn dialect(&self, converter: &Converter<'_>) -> Dialect {
        if self.validate.cel.is_some() { Dialect::Cel } else { converter.dialect }
    }
}
