//! What the rules that run on one request share.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use expr::Packed;
use serde_json::Value;

use crate::{
    lookup::{
        blanking::projects_secrets,
        config::Config,
        eval_error::EvalError,
        image_call::{ImageFault, Login, Question},
        lookups::{LookupError, Lookups},
    },
    resource::{
        request::{Request, Roles},
        secret::holds_secrets,
    },
    runtime::{secrets::Secrets, trace::Trace},
};

/// What all tenants' exceptions together may spend on one request: a tenth of what one rule may.
const TENANT_BUDGET: u64 = 1_000_000;

/// One request, with the look-ups that its rules share.
pub(crate) struct Environment<'r> {
    pub request: &'r Request,
    pub lookups: &'r dyn Lookups,
    pub config: &'r Config,
    pub secrets: Secrets,
    pub image_answers: ImageAnswers,
    /// See [`Self::is_guess`].
    guessed: Cell<bool>,
    /// See [`Self::outage`].
    outage: OnceCell<String>,
    pub looked_up: Cell<bool>,
    pub deadline: Option<Instant>,
    /// What tenants' exceptions have left to spend.
    pub tenant_budget: Cell<u64>,
    pub trace: Option<&'r Trace>,
    namespace: OnceCell<Result<Option<Arc<Value>>, LookupError>>,
    roles: OnceCell<Result<Roles, LookupError>>,
}

#[derive(Default)]
pub(crate) struct ImageAnswers {
    /// The registries' answers so far, so that a tag means one digest throughout an evaluation.
    pub by_question: RefCell<HashMap<(Login, Question), Answer>>,
    /// The time spent on questions that got an answer.
    pub spent: Cell<Duration>,
}

/// An answer, and the registries that were named in asking for it.
type Answer = (Result<Value, ImageFault>, Arc<[String]>);

impl<'r> Environment<'r> {
    /// Prepares to evaluate rules against one request.
    pub fn new(request: &'r Request, lookups: &'r dyn Lookups, config: &'r Config) -> Self {
        Self {
            request,
            lookups,
            config,
            secrets: Secrets::of(request),
            image_answers: ImageAnswers::default(),
            guessed: Cell::new(false),
            outage: OnceCell::new(),
            looked_up: Cell::new(false),
            deadline: None,
            tenant_budget: Cell::new(TENANT_BUDGET),
            trace: None,
            namespace: OnceCell::new(),
            roles: OnceCell::new(),
        }
    }

    /// The same, recording each rule's steps if there is a trace. No verdict changes.
    pub fn traced(self, trace: Option<&'r Trace>) -> Self {
        let traced = Self { trace, ..self };
        if trace.is_some() {
            traced.note_read(&traced.request.object);
            traced.note_read(traced.request.old_object.get());
        }
        traced
    }

    /// Notes what has been read, so that a trace can mask it if it is a Secret.
    pub fn note_read(&self, found: &Value) {
        self.trace.into_iter().for_each(|trace| trace.secrets.note(found));
    }

    /// The same for what is packed.
    pub fn note_packed(&self, found: &Packed) {
        if self.trace.is_some() && holds_secrets(found) {
            self.note_read(&found.unpack());
        }
    }

    /// A GlobalContextEntry's data, by `entry` or `entry.projection`.
    pub fn global_context(&self, key: &str) -> Result<Packed, LookupError> {
        let data = self.lookups.global_context(key)?;
        if projects_secrets(self.lookups, key) {
            self.secrets.expose();
        }
        Ok(data)
    }

    /// Whether a look-up has failed, even if a `default` or an expression made up for it.
    pub fn is_guess(&self) -> bool {
        self.guessed.get()
    }

    /// Why the first look-up failed that may succeed another time. Finding nothing is an answer.
    pub fn outage(&self) -> Option<&str> {
        self.outage.get().map(String::as_str)
    }

    /// Whether it has read anything but the request so far.
    pub fn has_looked_up(&self) -> bool {
        self.looked_up.get() || self.namespace.get().is_some_and(|it| !matches!(it, Ok(None)))
    }

    /// The Namespace that holds the object; `None` if none does.
    pub fn namespace(&self) -> Result<Option<&Value>, LookupError> {
        let found = self.namespace.get_or_init(|| match self.request.home_namespace() {
            "" => Ok(None),
            name => or_nothing(self.lookups.namespace(name).map(Some)),
        });
        found.as_ref().map(Option::as_deref).map_err(Clone::clone)
    }

    pub fn roles(&self) -> Result<&Roles, LookupError> {
        if let Some(roles) = &self.request.roles {
            return Ok(roles);
        }
        let found = self.roles.get_or_init(|| match &self.request.user_info {
            Some(user) => or_nothing(self.lookups.roles(user)),
            None => Ok(Roles::default()),
        });
        found.as_ref().map_err(Clone::clone)
    }

    /// Notes that a look-up has failed, and hands its error back.
    pub fn lookup_failed(&self, error: impl Into<EvalError>) -> EvalError {
        let error = error.into();
        self.guessed.set(true);
        if let EvalError::Failed(cause) = &error {
            self.outage.get_or_init(|| self.secrets.redact(cause));
        }
        error
    }
}

fn or_nothing<T: Default>(found: Result<T, LookupError>) -> Result<T, LookupError> {
    match found {
        Err(LookupError::Unavailable(_)) => Ok(T::default()),
        found => found,
    }
}
