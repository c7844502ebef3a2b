//! A rule's `imageExtractors`. One that leads nowhere finds no image, so nothing is verified.

use std::collections::BTreeSet;

use expr::{JmesPath, Shape, did_you_mean};
use serde_json::Value;

use super::{
    kinds::Matched,
    walk::{Walk, stated, text},
};
use crate::{language::warning::Code, resource::images::pod_template};

impl Walk<'_> {
    pub fn extractors(&mut self, by_kind: &Value, matched: &Matched) {
        let names = || matched.served.iter().map(|it| it.carried().kind.as_str());
        self.fields(by_kind, |w, kind, list| {
            let kinds = matched.served.iter().map(|it| it.carried()).filter(|it| it.kind == kind);
            let kinds: BTreeSet<_> = kinds.cloned().collect();
            let is_autogen = pod_template(kind).is_some() && names().any(|it| it == "Pod");
            if kinds.is_empty() && !matched.is_open && !is_autogen {
                // Rules may share one map of extractors, so only a near miss is an error.
                let help = did_you_mean(kind, names());
                let code = if help.is_some() { Code::UnknownKind } else { Code::NoEffect };
                w.report(code, format!("the rule matches no kind `{kind}`")).on_key().help(help);
            }
            let object = if kinds.is_empty() { Shape::Any } else { w.catalog.shape(&kinds) };
            w.items(list, |w, extractor| w.extractor(extractor, &object));
        });
    }

    fn extractor(&mut self, extractor: &Value, object: &Shape) {
        let path = text(extractor, "path");
        let mut steps: Vec<_> =
            path.split('/').map(str::trim).filter(|it| !it.is_empty()).collect();
        let (field, image) = match text(extractor, "value") {
            "" => ("path", steps.pop().unwrap_or_default()),
            name => ("value", name),
        };
        let holder = self.at("path", |w| {
            steps.iter().fold(object.clone(), |shape, step| match *step {
                "*" => w.members(&shape, path),
                name => w.field_of(&shape, name, path),
            })
        });
        let named = [(field, image), ("key", text(extractor, "key"))];
        for (field, name) in named.into_iter().filter(|(_, name)| !name.is_empty()) {
            self.at(field, |w| {
                let shape = w.field_of(&holder, name, text(extractor, field));
                if !shape.overlaps(&Shape::Text) {
                    let message = format!("`{name}` is {}, and not a string", shape.describe());
                    w.report(Code::WrongType, message);
                }
            });
        }
        if stated(extractor, "jmesPath").is_some()
            && let Ok(transform) = JmesPath::compile(text(extractor, "jmesPath"))
        {
            self.at("jmesPath", |w| {
                // It runs only where there is an image.
                w.scoped(|w| {
                    w.forgives = true;
                    w.compiled_query(&transform.into(), Some(&Shape::Text))
                })
            });
        }
    }
}
