//! The clues in context entries and parameters, which name stored objects.

use policy_model::{Gvk, object};
use serde_json::Value;

use super::{
    Reader, Role,
    flow::{Flow, HOLE},
};
use crate::derive::place::{Place, Step, place, under};

const MOST_SLOTS: usize = 64;

/// Stored objects that a look-up asks for. A draft has a list of them under `stored`.
#[derive(Clone, PartialEq)]
pub struct Slot {
    pub api_version: String,
    /// The plural name.
    pub resource: String,
    /// `None` for that of the request.
    pub namespace: Option<String>,
    /// `None` for any.
    pub name: Option<String>,
}

impl Slot {
    pub fn place(position: usize) -> Place {
        vec![Step::Key("stored".into()), Step::Key(position.to_string())]
    }
}

impl Reader {
    /// One object, which has a `name`, or else a list.
    pub(super) fn stored(&mut self, mut slot: Slot, name: Option<Flow>) -> Flow {
        if slot.resource == "namespaces" && name.is_some() && slot.name.is_none() {
            return Flow::at(place("namespaceObject"));
        }
        slot.namespace.take_if(|it| it.is_empty());
        if !self.slots.contains(&slot) && self.slots.len() < MOST_SLOTS {
            self.slots.push(slot.clone());
        }
        let Some(position) = self.slots.iter().position(|it| *it == slot) else {
            return Flow::default();
        };
        let list = Flow::at(Slot::place(position));
        let object = list.clone().element();
        self.meet(&[&object]);
        let Some(name) = name else { return Flow::default().with("items", list) };
        if slot.name.is_none() {
            self.meet(&[&object.field("metadata").field("name"), &name]);
        }
        object
    }

    pub(super) fn entry(&mut self, entry: &Value, scope: &Flow) -> Flow {
        let Some((source, spec)) =
            entry.as_object().into_iter().flatten().find(|it| it.1.is_object())
        else {
            return Flow::default();
        };
        let mut filled = |pointer| self.fill(object::text(spec, pointer), scope);
        let fixed = |text: &str| (!text.contains(HOLE)).then(|| text.to_owned());
        let root = match source.as_str() {
            "configMap" => {
                let (name, names) = filled("/name");
                let namespace = fixed(&filled("/namespace").0);
                let slot = Slot {
                    api_version: "v1".into(),
                    resource: "configmaps".into(),
                    namespace: namespace
                        .map(|it| if it.is_empty() { "default".into() } else { it }),
                    name: fixed(&name),
                };
                Some(self.stored(slot, Some(names)))
            }
            "apiCall" => {
                let (path, holes) = filled("/urlPath");
                self.meet(&[&holes]);
                Some(self.api_call(&path, holes).unwrap_or_default())
            }
            "variable" => spec.get("value").map(|value| self.template(value, scope)),
            _ => Some(filled("/reference").1.computed()),
        };
        let flow = match object::text(spec, "/jmesPath") {
            "" => root.unwrap_or_default(),
            path => self.jmespath(path, root, scope),
        };
        Flow::union([flow, self.template(spec.get("default").unwrap_or(&Value::Null), scope)])
    }

    fn api_call(&mut self, path: &str, holes: Flow) -> Option<Flow> {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let segments: Vec<_> = path.split('/').filter(|it| !it.is_empty()).collect();
        let (api_version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
            _ => (None, rest),
        };
        let fixed = |text: Option<&str>| text.filter(|it| !it.contains(HOLE)).map(String::from);
        let name = rest.get(1).copied();
        let slot = Slot {
            api_version,
            resource: fixed(rest.first().copied())?,
            namespace: fixed(namespace),
            name: fixed(name),
        };
        let flow = self.stored(slot, name.map(|_| holes.clone()));
        let labels = flow.field("items").element().field("metadata").field("labels");
        for (_, selector) in
            url::form_urlencoded::parse(query.as_bytes()).filter(|it| it.0 == "labelSelector")
        {
            for (key, value) in
                selector.split(',').map(|it| it.split_once('=').unwrap_or((it, "a")))
            {
                let value =
                    fixed(Some(value)).map_or(holes.clone(), |it| Flow::constant(&it.into()));
                self.meet(&[&labels.field(key), &value]);
            }
        }
        Some(flow)
    }

    /// Adds `params`, if `policy` has a `paramKind` and `binding` a `paramRef`.
    pub(super) fn parameters(&mut self, policy: &Value, binding: &Value, scope: Flow) -> Flow {
        let Some((kind, reference)) = policy.get("paramKind").zip(binding.get("paramRef")) else {
            return scope;
        };
        let text = |field| reference.get(field).and_then(Value::as_str).map(String::from);
        let gvk = Gvk::of(kind);
        let slot = Slot {
            api_version: gvk.api_version(),
            resource: gvk.likely_plural(),
            namespace: text("namespace"),
            name: text("name"),
        };
        let parameters = self.stored(slot, Some(Flow::default()));
        for origin in &parameters.origins {
            let metadata = under(&origin.place, Step::Key("metadata".into()));
            self.selector(&metadata, reference.get("selector").unwrap_or(&Value::Null));
        }
        self.close(Role::Match, reference);
        let earlier = scope.named.iter().rfind(|it| it.0 == "params").map(|it| Flow::clone(&it.1));
        scope.with("params", Flow::union(earlier.into_iter().chain([parameters])))
    }
}
