//! Searches and rewrites an expression.

use super::{Access, Code, Form, portable};
use crate::frontend::convert::term::guarantees::may_hold_null;

impl Code {
    /// Whether it or a part of it passes `test`. One that is too large is not searched.
    pub fn has_part(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        self.is_too_large() || test(self) || self.parts().iter().any(|part| part.has_part(test))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.has_part(&|it| match it.form() {
            Form::Verbatim(text) => portable::reads(text, name),
            form => matches!(form, Form::Name(own) if own == name),
        })
    }

    pub fn reads_variable(&self, name: &str) -> bool {
        self.has_part(&|it| match (it.form(), it.parts()) {
            (Form::Verbatim(text), _) => portable::reads(text, &format!("variables.{name}")),
            (Form::Path(keys, _), [base]) => {
                *base == Self::name("variables") && keys.first().is_some_and(|it| it == name)
            }
            _ => false,
        })
    }

    /// How often `part` occurs in it.
    pub fn count(&self, part: &Self) -> usize {
        let mut count = 0;
        self.rewrite(&mut |it| (it == part).then(|| part.clone()).inspect(|_| count += 1));
        count
    }

    pub fn reads_key(&self, key: &str) -> bool {
        self.has_part(
            &|it| matches!(it.form(), Form::Path(keys, _) if keys.iter().any(|it| it == key)),
        )
    }

    /// Replaces the outermost parts for which `replace` gives something.
    pub fn rewrite(&self, replace: &mut dyn FnMut(&Self) -> Option<Self>) -> Self {
        if self.is_too_large() {
            return self.clone();
        }
        replace(self).unwrap_or_else(|| {
            Self::new(
                self.form().clone(),
                self.parts().iter().map(|it| it.rewrite(replace)).collect(),
            )
        })
    }

    /// The same test, but an error where it would be false for want of a field.
    pub fn or_error(&self) -> Self {
        let parts = || self.parts().iter().map(Self::or_error);
        match (self.form(), self.parts()) {
            _ if self.is_too_large() => self.clone(),
            // Kubernetes knows the types in a request, and compares none of them with null.
            (Form::Path(keys, Access::Test), [base])
                if !base.mentions("request")
                    && !keys.last().is_some_and(|it| may_hold_null(it)) =>
            {
                base.path(keys, Access::Strict).compare("!=", Self::null())
            }
            (Form::Operator("&&"), _) => Self::all(parts()),
            (Form::Operator("||"), _) => Self::any(parts()),
            (Form::Macro("all", name), [list, body]) => list.every(name, body.or_error()),
            _ => self.clone(),
        }
    }

    /// Whether evaluating it always fails where `test`, of a path's presence, is false.
    pub fn fails_without(&self, test: &Self) -> bool {
        let (Form::Path(keys, Access::Test), [base]) = (test.form(), test.parts()) else {
            return false;
        };
        let fails = |part: &Self| part.fails_without(test);
        match self.form() {
            _ if self.is_too_large() => false,
            _ if *self == base.path(keys, Access::Strict) => true,
            Form::Operator("&&" | "||") => self.parts().iter().all(fails),
            Form::Choice | Form::Macro(..) => self.parts().first().is_some_and(fails),
            Form::Method("orValue") | Form::Path(_, Access::Optional | Access::Test) => false,
            _ => self.parts().iter().any(fails),
        }
    }
}
