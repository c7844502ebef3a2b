//! `allowExistingViolations`: an update passes if it adds no violation to the old ones.

use std::ops::Range;

use super::{Parts, source::Source};
use crate::{
    frontend::convert::{
        Converter, Dialect, OldViolations, Refusal,
        check::Check,
        code::{Code, Form},
        fault::Fault,
        scope::{Scope, State, optional},
    },
    resource::request::Operation,
};

/// How the result lets an update keep old violations.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Excuse {
    Never,
    /// It asks the engine to, by an annotation, since an author's own CEL does not say what is at fault.
    ByEngine,
    /// It compares the violations of both objects.
    InExpressions,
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
            source.include.filters.iter().flat_map(|it| &it.kinds).any(|it| it.covers_pods());
        match (allows, source.dialect(converter)) {
            _ if !enforces || converter.old_violations == OldViolations::Denied => Self::Never,
            // An expression that does not read the object is about the request.
            (_, Dialect::Cel)
                if source.validate.cel.as_ref().is_some_and(|it| !reads_object(it)) =>
            {
                Self::Never
            }
            (true, Dialect::Cel) if source.validate.cel.is_some() => Self::ByEngine,
            (true, _) => Self::InExpressions,
            (false, _) if is_for_pods && source.validate.cel.is_none() => Self::OnSubresources,
            (false, _) => Self::Never,
        }
    }

    pub fn is_spelled_out(self) -> bool {
        matches!(self, Self::InExpressions | Self::OnSubresources)
    }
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

/// The old object's side of an update.
pub(super) struct Before<'u> {
    parts: Parts<'u>,
    /// The same for its creation, if that has other violations. An old one is among both.
    created: Option<Parts<'u>>,
    /// Whether its violations count as old ones.
    excusable: Code,
    /// Whether the request changes a Pod through a subresource.
    on_subresource: Code,
}

impl Parts<'_> {
    pub fn check(&self, validations: Range<usize>) -> Check {
        Check::any(
            self.validations.get(validations).into_iter().flatten().map(|it| it.check.clone()),
        )
    }

    pub fn whole(&self) -> Check {
        self.check(0..self.validations.len())
    }

    fn reads(&self, test: fn(&Code) -> bool) -> bool {
        let Check { fault, errors } = self.whole();
        [fault, errors].iter().any(|it| it.has_code(&|code| self.scope.unit.reaches(code, test)))
    }

    pub fn reads_object(&self) -> bool {
        self.reads(|it| it.mentions("object") || it.mentions("oldObject"))
    }

    pub fn reads_user(&self) -> bool {
        self.reads(|it| it.reads_key("userInfo"))
    }

    /// Whether it is violated, if it has elements or entries of which another may err.
    fn fails_beside_errors(&self) -> Code {
        let Check { fault, errors } = self.whole();
        let has_siblings = self.validations.len() > 1
            || errors.holds().has_part(&|it| matches!(it.form(), Form::Macro(..)));
        Code::from(has_siblings).and(fault.holds())
    }

    fn applies(&self) -> Code {
        self.preconditions.sound().and(self.preconditions.fault.holds())
    }
}

impl<'u> Before<'u> {
    /// `known` holds wherever a validation is evaluated.
    pub fn of(
        source: &Source<'_>,
        new: &Parts<'u>,
        excuse: Excuse,
        known: &Code,
        has_subresources: bool,
    ) -> Result<Self, Refusal> {
        let scope = &new.scope;
        let unit = scope.unit;
        let as_update = if scope.operations.contains(&Operation::Update) {
            Operation::Update
        } else {
            Operation::Create
        };
        let parts = source.parts(Scope::new(unit, State::Old, &[as_update]))?;
        let on_subresource = Code::from(has_subresources).and(!optional("subResource").equals(""));
        // What does not read the object is about the request, on a subresource too.
        let mut was_violation = on_subresource.and(new.reads_object());
        let mut differing = None;
        if excuse == Excuse::InExpressions {
            // Creating it would have failed too.
            let created = source.parts(Scope::new(unit, State::Replayed, &[Operation::Create]))?;
            let is_alike = created.whole().fault == parts.whole().fault;
            let failed = Code::from(is_alike).or(created.whole().fault.holds());
            let is_created = unit.kinds.own.iter().any(|it| it.subresource.is_empty());
            let tests = [
                is_created.into(),
                created.applies(),
                created.included.clone(),
                !created.excluded.clone(),
                failed,
            ];
            was_violation = was_violation.or(Code::all(tests));
            differing = (!is_alike).then_some(created);
        }
        // A violation that depends on the user belongs to this request.
        let is_of_object = !new.reads_user();
        let is_update = Code::name("request").field("operation").equals("UPDATE");
        let tests = Code::all([is_of_object.into(), is_update, was_violation, parts.applies()]);
        let known = known.operands("&&");
        let tests: Vec<_> =
            tests.operands("&&").into_iter().filter(|it| !known.contains(it)).collect();
        let excusable = match tests.len() {
            0 | 1 => Code::all(tests),
            _ => unit.define("mayKeepViolations", Code::all(tests)),
        };
        Ok(Self { parts, created: differing, excusable, on_subresource })
    }

    /// The test that the request adds no violation of these validations.
    pub fn adds_no_violation(&self, fault: &Fault, validations: Range<usize>) -> Code {
        let is_among =
            |parts: &Parts<'_>| self.adds_none(fault, &parts.check(validations.clone()).fault);
        let created = self.created.iter().map(|it| self.on_subresource.or(is_among(it)));
        is_among(&self.parts).and(Code::all(created))
    }

    fn adds_none(&self, fault: &Fault, old: &Fault) -> Code {
        if self.excusable.is(false) {
            return !fault.holds();
        }
        fault.is_old(old, &self.excusable).unwrap_or_else(|| {
            let lines = |name, text: Code| {
                self.parts.scope.unit.define(name, text.method("split", ["\n".into()]))
            };
            let now = lines("violations", fault.lines());
            let then = lines("oldViolations", self.excusable.choose(old.lines(), ""));
            let line = Code::name("line");
            let count =
                |list: &Code| list.filter("other", Code::name("other").equals(&line)).size();
            // Most updates change no violation, and counting is quadratic.
            now.equals(&then)
                .or(now.every("line", line.equals("").or(count(&now).compare("<=", count(&then)))))
        })
    }

    /// Where errors are excused. Beside a violation they count as more of them, and nobody can mend a
    /// Pod through a subresource.
    pub fn excuses_errors(&self, new: &Parts<'_>) -> Code {
        let counts = self.on_subresource.or(new.fails_beside_errors());
        if counts.is(false) {
            return counts;
        }
        Code::all([
            counts,
            new.preconditions.sound(),
            self.adds_none(&new.whole().errors, &self.parts.whole().errors),
        ])
    }

    pub fn adds_no_error_to_a_violation(&self, new: &Parts<'_>) -> Code {
        new.fails_beside_errors()
            .implies(self.adds_none(&new.whole().errors, &self.parts.whole().errors))
    }
}
