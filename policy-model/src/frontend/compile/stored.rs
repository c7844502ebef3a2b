//! Compiles a policy that is stored already and so cannot be refused.
//!
//! A rule that does not compile is replaced by a stand-in: a rule with the same action that does
//! nothing, for the same requests or, if its `match` is what is broken, for more. Evaluation turns
//! the stand-in's result into an error, which goes to the failure policy.

use serde_json::{Value, json};

use super::{autogen, spec_of};
use crate::{
    frontend::kinds::Form,
    language::invalid::Invalid,
    policy::{compiled::Policy, kind::PolicyKind},
    resource::request::Operation,
};

/// Each takes one more compilation of the policy.
const MOST_REMOVED_EXPRESSIONS: usize = 32;

pub(crate) fn policy(document: &Value) -> Result<Policy, Invalid> {
    let fault = match Policy::compile(document) {
        Ok(policy) => return Ok(policy),
        Err(fault) => fault,
    };
    let salvaged = match PolicyKind::of(PolicyKind::ALL, document).and_then(Form::of) {
        Some(Form::Rules) => with_stand_in_rules(document),
        Some(form @ (Form::Validating | Form::ImageValidating | Form::Mutating)) => {
            with_sound_expressions(document).or_else(|| stand_in_policy(document, form)).map(
                |mut policy| {
                    policy.rules.iter_mut().for_each(|rule| rule.fault = Some(fault.clone()));
                    policy
                },
            )
        }
        // The other kinds judge no request, and it is safe for them to do nothing.
        _ => None,
    };
    match salvaged {
        Some(policy) => Ok(Policy { fault: Some(fault), ..policy }),
        None => Err(fault),
    }
}

fn compile(document: &Value, spec: Value) -> Result<Policy, Invalid> {
    let mut document = pick(document, &["apiVersion", "kind", "metadata"]);
    set(&mut document, "spec", spec);
    Policy::compile(&document)
}

fn with_stand_in_rules(document: &Value) -> Option<Policy> {
    let written = spec_of(document).get("rules")?.as_array()?;
    let mut head = pick(document, &["apiVersion", "kind", "metadata"]);
    // A stand-in must not turn on autogen where the rule that it replaces keeps it off.
    if serde_json::from_value(Value::from(written.clone()))
        .is_ok_and(|rules: Vec<api::Rule>| !autogen::are_portable(&rules))
    {
        set(head.get_mut("metadata")?, "annotations", {
            let mut annotations = document.pointer("/metadata/annotations").cloned();
            set(annotations.get_or_insert(json!({})), autogen::ANNOTATION, "none".into());
            annotations?
        });
    }
    let (settings, fault_of_all) = sound_settings(&head, spec_of(document))?;
    let with_rules = |rules: Value| {
        let mut spec = settings.clone();
        set(&mut spec, "rules", rules);
        compile(&head, spec)
    };
    let mut rules = Vec::<Value>::new();
    let mut faults = Vec::new();
    for (position, rule) in written.iter().enumerate() {
        let mut rule = rule.clone();
        if rules.iter().any(|earlier| earlier.get("name") == rule.get("name")) {
            let name = format!("{}-{position}", rule.get("name")?.as_str()?);
            set(&mut rule, "name", name.into());
        }
        let fault = with_rules(json!([rule])).err().map(|invalid| Invalid {
            path: invalid.path.replacen("rules[0]", &format!("rules[{position}]"), 1),
            ..invalid
        });
        let fault = fault.or_else(|| fault_of_all.clone());
        let denies = rule.pointer("/validate/deny").is_some();
        let kept = match fault {
            Some(_) => stand_in_rules(&rule).into_iter().find(|it| with_rules(json!([it])).is_ok()),
            None => Some(rule),
        };
        if let Some(kept) = kept {
            faults.extend(fault.map(|it| (format!("spec.rules[{}]", rules.len()), it, denies)));
            rules.push(kept);
        }
    }
    let mut policy = with_rules(rules.into()).ok()?;
    for rule in &mut policy.rules {
        if let Some((_, fault, denies)) = faults.iter().find(|(field, ..)| *field == *rule.field) {
            rule.fault = Some(fault.clone());
            // Only `deny` judges a deletion unasked, and a fault must not keep objects from going.
            if !denies {
                rule.interests =
                    rule.matcher.interests(&[Operation::Create, Operation::Update]).into();
            }
        }
    }
    Some(policy)
}

/// The spec without rules and without the settings that do not compile. If one of those decides
/// where the rules apply, its fault is every rule's.
fn sound_settings(head: &Value, spec: &Value) -> Option<(Value, Option<Invalid>)> {
    let probe = json!([{
        "name": "probe", "match": { "resources": { "kinds": ["ConfigMap"] } }, "validate": { "deny": {} },
    }]);
    let mut spec = spec.clone();
    set(&mut spec, "rules", probe);
    if compile(head, spec.clone()).is_err() {
        remove(&mut spec, "/webhookTimeoutSeconds");
        remove(&mut spec, "/webhookConfiguration/timeoutSeconds");
    }
    let fault = compile(head, spec.clone()).err();
    if fault.is_some() {
        remove(&mut spec, "/webhookConfiguration/matchConditions");
    }
    if compile(head, spec.clone()).is_err() {
        drop_overrides(&mut spec, "validationFailureAction");
    }
    compile(head, spec.clone()).ok().map(|_| (spec, fault))
}

/// The stand-ins for a rule, the narrowest first. A rule that acts in the background has none.
fn stand_in_rules(rule: &Value) -> Vec<Value> {
    let mut stand_in = pick(rule, &["name", "match", "exclude", "context", "preconditions"]);
    let is_stated = |it: &&Value| !(it.is_null() || **it == json!({}) || **it == json!([]));
    let stated = |pointer| rule.pointer(pointer).filter(is_stated);
    if let Some(validate) = stated("/validate") {
        let mut action = pick(validate, &["failureAction", "failureActionOverrides"]);
        let never = json!({ "key": true, "operator": "Equals", "value": false });
        set(&mut action, "deny", json!({ "conditions": [never] }));
        set(&mut stand_in, "validate", action);
    } else if let Some(entries) = stated("/verifyImages").and_then(Value::as_array) {
        let entry = |entry| {
            let fields = ["image", "imageReferences", "skipImageReferences", "failureAction"];
            let mut entry = pick(entry, &fields);
            for demand in ["mutateDigest", "verifyDigest", "required"] {
                set(&mut entry, demand, false.into());
            }
            entry
        };
        set(&mut stand_in, "verifyImages", entries.iter().map(entry).collect());
        set(&mut stand_in, "imageExtractors", stated("/imageExtractors").cloned().into());
    } else if stated("/mutate").is_some() && stated("/mutate/targets").is_none() {
        set(&mut stand_in, "mutate", json!({ "patchStrategicMerge": { "metadata": {} } }));
    } else {
        return Vec::new();
    }
    let steps: [fn(&mut Value); 6] = [
        |_| {},
        |rule| remove(rule, "/context"),
        |rule| remove(rule, "/preconditions"),
        |rule| {
            remove(rule, "/imageExtractors");
            if let Some(validate) = rule.get_mut("validate") {
                drop_overrides(validate, "failureAction");
            }
            let entries = rule.get_mut("verifyImages").and_then(Value::as_array_mut);
            for entry in entries.into_iter().flatten() {
                remove(entry, "/skipImageReferences");
                set(entry, "imageReferences", json!(["*"]));
            }
        },
        |rule| rule.get_mut("match").into_iter().for_each(widen),
        |rule| remove(rule, "/exclude"),
    ];
    each_step(stand_in, &steps).collect()
}

/// Leaves of a `match` only the kinds, operations, namespaces and names.
fn widen(clause: &mut Value) {
    let listed = ["any", "all"].into_iter().filter_map(|field| clause.get(field)?.as_array());
    let filters = listed.flatten().chain([&*clause]).filter_map(|it| it.get("resources"));
    let filters = filters.filter(|resources| resources.get("kinds").is_some()).map(|resources| {
        json!({ "resources": pick(resources, &["kinds", "operations", "namespaces", "name", "names"]) })
    });
    *clause = json!({ "any": filters.collect::<Vec<_>>() });
}

/// Replaces the overrides of a failure action by the strictest of them.
fn drop_overrides(holder: &mut Value, field: &str) {
    let overrides = holder.as_object_mut().and_then(|it| it.remove(&format!("{field}Overrides")));
    let actions = overrides.iter().filter_map(Value::as_array).flatten();
    if actions
        .filter_map(|it| it.get("action")?.as_str())
        .any(|it| it.eq_ignore_ascii_case("enforce"))
    {
        set(holder, field, "Enforce".into());
    }
}

/// A CEL policy without the expressions that do not compile, so that its other validations go on
/// denying under the failure policy Ignore.
fn with_sound_expressions(document: &Value) -> Option<Policy> {
    let mut spec = spec_of(document).clone();
    for _ in 0..MOST_REMOVED_EXPRESSIONS {
        let path = match compile(document, spec.clone()) {
            Ok(policy) => return Some(policy),
            Err(invalid) => invalid.path,
        };
        let (field, rest) = path.strip_prefix("spec.")?.split_once('[')?;
        let position: usize = rest.split_once(']')?.0.parse().ok()?;
        let list = spec.get_mut(field)?.as_array_mut()?;
        if !matches!(field, "variables" | "validations" | "auditAnnotations")
            || position >= list.len()
        {
            return None;
        }
        list.remove(position);
    }
    None
}

fn stand_in_policy(document: &Value, form: Form) -> Option<Policy> {
    let written = spec_of(document);
    let mut spec = pick(
        written,
        &[
            "matchConstraints",
            "matchConditions",
            "matchImageReferences",
            "images",
            "variables",
            "failurePolicy",
            "validationActions",
            "evaluation",
            "autogen",
            "webhookConfiguration",
        ],
    );
    if form == Form::Mutating {
        if written.get("targetMatchConstraints").is_some() {
            return None;
        }
        remove(&mut spec, "/evaluation/mutateExisting");
        let nothing = json!({ "patchType": "JSONPatch", "jsonPatch": { "expression": "[]" } });
        set(&mut spec, "mutations", json!([nothing]));
    } else {
        set(&mut spec, "validations", json!([{ "expression": "true" }]));
    }
    if form == Form::ImageValidating {
        let demands = json!({ "mutateDigest": false, "verifyDigest": false, "required": false });
        set(&mut spec, "validationConfigurations", demands);
        set(&mut spec, "attestors", json!([]));
    }
    let steps: [fn(&mut Value); 7] = [
        |_| {},
        |spec| remove(spec, "/webhookConfiguration"),
        |spec| remove(spec, "/variables"),
        |spec| remove(spec, "/matchConditions"),
        |spec| {
            remove(spec, "/images");
            remove(spec, "/matchImageReferences");
        },
        |spec| {
            remove(spec, "/matchConstraints/objectSelector");
            remove(spec, "/matchConstraints/namespaceSelector");
        },
        |spec| remove(spec, "/matchConstraints/excludeResourceRules"),
    ];
    each_step(spec, &steps).find_map(|spec| compile(document, spec).ok())
}

/// The value after each step, where a step builds on those before it.
fn each_step(start: Value, steps: &[fn(&mut Value)]) -> impl Iterator<Item = Value> {
    steps.iter().scan(start, |value, step| {
        step(value);
        Some(value.clone())
    })
}

fn pick(object: &Value, fields: &[&str]) -> Value {
    let entries = fields.iter().filter_map(|field| Some((*field, object.get(field)?.clone())));
    entries.collect()
}

fn set(object: &mut Value, field: &str, value: Value) {
    if let Some(object) = object.as_object_mut().filter(|_| !value.is_null()) {
        object.insert(field.into(), value);
    }
}

fn remove(value: &mut Value, pointer: &'static str) {
    jsonptr::Pointer::from_static(pointer).delete(value);
}
