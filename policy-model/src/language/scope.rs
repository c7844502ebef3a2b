//! The variables that an expression sees: lexical frames over a view of the request.

pub(crate) mod redaction;
mod request;

use std::{borrow::Cow, cell::OnceCell, sync::Arc};

use expr::{Budget, Error, Fields, JsonTemplate, Marks, Query, Reads, Template, Val};
use serde_json::Value;

use self::request::RequestVariable;
use crate::{
    language::{
        context::{Binding, Bound},
        evidence::inputs::Inputs,
    },
    lookup::{eval_error::EvalError, lookups::Given},
    resource::{document, secret::blanked},
    runtime::{images, rule_info::Action, trace::Step, view::View},
};

/// A position in the chain of frames.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub view: &'a View<'a>,
    request: RequestVariable<'a>,
    frame: Option<&'a Frame<'a>>,
    /// How many of the frame's bindings are in sight: each sees only those before it.
    visible: usize,
}

pub(crate) struct Frame<'a> {
    outer: Scope<'a>,
    local: Local<'a>,
    bindings: &'a [Binding],
    loaded: Vec<Loaded>,
}

/// What is known of a binding once it was read.
#[derive(Clone, Default)]
struct Loaded {
    value: OnceCell<(Loading, Reads)>,
    chosen: OnceCell<Marks>,
}

/// `None` if the source is unavailable.
type Loading = Result<Option<Bound>, EvalError>;

/// What a frame defines besides its bindings.
pub(crate) enum Local<'a> {
    Nothing,
    Element {
        value: &'a Value,
        index: usize,
        depth: usize,
        list: &'a Query,
        /// The marks that the requester chose in the list, once that was asked.
        chosen: &'a OnceCell<Marks>,
    },
    Target(&'a Value),
    /// Each field of a map.
    Fields(&'a Value),
}

impl Frame<'_> {
    pub fn scope(&self) -> Scope<'_> {
        Scope { frame: Some(self), visible: self.bindings.len(), ..self.outer }
    }

    fn find(&self, name: &str, visible: usize) -> Result<Option<Val<'_>>, Error> {
        let in_sight = self.bindings.iter().zip(&self.loaded).enumerate().take(visible).rev();
        for (position, (binding, loaded)) in
            in_sight.filter(|(_, (binding, _))| binding.name == name)
        {
            let scope = Scope { visible: position, ..self.scope() };
            let (value, reads) =
                loaded.value.get_or_init(|| scope.budget().record(|| binding.load(&scope)));
            scope.budget().recall(reads);
            match value {
                Ok(Some(value)) => return Ok(Some(value.into())),
                Ok(None) => {}
                Err(cause) => return Err(Error::Lookup(cause.to_string())),
            }
        }
        match self.local.find(name, self.outer.view.rule.given) {
            Some(value) => Ok(Some(value)),
            None => self.outer.in_frames(name),
        }
    }

    /// See [`Fields::chosen`]. Where that cannot be told, the requester may have chosen anything.
    fn chosen(&self, name: &str, visible: usize) -> Marks {
        let mut in_sight = self.bindings.iter().zip(&self.loaded).enumerate().take(visible).rev();
        if let Some((position, (binding, loaded))) = in_sight.find(|(_, (it, _))| it.name == name) {
            let scope = Scope { visible: position, ..self.scope() };
            return *loaded.chosen.get_or_init(|| binding.chosen(&scope).unwrap_or(Marks::ALL));
        }
        match self.local {
            _ if self.local.find(name, None).is_none() => self.outer.chosen(name),
            Local::Element { list, chosen, .. } => *chosen.get_or_init(|| {
                let variables = Val::Object(&self.outer);
                list.chosen(&variables, None, self.outer.budget()).unwrap_or(Marks::ALL)
            }),
            Local::Target(_) => Marks::ALL,
            Local::Nothing | Local::Fields(_) => Marks::NONE,
        }
    }
}

impl<'a> Local<'a> {
    fn find(&self, name: &str, given: Option<&'a Given>) -> Option<Val<'a>> {
        match *self {
            Self::Target(target) if name == "target" => Some(target.into()),
            Self::Fields(map) => map.get(name).map(Val::from),
            Self::Element { value, index, depth, .. } => {
                let here = |suffix: &str| suffix.is_empty() || suffix.parse() == Ok(depth);
                if name.strip_prefix("element").is_some_and(here) {
                    Some(value.into())
                } else if name.strip_prefix("elementIndex").is_some_and(here) {
                    i64::try_from(index).ok().map(Val::from)
                } else {
                    given?.by_element.get(&index)?.get(name).map(Val::from)
                }
            }
            _ => None,
        }
    }
}

impl<'a> Scope<'a> {
    /// The built-in variables alone.
    pub fn new(view: &'a View<'a>) -> Self {
        Self {
            view,
            request: RequestVariable { view, old_on_delete: true },
            frame: None,
            visible: 0,
        }
    }

    pub fn enter(self, local: Local<'a>, bindings: &'a [Binding]) -> Frame<'a> {
        Frame { outer: self, local, bindings, loaded: vec![Loaded::default(); bindings.len()] }
    }

    /// The same frames over another view.
    pub fn over(self, view: &'a View<'a>) -> Self {
        Self { view, request: RequestVariable { view, ..self.request }, ..self }
    }

    /// Runs `work` in the same frames, built anew over another view and with a blanked target.
    pub fn rebuilt_over<T>(&self, view: &View<'_>, work: &dyn Fn(&Scope<'_>) -> T) -> T {
        let Some(frame) = self.frame else { return work(&Scope::new(view)) };
        frame.outer.rebuilt_over(view, &|outer| {
            let held = OnceCell::new();
            let chosen = OnceCell::new();
            let local = match frame.local {
                Local::Nothing => Local::Nothing,
                Local::Fields(map) => Local::Fields(map),
                Local::Target(target) => {
                    Local::Target(held.get_or_init(|| blanked(target.clone())))
                }
                Local::Element { index, depth, list, .. } => {
                    let value = held.get_or_init(|| outer.element(list, index).unwrap_or_default());
                    Local::Element { value, index, depth, list, chosen: &chosen }
                }
            };
            work(&outer.enter(local, frame.bindings).scope())
        })
    }

    fn element(&self, list: &Query, index: usize) -> Option<Value> {
        let bare = self.bare();
        let budget = self.budget();
        let path = list.fill(&Val::Object(self), budget).ok()?;
        let list = path.eval(&Val::Object(&bare), budget).ok()?;
        let element = list.items().map_or(Some(list.clone()), |mut items| items.nth(index))?;
        Some(element.to_json().ok()?.into_owned())
    }

    /// The scope of an expression that is not inside `{{ }}`.
    pub fn bare(mut self) -> Self {
        let action = self.view.rule.action;
        self.request.old_on_delete = matches!(action, Action::Generate | Action::MutateExisting);
        self
    }

    /// The context entries in sight.
    pub fn entries(&self) -> Vec<(&'a str, &'a Inputs)> {
        let Some(frame) = self.frame else { return Vec::new() };
        let own = frame.bindings.iter().take(self.visible).map(|it| (&*it.name, &it.inputs));
        frame.outer.entries().into_iter().chain(own).collect()
    }

    pub fn is_given(&self, name: &str) -> bool {
        self.view.rule.given.is_some_and(|given| {
            given.by_element.values().chain([&given.variables]).any(|it| it.get(name).is_some())
        })
    }

    /// A field of the request that given values change. One that is null stays so, because CEL
    /// tells the operation by that.
    pub fn given_in_request(&self, name: &str) -> Result<Option<Val<'_>>, Error> {
        let given = self.view.rule.given.and_then(|it| it.variables.get("request"));
        let Some(given) = given.filter(|it| it.get(name).is_some()) else { return Ok(None) };
        if matches!(self.request.field(name)?, Some(Val::Null)) {
            return Ok(None);
        }
        Ok(self.request_with(given)?.get(name).map(Val::from))
    }

    pub fn request(&self) -> &dyn Fields {
        &self.request
    }

    pub fn budget(&self) -> &'a Budget {
        &self.view.meter.budget
    }

    pub fn value<'s>(&'s self, template: &'s JsonTemplate) -> Result<Val<'s>, Error> {
        template.eval(&Val::Object(self), self.budget())
    }

    pub fn json<'s>(&'s self, template: &'s JsonTemplate) -> Result<Cow<'s, Value>, Error> {
        template.render(&Val::Object(self), self.budget())
    }

    pub fn text<'s>(&'s self, template: &'s Template) -> Result<Cow<'s, str>, Error> {
        template.render(&Val::Object(self), self.budget())
    }

    /// YAML, with placeholders for the request's text.
    pub fn apart(&self, template: &Template) -> Result<(Value, expr::Apart), Error> {
        template.render_apart(&Val::Object(self), self.budget())
    }

    /// The value, with `marks` quoted where the request put them.
    pub fn quoted<'s>(
        &'s self,
        template: &'s JsonTemplate,
        marks: Marks,
    ) -> Result<Val<'s>, Error> {
        template.eval_quoted(&Val::Object(self), marks, self.budget())
    }

    /// A wildcard pattern, in which text from the request matches only itself.
    pub fn pattern<'s>(&'s self, template: &'s Template) -> Result<Cow<'s, str>, Error> {
        template.render_pattern(&Val::Object(self), self.budget())
    }

    fn in_frames(&self, name: &str) -> Result<Option<Val<'a>>, Error> {
        self.frame.map_or(Ok(None), |frame| frame.find(name, self.visible))
    }

    /// Whether a context entry of this name is in sight, even one without a value.
    fn binds(&self, name: &str) -> bool {
        self.frame.is_some_and(|frame| {
            frame.bindings.iter().take(self.visible).any(|it| it.name == name)
                || frame.outer.binds(name)
        })
    }

    fn built_in(&self, name: &str) -> Result<Option<Val<'_>>, Error> {
        let view = self.view;
        let account = || {
            view.meter.read_user.set(true);
            view.request().user_info.as_ref().map(|user| user.service_account().unwrap_or_default())
        };
        Ok(match name {
            "request" => Some(Val::Object(&self.request)),
            "serviceAccountNamespace" => account().map(|(namespace, _)| namespace.into()),
            "serviceAccountName" => account().map(|(_, name)| name.into()),
            "cluster" if !self.binds(name) => Some(view.env.config.cluster.document().into()),
            "images" => match view.images.get_or_init(|| images::variable(view)) {
                Ok(Value::Null) => None,
                Ok(images) => {
                    view.meter.read_object.set(true);
                    Some(images.into())
                }
                Err(cause) => return Err(Error::Lookup(cause.to_string())),
            },
            _ => None,
        })
    }

    fn with_given(&self, name: &str, given: &'a Value) -> Result<Option<Val<'_>>, Error> {
        if name != "request" {
            return Ok(Some(given.into()));
        }
        Ok(Some(self.request_with(given)?.into()))
    }

    fn request_with(&self, given: &Value) -> Result<&Value, Error> {
        if let Some(request) = self.view.with_given.get() {
            return Ok(request);
        }
        // Copying the request must not count as the rule reading the user.
        let read_user = self.view.meter.read_user.get();
        let mut request = Val::Object(&self.request).to_json()?.into_owned();
        self.view.meter.read_user.set(read_user);
        document::overlay(&mut request, given);
        Ok(self.view.with_given.get_or_init(|| request))
    }
}

impl Fields for Scope<'_> {
    fn field(&self, name: &str) -> Result<Option<Val<'_>>, Error> {
        if let Some(value) = self.in_frames(name)? {
            return Ok(Some(value));
        }
        match self.view.rule.given.and_then(|given| given.variables.get(name)) {
            Some(given) => self.with_given(name, given),
            None => self.built_in(name),
        }
    }

    fn chosen(&self, name: &str) -> Marks {
        match (self.frame, name) {
            (Some(frame), _) => frame.chosen(name, self.visible),
            (None, "request" | "images" | "serviceAccountName" | "serviceAccountNamespace") => {
                Marks::ALL
            }
            (None, _) => Marks::NONE,
        }
    }

    fn default_registry(&self) -> &str {
        self.view.env.config.shown_registry()
    }

    fn hear(&self, variable: &str, value: &Result<Val<'_>, Error>) {
        if let Err(error) = value {
            let secrets = &self.view.env.secrets;
            secrets.mark_safe(|| format!("failed to resolve {variable}"));
            secrets.mark_error_safe(variable, error);
        }
        self.view.note(|| {
            let value = value.as_ref().map(|it| self.view.show(it));
            Step::variable(&Arc::default(), &format!("{{{{ {} }}}}", variable.trim()), value)
        });
    }

    fn names(&self) -> Vec<&str> {
        let mut names = vec!["request", "images", "serviceAccountName", "serviceAccountNamespace"];
        let mut scope = self;
        while let Some(frame) = scope.frame {
            names.extend(
                frame.bindings.iter().take(scope.visible).map(|binding| binding.name.as_str()),
            );
            names.extend_from_slice(match frame.local {
                Local::Nothing | Local::Fields(_) => &[],
                Local::Element { .. } => &["element", "elementIndex"],
                Local::Target(_) => &["target"],
            });
            if let Local::Fields(Value::Object(map)) = frame.local {
                names.extend(map.keys().map(String::as_str));
            }
            scope = &frame.outer;
        }
        names.sort_unstable();
        names.dedup();
        names
    }
}
