//! The checks for `pods/ephemeralcontainers` and `pods/resize`, on which Kanon denies only a new
//! violation that the requester could avoid.

use expr::cel::replace_chain;

use super::{
    checks::{Checks, Named, all_of, read_by},
    constraints::PodOperations,
};
use crate::{
    action::validate::existing::ephemeral::FORBIDDEN,
    frontend::convert::{
        portable::{enclosed, reads},
        refusal::Refusal,
    },
};

pub(super) const ASSUMPTION: &str = "on pods/resize, a Pod that already fails a validation is not \
    checked by it again; on pods/ephemeralcontainers, a validation that reads resources, ports or \
    probes is not checked";

/// The fields of a Pod's spec that the subresources change.
const CHANGED: [&str; 4] = ["containers", "initContainers", "ephemeralContainers", "resources"];

const ADDED: &str = "object.spec.?ephemeralContainers.orValue([]).filter(c, \
    !oldObject.spec.?ephemeralContainers.orValue([]).exists(old, old.name == c.name))";

/// The expressions of a policy as they are with another value in place of one that they read.
struct Trial {
    /// Each chain of fields, and what stands for it.
    replacements: Vec<(String, String)>,
}

impl Trial {
    fn new(checks: &mut Checks, variables: &[Named], suffix: &str, chain: &str, new: &str) -> Self {
        let mut trial = Self { replacements: vec![(chain.into(), new.into())] };
        for (name, text) in variables {
            let changed = trial.of(text);
            if changed != enclosed(text) {
                let copy = checks.define(&format!("{name}{suffix}"), changed);
                trial.replacements.push((format!("variables.{name}"), copy));
            }
        }
        trial
    }

    fn of(&self, text: &str) -> String {
        let replace =
            |text: String, (chain, new): &(String, String)| replace_chain(&text, chain, new);
        enclosed(&self.replacements.iter().fold(text.to_owned(), replace))
    }
}

/// `None` if no validation has anything to say of them.
pub(super) fn checks(
    mut checks: Checks,
    operations: PodOperations,
    excuses: bool,
) -> Result<Option<Checks>, Refusal> {
    let may_be_creation = operations.create && read_as_creation(&mut checks);
    if !excuses {
        return Ok(Some(checks));
    }
    let scope = checks.scope()?;
    let variables = checks.variables.clone();
    let condition = all_of(&checks.conditions);
    let old = Trial::new(&mut checks, &variables, "Before", "object", "oldObject");
    let applied = condition.as_ref().map(|it| checks.define("applied", old.of(it)));
    let [alone, without] = [("Alone", ADDED), ("Without", "[]")].map(|(suffix, containers)| {
        let pod = checks.define(&format!("pod{suffix}"), with_only(containers));
        Trial::new(&mut checks, &variables, suffix, "object", &pod)
    });
    let paths = |text: &str| {
        let references = scope.compile(text)?.references();
        Ok::<Vec<_>, Refusal>(references.into_iter().map(|it| it.path).collect())
    };
    let may_start_applying =
        paths(condition.as_deref().unwrap_or("true"))?.iter().any(|it| is_changed(it));
    for mut validation in std::mem::take(&mut checks.validations) {
        let text = &validation.expression;
        let read = paths(text)?;
        let has = |start: &[&str]| read.iter().any(|it| it.iter().take(start.len()).eq(start));
        if !has(&["object"]) {
            // Only who asks can make a request worse than the Pod's creation was.
            let counts = operations.update && !may_be_creation && has(&["request", "userInfo"]);
            checks.validations.extend(counts.then_some(validation));
            continue;
        }
        if !may_start_applying && !read.iter().any(|it| is_changed(it)) {
            continue;
        }
        let used = read_by(&[text], &variables);
        let mentions =
            |word: &str| text.contains(word) || used.iter().any(|it| it.1.contains(word));
        let mut excuses = vec![enclosed(text)];
        let mut is_old: Vec<_> = applied.iter().cloned().collect();
        is_old.push(format!("!{}", old.of(text)));
        if mentions("ephemeralContainers") {
            match FORBIDDEN.into_iter().any(mentions) {
                true => excuses.push("request.subResource == 'ephemeralcontainers'".into()),
                false => is_old.push(format!("({} || !{})", alone.of(text), without.of(text))),
            }
        }
        excuses.push(is_old.join(" && "));
        validation.expression = excuses.join(" || ");
        checks.validations.push(validation);
    }
    Ok((!checks.validations.is_empty()).then_some(checks))
}

/// Makes the operation CREATE where the conditions let only that through. False if they cannot.
fn read_as_creation(checks: &mut Checks) -> bool {
    const OPERATION: &str = "request.operation";
    let Some(condition) = all_of(&checks.conditions) else { return false };
    let used = read_by(&[&condition], &checks.variables);
    if !reads(&condition, OPERATION) && !used.iter().any(|it| reads(&it.1, OPERATION)) {
        return false;
    }
    let variables = checks.variables.clone();
    let [as_sent, as_created] = [("Updated", "'UPDATE'"), ("Created", "'CREATE'")]
        .map(|(suffix, name)| Trial::new(checks, &variables, suffix, OPERATION, name));
    let choice = format!("{} ? 'UPDATE' : 'CREATE'", as_sent.of(&condition));
    let operation = checks.define("operation", choice);
    let either = format!("{} || {}", as_sent.of(&condition), as_created.of(&condition));
    checks.conditions = vec![("applies".into(), either)];
    let chosen = Trial::new(checks, &variables, "AsJudged", OPERATION, &operation);
    checks.validations.iter_mut().for_each(|it| it.expression = chosen.of(&it.expression));
    true
}

/// The Pod with no containers but these ephemeral ones, so that an old violation hides no new one.
fn with_only(containers: &str) -> String {
    format!(
        "dyn(object.transformMap(key, part, key != 'spec' ? part : dyn(part.transformMap(field, it, \
         field == 'ephemeralContainers' ? dyn({containers}) \
         : field in ['containers', 'initContainers'] ? dyn([]) : it))))"
    )
}

fn is_changed(path: &[String]) -> bool {
    let is = |index: usize, names: &[&str]| {
        path.get(index).is_none_or(|it| names.contains(&it.as_str()))
    };
    is(0, &["object"]) && is(1, &["spec"]) && is(2, &CHANGED)
}
