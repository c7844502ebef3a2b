//! Chains of fields and indexes.

use expr::jmespath::syntax::{Filled, Node};

use super::{Absent, Outcome, Translator};
use crate::frontend::convert::{
    code::{Access, Code},
    scope::TEMPLATE,
    term::{Origin, Sort, Term},
};

impl Translator<'_> {
    /// The variable that a path starts with, and the steps after it.
    fn start<'n>(&self, steps: &'n [Node]) -> Outcome<(Term, &'n [Node])> {
        Ok(match steps {
            [Node::Field(root), Node::Field(name), rest @ ..] if &**root == "request" => {
                let term = self.scope.request(name)?;
                match rest {
                    [Node::Field(mark), rest @ ..] if &**mark == TEMPLATE => {
                        (self.scope.pod_of(&term), rest)
                    }
                    _ => (term, rest),
                }
            }
            [Node::Field(name), rest @ ..] => (self.scope.variable(name)?, rest),
            [Node::Filled(Filled::Field, _), ..] | [] => return self.refuse(),
            [first, rest @ ..] => (self.eval(first, None, Absent::Null)?, rest),
        })
    }

    pub(super) fn path(&self, steps: &[Node], input: Option<&Term>, absent: Absent) -> Outcome {
        let (mut term, mut steps) =
            input.map_or_else(|| self.start(steps), |it| Ok((it.clone(), steps)))?;
        // An absent key ends the path, whereas a null goes on to the next step.
        let mut reached = Code::from(true);
        while let Some((step, rest)) = steps.split_first() {
            let name =
                |it: &Node| if let Node::Field(name) = it { Some(name.to_string()) } else { None };
            let keys: Vec<_> = steps.iter().map_while(name).collect();
            steps = steps.get(keys.len()..).filter(|_| !keys.is_empty()).unwrap_or(rest);
            let (found, has_key) = match step {
                Node::Field(_) => fields(&term, &keys, absent),
                Node::Filled(Filled::Field, text) => {
                    let key = self.filled(text)?.value();
                    (term.entry(&key), key.compare("in", term.value()))
                }
                _ => {
                    let next = self.eval(step, Some(&term.settled()), absent)?;
                    term = Term { sound: reached.implies(&next.sound), ..next }.after(&term);
                    continue;
                }
            };
            let goes_on = term.is_present().implies(has_key);
            let sure = Term {
                exists: term.is_present(),
                is_nullable: found.is_nullable,
                ..found.assumed()
            };
            term = match absent {
                _ if found.exists.is(false) && !term.may_be(Sort::Map) => found,
                Absent::Error => Term { errs_hard: true, ..sure.needing(goes_on) },
                Absent::Null if steps.iter().any(|it| matches!(it, Node::Call(_))) => {
                    reached = reached.and(goes_on);
                    sure
                }
                Absent::Null => found,
            };
        }
        Ok(term.only_if(&reached))
    }

    pub(super) fn index(&self, input: Option<&Term>, index: i64) -> Outcome {
        let Some(list) = input else { return self.refuse() };
        let size = list.or(Code::list([])).size();
        let (position, exists) = match index {
            _ if !list.may_be(Sort::List) => return Ok(Term::null()),
            0.. => (index.into(), size.compare(">", index)),
            _ => (
                size.compare("-", index.saturating_neg()),
                size.compare(">=", index.saturating_neg()),
            ),
        };
        let shape = list.shape.element().unwrap_or_default();
        Ok(Term::new(list.value().index(position), shape, list.origin).only_if(&exists))
    }
}

/// The value at the keys, and whether a map that is present has them.
fn fields(map: &Term, keys: &[String], absent: Absent) -> (Term, Code) {
    let mut map = map.clone();
    let mut keys = keys;
    while let [key, rest @ ..] = keys
        && absent == Absent::Error
        && map.requires(key)
    {
        map = map.field(key).assumed();
        keys = rest;
    }
    let found = keys.iter().fold(map.clone(), |term, key| term.field(key));
    let has_keys = match found.as_constant() {
        Some(value) => (!value.is_null()).into(),
        None => map.value().path(keys, Access::Test),
    };
    let is_plain = matches!(keys.last().map(String::as_str), Some("namespace" | "apiVersion"));
    let origin = if is_plain && found.is(Sort::Text) { Origin::Plain } else { found.origin };
    (Term { origin, ..found }, has_keys)
}
