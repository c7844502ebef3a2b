//! One YAML or JSON document, and where it is written.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::input::origin::Origin;

/// One document of a file.
#[derive(Clone)]
pub struct Document {
    pub value: Value,
    pub origin: Origin,
}

impl Document {
    /// Reads the document as one of the CLI's own formats, in which null means absent.
    pub fn parse<T: DeserializeOwned>(mut self) -> Result<T> {
        drop_nulls(&mut self.value);
        serde_path_to_error::deserialize(self.value).with_context(|| self.origin.to_string())
    }
}

fn drop_nulls(value: &mut Value) {
    const VERBATIM: [&str; 4] = ["globalValues", "foreachValues", "body", "data"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(map) => map.retain(|key, value| {
            if !VERBATIM.contains(&key.as_str()) {
                drop_nulls(value);
            }
            !value.is_null()
        }),
        _ => {}
    }
}
