//! The expression languages of policies, and the value formats that they compute with.
//!
//! Expressions are compiled once and evaluated over [`Val`], which borrows the documents it reads.

mod budget;
pub mod cel;
mod digest;
pub mod duration;
mod error;
mod go_json;
mod go_regex;
mod go_time;
pub mod image;
pub mod jmespath;
mod moment;
pub mod quantity;
mod quoting;
mod random;
mod reads;
pub mod schedule;
mod template;
mod value;
pub mod version;
pub mod wildcard;
mod x509;
pub mod yaml;

pub use budget::Budget;
pub use error::{Error, SyntaxError, VariableError};
pub use go_regex::compile as regex;
pub use jmespath::{JmesPath, Reference};
pub use moment::Moment;
pub use quoting::{Marks, unquote};
pub use reads::Reads;
pub use regex::Regex;
pub use template::{
    Apart, FilledQuery, JsonTemplate, Query, Template, resolve_references,
    resolve_references_in_rule, resolve_references_under,
};
pub use value::{Fields, Items, Json, Map, Val};

/// How deeply an expression may nest.
const MAX_DEPTH: usize = 250;
