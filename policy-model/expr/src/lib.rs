//! The expression languages of policies, and the value formats that they compute with.
//!
//! Expressions are compiled once and evaluated over [`Val`], which borrows the documents it reads.
//!
//! The layers, from the bottom up. Each may use only those before it.
//!
//! 1. `error`, `flaw`, `syntax`, `shape`, `gist`: why an expression fails or cannot work, and what it reads
//! 2. `pause`, `budget`, `moment`: the turns, the cost limit, the clock and the randomness of an evaluation
//! 3. `format`: durations, quantities, times, images, YAML and other text formats
//! 4. `value`: [`Val`]
//! 5. `cel`, `jmespath`: the two languages, which do not use each other
//! 6. `template`: text and JSON with `{{ }}` variables
//!
//! To add a JMESPath function, see `jmespath/functions.rs`; for CEL, `cel/library.rs`.

mod budget;
pub mod cel;
mod error;
mod flaw;
mod format;
mod gist;
pub mod jmespath;
mod moment;
mod pause;
mod shape;
mod syntax;
mod template;
mod value;

pub use budget::{Budget, Reads};
pub use error::{Error, VariableError};
pub use flaw::{Defect, Flaw, did_you_mean, find_word, find_words, nearest};
pub use format::{
    duration,
    go_regex::compile as regex,
    image, quantity,
    quoting::{Marks, unquote},
    schedule, version, wildcard, yaml,
};
pub use gist::Gist;
pub use jmespath::JmesPath;
pub use moment::Moment;
pub use pause::{pause, with_pauses};
pub use regex::Regex;
pub use shape::{Listed, Record, Shape};
pub use syntax::{Reference, SyntaxError};
pub use template::{
    Apart, FilledQuery, JsonTemplate, Parsed, Query, Segment, Template, resolve_references,
    resolve_references_in_rule, resolve_references_under,
};
pub use value::{Fields, Items, Json, Map, Opaque, Packed, PackedMap, Packer, Val, weight};
