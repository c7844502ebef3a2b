//! The violations of a condition that holds. It follows `language/conditions/witnesses.rs`.

use expr::{JsonTemplate, jmespath::syntax::Node};
use serde_json::Value;

use super::{Comparison, sets::texts};
use crate::{
    frontend::convert::{
        code::Code,
        fault::Fault,
        jmespath::members,
        term::{Sort, Term},
    },
    language::{
        conditions::operator::Operator,
        evidence::{Compared, Evidence, Items, Pick, Side},
    },
};

/// The key and the value, as they are written.
type Written<'a> = [&'a Value; 2];

impl Comparison<'_> {
    /// `None` if the condition does not show which fields are at fault.
    pub(super) fn violations(&self, holds: &Code, written: Written<'_>) -> Option<Fault> {
        let [key, value] = written.map(|it| JsonTemplate::compile(it).ok());
        let compared = Compared { key: &key?, operator: self.operator, value: &value? };
        let evidence = compared.evidence(&self.scope.entries())?;
        let mut values = Vec::new();
        let mut details = Vec::new();
        for ((side, evidence), own) in
            [Side::Key, Side::Value].into_iter().zip(&evidence).zip(written)
        {
            values.extend(self.scope.closed(|| self.values(evidence, own))?);
            for (position, field) in evidence.alternatives.iter().enumerate() {
                let term = self.scope.select(field, None).ok()?;
                let label = format!("{} {position}", self.label_of(side));
                details.push(Fault::single(term.is_truthy(), &label, term.shown()));
            }
            if let Some(items) = &evidence.items {
                details.push(self.scope.closed(|| self.picked(items, side, written))?);
            }
        }
        details.retain(|it| !it.holds().is(false));
        if let [only] = details.as_slice()
            && values.is_empty()
            && only.holds() == *holds
        {
            return details.pop();
        }
        Some(Fault::detailed(holds.clone(), self.label, values, details))
    }

    fn label_of(&self, side: Side) -> String {
        format!("{}.{}", self.label, if side == Side::Key { "key" } else { "value" })
    }

    fn values(&self, evidence: &Evidence, written: &Value) -> Option<Vec<Code>> {
        let read = |field: &Node| self.scope.select(field, None).ok();
        let mut terms = evidence.fields.iter().map(read).collect::<Option<Vec<_>>>()?;
        for field in &evidence.scalars {
            terms.push(read(field)?.without(&[Sort::List, Sort::Map]));
        }
        if let Some(field) = &evidence.unless_list {
            terms.push(read(field)?.without(&[Sort::List]));
        }
        if evidence.has_value {
            terms.push(self.scope.json(written).ok()?);
        }
        let mut values = Vec::new();
        for value in terms.iter().flat_map(Term::shown) {
            values.extend((!values.contains(&value)).then_some(value));
        }
        Some(values)
    }

    fn picked(&self, items: &Items, side: Side, [key, value]: Written<'_>) -> Option<Fault> {
        let operand = |written| self.scope.json(written).ok();
        // The operands take their loops' names in turn, as they do in the condition's own test.
        let key = (side == Side::Value || items.steps.is_empty()).then(|| operand(key)).flatten();
        let (stream, notes) = match (items.steps.as_slice(), &key) {
            ([], Some(key)) if !key.may_be(Sort::List) => return Some(Fault::none()),
            ([], Some(key)) => (self.scope.elements(&key.only(Sort::List)), Vec::new()),
            (steps, _) => self.scope.route(steps).ok()?,
        };
        if stream.exists(true.into()).is(false) {
            return Some(Fault::none());
        }
        let item = &stream.item;
        let is_picked = match (&items.pick, key.filter(|_| side == Side::Value)) {
            (Pick::Every, _) => true.into(),
            (Pick::Equal(sought), _) => {
                let sought = sought.iter().map(|it| Term::constant(it.clone()));
                let comparable = sought.filter(|it| item.shape.overlaps(&it.shape));
                Code::any(comparable.map(|it| item.value().equals(it.value())))
            }
            (Pick::Offending, None) => self.holds(item, &operand(value)?)?,
            (Pick::Offending, Some(key)) => {
                let operator = Operator::Among { every: false, negated: false };
                let any_in = Self { operator, ..*self };
                // It reads both sides alike, and constants give the shorter test as its value.
                match key.as_constant() {
                    Some(key) => any_in.holds(item, &Term::constant(texts(key)?.into()))?,
                    None => any_in.holds(&key, &members(vec![item.clone()]))?,
                }
            }
        };
        let values = notes.into_iter().chain(item.without(&[Sort::List, Sort::Map]).shown());
        Some(Fault::single(is_picked, &self.label_of(side), values).within(&stream))
    }
}
