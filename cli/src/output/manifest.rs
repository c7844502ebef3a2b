//! Writes policies and tests as a person would: fields in reading order, and text unescaped.

use anyhow::{Result, ensure};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{FlowSeq, LitStr};

/// Fields in the order in which they are read. Others follow, by name.
const ORDER: &str = "apiVersion policy isValidatingPolicy isValidatingAdmissionPolicy kind \
    metadata name namespace labels annotations \
    policyName policyRefs validationActions failurePolicy evaluation webhookConfiguration autogen \
    paramKind paramRef matchConstraints matchResources resourceRules excludeResourceRules \
    apiGroups apiVersions operations policies exceptions resources resourceSpecs resourceNames scope \
    namespaceSelector objectSelector matchPolicy matchLabels matchExpressions key operator values \
    matchConditions variables validations auditAnnotations expression valueExpression message \
    messageExpression reason";
/// Fields that end their map.
const LAST: &str = "result results";

/// Fields whose keys are the user's.
const FREE: [&str; 3] = ["labels", "annotations", "matchLabels"];

/// The documents as one YAML stream, which reads back as exactly these.
pub fn write<'v>(documents: impl IntoIterator<Item = &'v Value>) -> Result<String> {
    let texts = documents.into_iter().map(document);
    Ok(texts.collect::<Result<Vec<_>>>()?.join("---\n"))
}

fn document(value: &Value) -> Result<String> {
    let reads_back = |text: &str| expr::yaml::from_str(text).is_ok_and(|read| read == *value);
    // A long line is not folded, so that a search finds what it says.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, min_fold_chars: 0 };
    let text = serde_saphyr::to_string_with_options(&Field { key: "", value }, options)?;
    if reads_back(&text) {
        return Ok(text);
    }
    // JSON is YAML too, and can hold any text.
    let text = format!("{value:#}\n");
    ensure!(reads_back(&text), "{} cannot be written as YAML", policy_model::ObjectRef::of(value));
    Ok(text)
}

struct Field<'v> {
    key: &'v str,
    value: &'v Value,
}

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Object(map) => {
                let mut fields: Vec<_> = map.iter().collect();
                fields.sort_by_cached_key(|(key, _)| {
                    let is_ranked = !FREE.contains(&self.key);
                    let rank =
                        |order: &str| order.split(' ').position(|it| is_ranked && it == *key);
                    (rank(LAST), rank(ORDER).unwrap_or(usize::MAX))
                });
                serializer
                    .collect_map(fields.into_iter().map(|(key, value)| (key, Field { key, value })))
            }
            Value::Array(items) if fits_a_line(items) => FlowSeq(items).serialize(serializer),
            Value::Array(items) => {
                serializer.collect_seq(items.iter().map(|value| Field { key: "", value }))
            }
            Value::String(text) if would_be_escaped(text) => LitStr(text).serialize(serializer),
            other => other.serialize(serializer),
        }
    }
}

/// Whether it is a few words, such as `[CREATE, UPDATE]`.
fn fits_a_line(items: &[Value]) -> bool {
    const WIDTH: usize = 70;
    let words = items.iter().map(|it| it.as_str().filter(|it| !it.contains(char::is_whitespace)));
    words
        .map(|it| Some(it?.len() + ", ".len()))
        .sum::<Option<usize>>()
        .is_some_and(|it| it <= WIDTH)
}

/// Whether a line would be quoted, at the cost of escapes for its own quotes and backslashes.
fn would_be_escaped(text: &str) -> bool {
    let is_doubled = |written: String| written.trim_end().len() > text.len() + "\"\"".len();
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    text.contains(['"', '\'', '\\'])
        && !text.contains(char::is_control)
        && serde_saphyr::to_string_with_options(&text, options).is_ok_and(is_doubled)
}
