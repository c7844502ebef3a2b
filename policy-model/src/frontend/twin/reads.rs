//! The fields that a twin reads, by the kind of object.

use std::{collections::BTreeSet, sync::Arc};

use expr::cel::{Env, Expect, FieldRead, fields_read};
use serde_json::Value;

use super::derived::TEMPLATES;
use crate::{
    lookup::lookups::Lookups,
    policy::rule::Rule,
    resource::{
        images::pod_template,
        kinds::{KindSelector, Served},
        object,
    },
};

/// The API server sets it, whatever a mutation does.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// The paths start at the object.
#[derive(Debug)]
pub(super) struct Reads(pub Vec<(Served, Arc<[FieldRead]>)>);

impl Reads {
    /// Those of the native policies and bindings that were made from these rules.
    pub fn of<'r>(
        pairs: &[[Value; 2]],
        rules: impl Iterator<Item = &'r Rule>,
        lookups: &dyn Lookups,
    ) -> Self {
        // A policy for subresources repeats another's checks, on copies of the whole Pod.
        let has_other = pairs.iter().any(|[policy, _]| !is_for_subresources(policy));
        let own = pairs.iter().filter(|[policy, _]| !(has_other && is_for_subresources(policy)));
        let all: BTreeSet<_> = own.flat_map(of_pair).collect();
        let under = |root: &str| -> Arc<[_]> {
            let moved = all.iter().filter_map(|read| {
                let (first, rest) = read.path.split_first()?;
                // A test for null reads nothing that a mutation can change.
                let counts = first == root
                    && !(read.is_shallow && rest.is_empty())
                    && rest.last().is_none_or(|it| it != NAME_LABEL)
                    && !is_fixed(rest);
                counts.then(|| FieldRead { path: rest.into(), ..*read })
            });
            moved.collect()
        };
        let served = |kinds: &KindSelector| lookups.served(kinds).unwrap_or_default();
        let matched = rules.flat_map(Rule::interests).flat_map(|it| served(&it.kinds));
        let matched: BTreeSet<_> = matched.map(|it| it.parent()).collect();
        let of_object = under("object");
        let only = |reads: &[FieldRead], is_kept: fn(&&FieldRead) -> bool| -> Arc<[_]> {
            reads.iter().filter(is_kept).cloned().collect()
        };
        let of_controller = only(&of_object, |it| !is_always_present(it));
        let of_pod = only(&of_controller, |it| !is_in_template(it));
        let of_kind = |it: &Served| match pod_template(&it.gvk.kind) {
            None => of_object.clone(),
            Some([]) => of_pod.clone(),
            Some(_) => of_controller.clone(),
        };
        let mut reads: Vec<_> = matched.iter().map(|it| (it.clone(), of_kind(it))).collect();
        // What a mutation writes into a template ends up in the objects that are made from it.
        for (made, maker, place) in TEMPLATES {
            let is_made = |it: &&Served| it.gvk.kind == made;
            let Some(own) = matched.iter().find(is_made).map(of_kind) else { continue };
            let makers = served(&KindSelector::of("", maker)).into_iter();
            reads.extend(makers.map(|it| (it, beneath(place, &own))));
        }
        // A ReplicaSet has the labels of its Deployment's template.
        if matched.iter().any(|it| it.gvk.kind == "ReplicaSet") {
            let metadata =
                only(&of_controller, |it| it.path.first().is_some_and(|it| it == "metadata"));
            let makers = served(&KindSelector::of("", "Deployment")).into_iter();
            reads.extend(makers.map(|it| (it, beneath(&["spec", "template"], &metadata))));
        }
        let of_pods = reads.iter().filter(|it| it.0.gvk.is_core("Pod")).map(|it| it.1.clone());
        for own in of_pods.collect::<Vec<_>>() {
            for controller in served(&KindSelector::of("", "*")) {
                let template = pod_template(&controller.gvk.kind).filter(|it| !it.is_empty());
                reads.extend(template.map(|it| (controller, beneath(it, &own))));
            }
        }
        let namespaces = served(&KindSelector::of("v1", "Namespace")).into_iter();
        reads.extend(namespaces.map(|it| (it, under("namespaceObject"))));
        reads.retain(|(_, fields)| !fields.is_empty());
        Self(reads)
    }
}

/// Whether it tests for a part that every Pod or controller has.
fn is_always_present(read: &FieldRead) -> bool {
    let parts = ["spec", "metadata", "template", "jobTemplate"];
    read.is_shallow && read.path.iter().all(|it| parts.contains(&it.as_str()))
}

fn is_in_template(read: &FieldRead) -> bool {
    matches!(read.path.as_slice(), [spec, it, ..] if spec == "spec" && (it == "template" || it == "jobTemplate"))
}

fn beneath(template: &[&str], reads: &[FieldRead]) -> Arc<[FieldRead]> {
    let start: Vec<_> = template.iter().map(|it| it.to_string()).collect();
    reads
        .iter()
        .map(|it| FieldRead { path: [start.as_slice(), &it.path].concat(), ..*it })
        .collect()
}

/// The API server refuses a mutation of these.
fn is_fixed(path: &[String]) -> bool {
    match path {
        [field] => field == "kind" || field == "apiVersion",
        [metadata, field] => metadata == "metadata" && field == "namespace",
        _ => false,
    }
}

fn is_for_subresources(policy: &Value) -> bool {
    let rules = object::items(policy, "/spec/matchConstraints/resourceRules").iter();
    let mut resources = rules.flat_map(|rule| object::items(rule, "/resources"));
    resources.all(|it| it == "pods/ephemeralcontainers" || it == "pods/resize")
}

fn of_pair([policy, binding]: &[Value; 2]) -> BTreeSet<FieldRead> {
    let whole = |path: &[&str]| FieldRead {
        path: path.iter().map(|it| it.to_string()).collect(),
        is_shallow: false,
    };
    let everything = || [whole(&["object"]), whole(&["namespaceObject"])].into();
    let mut reads = of_expressions(policy).unwrap_or_else(everything);
    for (holder, at) in [(policy, "matchConstraints"), (binding, "matchResources")] {
        for (root, field) in
            [("object", "objectSelector"), ("namespaceObject", "namespaceSelector")]
        {
            let selector = holder.pointer(&format!("/spec/{at}/{field}")).unwrap_or(&Value::Null);
            let labels =
                selector.get("matchLabels").and_then(Value::as_object).into_iter().flatten();
            let required = object::items(selector, "/matchExpressions").iter();
            let keys =
                labels.map(|it| it.0.as_str()).chain(required.map(|it| object::text(it, "/key")));
            reads.extend(keys.map(|key| whole(&[root, "metadata", "labels", key])));
        }
    }
    reads
}

/// Messages do not count, since they change no verdict.
fn of_expressions(policy: &Value) -> Option<BTreeSet<FieldRead>> {
    let mut env = Env::new(&["object", "oldObject", "request", "params", "namespaceObject"]);
    for variable in object::items(policy, "/spec/variables") {
        env.variable(object::text(variable, "/name"), object::text(variable, "/expression"))
            .ok()?;
    }
    let lists = ["/spec/matchConditions", "/spec/validations"].map(|it| object::items(policy, it));
    let compile = |it| env.compile(object::text(it, "/expression"), Expect::Any).ok();
    let programs: Option<Vec<_>> = lists.into_iter().flatten().map(compile).collect();
    Some(fields_read(env.variables(), &programs?))
}
