//! `foreach`, as validate, mutate and generate share it.

use std::{borrow::Cow, cell::OnceCell, ops::ControlFlow, sync::Arc};

use expr::{Error, Query, Val};
use serde_json::Value;

use crate::{
    action::finding::Finding,
    language::{
        compiler::{Compiler, QueryInput},
        conditions::Conditions,
        context::Binding,
        invalid::Invalid,
        location,
        scope::{Local, Scope},
    },
    lookup::eval_error::EvalError,
    runtime::trace::{Step, StepKind},
};

/// A list, with the bindings and preconditions that each element gets.
#[derive(Debug)]
pub(crate) struct ForEach<T> {
    pub field: Arc<str>,
    pub list: Query,
    depth: usize,
    bindings: Vec<Binding>,
    pub preconditions: Conditions,
    pub descending: bool,
    pub body: T,
}

/// One element, with its scope.
pub(crate) struct Iteration<'a> {
    pub scope: Scope<'a>,
    pub element: &'a Value,
    /// Whether its preconditions hold.
    pub applies: Result<bool, EvalError>,
    /// Digests of what the list and the preconditions read, if that is recorded.
    pub reads: [u64; 2],
}

/// Why a list could not be had.
pub(crate) struct NoList {
    /// The object lacks the data, as opposed to the expression being wrong.
    pub absent: bool,
    pub finding: Finding<'static>,
}

impl<T> ForEach<T> {
    pub fn compile(
        c: &mut Compiler,
        list: Option<&str>,
        context: &[api::ContextEntry],
        preconditions: Option<&Value>,
        body: impl FnOnce(&mut Compiler) -> Result<T, Invalid>,
    ) -> Result<Self, Invalid> {
        let list = c
            .query("list", list, QueryInput::Variables)?
            .ok_or_else(|| c.invalid("list is required"))?;
        c.for_element(|c, depth| {
            Ok(Self {
                field: c.field(),
                list,
                depth,
                bindings: Binding::compile_all(c, context)?,
                preconditions: Conditions::compile(c, "preconditions", preconditions)?,
                descending: false,
                body: body(c)?,
            })
        })
    }

    /// Calls `visit` for each element but nulls. A value that is no list is the only element.
    pub fn run<B>(
        &self,
        scope: &Scope<'_>,
        mut visit: impl FnMut(Iteration<'_>) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, NoList> {
        let no_list = |cause: Error| NoList {
            absent: false,
            finding: Finding::error(
                &format!("failed to evaluate list {}", self.list.source()),
                cause,
            ),
        };
        let unevaluated =
            |error: Error| NoList { absent: self.is_absence(&error), ..no_list(error) };
        let bare = scope.bare();
        let budget = scope.budget();
        let path = self.list.fill(&Val::Object(scope), budget).map_err(no_list)?;
        let (list, list_reads) = budget.record(|| path.eval(&Val::Object(&bare), budget));
        let list_reads = list_reads.digest();
        let list = list.map_err(unevaluated)?;
        let elements: Result<Vec<Cow<'_, Value>>, _> = match list.items() {
            Some(items) => items.map(|item| item.to_json()).collect(),
            None => list.to_json().map(|only| vec![only]),
        };
        let elements = elements.map_err(unevaluated)?;
        let count = elements.len();
        budget.charge(count as u64).map_err(unevaluated)?;
        let chosen = OnceCell::new();
        let mut indices =
            (0..count).map(|step| if self.descending { count - 1 - step } else { step });
        Ok(indices.try_for_each(|index| {
            let Some(element) = elements.get(index).filter(|element| !element.is_null()) else {
                return ControlFlow::Continue(());
            };
            let _nested = scope.view.nest(|| {
                let text = format!("element {index} = {}", scope.view.show(&(&**element).into()));
                let locations = location::of(scope.view.subject(), element).into_iter().collect();
                Step { locations, ..Step::new(StepKind::Element, &self.field, text) }
            });
            let local = Local::Element {
                value: element,
                index,
                depth: self.depth,
                list: &self.list,
                chosen: &chosen,
            };
            let frame = scope.enter(local, &self.bindings);
            let scope = frame.scope();
            let (applies, reads) =
                budget.record(|| self.preconditions.judge(&scope).map(|judgement| judgement.holds));
            visit(Iteration { scope, element, applies, reads: [list_reads, reads.digest()] })
        }))
    }

    /// A key is missing, or a function was handed the null that stands for one. Where the list has
    /// another source, that one's elements must not go unchecked.
    fn is_absence(&self, error: &Error) -> bool {
        error.is_not_found() || (error.is_null_argument() && self.list.is_all_or_nothing())
    }
}
