//! `allowExistingViolations`: an update passes if it adds no violation to the old ones.

use super::{Parts, source::Source};
use crate::{
    frontend::convert::{
        Converter, Dialect, OldViolations, Refusal,
        code::Code,
        condition::Groups,
        fault::{Check, Fault},
        scope::{Scope, State, optional},
    },
    resource::request::Operation,
};

/// How the result lets an update keep old violations.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Excuse {
    Never,
    /// It asks the engine to, by an annotation. Only that can tell which changes made a condition hold.
    ByEngine,
    /// It lists the violations of both objects.
    ByList,
    /// The same, but only on the subresources that change a Pod, where Kanon always does.
    OnSubresources,
}

impl Excuse {
    pub fn of(source: &Source<'_>, converter: &Converter<'_>, operations: &[Operation]) -> Self {
        let enforces = source
            .whole
            .policy
            .rules()
            .iter()
            .any(|it| it.name() == source.rule.name && it.may_enforce());
        // A rule that lets creation pass is about updates, and not about the object.
        let allows = source.validate.allow_existing_violations != Some(false)
            && [Operation::Create, Operation::Update].iter().all(|it| operations.contains(it));
        let is_for_pods =
            source.include.filters.iter().flat_map(|it| &it.kinds).any(|it| it.is_pod());
        match (allows, source.dialect(converter)) {
            _ if !enforces || converter.old_violations == OldViolations::Denied => Self::Never,
            // An expression that does not read the object is about the request.
            (_, Dialect::Cel)
                if source.validate.cel.as_ref().is_some_and(|it| !reads_object(it)) =>
            {
                Self::Never
            }
            (true, Dialect::Cel) if !names_its_violations(&source.validate) => Self::ByEngine,
            (true, _) => Self::ByList,
            (false, Dialect::Native) if is_for_pods => Self::OnSubresources,
            (false, _) => Self::Never,
        }
    }

    pub fn lists_violations(self) -> bool {
        matches!(self, Self::ByList | Self::OnSubresources)
    }
}

/// Patterns and Pod Security say which field is at fault, and a `deny` without conditions needs none.
fn names_its_violations(validate: &api::Validation) -> bool {
    let is_pattern = |entry: &api::ForEachValidation| entry.pattern.is_some();
    validate.pattern.is_some()
        || validate.deny.as_ref().is_some_and(|it| Groups::of(it.conditions.as_ref()).is_empty())
        || validate.pod_security.is_some()
        || (!validate.foreach.is_empty() && validate.foreach.iter().all(is_pattern))
}

fn reads_object(cel: &api::Cel) -> bool {
    let texts = cel
        .expressions
        .iter()
        .map(|it| &it.expression)
        .chain(cel.variables.iter().map(|it| &it.expression));
    texts
        .map(|it| Code::verbatim(it))
        .any(|it| it.mentions("object") || it.mentions("request.object"))
}

impl Parts<'_> {
    /// All violations. With a `deny` that has no conditions, the preconditions say what is forbidden.
    pub fn fault(&self) -> Fault {
        let fault = Check::any(self.validations.iter().map(|it| it.check.clone())).fault;
        match fault.holds().is(true) {
            true => Fault::Summed(
                true.into(),
                vec![self.preconditions.fault.clone(), Fault::single(true.into(), "denied", [])],
            ),
            false => fault,
        }
    }

    fn applies(&self) -> Code {
        self.preconditions.sound.and(self.preconditions.fault.holds())
    }
}

impl Source<'_> {
    /// The test that the request adds no violation. `known` holds wherever it is evaluated.
    pub fn adds_no_violation(
        &self,
        new: &Parts<'_>,
        fault: &Fault,
        excuse: Excuse,
        known: &Code,
    ) -> Result<Code, Refusal> {
        let scope = &new.scope;
        let unit = scope.unit;
        let as_update = if scope.operations.contains(&Operation::Update) {
            Operation::Update
        } else {
            Operation::Create
        };
        let old = self.parts(Scope::new(unit, State::Old, &[as_update]))?;
        let on_subresource = Code::from(
            unit.dialect == Dialect::Native && unit.kinds.own.iter().any(|it| it.is_pod()),
        )
        .and(!optional("subResource").equals(""));
        let mut was_violation = on_subresource;
        if excuse == Excuse::ByList {
            let created = self.parts(Scope::new(unit, State::Replayed, &[Operation::Create]))?;
            let failed = created.fault().holds();
            let failed = Code::from(failed == old.fault().holds()).or(failed);
            let is_created = Code::from(unit.kinds.own.iter().any(|it| it.subresource.is_empty()));
            was_violation = was_violation.or(Code::all([
                is_created,
                created.included.clone(),
                !created.excluded.clone(),
                created.applies(),
                failed,
            ]));
        }
        // A violation that depends on the user belongs to this request.
        let is_of_object = !fault.holds().reads_key("userInfo");
        let is_update = Code::name("request").field("operation").equals("UPDATE");
        let tests = Code::all([is_of_object.into(), is_update, was_violation, old.applies()]);
        let known = known.operands("&&");
        let excusable =
            Code::all(tests.operands("&&").into_iter().filter(|it| !known.contains(it)));
        if excusable.is(false) {
            return Ok(!fault.holds());
        }
        let lines = |name, text: Code| unit.define(name, text.method("split", ["\n".into()]));
        let violations = lines("violations", fault.lines());
        let before = lines("oldViolations", excusable.choose(old.fault().lines(), ""));
        let count = |list: &Code| {
            list.filter("other", Code::name("other").equals(Code::name("violation"))).size()
        };
        Ok(violations.every("violation", count(&violations).compare("<=", count(&before))))
    }
}
