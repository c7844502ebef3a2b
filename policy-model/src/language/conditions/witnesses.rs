//! Each violation that deny conditions find, in a form that an update leaves alone unless it changes it.

use std::sync::Arc;

use expr::{Error, Marks, Val};

use super::{Ambiguity, Condition, Conditions, operator::Operator, quoted::Quoted};
use crate::{
    language::{
        evidence::{
            Compared, Evidence, Items, Pick, Side,
            route::Step,
            walk::{digest, digest_of, select, walk},
        },
        scope::Scope,
    },
    lookup::eval_error::EvalError,
};

/// The field of a condition, and a digest of what its violation is known by.
pub(crate) type Witness = (Arc<str>, u64);

impl Conditions {
    /// `None` if one of them does not show which fields are at fault.
    pub fn witnesses(&self, scope: &Scope<'_>) -> Option<Result<Vec<Witness>, EvalError>> {
        let holds = self.judge(scope).map(|it| it.holds);
        if holds == Ok(false) {
            return Some(Ok(Vec::new()));
        }
        let entries = scope.entries();
        let conditions = self.any.iter().chain(&self.all);
        if let Err(spent) =
            scope.budget().charge((conditions.clone().count() * (1 + entries.len())) as u64)
        {
            return Some(Err(spent.into()));
        }
        let evidence = conditions.clone().map(|it| it.compared().evidence(&entries));
        let evidence = evidence.collect::<Option<Vec<_>>>()?;
        // Each is tried even after an error, since one on the user makes no violation an old one.
        let test = |it: &Condition| it.holds(scope, Ambiguity::Holds, self.absent_is_false);
        let tests: Vec<_> = conditions.clone().map(test).collect();
        Some(holds.and_then(|_| {
            // Without conditions, there is one violation that nothing tells from another.
            let mut found = Vec::from_iter(self.is_empty().then(Witness::default));
            for ((condition, evidence), holds) in conditions.zip(&evidence).zip(tests) {
                let digests = match holds {
                    Ok(true) => condition.witnesses(evidence, scope)?,
                    Ok(false) => Vec::new(),
                    // Another of `any` hides the error, which would deny the request without it.
                    Err(_) => vec![digest("error")],
                };
                found.extend(digests.into_iter().map(|it| (condition.field.clone(), it)));
            }
            Ok(found)
        }))
    }
}

impl Condition {
    fn compared(&self) -> Compared<'_> {
        Compared { key: &self.key, operator: self.operator, value: &self.value }
    }

    /// Given that it holds.
    fn witnesses(&self, evidence: &[Evidence; 2], scope: &Scope<'_>) -> Result<Vec<u64>, Error> {
        let budget = scope.budget();
        let variables = Val::Object(scope);
        let operands = [scope.value(&self.key)?, scope.value(&self.value)?];
        let mut found = Vec::new();
        let mut values = Vec::new();
        for ((side, evidence), operand) in
            [Side::Key, Side::Value].into_iter().zip(evidence).zip(&operands)
        {
            let read = |it| select(it, &variables, budget);
            let unless = |is_left_out: fn(&Val<'_>) -> bool, field| {
                digest_of(
                    &Some(read(field)).filter(|it| !is_left_out(it)).unwrap_or_default(),
                    budget,
                )
            };
            values.extend(evidence.fields.iter().map(|it| digest_of(&read(it), budget)));
            values.extend(
                evidence.scalars.iter().map(|it| unless(|it| it.is_list() || it.is_map(), it)),
            );
            values.extend(evidence.unless_list.iter().map(|it| unless(|it| it.is_list(), it)));
            values.extend(evidence.has_value.then(|| digest_of(operand, budget)));
            for (position, value) in evidence.alternatives.iter().map(read).enumerate() {
                if value.is_truthy() {
                    found.push(digest((side == Side::Key, position, digest_of(&value, budget)?)));
                }
            }
            if let Some(items) = &evidence.items {
                found.extend(self.picked(items, side, &operands, scope)?);
            }
        }
        found.push(digest(values.into_iter().collect::<Result<Vec<_>, _>>()?));
        Ok(found)
    }

    fn picked(
        &self,
        Items { steps, pick }: &Items,
        side: Side,
        [key, value]: &[Val<'_>; 2],
        scope: &Scope<'_>,
    ) -> Result<Vec<u64>, Error> {
        let budget = scope.budget();
        let items = match steps.as_slice() {
            [] => walk(&[Step::Each], key.clone(), budget)?,
            steps => walk(steps, Val::Object(scope), budget)?,
        };
        let quoted = self.quoted(key, value, scope)?;
        let any_in = Operator::Among { every: false, negated: false };
        let offends = |item: &Val<'_>| {
            let alone = Val::from(vec![item.clone()]);
            let as_text = |own: &Option<_>| {
                own.as_ref().map(|_| Marks::WILDCARDS.quote_in(&alone)).transpose()
            };
            let reading = match side {
                Side::Key => {
                    let quoted = Quoted { key: as_text(&quoted.key)?, value: quoted.value.clone() };
                    quoted.stricter(self.operator, &alone, value, budget)?
                }
                Side::Value => {
                    let quoted = Quoted { key: quoted.key.clone(), value: as_text(&quoted.value)? };
                    quoted.stricter(any_in, key, &alone, budget)?
                }
            };
            Ok::<_, Error>(
                reading || (side == Side::Key && self.operator.holds_of_null(&alone, value)),
            )
        };
        let mut found = Vec::new();
        for item in items {
            let is_picked = match pick {
                Pick::Every => true,
                Pick::Equal(sought) => {
                    sought.iter().any(|it| item.value.equals(&it.into(), budget) == Ok(true))
                }
                Pick::Offending => offends(&item.value)?,
            };
            if is_picked {
                found.push(digest((side == Side::Key, item.identity(budget)?)));
            }
        }
        Ok(found)
    }
}
