//! How much memory JSON takes as a `serde_json::Value`.

use serde_json::Value;

use super::Packed;

/// About the bytes that a value takes in memory.
pub fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => of_list(items.iter().map(weight)),
        Value::Object(map) => of_map(map.iter().map(|(key, value)| key.len() + weight(value))),
        _ => 0,
    }
}

impl Packed {
    /// The [`weight`] that it would have if it were unpacked.
    pub fn unpacked_weight(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::List(items) => of_list(items.iter().map(Self::unpacked_weight)),
            Self::Map(map) => {
                of_map(map.0.iter().map(|(key, it)| key.len() + it.unpacked_weight()))
            }
            _ => 0,
        }
    }
}

fn of_list(items: impl Iterator<Item = usize>) -> usize {
    items.map(|item| size_of::<Value>() + item).sum()
}

fn of_map(entries: impl ExactSizeIterator<Item = usize>) -> usize {
    /// A map's entries lie in nodes of eleven.
    const NODE: usize = 640;
    entries.len().div_ceil(8) * NODE + entries.sum::<usize>()
}
