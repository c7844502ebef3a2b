//! The fields that a policy's mutations may write into a request. Where the text does not show
//! which, it is all that lie beneath the last one that it shows.

use expr::{
    Template,
    cel::patch_outlines,
    wildcard::{self, contains_wildcard},
    yaml,
};
use serde_json::Value;

use super::{derived, reads::Reads};
use crate::{
    language::anchor::Anchor,
    policy::{compiled::Policy, rule::Rule},
    resource::{
        document::field_keys,
        images::pod_template,
        kinds::{KindSelector, Served},
        object,
    },
    runtime::rule_info::Action,
};

/// Stands for text that is computed.
const COMPUTED: &str = "\u{fffc}";
/// A rule that writes more fields than this is taken to write all.
const MOST_FIELDS: usize = 128;
/// Bounds on a path, past which it stands for all that lies beneath.
const MOST_STEPS: usize = 10;
const LONGEST_KEY: usize = 320;
/// Their elements are merged by name. A patch may replace any other list whole.
const CONTAINERS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

/// Like a read, a path leaves out the steps into lists.
type Path = Vec<String>;

/// What one policy writes.
#[derive(Debug)]
pub struct Writes {
    namespace: Option<String>,
    rules: Vec<RuleWrites>,
}

#[derive(Debug)]
struct RuleWrites {
    name: String,
    kinds: Vec<KindSelector>,
    is_in_template: bool,
    paths: Vec<Path>,
    /// The Pod's images, of which pinning changes the text and nothing else.
    pins: bool,
}

impl Writes {
    /// `None` if it changes no request. `document` is called only if it does.
    pub fn of(policy: &Policy, document: impl FnOnce() -> Value) -> Option<Self> {
        let document = std::cell::LazyCell::new(document);
        let mutates = |it: &&Rule| matches!(it.action(), Action::Mutate | Action::VerifyImages);
        let rules = policy.rules().iter().filter(mutates).filter(|_| policy.settings().admission);
        let rules: Vec<_> = rules.map(|rule| RuleWrites::of(policy, rule, &document)).collect();
        (!rules.is_empty()).then(|| Self { namespace: policy.namespace().map(String::from), rules })
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// A field that is both read and written, and the rule that writes it.
    pub(super) fn reaching(&self, reads: &Reads) -> Option<(String, String)> {
        let reachable = reads.0.iter().filter(|it| it.0.namespaced || self.namespace.is_none());
        let mut pairs = reachable.flat_map(|read| self.rules.iter().map(move |rule| (read, rule)));
        pairs.find_map(|((kind, fields), rule)| {
            let written = rule.in_kind(kind);
            let field = fields.iter().find(|read| {
                written.iter().any(|(path, adds)| {
                    read.path.iter().zip(path).all(|(step, key)| wildcard::matches(step, key))
                        && (path.len() <= read.path.len() || *adds || !read.is_shallow)
                })
            })?;
            let path = [vec![kind.gvk.kind.clone()], field.path.clone()].concat();
            Some((path.join("."), rule.name.clone()))
        })
    }
}

impl RuleWrites {
    fn of(policy: &Policy, rule: &Rule, document: &Value) -> Self {
        let pointer: String =
            field_keys(rule.field()).iter().map(|key| format!("/{key}")).collect();
        let mut paths = Vec::new();
        let mut pins = false;
        match (document.pointer(&pointer), rule.action()) {
            (None, _) => paths.push(Path::new()),
            (Some(source), Action::Mutate) => of_mutation(source, &mut paths),
            (Some(source), _) => {
                let is_on = |it: &Value, at| it.pointer(at) != Some(&Value::Bool(false));
                pins = match source.get("verifyImages").and_then(Value::as_array) {
                    Some(entries) => entries.iter().any(|it| is_on(it, "/mutateDigest")),
                    None => is_on(source, "/validationConfigurations/mutateDigest"),
                };
                let record = ["metadata", "annotations", "kyverno.io/verify-images"];
                paths.push(record.map(String::from).into());
                paths.extend((pins && !rule.image_extractors.is_empty()).then(Path::new));
            }
        }
        if paths.len() > MOST_FIELDS {
            paths = vec![Path::new()];
        }
        paths.extend(paths.iter().flat_map(|it| derived::following(it)).collect::<Vec<_>>());
        paths.sort();
        paths.dedup();
        let name = format!("{}/{}", policy.reference(), rule.name());
        Self {
            name: name.trim_end_matches('/').into(),
            kinds: rule.interests().iter().map(|it| it.kinds.clone()).collect(),
            is_in_template: rule.is_autogen() && rule.action() == Action::Mutate,
            paths,
            pins,
        }
    }

    /// Each path in objects of this kind, and whether a field or element may come or go there.
    fn in_kind(&self, kind: &Served) -> Vec<(Path, bool)> {
        let is_for = |it: &KindSelector| {
            KindSelector { version: "*".into(), subresource: "*".into(), ..it.clone() }
                .selects(kind)
        };
        if !self.kinds.iter().any(is_for) {
            return Vec::new();
        }
        let template = pod_template(&kind.gvk.kind).or(pod_template("Deployment"));
        let template: Path = template.unwrap_or_default().iter().map(|it| it.to_string()).collect();
        let start = if self.is_in_template { template.as_slice() } else { &[] };
        let written = self.paths.iter().map(|path| ([start, path].concat(), true));
        let images = CONTAINERS.iter().filter(|_| self.pins).map(|list| {
            ([template.as_slice(), &["spec", list, "image"].map(String::from)].concat(), false)
        });
        written.chain(images).collect()
    }
}

/// Of a rule, an entry of its `foreach`, or the spec of a MutatingPolicy.
fn of_mutation(source: &Value, paths: &mut Vec<Path>) {
    let nested = source.get("mutate").into_iter().chain(object::items(source, "/foreach"));
    nested.for_each(|it| of_mutation(it, paths));
    source.get("patchStrategicMerge").into_iter().for_each(|it| of_merge(it, &[], paths));
    if let Some(text) = Some(object::text(source, "/patchesJson6902")).filter(|it| !it.is_empty()) {
        let skeleton = Template::compile(text).map(|it| it.skeleton(COMPUTED)).unwrap_or_default();
        match yaml::from_str(&skeleton) {
            Ok(Value::Array(all)) => all.iter().for_each(|it| of_operation(it, paths)),
            _ => paths.push(Path::new()),
        }
    }
    for mutation in object::items(source, "/mutations") {
        match object::text(mutation, "/jsonPatch/expression") {
            "" => {
                let text = object::text(mutation, "/applyConfiguration/expression");
                patch_outlines(text, COMPUTED).iter().for_each(|it| of_merge(it, &[], paths));
            }
            text => patch_outlines(text, COMPUTED).iter().for_each(|it| of_operation(it, paths)),
        }
    }
}

fn is_computed(text: &str) -> bool {
    text.len() > LONGEST_KEY
        || text.contains("{{")
        || text.contains("$(")
        || text.contains(COMPUTED)
}

fn of_merge(patch: &Value, at: &[String], paths: &mut Vec<Path>) {
    match patch {
        _ if paths.len() > MOST_FIELDS => {}
        _ if at.len() >= MOST_STEPS => paths.push(at.into()),
        Value::Object(fields) if fields.len() > MOST_FIELDS => paths.push(at.into()),
        Value::Object(fields) if !fields.is_empty() || at.is_empty() => {
            for (key, value) in fields {
                let (anchor, name) = Anchor::split(key);
                let is_test = matches!(anchor, Some(Anchor::Condition | Anchor::Global));
                if is_test && !Anchor::occurs_in(value, |it| it == Anchor::Add) {
                    continue;
                }
                match is_computed(name) || contains_wildcard(name) || name.starts_with('$') {
                    true => paths.push(at.into()),
                    false => of_merge(value, &[at, &[name.into()]].concat(), paths),
                }
            }
        }
        Value::Array(elements) if is_containers(at) => {
            for element in elements {
                let name = element.get("name").and_then(Value::as_str);
                // Any other name may be that of a new container.
                let is_existing = name.is_none_or(|it| it.replace(' ', "") == "{{element.name}}");
                match element.as_object().filter(|_| is_existing).cloned() {
                    Some(mut fields) => {
                        fields.remove("name");
                        if !fields.is_empty() {
                            of_merge(&fields.into(), at, paths);
                        }
                    }
                    None => return paths.push(at.into()),
                }
            }
        }
        _ => paths.push(at.into()),
    }
}

fn is_containers(path: &[String]) -> bool {
    path.last().is_some_and(|it| CONTAINERS.contains(&it.as_str()))
}

fn of_operation(operation: &Value, paths: &mut Vec<Path>) {
    let fields: &[&str] = match object::text(operation, "/op") {
        "test" => &[],
        "add" | "replace" | "remove" | "copy" => &["/path"],
        _ => &["/path", "/from"],
    };
    for field in fields {
        let mut path = Path::new();
        let mut is_in_container = false;
        let pointer = jsonptr::Pointer::parse(object::text(operation, field));
        for token in pointer.into_iter().flat_map(|it| it.tokens()).take(MOST_STEPS) {
            let key = token.decoded();
            let is_index = key == "-" || key.parse::<i64>().is_ok();
            if !(is_index || is_computed(&key)) {
                path.push(key.into_owned());
                is_in_container = false;
            } else if is_containers(&path) && !is_in_container {
                is_in_container = true;
            } else {
                break;
            }
        }
        paths.push(path);
    }
}
