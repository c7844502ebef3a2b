//! Checks the variables of a template against the shapes of what they read.

use super::{Part, Template, variable::Variable};
use crate::{
    flaw::{Flaw, MOST_FLAWS},
    shape::{Record, Shape},
};

impl Template {
    /// The shape of its value. Each flaw's offset is in its text.
    pub fn check(&self, variables: &dyn Record, flaws: &mut Vec<Flaw>) -> Shape {
        let mut shape = Shape::Text;
        for variable in self.variables() {
            if flaws.len() < MOST_FLAWS {
                shape = variable.check(&self.source, variables, None, flaws);
            }
        }
        if self.parts.len() == 1 { shape } else { Shape::Text }
    }

    /// Its text, with `filler` for each variable.
    pub fn skeleton(&self, filler: &str) -> String {
        let parts = self.parts.iter();
        parts.map(|part| if let Part::Text(text) = part { text.as_str() } else { filler }).collect()
    }
}

impl Variable {
    /// `text` holds its source. It reads `input`, or else the variables.
    pub(super) fn check(
        &self,
        text: &str,
        variables: &dyn Record,
        input: Option<&Shape>,
        flaws: &mut Vec<Flaw>,
    ) -> Shape {
        self.nested().for_each(|inner| _ = inner.check(text, variables, None, flaws));
        let Some(path) = self.likeness().filter(|_| flaws.len() < MOST_FLAWS) else {
            return Shape::Any;
        };
        let (shape, found) = path.check(&self.source, variables, input);
        let start = || text.find(&*self.source).unwrap_or(0);
        flaws.extend(found.into_iter().map(|flaw| Flaw { at: start() + flaw.at, ..flaw }));
        shape
    }
}
