//! The validate action.

mod all_violations;
pub(crate) mod assertion;
mod check;
pub(crate) mod existing;
pub(crate) mod expressions;
pub(crate) mod failure_action;
mod manifest;
mod pattern;
mod violation;

use expr::Val;

use self::{
    assertion::{Assertion, Fault},
    check::{Check, Messages, Source},
    existing::Gates,
    expressions::{Expressions, OnError},
    failure_action::FailureAction,
    manifest::SignedManifest,
};
use crate::{
    action::finding::{Finding, Verdict},
    language::{
        cel::{ActiveRule, compiler::CelCompiler},
        compiler::Compiler,
        invalid::Invalid,
        pod_security::PodSecurity,
        scope::Scope,
    },
    resource::secret::MASK,
    runtime::trace::{Step, StepKind},
};

#[derive(Debug)]
pub(crate) struct Validate {
    method: Method,
    messages: Messages,
    pub failure_action: FailureAction,
    /// Whether an update passes if it only keeps violations that the object had before.
    allows_existing: bool,
    /// Whether that holds too where the rule does not read the object. CEL that does not is about
    /// the request.
    allows_existing_unread: bool,
    /// Whether old violations pass on the subresources that change a Pod.
    allows_on_subresources: bool,
}

#[derive(Debug)]
enum Method {
    Check(Check),
    Assert(Assertion),
    PodSecurity(PodSecurity),
    Expressions(Expressions),
    Manifest(Box<SignedManifest>),
}

impl Validate {
    pub fn compile(
        c: &mut Compiler,
        spec: &api::PolicySpec,
        rule: &str,
        source: &api::Validation,
        cel_compiler: Option<&CelCompiler>,
    ) -> Result<Self, Invalid> {
        let check = Source {
            pattern: source.pattern.as_ref(),
            any_pattern: source.any_pattern.as_ref(),
            deny: source.deny.as_ref(),
            foreach: &source.foreach,
        };
        let has_check = check.pattern.or(check.any_pattern).is_some()
            || check.deny.is_some()
            || !check.foreach.is_empty();
        // Kyverno stores an empty tree in rules that have none.
        let tree = source
            .assert
            .as_ref()
            .filter(|tree| tree.as_object().is_none_or(|tree| !tree.is_empty()));
        let cel = source.cel.as_ref().zip(cel_compiler);
        let method = match (has_check, tree, &source.pod_security, cel, &source.manifests) {
            (true, None, None, None, None) => Method::Check(Check::compile(c, &check)?),
            (false, Some(tree), None, None, None) => Method::Assert(
                c.at("assert", |c| Assertion::new(tree).map_err(|cause| c.invalid(cause)))?,
            ),
            (false, None, Some(standard), None, None) => {
                Method::PodSecurity(PodSecurity::compile(standard).map_err(|fault| {
                    // Kyverno's path for these leaves out `validate`.
                    let Invalid { path: field, cause, .. } = fault;
                    let path = c.invalid("").path;
                    Invalid::new(
                        format!("{}.podSecurity.{field}", path.trim_end_matches(".validate")),
                        cause,
                    )
                })?)
            }
            (false, None, None, Some((cel, cel_compiler)), None) => {
                if cel.expressions.is_empty() {
                    return c.at("cel.expressions", |c| Err(c.invalid("Required value")));
                }
                let own = spec.webhook_configuration.as_ref().and_then(|it| it.failure_policy);
                let on_error = OnError::under(own.or(spec.failure_policy));
                let expressions = Expressions::compile(
                    c,
                    cel_compiler,
                    "cel.expressions",
                    &cel.expressions,
                    source.message.as_deref(),
                    on_error,
                )?;
                let plain = Self::of_expressions(
                    expressions,
                    FailureAction::compile(c, spec, source)?,
                    &format!("Validation rule '{rule}' passed."),
                );
                return Ok(Self {
                    allows_existing: source.allow_existing_violations.unwrap_or(true),
                    ..plain
                });
            }
            (false, None, None, None, Some(signed)) => {
                Method::Manifest(c.at("manifests", |c| SignedManifest::compile(c, signed))?.into())
            }
            _ => {
                let methods = "pattern, anyPattern, deny, foreach, podSecurity, cel, assert";
                return Err(
                    c.invalid(format_args!("exactly one of {methods} and manifests is required"))
                );
            }
        };
        // Neither says in expressions what it reads.
        c.needs.managed_fields |= matches!(method, Method::Assert(_) | Method::Manifest(_));
        // A message may name the element that failed, and that element's context.
        let message = c.leniently(|c| c.optional_text("message", source.message.as_deref()))?;
        Ok(Self {
            method,
            messages: Messages {
                rule: rule.into(),
                passed: format!("validation rule '{rule}' passed."),
                message,
            },
            failure_action: FailureAction::compile(c, spec, source)?,
            // Never for signed manifests, or an object that was once unsigned could be changed at
            // will.
            allows_existing: source.allow_existing_violations.unwrap_or(true)
                && source.manifests.is_none(),
            allows_existing_unread: true,
            allows_on_subresources: true,
        })
    }

    pub fn of_expressions(
        expressions: Expressions,
        failure_action: FailureAction,
        passed: &str,
    ) -> Self {
        Self {
            method: Method::Expressions(expressions),
            messages: Messages { rule: String::new(), passed: passed.into(), message: None },
            failure_action,
            allows_existing: false,
            allows_existing_unread: false,
            allows_on_subresources: true,
        }
    }

    /// Lets expressions excuse old violations as a `deny` does, or else nowhere.
    pub fn allow_existing(&mut self, allows: bool) {
        self.allows_existing = allows;
        self.allows_existing_unread = true;
        self.allows_on_subresources = allows;
    }

    pub fn checks_pod_security(&self) -> bool {
        matches!(self.method, Method::PodSecurity(_))
    }

    pub fn run(&self, active: &ActiveRule<'_>, gates: Gates<'_>) -> Option<Finding<'_>> {
        let finding = self.judge(active)?;
        let view = active.scope.view;
        Some(match finding.verdict {
            Verdict::Fail | Verdict::Error => self.unless_existing(active, gates, finding),
            // A wildcard in the request must not make a lenient rule the only one that applies.
            Verdict::Pass if view.meter.held_as_pattern.get() && view.rule.first_rule_only => {
                Finding::skip("preconditions not met")
            }
            Verdict::Pass | Verdict::Skip => finding,
        })
    }

    fn judge(&self, active: &ActiveRule<'_>) -> Option<Finding<'_>> {
        let scope = &active.scope;
        let object = Some(scope.view.object).filter(|object| !object.is_null());
        match &self.method {
            Method::Check(check) => check.run(scope, object, &self.messages),
            Method::Expressions(expressions) => Some(
                expressions.fault(active).unwrap_or_else(|| Finding::pass(&*self.messages.passed)),
            ),
            Method::Manifest(manifest) => Some(manifest.run(scope, object?)),
            Method::Assert(assertion) => Some(self.assert(assertion, scope)),
            Method::PodSecurity(standard) => Some(self.pod_security(standard, active, object?)),
        }
    }

    fn assert(&self, assertion: &Assertion, scope: &Scope<'_>) -> Finding<'_> {
        let secrets = &scope.view.env.secrets;
        // An assertion tree reads the request without variables, so the compiler has not seen what
        // it reads.
        if secrets.in_request {
            secrets.expose();
        }
        match faults(assertion, scope) {
            Err(error) => Finding::error("failed to apply assertion", error),
            Ok(faults) if faults.is_empty() => {
                Finding::pass(format!("Validation rule '{}' passed.", self.messages.rule))
            }
            Ok(found) => {
                let redacted = || {
                    scope
                        .with_blank_secrets(|redacted| faults(assertion, redacted))
                        .unwrap_or_default()
                };
                let harmless = secrets.is_exposed().then(redacted);
                let text = |Fault { path, text, .. }: &Fault| match &harmless {
                    Some(all) if !all.iter().any(|it| (&it.path, &it.text) == (path, text)) => {
                        format!("{path}: Invalid value: {MASK}")
                    }
                    _ => format!("{path}: {text}"),
                };
                let texts: Vec<_> = found.iter().map(text).collect();
                Finding::fail(texts.join(", "))
            }
        }
    }

    fn pod_security(
        &self,
        standard: &PodSecurity,
        active: &ActiveRule<'_>,
        object: &serde_json::Value,
    ) -> Finding<'_> {
        let violations = standard.check(object, &[]);
        if violations.is_empty() {
            return Finding::pass(format!("Validation rule '{}' passed.", self.messages.rule));
        }
        let excused: Vec<_> = active.allowances.iter().flat_map(|it| &it.pod_security).collect();
        let violations =
            if excused.is_empty() { violations } else { standard.check(object, &excused) };
        if violations.is_empty() {
            return Finding::allowed();
        }
        let view = active.scope.view;
        for violation in &violations {
            view.note(|| {
                let field = format!("{}.validate.podSecurity", view.rule.field).into();
                let step = Step::new(StepKind::Shape, &field, violation.control());
                Step { locations: violation.locations(), ..step.holding(false) }
            });
        }
        let properties =
            standard.properties(&violations).into_iter().map(|(key, value)| (key.into(), value));
        Finding {
            properties: properties.collect(),
            ..Finding::fail(standard.describe(&self.messages.rule, &violations))
        }
    }
}

fn faults(assertion: &Assertion, scope: &Scope<'_>) -> Result<Vec<Fault>, expr::Error> {
    let bare = scope.bare();
    let request = Val::Object(&bare).get("request")?.unwrap_or_default();
    let mut faults = Vec::new();
    assertion.check(&request, "", scope.budget(), &mut faults)?;
    Ok(faults)
}
