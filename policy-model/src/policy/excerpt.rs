//! The parts of a request that a rule reads, so that no more is stored for later.

use serde_json::{Map, Value};

use crate::{
    language::paths::Paths,
    policy::set::Candidate,
    resource::{
        document::overlay,
        request::{Operation, Request},
    },
    runtime::rule_info::Action,
};

/// Where kubectl keeps a second copy of the whole object.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

impl Candidate<'_> {
    fn paths(&self, request: &Request, settled: bool) -> Paths {
        let mut paths = self.rule.action_paths.clone();
        if !settled {
            paths.extend(&self.rule.gate_paths);
            let exceptions = self.exceptions.iter().chain(self.tenant_exceptions(request));
            exceptions.for_each(|exception| paths.extend(&exception.paths));
        }
        paths
    }

    /// Whether it is a generate rule for which a [stand-in](crate::object::unreadable) is as good
    /// as the trigger. Nobody then escapes it by making the trigger heavy.
    pub(crate) fn generates_from_metadata(&self, request: &Request) -> bool {
        let is_in_stand_in = |path: &[String]| match path {
            [] => false,
            [name, rest @ ..] if name == "object" => match rest {
                [field, inner, ..] if field == "metadata" => inner != "managedFields",
                [field] => field == "apiVersion" || field == "kind",
                _ => false,
            },
            _ => true,
        };
        self.rule.action() == Action::Generate
            && self.paths(request, false).iter().all(is_in_stand_in)
    }

    /// As much of a request as the rule reads. Of a [settled](Request::settled) one, that is what
    /// its action reads.
    pub fn excerpt(&self, request: &Request, settled: bool) -> Request {
        let paths = self.paths(request, settled);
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
