//! A JMESPath expression that is written without braces, and may have variables in it.

use std::borrow::Cow;

use super::{
    scanner::{self, Found},
    variable::{Form, Variable},
};
use crate::{
    budget::Budget,
    error::Error,
    flaw::Flaw,
    format::quoting::Marks,
    jmespath::{Filling, JmesPath},
    shape::{Record, Shape},
    syntax::SyntaxError,
    value::Val,
};

/// A `jmesPath` or `list` field. Its variables count as those nested in a `{{ }}` do.
#[derive(Clone, Debug)]
pub struct Query(pub(super) Variable);

/// A query whose variables have their values.
pub struct FilledQuery<'q> {
    path: Cow<'q, JmesPath>,
    fillings: Vec<Filling>,
}

impl From<JmesPath> for Query {
    fn from(path: JmesPath) -> Self {
        Self(path.into())
    }
}

impl Query {
    /// Compiles a query with variables. A fault outside them shows when it is filled.
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        let found = Found { source, pieces: scanner::scan(source)? };
        Variable::compile_leniently(&found).map(|(variable, _)| Self(variable))
    }

    /// The text that was compiled.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The shape of its result over `input`, or else over the variables.
    pub fn check(
        &self,
        variables: &dyn Record,
        input: Option<&Shape>,
        flaws: &mut Vec<Flaw>,
    ) -> Shape {
        self.0.check(self.source(), variables, input, flaws)
    }

    /// Evaluates its variables.
    pub fn fill(&self, variables: &Val<'_>, budget: &Budget) -> Result<FilledQuery<'_>, Error> {
        self.filled(self.0.fill(variables, "", budget)?, budget)
    }

    /// The same, but `None` if it is one variable whose value is no text, and so cannot be a query.
    pub fn fill_with_text(
        &self,
        variables: &Val<'_>,
        budget: &Budget,
    ) -> Result<Option<FilledQuery<'_>>, Error> {
        let fillings = self.0.fill(variables, "", budget)?;
        let is_query = fillings.iter().all(|it| it.was_text) || !self.0.is_one_nested();
        is_query.then(|| self.filled(fillings, budget)).transpose()
    }

    fn filled(&self, fillings: Vec<Filling>, budget: &Budget) -> Result<FilledQuery<'_>, Error> {
        let path = match &self.0.form {
            Form::Compiled(path) => Cow::Borrowed(path),
            Form::Spliced(text, _) => Cow::Owned(self.0.splice(text, &fillings, budget)?),
        };
        Ok(FilledQuery { path, fillings })
    }

    /// The marks that the requester may have put into its result. It runs over `variables`, or
    /// else over data in which the requester chose the marks `in_data`.
    pub fn chosen(
        &self,
        variables: &Val<'_>,
        in_data: Option<Marks>,
        budget: &Budget,
    ) -> Result<Marks, Error> {
        self.0.chosen(variables, in_data, Marks::ALL, budget)
    }

    /// Whether it reads one chain of fields and hands no element of that to a function, so that a
    /// function which is handed null shows that there is nothing to list.
    pub fn is_all_or_nothing(&self) -> bool {
        let Some(path) = self.0.likeness() else { return false };
        let references = path.references();
        references.iter().all(|it| references.first().is_some_and(|first| it.path == first.path))
            && !path.calls_for_each_element()
    }
}

impl FilledQuery<'_> {
    /// Evaluates the query against `root`.
    pub fn eval<'a>(&'a self, root: &Val<'a>, budget: &Budget) -> Result<Val<'a>, Error> {
        self.path.eval_filled(root, &self.fillings, None, budget)
    }
}
