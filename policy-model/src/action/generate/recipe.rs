//! What a generate rule makes from `data`, `clone` or `cloneList`.

use expr::{JsonTemplate, Template};
use serde_json::json;

use super::{desired::Desired, generated::copy};
use crate::{
    language::{
        access::{Access, Necessity, Place, Role},
        compiler::Compiler,
        invalid::Invalid,
        prepared::Prepared,
        scope::Scope,
        warning::Code,
    },
    lookup::eval_error::EvalError,
    resource::{document::ObjectRef, kinds::KindSelector, selector::Selector},
    runtime::{
        discovery::{self, AssumedScope},
        stored::{self, place},
    },
};

/// How to make one object, or the clones of several.
#[derive(Debug)]
pub(crate) struct Recipe {
    pub namespace: Template,
    pub content: Content,
}

#[derive(Debug)]
pub(crate) enum Content {
    Data { target: Named, data: Option<JsonTemplate> },
    Clone { target: Named, namespace: Template, name: Template },
    CloneList { kinds: Vec<Template>, namespace: Template, selector: Option<Prepared<Selector>> },
}

#[derive(Debug)]
pub(crate) struct Named {
    pub api_version: Template,
    pub kind: Template,
    pub name: Template,
}

impl Recipe {
    pub(super) fn compile(
        c: &mut Compiler,
        source: &api::ForEachGeneration,
    ) -> Result<Self, Invalid> {
        let namespace = c.text("namespace", source.namespace.as_deref())?;
        let kind = source
            .kind
            .as_deref()
            .filter(|it| !it.contains("{{"))
            .and_then(|it| it.split_once('/'));
        if let Some((kind, _)) = kind {
            c.at("kind", |c| {
                c.warn(
                    Code::NoEffect,
                    format_args!("a subresource cannot be generated, so the {kind} itself is"),
                )
            });
        }
        let named = |c: &mut Compiler| {
            Ok::<_, Invalid>(Named {
                api_version: c.text("apiVersion", source.api_version.as_deref())?,
                kind: c
                    .required_text("kind", kind.map(|(kind, _)| kind).or(source.kind.as_deref()))?,
                name: c.required_text("name", source.name.as_deref())?,
            })
        };
        // Kyverno stores `clone: {}` and `cloneList: {}` in rules that have neither.
        let clone = source.clone.as_ref().filter(|it| **it != Default::default());
        let list = source.clone_list.as_ref().filter(|it| **it != Default::default());
        let content = match (&source.data, clone, list) {
            (data, None, None) => Content::Data {
                target: named(c)?,
                data: c.optional("data", data.as_ref(), Compiler::json)?,
            },
            (None, Some(clone), None) => Content::Clone {
                target: named(c)?,
                namespace: c.text("clone.namespace", clone.namespace.as_deref())?,
                name: c.required_text("clone.name", clone.name.as_deref())?,
            },
            (None, None, Some(_))
                if [&source.kind, &source.name].into_iter().flatten().any(|it| !it.is_empty()) =>
            {
                return Err(
                    c.invalid("with cloneList, the kinds and names are those of the sources")
                );
            }
            (None, None, Some(list)) if !list.kinds.is_empty() => c.at("cloneList", |c| {
                let selector = list.selector.as_ref().map(|selector| json!(selector));
                Ok(Content::CloneList {
                    kinds: c.each("kinds", &list.kinds, |c, kind| {
                        c.kinds(kind).and_then(|_| c.text("", Some(kind)))
                    })?,
                    namespace: c.text("namespace", list.namespace.as_deref())?,
                    selector: c.optional("selector", selector.as_ref(), Prepared::compile)?,
                })
            })?,
            (None, None, Some(_)) => {
                return c.at("cloneList.kinds", |c| Err(c.invalid("Required value")));
            }
            _ => return Err(c.invalid("only one of data, clone and cloneList can be used")),
        };
        let recipe = Self { namespace, content };
        c.needs.outside |= recipe.source_namespace().is_some();
        recipe.declare_accesses(c);
        let cloned = source.clone.iter().map(|it| &it.namespace);
        cloned
            .chain(source.clone_list.iter().map(|it| &it.namespace))
            .flatten()
            .for_each(|it| c.read_namespace(it));
        let contents = recipe.kinds().into_iter().zip(&source.data);
        c.declare_need(|it| {
            it.contents.extend(contents.map(|(kinds, data)| (kinds, data.clone())))
        });
        Ok(recipe)
    }

    fn declare_accesses(&self, c: &mut Compiler) {
        let fixed =
            |text: &Template| text.as_literal().filter(|it| !it.is_empty()).map(String::from);
        let (name, source_name) = match &self.content {
            Content::Data { target, .. } => (fixed(&target.name), None),
            Content::Clone { target, name, .. } => (fixed(&target.name), fixed(name)),
            Content::CloneList { .. } => (None, None),
        };
        for kinds in self.kinds() {
            if let Some(from) = self.source_namespace() {
                let listed = matches!(self.content, Content::CloneList { .. });
                let namespace = fixed(from).filter(|it| !expr::wildcard::contains_wildcard(it));

                let place = Place { kinds: kinds.clone(), namespace, name: source_name.clone() };
                c.sources.push(Access::at(place, Role::Source { listed }, Necessity::Presumed));
            }
            let place = Place { kinds, namespace: fixed(&self.namespace), name: name.clone() };
            c.accesses.push(Access::at(place, Role::Generated, Necessity::Certain));
        }
    }

    /// The kinds that it makes, as far as variables do not decide them.
    pub fn kinds(&self) -> Vec<KindSelector> {
        match &self.content {
            Content::Data { target, .. } | Content::Clone { target, .. } => {
                let literal = target.api_version.as_literal().zip(target.kind.as_literal());
                literal
                    .map(|(api_version, kind)| KindSelector::of(api_version, kind))
                    .into_iter()
                    .collect()
            }
            Content::CloneList { kinds, .. } => {
                kinds.iter().filter_map(|kind| KindSelector::parse(kind.as_literal()?)).collect()
            }
        }
    }

    /// Where its sources are, if it clones.
    pub fn source_namespace(&self) -> Option<&Template> {
        match &self.content {
            Content::Data { .. } => None,
            Content::Clone { namespace, .. } | Content::CloneList { namespace, .. } => {
                Some(namespace)
            }
        }
    }

    pub(super) fn follow(&self, scope: &Scope<'_>, desired: &mut Desired) -> Result<(), EvalError> {
        let view = scope.view;
        let text = |template| scope.text(template).map_err(EvalError::from);
        let namespace = text(&self.namespace)?;
        let kinds = |selector: &KindSelector| {
            discovery::resolve(view, selector, AssumedScope::of_namespace(&namespace))
        };
        let one_kind = |api_version: &str, kind: &str| {
            discovery::resolve_one(
                view,
                &KindSelector::of(api_version, kind),
                AssumedScope::of_namespace(&namespace),
            )
        };
        match &self.content {
            Content::Data { target, data } => {
                let data = data.as_ref().map(|data| scope.json(data)).transpose()?;
                desired.add(
                    view,
                    &one_kind(&text(&target.api_version)?, &text(&target.kind)?)?,
                    &namespace,
                    &text(&target.name)?,
                    data.map_or_else(|| json!({}), |it| it.into_owned()),
                    None,
                )
            }
            Content::Clone { target, namespace: from, name } => {
                let kind = one_kind(&text(&target.api_version)?, &text(&target.kind)?)?;
                let from = text(from)?;
                let name = text(name)?;
                desired.sources.push(place(&kind, &from, &name));
                let Some(source) = stored::get(view, &kind, &from, &name)? else {
                    desired.missing_sources.push(place(&kind, &from, &name));
                    return Ok(());
                };
                let origin = ObjectRef::of(&source);
                desired.add(
                    view,
                    &kind,
                    &namespace,
                    &text(&target.name)?,
                    copy(source, &namespace),
                    Some(origin),
                )
            }
            Content::CloneList { kinds: listed, namespace: from, selector } => {
                let from = text(from)?;
                for listed in listed {
                    let listed = text(listed)?;
                    for kind in kinds(
                        &KindSelector::parse(&listed)
                            .ok_or_else(|| format!("{listed:?} is not a kind"))?,
                    )? {
                        desired.sources.push(place(&kind, &from, ""));
                        let search = |selector: Option<&Selector>| {
                            stored::search(view, &kind, &from, "", selector)
                        };
                        let sources = selector.as_ref().map_or_else(
                            || search(None),
                            |it| it.with(scope, |it| search(Some(it)))?,
                        )?;
                        for source in &sources {
                            let source = view.env.config.unpack(source)?;
                            let origin = ObjectRef::of(&source);
                            desired.add(
                                view,
                                &kind,
                                &namespace,
                                &origin.name.clone(),
                                copy(source, &namespace),
                                Some(origin),
                            )?;
                        }
                    }
                }
                Ok(())
            }
        }
    }
}
