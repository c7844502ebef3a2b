//! `kanon create exception`.

use std::{collections::BTreeMap, io::Write, path::Path};

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgAction, Args};
use policy_model::{Exception, document::overlay};
use serde_json::{Value, json};

use super::Destination;
use crate::{
    judge::{
        Judge, excuses,
        inputs::{self, Inputs},
    },
    output::to_yaml,
};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    inputs: inputs::Options,
    /// How long an exception lasts; by default 720h for a violation, and for good otherwise
    #[arg(long, value_parser = excuses::ttl)]
    ttl: Option<String>,
    #[command(flatten)]
    destination: Destination,

    /// A policy and its rules. POLICY is then the exception's name, and --namespace its namespace
    #[arg(long, value_name = "POLICY,RULE...", help_heading = "As described")]
    policy_rules: Vec<String>,
    /// A filter of which one must hold, such as kind=Pod,namespace=shop,name=web-*,operation=CREATE
    #[arg(long, value_name = "FILTER", value_parser = filter, help_heading = "As described")]
    #[arg(requires = "policy_rules")]
    any: Vec<Value>,
    /// A filter that must hold
    #[arg(long, value_name = "FILTER", value_parser = filter, help_heading = "As described")]
    #[arg(requires = "policy_rules", conflicts_with = "any")]
    all: Vec<Value>,
    /// Whether it counts in scans too
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true", help_heading = "As described")]
    background: bool,
}

fn filter(text: &str) -> Result<Value> {
    let mut resources = BTreeMap::<_, Vec<_>>::new();
    for term in text.split(',').map(str::trim) {
        match term.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
            Some((key @ ("kind" | "name" | "namespace" | "operation"), value))
                if !value.is_empty() =>
            {
                resources.entry(format!("{key}s")).or_default().push(value);
            }
            _ => bail!("expected kind=, name=, namespace= or operation= in {term:?}"),
        }
    }
    Ok(json!({"resources": resources}))
}

pub fn run(options: &Options, kubeconfig: Option<&Path>, out: &mut dyn Write) -> Result<()> {
    let exceptions = match options.policy_rules.is_empty() {
        true => for_violations(options, kubeconfig)?,
        false => vec![as_described(options)?],
    };
    let documents = exceptions.iter().map(to_yaml).collect::<Result<Vec<_>>>()?;
    options.destination.write(documents.join("---\n"), Vec::new(), out)
}

fn for_violations(options: &Options, kubeconfig: Option<&Path>) -> Result<Vec<Value>> {
    let Inputs { set, world, subjects, unlisted, _cluster, .. } =
        Inputs::load(&options.inputs, kubeconfig)?;
    unlisted.check()?;
    let judgements =
        Judge { set: &set, world: &world, operation: None, traced: false }.judge_all(subjects)?;
    let namespace = options.inputs.exception_namespace.as_deref();
    let exceptions = excuses::of(&judgements, namespace, options.ttl.as_deref().unwrap_or("720h"));
    ensure!(!exceptions.is_empty(), "no resource violates a rule that takes exceptions");
    Ok(exceptions)
}

fn as_described(options: &Options) -> Result<Value> {
    let Options { inputs, any, all, .. } = options;
    let [name] = inputs.policies.as_slice() else { bail!("give the exception one name") };
    ensure!(
        inputs.resource.is_empty() && !inputs.cluster,
        "--policy-rules goes with --any or --all, and not with resources"
    );
    ensure!(!(any.is_empty() && all.is_empty()), "say what is excused, with --any or --all");
    let named = options.policy_rules.iter().map(|text| {
        let mut names = text.split(',').map(str::trim).filter(|it| !it.is_empty());
        let (policy, rules) = (names.next(), names.collect::<Vec<_>>());
        ensure!(
            !rules.is_empty(),
            "--policy-rules {text}: name a rule after the policy, or * for all"
        );
        Ok(json!({"policyName": policy, "ruleNames": rules}))
    });
    let mut exception = json!({
        "apiVersion": "kyverno.io/v2",
        "kind": "PolicyException",
        "metadata": {"name": name},
        "spec": {
            "background": options.background,
            "exceptions": named.collect::<Result<Value>>()?,
            "match": if any.is_empty() { json!({"all": all}) } else { json!({"any": any}) },
        },
    });
    let namespace =
        Some(&inputs.namespace).filter(|it| !it.is_empty()).map(|it| json!({"namespace": it}));
    let ttl = options.ttl.as_ref().map(|it| json!({"labels": {"cleanup.kyverno.io/ttl": it}}));
    namespace
        .into_iter()
        .chain(ttl)
        .for_each(|it| overlay(&mut exception, &json!({"metadata": it})));
    Exception::compile(&exception).context("the exception would be refused")?;
    Ok(exception)
}
