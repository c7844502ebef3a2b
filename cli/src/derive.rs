//! Derives requests from policies, for `compare`. It knows nothing of files or of judging.
//!
//! ```text
//! documents ──clues──▶ places and constants ──sites──▶ typed fields and values, for each target
//!                                                         │
//!                     judged ◀── Draft ◀──settle── search ◀┘
//!                        └───────── Feedback ────────▶┘
//! ```

mod clues;
mod draft;
mod edit;
mod fitter;
mod leaf;
mod place;
mod search;
mod settle;
mod shrink;
mod sites;
mod space;
mod targets;
mod texts;
mod trial;

pub use self::{
    draft::Draft,
    search::{Feedback, Search},
    shrink::shrink,
    space::{RuleId, Source, Space},
    trial::Trial,
};
