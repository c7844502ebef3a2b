//! `allowExistingViolations` where each element has a name of its own: a violation is old if the
//! element of that name had it, with the same values.

use std::collections::BTreeSet;

use super::{Code, Fault, Form, Loop};
use crate::frontend::convert::{code::Access, scope::capitalized};

/// Puts a test where it is asked of the old object.
type InOld<'a> = &'a dyn Fn(Code) -> Code;

impl Fault {
    /// Whether each violation is one of `old`'s, which count where `excusable` holds. `None` if the
    /// elements of a list cannot be told apart, so that they must be counted.
    pub fn is_old(&self, old: &Self, excusable: &Code) -> Option<Code> {
        self.regrouped().paired(&old.regrouped(), &|test| excusable.and(test))
    }

    fn paired(&self, old: &Self, in_old: InOld<'_>) -> Option<Code> {
        let each = |own: &[Self], old: &[Self], in_old: InOld<'_>| {
            let pairs = own.iter().zip(old).map(|(own, old)| own.paired(old, in_old));
            pairs.collect::<Option<Vec<_>>>().filter(|_| own.len() == old.len()).map(Code::all)
        };
        match (self, old) {
            _ if self.holds().is(false) || old.holds().is(false) => Some(!self.holds()),
            (Self::Any(own), _) if has_twins(own) => None,
            (Self::When(test, fault), _) => Some(test.implies(fault.paired(old, in_old)?)),
            (_, Self::When(test, fault)) => self.paired(fault, &|it| in_old(test.and(it))),
            (Self::Any(own), Self::Any(old)) => each(own, old, in_old),
            (Self::All(own), Self::All(olds)) | (Self::Summed(_, own), Self::Summed(_, olds)) => {
                let is_kept = old.holds().and(each(own, olds, &|it| it)?);
                Some(self.holds().implies(in_old(is_kept)))
            }
            (
                Self::Single { holds, label, values },
                Self::Single { holds: held, label: same, values: before },
            ) if label == same && values.len() == before.len() => {
                let unchanged =
                    Code::all(values.iter().zip(before).map(|(now, then)| then.equals(now)));
                let is_implied = !before.is_empty() && reads_only(held, before);
                Some(holds.implies(in_old(Code::from(is_implied).or(held).and(unchanged))))
            }
            (Self::Within(each, fault), Self::Within(before, old)) if each.is_unique() => {
                let name = Code::name(&each.variable);
                // Both objects have the same fields for containers.
                let is_fixed = *each.over.form() == Form::Map;
                let other = if is_fixed {
                    each.variable.clone()
                } else {
                    format!("old{}", capitalized(&each.variable))
                };
                let rename = |code: &Code| {
                    code.rewrite(&mut |it| {
                        (*it == Code::name(&before.variable)).then(|| Code::name(&other))
                    })
                };
                let is_same = rename(before.identity.as_ref().unwrap_or(&name))
                    .equals(each.identity.as_ref().unwrap_or(&name));
                let in_element = |test| {
                    in_old(if is_fixed {
                        test
                    } else {
                        before.over.exists(&other, is_same.and(test))
                    })
                };
                Some(
                    each.over
                        .every(&each.variable, fault.paired(&old.rewritten(&rename), &in_element)?),
                )
            }
            _ => None,
        }
    }
}

impl Loop {
    /// Kubernetes refuses two containers or volumes of one name.
    fn is_unique(&self) -> bool {
        self.is_set
            || (self.identity.is_some() && matches!(&*self.variable, "container" | "volume"))
    }
}

/// Whether two violations look alike, so that one may stand for the other.
fn has_twins(faults: &[Fault]) -> bool {
    let label = |it: &Fault| match it {
        Fault::Single { label, values, .. } if values.is_empty() => Some(label.clone()),
        _ => None,
    };
    let labels: Vec<_> = faults.iter().filter_map(label).collect();
    labels.iter().collect::<BTreeSet<_>>().len() < labels.len()
}

/// Whether the test depends on nothing but these values.
fn reads_only(test: &Code, values: &[Code]) -> bool {
    let chain = |code: &Code| {
        let code = if let (Form::Method("orValue"), [path, _]) = (code.form(), code.parts()) {
            path
        } else {
            code
        };
        match (code.form(), code.parts()) {
            (Form::Path(keys, _), [base]) => base.path(keys, Access::Strict),
            _ => code.clone(),
        }
    };
    let chains: Vec<_> = values.iter().map(chain).collect();
    let rest = test.rewrite(&mut |part| chains.contains(&chain(part)).then(Code::null));
    !rest.has_part(&|it| matches!(it.form(), Form::Name(_)))
}
