//! Reading Kubernetes objects that are held as plain JSON. An absent field reads as the empty string.

use expr::Packed;
pub use expr::weight;
use serde::Deserialize;
use serde_json::Value;

/// The deepest nesting that is read, so that recursion over a document cannot exhaust the stack.
pub const MAX_DEPTH: usize = 512;

/// The string at a JSON pointer.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The items of the list at a JSON pointer.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn metadata<'a>(object: &'a Value, field: &str) -> &'a Value {
    object.get("metadata").and_then(|metadata| metadata.get(field)).unwrap_or(&Value::Null)
}

/// `metadata.name`.
pub fn name(object: &Value) -> &str {
    metadata(object, "name").as_str().unwrap_or_default()
}

/// `metadata.namespace`.
pub fn namespace(object: &Value) -> &str {
    metadata(object, "namespace").as_str().unwrap_or_default()
}

/// `metadata.uid`.
pub fn uid(object: &Value) -> &str {
    metadata(object, "uid").as_str().unwrap_or_default()
}

/// `metadata.resourceVersion`.
pub fn version(object: &Value) -> &str {
    metadata(object, "resourceVersion").as_str().unwrap_or_default()
}

/// `metadata.generation`, or 0.
pub fn generation(object: &Value) -> i64 {
    metadata(object, "generation").as_i64().unwrap_or_default()
}

/// The field of `metadata` in which a stand-in says why the stored object could not be read. An
/// API server stores no such field.
pub const UNREADABLE: &str = "kanon.io/unreadable";

/// Why this is only a stand-in with the metadata of a stored object.
pub fn unreadable(object: &Value) -> Option<&str> {
    metadata(object, UNREADABLE).as_str()
}

/// Whether it has been deleted, and only waits for its finalizers.
pub fn is_going(object: &Value) -> bool {
    !metadata(object, "deletionTimestamp").is_null()
}

/// One label.
pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    metadata(object, "labels").get(key)?.as_str()
}

/// One annotation.
pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    metadata(object, "annotations").get(key)?.as_str()
}

/// The conditions of its status, which the CEL kinds keep one level down.
pub fn conditions(object: &Value) -> impl Iterator<Item = &Value> {
    ["/status/conditions", "/status/conditionStatus/conditions"]
        .into_iter()
        .flat_map(|list| items(object, list))
}

/// Whether its status calls this generation of it Ready.
pub fn is_ready(object: &Value) -> bool {
    conditions(object).any(|condition| {
        matches!(text(condition, "/type"), "Ready" | "WebhookConfigured")
            && text(condition, "/status") == "True"
            && condition.get("observedGeneration") == object.pointer("/metadata/generation")
    })
}

/// `namespace/name`, or the name alone.
pub fn key(object: &Value) -> String {
    match namespace(object) {
        "" => name(object).to_owned(),
        namespace => format!("{namespace}/{}", name(object)),
    }
}

/// The kind, name, labels and annotations of an object, which may be too heavy to unpack.
pub fn head(object: &Packed) -> Value {
    let pick = |from: &Packed, fields: &[&str]| -> serde_json::Map<_, _> {
        let values = fields.iter().map(|field| (field.to_string(), from.at(&[field]).unpack()));
        values.filter(|(_, value)| !value.is_null()).collect()
    };
    let mut head = pick(object, &["apiVersion", "kind"]);
    let fields = ["name", "generateName", "namespace", "uid", "labels", "annotations"];
    head.insert("metadata".into(), pick(object.at(&["metadata"]), &fields).into());
    head.into()
}

/// Parses JSON of up to [`MAX_DEPTH`] levels.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, serde_json::Error> {
    // Checking the text once is faster than serde_json's check of each string.
    let text = str::from_utf8(json).map_err(serde::de::Error::custom)?;
    // Nearly every document is within serde_json's own limit of 128, and needs no second pass.
    serde_json::from_str(text).or_else(|_| {
        if too_deep(json) {
            return Err(serde::de::Error::custom(format!("nested deeper than {MAX_DEPTH} levels")));
        }
        let mut reader = serde_json::Deserializer::from_str(text);
        reader.disable_recursion_limit();
        let value = T::deserialize(&mut reader)?;
        reader.end().map(|()| value)
    })
}

fn occurrences(byte: u8, text: &[u8]) -> usize {
    memchr::memchr_iter(byte, text).count()
}

/// Each byte of JSON text that is no part of a string, with the text that follows it.
fn outside_strings(json: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut quoted = false;
    let mut bytes = json.iter();
    std::iter::from_fn(move || {
        loop {
            match *bytes.next()? {
                b'"' => quoted = !quoted,
                b'\\' => _ = bytes.next(),
                _ if quoted => {}
                byte => return Some((byte, bytes.as_slice())),
            }
        }
    })
}

/// Whether JSON text is nested deeper than [`MAX_DEPTH`].
pub fn too_deep(json: &[u8]) -> bool {
    if occurrences(b'{', json) + occurrences(b'[', json) <= MAX_DEPTH {
        return false;
    }
    let mut depth = 0usize;
    for (byte, _) in outside_strings(json) {
        match byte {
            b'{' | b'[' if depth == MAX_DEPTH => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// About the bytes that JSON text takes once parsed. Up to `light`, it may be a good deal too much.
pub fn weigh(json: &[u8], light: usize) -> usize {
    // A map's first entry allocates a node for eleven, and a list's first item room for four.
    const MAP: usize = 680;
    const LIST: usize = 128;
    const VALUE: usize = 64;
    // Counting the characters in strings too is far quicker.
    let count = |byte| occurrences(byte, json);
    let at_most = json.len() + count(b'{') * MAP + count(b'[') * LIST + count(b',') * VALUE;
    if at_most <= light {
        return at_most;
    }
    let added = outside_strings(json).map(|(byte, rest)| match byte {
        b'{' if !rest.starts_with(b"}") => MAP,
        b'[' => LIST,
        b',' => VALUE,
        _ => 0,
    });
    json.len() + added.sum::<usize>()
}

/// A 64-bit hash that is the same in every process and release.
pub fn digest(bytes: impl AsRef<[u8]>) -> u64 {
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref());
    hash.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structure_is_heavy_and_text_is_not() {
        let structure = r#"{"a":0},"#.repeat(1000);
        assert!(weigh(structure.as_bytes(), 100_000) > 600_000);
        let text = serde_json::to_vec(&structure).unwrap();
        assert_eq!(weigh(&text, 100_000), text.len());
    }

    #[test]
    fn depth_is_limited_and_brackets_in_strings_do_not_count() {
        let nested = |levels| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
        assert!(parse::<Value>(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(parse::<Value>(nested(MAX_DEPTH + 1).as_bytes()).is_err());
        assert!(!too_deep(format!(r#"["\"{}"]"#, "{".repeat(2000)).as_bytes()));
    }
}
