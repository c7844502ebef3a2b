//! What the compiler and policy admission refuse or warn of, as findings.

use expr::{Shape, did_you_mean};
use jsonptr::PointerBuf;
use serde_json::{Value, json};

use super::{diagnostic::Diagnostic, walk::MOST_FINDINGS};
use crate::{
    frontend::catalog::Catalog,
    frontend::{compile::compile, kinds::Form, review},
    language::{
        compiler::Compiler,
        invalid::Invalid,
        warning::{Code, Severity, Warning},
    },
    lookup::lookups::Lookups,
    policy::{compiled::Policy, exception::Exception, kind::PolicyKind},
    resource::{document::field_keys, kinds::Gvk},
};

/// Each fault after the first takes one more compilation.
const MOST_FAULTS: usize = 16;
const CONDITION_FIELDS: [&str; 6] = ["key", "operator", "value", "message", "any", "all"];

/// The findings, and the policy without what is at fault.
pub(super) fn check(
    form: Form,
    document: &Value,
    catalog: &Catalog<'_>,
) -> (Option<Policy>, Vec<Diagnostic>) {
    let mut found = Vec::new();
    let mut mended = document.clone();
    for _ in 0..MOST_FAULTS {
        let mut warnings = Vec::new();
        let compiled = attempt(form, &mended, catalog, &mut warnings);
        warnings.retain(|it| it.code != Code::UnknownVariable);
        for warning in warnings.into_iter().take(MOST_FINDINGS) {
            let warning = warned(warning, document, catalog);
            found.extend((!found.contains(&warning)).then_some(warning));
        }
        let invalid = match compiled {
            Ok(policy) => {
                found.extend(policy.iter().flat_map(idle_rules));
                return (policy, found);
            }
            Err(invalid) => found.push_mut(refused(invalid, document)),
        };
        if stand_in(&mut mended, &invalid.keys).is_none() {
            break;
        }
    }
    (None, found)
}

fn attempt(
    form: Form,
    document: &Value,
    lookups: &dyn Lookups,
    warnings: &mut Vec<Warning>,
) -> Result<Option<Policy>, Invalid> {
    match form {
        Form::Exception | Form::CelException => {
            let mut compiler = Compiler::default();
            let compiled = Exception::compile_with(&mut compiler, document, "*");
            warnings.append(&mut compiler.warnings);
            compiled.map(|_| None)
        }
        Form::Native => compile(PolicyKind::NATIVE, document, &[], warnings).map(|_| None),
        _ => review::check(document, lookups, warnings).map(Some),
    }
}

fn idle_rules(policy: &Policy) -> impl Iterator<Item = Diagnostic> {
    let written = policy.rules().iter().filter(|it| !it.is_autogen() && !it.for_payloads);
    written.filter(|it| it.interests().is_empty()).map(|rule| {
        let message = "no operation is both matched and not excluded";
        Diagnostic::new(Code::NeverMatches, field_keys(rule.field()), message)
    })
}

/// Puts something harmless in the place of the expression or the rule that is at fault.
fn stand_in(document: &mut Value, keys: &[String]) -> Option<()> {
    let (keys, is_expression) = match keys {
        [.., last] if last.ends_with("xpression") => (keys, true),
        [_, rules, _, ..] if rules == "rules" => (keys.get(..3)?, false),
        _ => return None,
    };
    let faulty = document.pointer_mut(PointerBuf::from_tokens(keys).as_str())?;
    let harmless = match is_expression {
        true => json!("dyn(null)"),
        false => json!({
            "name": faulty.get("name"),
            "match": {"resources": {"kinds": ["ConfigMap"]}},
            "validate": {"deny": {}},
        }),
    };
    (*faulty != harmless).then(|| *faulty = harmless)
}

/// The keys of a field's path. A key of the document may itself hold dots or brackets.
fn keys_in(value: &Value, path: &str) -> Vec<String> {
    let path = path.trim_start_matches(['.', '[', ']']);
    let begins = |key: &&str| {
        path.strip_prefix(key).is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']))
    };
    let step = match value {
        Value::Object(map) => {
            let keys = map.keys().map(String::as_str).filter(|it| !it.is_empty());
            keys.filter(begins).max_by_key(|it| it.len()).and_then(|key| Some((key, map.get(key)?)))
        }
        _ => path
            .split_once(']')
            .and_then(|(at, _)| Some((at, value.get(at.parse::<usize>().ok()?)?))),
    };
    match step {
        Some((key, inner)) => {
            [vec![key.into()], keys_in(inner, path.split_at(key.len()).1)].concat()
        }
        None => field_keys(path),
    }
}

fn warned(
    Warning { code, path, text }: Warning,
    document: &Value,
    catalog: &Catalog<'_>,
) -> Diagnostic {
    let mut found = Diagnostic::new(code, keys_in(document, &path), text);
    if let (Code::UnknownField, Some((name, holder))) = (code, found.keys.split_last()) {
        let mut shape = catalog.schema(&Gvk::of(document)).unwrap_or_default();
        let mut foreach = None;
        for key in holder {
            shape = match &shape {
                Shape::List(element) => (**element).clone(),
                // A `foreach` in another has the same fields.
                _ if key == "foreach" => {
                    foreach.get_or_insert(shape.field(key).unwrap_or_default()).clone()
                }
                _ => shape.field(key).unwrap_or_default(),
            };
        }
        let help = shape
            .field(name)
            .err()
            .map_or_else(|| did_you_mean(name, CONDITION_FIELDS), |it| it.help);
        found.message = format!("`{name}` is no field of a policy here, and has no effect");
        found.on_key().help(help);
    }
    found
}

fn refused(Invalid { path, cause, syntax }: Invalid, document: &Value) -> Diagnostic {
    let mut keys = keys_in(document, &path);
    // Kyverno's path for these leaves out `validate`.
    if keys.get(1).is_some_and(|it| it == "rules")
        && keys.get(3).is_some_and(|it| it == "podSecurity")
    {
        keys.insert(3, "validate".into());
    }
    let mut found = Diagnostic::new(Code::Invalid, keys, &cause);
    found.can_be_silenced = false;
    let Some(error) = syntax else { return found };
    let expression = &error.expression;
    let offset = expression.char_indices().nth(error.position).map_or(expression.len(), |it| it.0);
    // The path of a pattern or a patch leads to the whole of it.
    let holder = document.pointer(PointerBuf::from_tokens(&found.keys).as_str());
    let (inner, text) =
        holder.and_then(|it| find(it, expression)).unwrap_or((Vec::new(), expression));
    found.keys.extend(inner);
    found.code = error.defect.into();
    found.message = error.message.replace(" (in container '')", "");
    found.at(text, text.find(expression).unwrap_or(0) + offset).help(error.help.clone());
    found
}

/// The string beneath a value that holds a text, and the keys that lead to it.
fn find<'v>(value: &'v Value, text: &str) -> Option<(Vec<String>, &'v String)> {
    let under =
        |key: String, inner| find(inner, text).map(|(keys, it)| ([vec![key], keys].concat(), it));
    match value {
        Value::String(whole) => whole.contains(text).then_some((Vec::new(), whole)),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(at, it)| under(at.to_string(), it))
        }
        Value::Object(map) => map.iter().find_map(|(key, it)| under(key.clone(), it)),
        _ => None,
    }
}

/// Adds the compiler's findings, less each refusal whose likely cause is found in more detail. That
/// finding then stands for the refusal, and cannot be silenced.
pub(super) fn merge(of_compiler: Vec<Diagnostic>, found: &mut Vec<Diagnostic>) {
    let (refusals, warnings): (Vec<_>, Vec<_>) =
        of_compiler.into_iter().partition(|it| !it.can_be_silenced);
    let walked = found.len();
    found.extend(warnings);
    for refusal in refusals {
        let is_cause = |(index, it): &(usize, &mut Diagnostic)| {
            let may_refuse = match it.code {
                Code::UnknownField => *index >= walked && it.keys.len() <= refusal.keys.len() + 2,
                Code::UnknownVariable => refusal.message.starts_with("variable '"),
                Code::UnknownAnchor => refusal.message.starts_with("the anchor"),
                _ => {
                    !it.can_be_silenced && *index < walked && it.code.severity() == Severity::Error
                }
            };
            may_refuse && refusal.code == Code::Invalid && it.keys.starts_with(&refusal.keys)
        };
        match found.iter_mut().enumerate().find(is_cause) {
            Some((_, cause)) => cause.can_be_silenced = false,
            None => found.push(refusal),
        }
    }
}
