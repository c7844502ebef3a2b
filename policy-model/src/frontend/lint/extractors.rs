//! A rule's `imageExtractors`. One that leads nowhere finds no image, so nothing is verified.

use std::collections::BTreeSet;

use expr::{JmesPath, Shape, did_you_mean, wildcard};
use serde_json::Value;

use super::{
    kinds::Matched,
    walk::{Walk, stated, text},
};
use crate::{
    language::warning::Code,
    resource::{built_in, images::pod_template, kinds::Served},
};

impl Walk<'_> {
    pub fn extractors(&mut self, by_kind: &Value, matched: &Matched) {
        let mut known: BTreeSet<_> = matched.served.iter().map(Served::carried).collect();
        if known.iter().any(|it| it.is_core("Pod")) {
            // Autogen applies the rule to these too.
            let all = built_in::kinds().iter().map(|it| &it.served.gvk);
            known.extend(all.filter(|it| pod_template(&it.kind).is_some()));
        }
        let others = || matched.others.iter().map(String::as_str);
        self.fields(by_kind, |w, kind, list| {
            let kinds: BTreeSet<_> =
                known.iter().filter(|it| it.kind == kind).map(|it| (*it).clone()).collect();
            let is_other = others().any(|it| wildcard::matches(it, kind));
            if kinds.is_empty() && !is_other {
                // Rules may share one map of extractors, so only a near miss is an error.
                let names = known.iter().map(|it| it.kind.as_str()).chain(others());
                let help = did_you_mean(kind, names.filter(|it| by_kind.get(it).is_none()));
                let code = if help.is_some() { Code::UnknownKind } else { Code::NoEffect };
                w.report(code, format!("the rule matches no kind `{kind}`")).on_key().help(help);
            }
            let object = if is_other { Shape::Any } else { w.catalog.shape(&kinds) };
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
                let source = text(extractor, field);
                if name == "*" {
                    w.report(
                        Code::UnknownField,
                        "this must name a field, so `*` is no wildcard here",
                    )
                    .at(source, source.rfind('*').unwrap_or(0));
                    return;
                }
                let shape = w.field_of(&holder, name, source);
                w.expect(&format!("`{name}` is"), &shape, &Shape::Text);
            });
        }
        if stated(extractor, "jmesPath").is_some()
            && let Ok(transform) = JmesPath::compile(text(extractor, "jmesPath"))
        {
            self.at("jmesPath", |w| {
                // It runs only where there is an image.
                let shape = w.scoped(|w| {
                    w.forgives = true;
                    w.compiled_query(&transform.into(), Some(&Shape::Text))
                });
                w.expect("this gives", &shape, &Shape::Text);
            });
        }
    }
}
