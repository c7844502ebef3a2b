//! The one action that a rule has.

use crate::action::{
    delete::Deletion,
    generate::Generate,
    mutate::{Mutate, existing::MutateExisting},
    validate::Validate,
    verify::Verify,
};

/// The large ones are boxed, since every rule would have their size.
#[derive(Debug)]
pub(crate) enum Body {
    Validate(Validate),
    VerifyImages(Verify),
    Mutate(Mutate),
    MutateExisting(Box<MutateExisting>),
    Generate(Box<Generate>),
    Delete(Box<Deletion>),
}
