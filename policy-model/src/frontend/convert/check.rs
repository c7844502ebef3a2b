//! What a check finds: its violations, and where the original gives an error.

use super::{code::Code, fault::Fault, term::stream::Stream};

#[derive(Clone)]
pub(super) struct Check {
    pub fault: Fault,
    pub errors: Fault,
}

impl Check {
    /// It errs unless `sound` holds.
    pub fn new(fault: Fault, sound: Code) -> Self {
        Self { fault, errors: Fault::single(!sound, "error", []) }
    }

    pub fn of(fault: Fault) -> Self {
        Self::new(fault, true.into())
    }

    /// Where it gives no error.
    pub fn sound(&self) -> Code {
        !self.errors.holds()
    }

    pub fn when(self, test: &Code) -> Self {
        Self { fault: self.fault.when(test), errors: self.errors.when(test) }
    }

    /// It, but an error unless `sound` holds.
    pub fn needing(self, sound: &Code) -> Self {
        Self::any([Self::new(Fault::none(), sound.clone()), self.when(sound)])
    }

    /// It, where a gate that may err lets it run.
    pub fn behind(self, gate: &Self) -> Self {
        self.when(&gate.fault.holds()).needing(&gate.sound())
    }

    pub fn within(self, stream: &Stream) -> Self {
        Self { fault: self.fault.within(stream), errors: self.errors.within(stream) }
    }

    pub fn numbered(&self, position: usize) -> Self {
        Self { fault: self.fault.numbered(position), errors: self.errors.numbered(position) }
    }

    pub fn any(checks: impl IntoIterator<Item = Self>) -> Self {
        let (faults, errors) = checks.into_iter().map(|it| (it.fault, it.errors)).unzip();
        Self { fault: Fault::Any(faults), errors: Fault::Any(errors) }
    }

    pub fn is_void(&self) -> bool {
        self.errors.holds().or(self.fault.holds()).is(false)
    }
}
