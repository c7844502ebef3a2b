//! The parts of a request that a rule reads, so that no more is stored for later.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::{Candidate, Operation, Request, document::overlay};

/// Where kubectl keeps a second copy of the whole object.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Chains of fields from `request`. Everything beneath the end of each may be read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Paths(BTreeSet<Vec<String>>);

impl Paths {
    /// Notes a chain that starts at a variable of JMESPath or CEL.
    pub fn add(&mut self, chain: &[impl AsRef<str>]) {
        let chain: Vec<_> = chain.iter().map(AsRef::as_ref).collect();
        let path = match chain.as_slice() {
            [] => &[],
            ["request", path @ ..] => path,
            ["images", ..] => &["object", "spec"][..],
            ["object" | "oldObject", ..] => &chain,
            _ => return,
        };
        self.0.insert(path.iter().copied().map(String::from).collect());
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn iter(&self) -> impl Iterator<Item = &[String]> {
        self.0.iter().map(Vec::as_slice)
    }

    /// What of `value` is read, if `request` has it under one of these names.
    fn select(&self, names: &[&str], value: &Value) -> Value {
        let mut kept = Value::Null;
        for path in &self.0 {
            match path.split_first() {
                None => return value.clone(),
                Some((name, rest)) if names.contains(&name.as_str()) => {
                    overlay(&mut kept, &along(rest, value));
                }
                Some(_) => {}
            }
        }
        kept
    }
}

/// `value` without what is off the path. The maps on the way stay even if the path ends early.
fn along(path: &[impl AsRef<str>], value: &Value) -> Value {
    let (Some((name, rest)), Value::Object(map)) = (path.split_first(), value) else {
        return value.clone();
    };
    let entry = map.get_key_value(name.as_ref());
    entry.map(|(name, inner)| (name.clone(), along(rest, inner))).into_iter().collect()
}

impl Candidate<'_> {
    /// As much of a request as the rule reads. Of a [settled](Request::settled) one, that is what
    /// its action reads.
    pub fn excerpt(&self, request: &Request, settled: bool) -> Request {
        let mut paths = self.rule.action_paths.clone();
        if !settled {
            paths.extend(&self.rule.gate_paths);
            let exceptions = self.exceptions.iter().chain(self.tenant_exceptions(request));
            exceptions.for_each(|exception| paths.extend(&exception.paths));
        }
        let part = |names: &[&str], object: &Value| {
            let mut part = outline(object, settled);
            match paths.select(names, object) {
                Value::Null => {}
                read => overlay(&mut part, &read),
            }
            part
        };
        // On DELETE, the old object also stands for `object`.
        let old_names: &[_] = match request.operation {
            Operation::Delete => &["oldObject", "object"],
            _ => &["oldObject"],
        };
        Request {
            uid: request.uid.clone(),
            kind: request.kind.clone(),
            resource: request.resource.clone(),
            sub_resource: request.sub_resource.clone(),
            request_kind: request.request_kind.clone(),
            request_resource: request.request_resource.clone(),
            request_sub_resource: request.request_sub_resource.clone(),
            name: request.name.clone(),
            namespace: request.namespace.clone(),
            operation: request.operation,
            user_info: request.user_info.clone().filter(|_| self.needs.user),
            object: part(&["object"], &request.object),
            old_object: part(old_names, request.old_object.get()).into(),
            options: paths.select(&["options"], request.options.get()).into(),
            parent_kind: request.parent_kind.clone(),
            settled,
            ..Request::default()
        }
    }
}

/// Which object it is and, until that is settled, what a `match` looks at.
fn outline(object: &Value, settled: bool) -> Value {
    let Value::Object(fields) = object else { return Value::Null };
    let pick = |map: &Map<String, Value>, names: &[&str]| -> Map<String, Value> {
        let entries = names.iter().filter_map(|name| map.get_key_value(*name));
        entries.map(|(name, value)| (name.clone(), value.clone())).collect()
    };
    let mut outline = pick(fields, &["apiVersion", "kind"]);
    if let Some(Value::Object(metadata)) = fields.get("metadata") {
        let mut kept = pick(metadata, &["name", "generateName", "namespace", "uid"]);
        if !settled {
            kept.extend(pick(metadata, &["labels", "annotations"]));
        }
        if let Some(Value::Object(annotations)) = kept.get_mut("annotations") {
            annotations.remove(LAST_APPLIED);
        }
        outline.insert("metadata".into(), kept.into());
    }
    outline.into()
}
