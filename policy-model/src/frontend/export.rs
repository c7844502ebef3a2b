//! Translates a policy into a native admission policy, which the API server evaluates itself.

mod constraints;
mod error;
pub(super) mod exceptions;
pub(super) mod webhook_exceptions;

use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::error::NotExportable;
use self::{
    constraints::Constraints, exceptions::Exceptions, webhook_exceptions::WebhookExceptions,
};
use crate::{
    frontend::compile::cel::validating::allows_existing,
    lookup::lookups::Lookups,
    policy::{compiled::Policy, set::PolicySet},
    resource::document::{ObjectRef, at, text_at},
    runtime::rule_info::Action,
};

const GROUP: &str = "admissionregistration.k8s.io";
const NO_REPORTS: &str = "reports.kyverno.io/disabled";

/// A policy's request to be carried out natively.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    /// `validate.cel.generate` in a ClusterPolicy.
    Rule,
    /// `autogen.validatingAdmissionPolicy` in a ValidatingPolicy.
    Validation,
    /// `autogen.mutatingAdmissionPolicy` in a MutatingPolicy.
    Mutation,
}

/// A native policy and its binding, both without `apiVersion`.
#[derive(Clone, Debug, PartialEq)]
pub struct Exported {
    pub policy: Value,
    pub binding: Value,
    /// Whether it does all that the webhook would, so that the webhook need not be called.
    pub complete: bool,
}

type Spec = Map<String, Value>;

impl Export {
    /// What a policy asks for, if anything.
    pub fn requested(document: &Value) -> Option<Self> {
        let on = |value: &Value, path: &[&str]| at(value, path) == Some(&Value::Bool(true));
        let autogen = |field| on(document, &["spec", "autogen", field, "enabled"]);
        let in_rule = |rule| on(rule, &["validate", "cel", "generate"]);
        match text_at(document, &["kind"]) {
            "ClusterPolicy" if list(document, &["spec", "rules"]).iter().any(in_rule) => {
                Some(Self::Rule)
            }
            "ValidatingPolicy" if autogen("validatingAdmissionPolicy") => Some(Self::Validation),
            "MutatingPolicy" if autogen("mutatingAdmissionPolicy") => Some(Self::Mutation),
            _ => None,
        }
    }

    /// The group and kind of the native policy.
    pub fn kind(self) -> (&'static str, &'static str) {
        (
            GROUP,
            if self == Self::Mutation {
                "MutatingAdmissionPolicy"
            } else {
                "ValidatingAdmissionPolicy"
            },
        )
    }

    /// Writes into a policy's status whether it was exported, and if not, why.
    pub fn record(self, fault: Option<&str>, status: &mut Map<String, Value>) {
        let message = fault.map(|cause| format!("skip generating {}: {cause}", self.kind().1));
        if self == Self::Rule {
            let note =
                json!({"generated": fault.is_none(), "message": message.unwrap_or_default()});
            status.insert("validatingadmissionpolicy".into(), note);
        } else {
            status.insert("generated".into(), fault.is_none().into());
            let conditions = status.get_mut("conditionStatus").and_then(Value::as_object_mut);
            if let Some((conditions, message)) = conditions.zip(message) {
                conditions.insert("message".into(), message.into());
            }
        }
    }

    /// The translation of a policy of `set`, or why no native policy can mean the same. `exceptions`
    /// are the documents of those that count everywhere.
    pub fn translate(
        self,
        policy: &Policy,
        set: &PolicySet,
        document: &Value,
        exceptions: &[Value],
        lookups: &dyn Lookups,
    ) -> Result<Exported, NotExportable> {
        if policy.fault().is_some() {
            return Err("it does not compile".into());
        }
        if !policy.settings().admission {
            return Err("it does not run at admission".into());
        }
        if policy.rules().iter().any(|rule| rule.needs().cluster) {
            return Err("it reads `cluster`, which the API server does not know".into());
        }
        let own_rules = set.rules().filter(|it| std::ptr::eq(it.policy, policy));
        if let Some(it) = own_rules.flat_map(|it| it.exceptions).find(|it| it.needs.cluster) {
            let name = it.reference();
            return Err(
                format!("{name} reads `cluster`, which the API server does not know").into()
            );
        }
        let source = document.get("spec").unwrap_or(&Value::Null);
        let own = Exceptions::of(policy, exceptions);
        let left_to_webhook = WebhookExceptions::of(policy, set);
        if let (Self::Mutation, Some(cause)) = (self, &left_to_webhook.cause) {
            return Err(format!("{cause}, and beside the webhook it would mutate twice").into());
        }
        let (prefix, (mut spec, mut binding)) = match self {
            Self::Rule => ("cpol", from_rule(policy, source, exceptions, lookups)?),
            Self::Validation => ("vpol", from_cel(policy, source, &own)?),
            Self::Mutation => ("mpol", from_cel(policy, source, &own)?),
        };
        let stated = spec.remove("matchConditions").unwrap_or_default();
        set_conditions(&mut spec, conditions(&stated, &[]).chain(left_to_webhook.conditions()));
        let name = format!("{prefix}-{}", policy.name());
        spec.insert(
            "failurePolicy".into(),
            if policy.settings().fail_closed { "Fail" } else { "Ignore" }.into(),
        );
        binding.insert("policyName".into(), name.as_str().into());
        if self == Self::Mutation {
            spec.entry("reinvocationPolicy").or_insert("Never".into());
            spec.remove("auditAnnotations");
        } else {
            binding.entry("validationActions").or_insert(json!(["Deny"]));
        }
        let ObjectRef { api_version, kind, name: owner, uid, .. } = policy.reference();
        let mut labels =
            Map::from_iter([("app.kubernetes.io/managed-by".into(), "kyverno".into())]);
        labels.extend(policy.label(NO_REPORTS).map(|_| (NO_REPORTS.into(), "true".into())));
        let object = |suffix: &str, name: String, spec: Spec| {
            let owners =
                [json!({"apiVersion": api_version, "kind": kind, "name": owner, "uid": uid})];
            let metadata = json!({"name": name, "labels": labels, "ownerReferences": owners});
            json!({"kind": format!("{}{suffix}", self.kind().1), "metadata": metadata, "spec": spec})
        };
        // Without scans, the results of an Audit policy reach reports only through the webhook.
        let reported =
            policy.settings().background || policy.rules().iter().all(|rule| rule.enforces());
        // Under Ignore, the API server would admit a request for which an exception's condition errs.
        let is_strict = policy.settings().fail_closed || own.is_empty();
        Ok(Exported {
            binding: object("Binding", format!("{name}-binding"), binding),
            policy: object("", name, spec),
            complete: reported
                && is_strict
                && left_to_webhook.cause.is_none()
                && !policy.rules().iter().any(|rule| rule.is_autogen()),
        })
    }
}

/// The fields that the translation of a rule accounts for. Any other prevents it, so that a new field
/// is not silently lost.
const RULE_FIELDS: &str = "name match exclude context preconditions celPreconditions imageExtractors \
    reportProperties skipBackgroundRequests validate mutate generate verifyImages";
const VALIDATE_FIELDS: &str =
    "message failureAction failureActionOverrides allowExistingViolations cel";

fn list<'a>(value: &'a Value, path: &[&str]) -> &'a [Value] {
    at(value, path).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn is_set(value: &Value, path: &[&str]) -> bool {
    at(value, path).is_some_and(|it| !it.is_null() && *it != json!([]) && *it != json!({}))
}

/// The fields that are present.
pub(super) fn pick(source: &Value, fields: &[&str]) -> Spec {
    fields.iter().filter_map(|&field| Some((field.into(), source.get(field)?.clone()))).collect()
}

/// Sets `matchConditions`, whose names must differ.
pub(super) fn set_conditions(spec: &mut Spec, conditions: impl Iterator<Item = (String, String)>) {
    let mut all: Vec<Value> = Vec::new();
    for (mut name, expression) in conditions {
        if all.iter().any(|earlier| text_at(earlier, &["name"]) == name) {
            name = format!("{name}-{}", all.len());
        }
        all.push(json!({"name": name, "expression": expression}));
    }
    spec.extend((!all.is_empty()).then(|| ("matchConditions".into(), all.into())));
}

pub(super) fn conditions<'a>(
    source: &'a Value,
    path: &[&str],
) -> impl Iterator<Item = (String, String)> + use<'a> {
    list(source, path)
        .iter()
        .map(|it| (text_at(it, &["name"]).into(), text_at(it, &["expression"]).into()))
}

fn from_rule(
    policy: &Policy,
    source: &Value,
    exceptions: &[Value],
    lookups: &dyn Lookups,
) -> Result<(Spec, Spec), NotExportable> {
    let [rule] = list(source, &["rules"]) else { return Err("it has more than one rule".into()) };
    if is_set(source, &["validationFailureActionOverrides"])
        || is_set(rule, &["validate", "failureActionOverrides"])
    {
        return Err("its failure action differs between namespaces".into());
    }
    if is_set(rule, &["preconditions"]) || is_set(rule, &["context"]) {
        return Err("it has preconditions or a context".into());
    }
    let fields =
        [(rule, RULE_FIELDS), (at(rule, &["validate"]).unwrap_or(&Value::Null), VALIDATE_FIELDS)];
    for (part, known) in fields {
        let is_new =
            |field: &&String| !known.split(' ').any(|it| it == *field) && is_set(part, &[field]);
        if let Some(field) = part.as_object().into_iter().flat_map(Map::keys).find(is_new) {
            return Err(format!("it sets {field}").into());
        }
    }
    let clause = |value: Option<&Value>| {
        Option::<api::MatchResources>::deserialize(value.unwrap_or(&Value::Null))
            .map(Option::unwrap_or_default)
            .map_err(NotExportable::new)
    };
    let mut constraints = Constraints::of(clause(rule.get("match"))?, lookups)?;
    constraints.exclude(clause(rule.get("exclude"))?, lookups)?;
    let names_rule = |entry: &Value| {
        let fits = |pattern: &Value| {
            expr::wildcard::matches(pattern.as_str().unwrap_or_default(), text_at(rule, &["name"]))
        };
        text_at(entry, &["policyName"]) == policy.name()
            && list(entry, &["ruleNames"]).iter().any(fits)
    };
    for exception in
        exceptions.iter().filter(|it| list(it, &["spec", "exceptions"]).iter().any(names_rule))
    {
        let about = |cause: NotExportable| {
            NotExportable::from(format!("{}: {cause}", ObjectRef::of(exception)))
        };
        if is_set(exception, &["spec", "conditions"]) {
            return Err(about("it has conditions".into()));
        }
        if list(exception, &["spec", "exceptions"])
            .iter()
            .any(|it| list(it, &["ruleNames"]).len() > 1)
        {
            return Err(about("it names several rules".into()));
        }
        if !is_set(exception, &["spec", "match"]) {
            return Err(about("it matches everything".into()));
        }
        constraints.exclude(clause(at(exception, &["spec", "match"]))?, lookups).map_err(about)?;
    }

    let cel = at(rule, &["validate", "cel"]).unwrap_or(&Value::Null);
    let mut validations = list(cel, &["expressions"]).to_vec();
    let message = text_at(rule, &["validate", "message"]).trim();
    for validation in
        validations.iter_mut().filter_map(Value::as_object_mut).filter(|_| !message.is_empty())
    {
        validation.entry("message").or_insert(message.replace('\n', " ").into());
    }
    let mut spec = pick(cel, &["variables", "auditAnnotations", "paramKind"]);
    spec.insert("validations".into(), validations.into());
    let own =
        conditions(rule, &["celPreconditions"]).chain(policy.settings().match_conditions.clone());
    let (resources, exclusions) = constraints.finish();
    spec.insert("matchConstraints".into(), resources);
    set_conditions(&mut spec, own.chain(exclusions));
    let mut binding = pick(cel, &["paramRef"]);
    if !policy.rules().iter().any(|rule| rule.enforces()) {
        binding.insert("validationActions".into(), json!(["Audit", "Warn"]));
    }
    Ok((spec, binding))
}

fn from_cel(
    policy: &Policy,
    source: &Value,
    exceptions: &Exceptions<'_>,
) -> Result<(Spec, Spec), NotExportable> {
    if policy.rules().iter().any(|rule| rule.is_autogen()) {
        return Err("pod controllers autogen is enabled".into());
    }
    if allows_existing(policy) {
        return Err("it excuses old violations".into());
    }
    if policy.rules().iter().any(|rule| rule.action() == Action::MutateExisting) {
        return Err("it mutates existing resources".into());
    }
    let mut spec = pick(
        source,
        &[
            "matchConstraints",
            "variables",
            "validations",
            "auditAnnotations",
            "mutations",
            "reinvocationPolicy",
        ],
    );
    exceptions.supply_allowances(&mut spec);
    let own = conditions(source, &["matchConditions"]);
    // The order means nothing to the API server. It is Kyverno's, so that a takeover changes no object.
    match spec.contains_key("mutations") {
        true => set_conditions(&mut spec, exceptions.conditions().chain(own)),
        false => set_conditions(&mut spec, own.chain(exceptions.conditions())),
    }
    Ok((spec, pick(source, &["validationActions"])))
}
