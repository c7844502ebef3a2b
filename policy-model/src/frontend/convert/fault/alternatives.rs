//! The violations of an `anyPattern`: the mismatches of all alternatives, but for those in an element
//! that another would accept alone.

use super::{Code, Fault, Loop};

impl Fault {
    /// Each alternative comes with whether it does not apply. `holds` is whether none fits.
    pub fn of_alternatives(holds: Code, alternatives: &[(Self, Code)]) -> Self {
        let counted = |(position, (own, _)): (usize, &(Self, Code))| {
            let others = alternatives.iter().enumerate().filter(|(other, _)| *other != position);
            let rejects = |each: &Loop| {
                Code::all(others.clone().map(|(_, (other, skips))| {
                    let is_skipped = Code::from(!skips.is(false)).and(!other.holds());
                    other.holds_alone(each).or(is_skipped)
                }))
            };
            own.guarded(&rejects).numbered(position)
        };
        let mismatches = Self::Any(alternatives.iter().enumerate().map(counted).collect());
        Self::detailed(holds, "anyPattern", Vec::new(), vec![mismatches])
    }

    /// What lies in an element of an outermost list counts only where `test` holds for that.
    fn guarded(&self, test: &dyn Fn(&Loop) -> Code) -> Self {
        match self {
            Self::Within(each, fault) if each.label.is_some() => {
                Self::Within(each.clone(), fault.clone().when(&test(each)).into())
            }
            _ => self.with_parts(&|part| part.guarded(test)),
        }
    }

    /// Whether it lies outside all lists, or in the element that a loop is at.
    fn holds_alone(&self, at: &Loop) -> Code {
        match self {
            Self::Any(faults) => Code::any(faults.iter().map(|it| it.holds_alone(at))),
            Self::When(test, fault) => test.and(fault.holds_alone(at)),
            Self::Within(each, fault) if each.label == at.label => {
                let own = Code::name(&each.variable);
                fault.holds().rewrite(&mut |it| (*it == own).then(|| Code::name(&at.variable)))
            }
            Self::Within(each, _) if each.label.is_some() => false.into(),
            _ => self.holds(),
        }
    }
}
