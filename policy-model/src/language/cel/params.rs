//! The objects that parameterize a rule.

use expr::Packed;
use serde_json::Value;

use crate::{
    language::{
        access::{Access, Necessity, Place, Role},
        compiler::Compiler,
        invalid::Invalid,
    },
    lookup::eval_error::EvalError,
    resource::{kinds::KindSelector, selector::Selector},
    runtime::{
        discovery::{self, AssumedScope},
        stored,
        view::View,
    },
};

#[derive(Debug)]
pub(crate) struct Params {
    kinds: KindSelector,
    namespace: String,
    name: String,
    selector: Option<Selector>,
    /// Whether it is a fault that there are none.
    required: bool,
}

impl Params {
    pub fn compile(
        c: &mut Compiler,
        kind: &api::ParamKind,
        reference: &api::ParamRef,
    ) -> Result<Self, Invalid> {
        c.needs.outside = true;
        c.read_namespace(reference.namespace.as_deref().unwrap_or_default());
        let name = reference.name.clone().unwrap_or_default();
        c.at("paramRef", |c| {
            if name.is_empty() == reference.selector.is_none() {
                return Err(c.invalid("exactly one of name and selector is required"));
            }
            let kinds = KindSelector::of(
                kind.api_version.as_deref().unwrap_or_default(),
                kind.kind.as_deref().unwrap_or_default(),
            );
            c.declare_need(|it| {
                let listed = name.is_empty();
                let name = Some(name.clone());
                let place = Place { kinds: kinds.clone(), namespace: None, name };
                it.reads.push(Access::at(place, Role::Source { listed }, Necessity::Certain));
            });
            Ok(Self {
                kinds,
                namespace: reference.namespace.clone().unwrap_or_default(),
                name,
                selector: c.selector("selector", reference.selector.as_ref())?,
                required: reference.parameter_not_found_action.as_deref() != Some("Allow"),
            })
        })
    }

    pub fn find(&self, view: &View<'_>) -> Result<Vec<Value>, EvalError> {
        let namespace = if self.namespace.is_empty() {
            view.request().home_namespace()
        } else {
            &self.namespace
        };
        let kind =
            discovery::resolve_one(view, &self.kinds, AssumedScope::of_namespace(namespace))?;
        match kind.namespaced {
            true if namespace.is_empty() => {
                return Err("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources".into());
            }
            false if !self.namespace.is_empty() => {
                return Err(
                    "paramRef.namespace must not be provided for a cluster-scoped `paramKind`"
                        .into(),
                );
            }
            _ => {}
        }
        let found: Vec<_> = match &self.selector {
            Some(selector) => {
                let mut bytes = 0;
                let unpack = |packed: &Packed| {
                    bytes += packed.unpacked_weight();
                    view.env
                        .config
                        .check_copies("the parameters", bytes, 4)
                        .map(|()| packed.unpack())
                };
                let selected = stored::search(view, &kind, namespace, "", Some(selector))?;
                selected.iter().map(unpack).collect::<Result<_, _>>()?
            }
            None => stored::get(view, &kind, namespace, &self.name)?.into_iter().collect(),
        };
        found.iter().for_each(|params| view.env.secrets.note(params));
        match found.is_empty() && self.required {
            true => {
                Err("no params found for policy binding with `Deny` parameterNotFoundAction".into())
            }
            false => Ok(found),
        }
    }
}
