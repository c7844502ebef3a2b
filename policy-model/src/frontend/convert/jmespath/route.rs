//! A route through the object, as a stream. It follows `language/evidence/walk.rs`.

use expr::jmespath::syntax::Node;

use super::{Absent, Outcome, Translator};
use crate::{
    frontend::convert::{
        code::Code,
        scope::Scope,
        term::{Sort, Term, stream::Stream},
    },
    language::evidence::route::Step,
};

impl Scope<'_> {
    fn translator(&self) -> Translator<'_> {
        Translator { scope: self, source: "", holes: Vec::new() }
    }

    /// A part of an expression, over `input` or else over the variables. It is null where it errs.
    pub fn select(&self, node: &Node, input: Option<&Term>) -> Outcome {
        let term = self.translator().eval(node, input, Absent::Null)?;
        Ok(term.settled().only_if(&term.sound))
    }

    /// The items, and the values that are noted of each.
    pub fn route(&self, steps: &[Step]) -> Outcome<(Stream, Vec<Code>)> {
        let translator = self.translator();
        let Some((Step::Select(start), steps)) = steps.split_first() else {
            return translator.refuse();
        };
        let mut item = self.select(start, None)?;
        let mut stream = Stream::of_one(&Term::constant(true.into()));
        let mut notes = Vec::new();
        for step in steps {
            let present = Stream::of_one(&item);
            let inner = match step {
                Step::Select(node) => {
                    item = self.select(node, Some(&item))?;
                    continue;
                }
                Step::Note(paths) => {
                    for path in paths {
                        notes.extend(self.select(path, Some(&present.item))?.shown());
                    }
                    present
                }
                Step::Where(test) => {
                    present.keeping(&translator.truth(test, Some(&present.item))?.value())
                }
                Step::Spread => self.elements_or_itself(&item),
                Step::Each | Step::Flatten if !item.may_be(Sort::List) => {
                    Stream::of_one(&Term::null())
                }
                Step::Each => translator.items(&item.only(Sort::List), &Node::Current)?,
                Step::Flatten => translator.flattened(&item, &Node::Current)?,
                Step::Keys => translator.keys(&item),
                Step::Values => translator.values(&item),
            };
            stream = stream.then(inner);
            item = stream.item.clone();
        }
        Ok((stream.then(Stream::of_one(&item)), notes))
    }
}
