//! What a violation of a condition is known by, so that an update can be told to keep it or to add one.
//!
//! It follows from the condition's text alone. The engine evaluates it and the converter writes it
//! in CEL, so the two agree.

pub(crate) mod inputs;
pub(crate) mod route;
pub(crate) mod walk;

use std::cmp::Ordering;

use expr::{JsonTemplate, jmespath::syntax::Node};
use serde_json::Value;

use self::{
    inputs::{Entries, Inputs},
    route::{End, Route, Step},
};
use crate::language::conditions::operator::Operator;

/// What one operand adds. A condition that holds is one violation, which is known by the values of
/// both operands' fields, and one more for each of their alternatives and items.
#[derive(Default)]
pub(crate) struct Evidence {
    /// Paths from the variables.
    pub fields: Vec<Node>,
    /// Those that count only where they are scalars.
    pub scalars: Vec<Node>,
    /// A field that counts only where it is no list, since `items` then goes through it.
    pub unless_list: Option<Node>,
    /// Whether the operand's own value counts as a field.
    pub has_value: bool,
    /// The fields of `a || b`, of which each counts where it is true.
    pub alternatives: Vec<Node>,
    pub items: Option<Items>,
}

pub(crate) struct Items {
    /// Without any, they are the elements of the operand itself.
    pub steps: Vec<Step>,
    pub pick: Pick,
}

/// Which items are violations.
pub(crate) enum Pick {
    Every,
    Equal(Vec<Value>),
    /// Those for which the condition would hold alone.
    Offending,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Key,
    Value,
}

/// A condition's operator and operands.
#[derive(Clone, Copy)]
pub(crate) struct Compared<'a> {
    pub key: &'a JsonTemplate,
    pub operator: Operator,
    pub value: &'a JsonTemplate,
}

impl Compared<'_> {
    /// Of the key and of the value. `None` if its text does not show which fields are at fault.
    pub fn evidence(self, entries: &Entries<'_>) -> Option<[Evidence; 2]> {
        let counts = |it| Route::of_operand(it).is_some_and(|it| matches!(it.end, End::Count));
        // Either count may be the wrong one.
        if counts(self.key) && counts(self.value) {
            return None;
        }
        Some([self.of(Side::Key, entries)?, self.of(Side::Value, entries)?])
    }

    pub fn operand(&self, side: Side) -> &JsonTemplate {
        if side == Side::Key { self.key } else { self.value }
    }

    fn of(self, side: Side, entries: &Entries<'_>) -> Option<Evidence> {
        let operand = self.operand(side);
        let Some(route) = Route::of_operand(operand) else {
            return self.of_computed(side, entries);
        };
        let pick = match (&route.end, self.operator) {
            (End::Contains(sought), _) => Some(Pick::Equal(sought.clone())),
            (End::Count, _) => self.is_too_many(side).then_some(Pick::Every),
            (End::Value, Operator::Equals { .. } | Operator::Order { .. }) => {
                return Some(Evidence { fields: vec![route.path()?], ..Evidence::default() });
            }
            (End::Value, _) if self.is_lack(side) => None,
            (End::Value, Operator::Among { every: true, .. }) if side == Side::Key => {
                Some(Pick::Every)
            }
            (End::Value, _) => Some(Pick::Offending),
        };
        Some(Evidence {
            unless_list: route.path(),
            has_value: matches!(route.end, End::Count) && pick.is_none(),
            items: pick.map(|pick| Items { steps: route.through(Step::Each), pick }),
            ..Evidence::default()
        })
    }

    /// For a constant, a look-up, or what functions and text make of fields.
    fn of_computed(self, side: Side, entries: &Entries<'_>) -> Option<Evidence> {
        let operand = self.operand(side);
        if let Some(alternatives) = inputs::alternatives(operand) {
            return Some(Evidence { alternatives, has_value: true, ..Evidence::default() });
        }
        let is_one =
            operand.as_literal().is_some_and(|it| it.as_array().is_none_or(|it| it.len() < 2));
        let may_lack_more = side == Side::Key
            && !is_one
            && matches!(
                self.operator,
                Operator::Among { negated: true, every: false }
                    | Operator::Subset { negated: true }
            );
        let inputs = Inputs::of_template(operand);
        let is_lack = self.is_lack(side);
        Some(Evidence {
            fields: inputs.fields(entries, !is_lack)?,
            // A look-up that finds too little for an object's labels still does with one more label.
            scalars: if is_lack { inputs.fields(entries, true)? } else { Vec::new() },
            items: may_lack_more.then(|| Items { steps: Vec::new(), pick: Pick::Offending }),
            ..Evidence::default()
        })
    }

    /// Whether the condition holds because this operand has too little.
    fn is_lack(self, side: Side) -> bool {
        match self.operator {
            Operator::Among { negated, .. } | Operator::Subset { negated } => {
                negated && side == Side::Value
            }
            Operator::Order { accepts, .. } => accepts(Ordering::Less) == (side == Side::Key),
            Operator::Equals { negated } => !negated && self.is_beside_zero(side),
        }
    }

    fn is_too_many(self, side: Side) -> bool {
        match self.operator {
            Operator::Order { .. } => !self.is_lack(side),
            Operator::Equals { negated } => negated && self.is_beside_zero(side),
            Operator::Among { .. } | Operator::Subset { .. } => false,
        }
    }

    fn is_beside_zero(self, side: Side) -> bool {
        let other = if side == Side::Key { self.value } else { self.key };
        other.as_literal().is_some_and(|it| *it == 0 || it == "0")
    }
}
