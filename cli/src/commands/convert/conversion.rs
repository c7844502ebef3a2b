//! Converts a set of policies, and says on standard error what was refused or assumed.

use std::{collections::HashMap, fmt, sync::Arc};

use cluster::object;
use policy_model::{
    Cluster, Converted, Converter, Dialect, Exception, ObjectRef, Policy, PolicySet, Refusal,
    Standing, field_keys,
};
use serde_json::Value;

use crate::{
    input::{document::Document, load, origin::Place},
    output::{error, note, warn},
};

pub struct Conversion<'d> {
    pub rules: Vec<Rule<'d>>,
    /// Whether every rule and exception was converted.
    pub is_whole: bool,
}

/// A rule of the input, and what it became.
pub struct Rule<'d> {
    pub policy: &'d Document,
    /// Empty for a kind of policy that has no named rules.
    pub name: String,
    /// Empty if it was refused.
    pub documents: Vec<Value>,
}

impl<'d> Conversion<'d> {
    pub fn of(
        converter: &Converter,
        dialect: Dialect,
        policies: &'d [Document],
        exceptions: &[Document],
    ) -> Self {
        let mut is_whole = check_exceptions(policies, exceptions);
        let values: Vec<_> = exceptions.iter().map(|it| it.value.clone()).collect();
        let mut names = Names::default();
        let mut rules = Vec::new();
        for policy in policies {
            let converted = converter.convert(&policy.value, &values);
            if converted.is_empty() {
                warn(format_args!("{}: the policy has no rules", policy.origin));
            }
            for Converted { rule: name, result } in converted {
                let mut rule = Rule { policy, name, documents: Vec::new() };
                let rewrite = result
                    .map_err(|refusal| rule.refused(&refusal, exceptions))
                    .and_then(|it| rule.keeps_clusters(dialect, exceptions).map(|()| it))
                    .and_then(|it| names.claim(&rule, &it.documents).map(|()| it));
                match rewrite {
                    Ok(rewrite) => {
                        for assumption in &rewrite.assumptions {
                            note(format_args!("{}: {rule}: {assumption}", rule.place()));
                        }
                        rule.documents = rewrite.documents;
                    }
                    Err(message) => {
                        error(message);
                        is_whole = false;
                    }
                }
                rules.push(rule);
            }
        }
        Self { rules, is_whole }
    }

    pub fn documents(&self) -> impl Iterator<Item = &Value> {
        self.rules.iter().flat_map(|it| &it.documents)
    }
}

impl Rule<'_> {
    /// The policies that it became, without their bindings and exceptions.
    pub fn policies(&self) -> impl Iterator<Item = ObjectRef> {
        let is_policy = |it: &&Value| !load::is_exception(it) && !load::is_binding(it);
        self.documents.iter().filter(is_policy).map(ObjectRef::of)
    }

    /// Whether a test means it by this name, which may be that of one of its autogen rules.
    pub fn is_named(&self, name: &str) -> bool {
        self.name.is_empty()
            || matches!(name.strip_suffix(&self.name), Some("" | "autogen-" | "autogen-cronjob-"))
    }

    fn place(&self) -> Place<'_> {
        let mut rules = object::items(&self.policy.value, "/spec/rules").iter();
        let position = rules.position(|it| object::text(it, "/name") == self.name);
        let field = position.map(|it| format!("spec.rules[{it}]")).unwrap_or_default();
        self.policy.origin.find(&field_keys(&field), &[])
    }

    /// A native policy has no use for a selector of clusters, nor has an exception that becomes
    /// part of its policy. Either would then hold wherever it is applied.
    fn keeps_clusters(&self, dialect: Dialect, exceptions: &[Document]) -> Result<(), String> {
        let selects = |it: &&Document| object::annotation(&it.value, Cluster::SELECTOR).is_some();
        let is_native = dialect == Dialect::Native;
        let joins = |it: &&Document| {
            let is_partial = !object::items(&it.value, "/spec/podSecurity").is_empty();
            (is_native || is_partial) && self.is_excused_by(&it.value)
        };
        let own = Some(self.policy).filter(|it| is_native && selects(it));
        let Some(holder) = own.or_else(|| exceptions.iter().filter(selects).find(joins)) else {
            return Ok(());
        };
        let keys = ["metadata", "annotations", Cluster::SELECTOR].map(String::from);
        let cause = match is_native {
            true => "a native policy cannot select clusters",
            false => "this exception becomes part of the policy, and would count in every cluster",
        };
        let place = holder.origin.find(&keys, &[]);
        Err(format!("{place}: {self} is not converted: {}: {cause}", Cluster::SELECTOR))
    }

    fn is_excused_by(&self, exception: &Value) -> bool {
        let (Ok(policy), Ok(exception)) =
            (Policy::compile(&self.policy.value), Exception::compile(exception))
        else {
            return false;
        };
        let set = PolicySet::new(vec![policy.into()], &[exception.into()]);
        set.rules().any(|it| self.is_named(it.rule.name()) && !it.exceptions().is_empty())
    }

    pub fn refused(&self, refusal: &Refusal, exceptions: &[Document]) -> String {
        let holder = refusal.exception.and_then(|it| exceptions.get(it)).unwrap_or(self.policy);
        let place = holder.origin.find(&field_keys(&refusal.field), &[]);
        format!("{place}: {self} is not converted: {refusal}")
    }
}

impl fmt::Display for Rule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let policy = ObjectRef::of(&self.policy.value);
        match self.name.as_str() {
            "" => write!(f, "{policy}"),
            name => write!(f, "rule {name} of {policy}"),
        }
    }
}

/// The objects so far, each with the rule that gave it.
#[derive(Default)]
struct Names(HashMap<String, String>);

impl Names {
    /// Of two objects with one name, `kubectl apply` would keep only the last.
    fn claim(&mut self, rule: &Rule, documents: &[Value]) -> Result<(), String> {
        let mut own = HashMap::new();
        for name in documents.iter().map(|it| ObjectRef::of(it).to_string()) {
            if let Some(first) = self.0.get(&name).or(own.get(&name)) {
                let place = rule.place();
                return Err(format!(
                    "{place}: {rule} is not converted: it gives {name}, as does {first}; rename one"
                ));
            }
            own.insert(name, format!("{rule} at {}", rule.place()));
        }
        self.0.extend(own);
        Ok(())
    }
}

/// Reports each exception that will be missing from the output, and returns whether all are valid.
fn check_exceptions(policies: &[Document], exceptions: &[Document]) -> bool {
    if exceptions.is_empty() {
        return true;
    }
    let compiled = policies.iter().filter_map(|it| Policy::compile_stored(&it.value).ok());
    let set = PolicySet::new(compiled.map(Arc::new).collect(), &[]);
    let mut are_valid = true;
    for Document { value, origin } in exceptions {
        let name = ObjectRef::of(value);
        match Exception::compile(value).map(|it| set.standing(&it)) {
            Ok(Standing::NoPolicy) => {
                warn(format_args!("{origin}: {name} is left out: {}", Standing::NoPolicy));
            }
            Ok(standing) if !standing.is_in_effect() => {
                warn(format_args!("{origin}: {name} has no effect: {standing}"));
            }
            Ok(_) => {}
            Err(invalid) => {
                error(format_args!("{origin}: {name} is invalid: {invalid}"));
                are_valid = false;
            }
        }
    }
    are_valid
}
