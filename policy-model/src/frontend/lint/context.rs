//! The variables that are built in, and those that context entries and `foreach` add.

use expr::{Shape, Template};
use serde_json::Value;

use super::walk::{Walk, stated, text};
use crate::language::warning::Code;

/// `request`, with objects of this shape.
pub(super) fn request(object: &Shape) -> Shape {
    use Shape::{Any, Bool, Text};
    let names = Shape::list(Text);
    let kind = Shape::record("request.kind", [("group", Text), ("version", Text), ("kind", Text)]);
    let resource =
        Shape::record("request.resource", [("group", Text), ("version", Text), ("resource", Text)]);
    let user = [
        ("username", Text),
        ("uid", Text),
        ("groups", names.clone()),
        ("extra", Shape::map(names.clone())),
    ];
    let fields = [
        ("object", object.clone()),
        ("oldObject", object.clone()),
        ("operation", Text),
        ("name", Text),
        ("namespace", Text),
        ("uid", Text),
        ("kind", kind.clone()),
        ("requestKind", kind),
        ("resource", resource.clone()),
        ("requestResource", resource),
        ("subResource", Text),
        ("requestSubResource", Text),
        ("userInfo", Shape::record("request.userInfo", user)),
        ("roles", names.clone()),
        ("clusterRoles", names),
        ("dryRun", Bool),
        ("options", Any),
    ];
    Shape::record("request", fields)
}

fn images(has_extractors: bool) -> Shape {
    let parts = [
        "registry",
        "name",
        "path",
        "tag",
        "digest",
        "reference",
        "referenceWithTag",
        "jsonPointer",
    ];
    let by_name = Shape::map(Shape::record("an image", parts.map(|it| (it, Shape::Text))));
    let groups = ["containers", "initContainers", "ephemeralContainers"];
    match has_extractors {
        true => Shape::map(by_name),
        false => Shape::record("images", groups.map(|it| (it, by_name.clone()))),
    }
}

pub(super) fn cluster() -> Shape {
    Shape::record("cluster", [("name", Shape::Text), ("labels", Shape::map(Shape::Text))])
}

fn image_data() -> Shape {
    use Shape::{Any, Text};
    let fields = [
        ("image", Text),
        ("resolvedImage", Text),
        ("registry", Text),
        ("repository", Text),
        ("identifier", Text),
        ("manifestList", Any),
        ("manifest", Any),
        ("configData", Any),
    ];
    Shape::record("an image's data", fields)
}

impl Walk<'_> {
    pub fn declare_built_in(&mut self, rule: &Value, object: &Shape) {
        self.declare("request", request(object));
        self.declare("images", images(stated(rule, "imageExtractors").is_some()));
        self.declare("cluster", cluster());
        self.declare("serviceAccountName", Shape::Text);
        self.declare("serviceAccountNamespace", Shape::Text);
    }

    /// Checks the entries of a `context`, and brings them into scope.
    pub fn context(&mut self, holder: &Value) {
        self.each(holder, "context", |w, entry| {
            let mut shapes = Vec::new();
            let before = w.found.len();
            w.fields(entry, |w, source, fields| {
                shapes.extend(
                    (source != "name" && !fields.is_null()).then(|| w.entry(source, fields)),
                );
            });
            // An entry is evaluated only when it is read, and a default stands in for its error.
            let is_read = || holder.to_string().matches(text(entry, "name")).nth(1).is_some();
            let has_default = entry.pointer("/variable/default").is_some();
            let mut fatal = w.found.iter_mut().skip(before).filter(|it| it.always_errs).peekable();
            if fatal.peek().is_some() && (has_default || !is_read()) {
                fatal.for_each(|it| it.always_errs = false);
            }
            let is_sound = shapes.len() == 1;
            w.declare(text(entry, "name"), shapes.pop().filter(|_| is_sound).unwrap_or_default());
        });
    }

    fn entry(&mut self, source: &str, fields: &Value) -> Shape {
        self.templates_but(fields, &["jmesPath", "value", "default"]);
        let data = match source {
            "variable" => self.field(fields, "value", |w, value| Some(w.templates(value))),
            "configMap" => Some(self.catalog.core("ConfigMap")),
            "apiCall" => Some(self.api_call(fields)),
            "imageRegistry" => Some(image_data()),
            _ => Some(Shape::Any),
        };
        let narrowed = match stated(fields, "jmesPath") {
            Some(query) => self.at("jmesPath", |w| w.query(query, data.as_ref())),
            None => data.unwrap_or_default(),
        };
        let default = self.field(fields, "default", |w, value| Some(w.templates(value)));
        Shape::one_of(default.into_iter().chain([narrowed]))
    }

    /// The text of a variable in a `list` is itself an expression.
    fn list(&mut self, source: &Value) -> Shape {
        let template = source.as_str().and_then(|it| Template::compile(it).ok());
        let spliced = template.map(|it| it.check(&self.scope, &mut Vec::new()));
        if spliced.is_some_and(|it| !it.overlaps(&Shape::Text)) {
            self.report(
                Code::NeverMatches,
                "this gives no elements, since its value is read as an expression",
            )
            .help("write the list without {{ }}".to_owned());
        }
        self.query(source, None)
    }

    /// Each entry of a `foreach`. `body` also gets the shape of an element.
    pub fn foreach(&mut self, holder: &Value, mut body: impl FnMut(&mut Self, &Value, &Shape)) {
        let depth = self.keys.iter().filter(|key| *key == "foreach").count();
        self.each(holder, "foreach", |w, entry| {
            let list = w.field(entry, "list", Self::list);
            // A value that is no list is the only element.
            let element = list.element().unwrap_or(list);
            w.scoped(|w| {
                let outer = w.scope.fields.len();
                for suffix in [String::new(), depth.to_string()] {
                    w.declare(&format!("element{suffix}"), element.clone());
                    w.declare(&format!("elementIndex{suffix}"), Shape::Number);
                }
                w.context(entry);
                w.conditions(entry, "preconditions", Code::NeverMatches);
                body(w, entry, &element);
                w.of_elements.extend(w.scope.fields.drain(outer..));
            });
        });
    }
}
