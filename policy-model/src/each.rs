//! `foreach`, as validate, mutate and generate share it.

use std::{borrow::Cow, ops::ControlFlow, sync::Arc};

use serde_json::Value;

use crate::{
    Invalid, Step, StepKind,
    compile::Compiler,
    conditions::Conditions,
    context::{Binding, Query},
    outcome::Finding,
    scope::{Local, Scope},
    trace::spot,
};

/// A list, with the bindings and preconditions that each element gets.
#[derive(Debug)]
pub(crate) struct Each<T> {
    field: Arc<str>,
    list: Query,
    depth: usize,
    bindings: Vec<Binding>,
    preconditions: Conditions,
    pub descending: bool,
    pub body: T,
}

/// One element whose turn has come.
pub(crate) struct Turn<'a> {
    pub scope: Scope<'a>,
    pub element: &'a Value,
    pub is_last: bool,
    /// Whether its preconditions hold.
    pub wanted: Result<bool, String>,
}

/// Why a list could not be had.
pub(crate) struct NoList {
    /// The object lacks the data, as opposed to the expression being wrong.
    pub absent: bool,
    pub finding: Finding<'static>,
}

impl<T> Each<T> {
    pub fn compile(
        c: &mut Compiler,
        list: Option<&str>,
        context: &[api::ContextEntry],
        preconditions: Option<&Value>,
        body: impl FnOnce(&mut Compiler) -> Result<T, Invalid>,
    ) -> Result<Self, Invalid> {
        let list = c.query("list", list, true)?.ok_or_else(|| c.invalid("list is required"))?;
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
        mut visit: impl FnMut(Turn<'_>) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>, NoList> {
        let no_list = |absent, cause: &dyn std::fmt::Display| NoList {
            absent,
            finding: Finding::error(
                &format!("failed to evaluate list {}", self.list.source()),
                cause,
            ),
        };
        let bare = scope.bare();
        let ran = self.list.with(scope, "list", |path| {
            let list = bare.query(path)?;
            let elements: Vec<Cow<'_, Value>> = match list.items() {
                Some(items) => items.map(|item| item.to_json()).collect::<Result<_, _>>()?,
                None => vec![list.to_json()?],
            };
            let count = elements.len();
            let mut indices =
                (0..count).map(|turn| if self.descending { count - 1 - turn } else { turn });
            scope.budget().charge(count as u64)?;
            Ok::<_, expr::Error>(indices.try_for_each(|index| {
                let Some(element) = elements.get(index).filter(|element| !element.is_null()) else {
                    return ControlFlow::Continue(());
                };
                let _turn = scope.view.nest(|| {
                    let text =
                        format!("element {index} = {}", scope.view.show(&(&**element).into()));
                    let spots = spot::of(scope.view.subject(), element).into_iter().collect();
                    Step { spots, ..Step::new(StepKind::Turn, &self.field, text) }
                });
                let frame = scope.enter(
                    Local::Element { value: element, index, depth: self.depth },
                    &self.bindings,
                );
                let scope = frame.scope();
                let wanted = self.preconditions.judge(&scope).map(|judgement| judgement.holds);
                visit(Turn { scope, element, is_last: index + 1 == count, wanted })
            }))
        });
        ran.map_err(|cause| no_list(false, &cause))?
            .map_err(|error| no_list(is_absence(&error), &error))
    }
}

/// A key is missing, or a function was handed the null that stands for one.
fn is_absence(error: &expr::Error) -> bool {
    error.is_not_found() || error.to_string().contains("Invalid type for: <nil>")
}
