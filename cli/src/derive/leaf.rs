//! What a field can hold.

use base64::{Engine, engine::general_purpose::STANDARD};
use expr::{Shape, quantity::Quantity};
use serde_json::{Value, json};

/// A key that keeps a map from being empty. In a record, one of its own fields takes its place.
pub const OTHER: &str = "other";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leaf {
    Bool,
    Integer,
    Text,
    /// The value of a label.
    Label,
    /// The name of an object.
    Name,
    /// The name of a namespace, a container or a volume.
    DnsLabel,
    Image,
    Bytes,
    Time,
    Quantity,
    IntOrText,
    /// Any scalar, where there is no schema.
    Scalar,
    Record,
    /// A list. Its values are lengths.
    List,
    /// A map. Its values are keys to add.
    Map,
}

impl Leaf {
    /// `record` is the name of the type that has `field`, which may be a list or map of the leaf.
    pub fn of(shape: &Shape, record: &str, field: &str) -> Self {
        match (shape, record, field) {
            (Shape::Bool, ..) => Self::Bool,
            (Shape::Number, ..) => Self::Integer,
            (Shape::Text, "ObjectMeta", "labels") | (Shape::Text, "PodSpec", "nodeSelector") => {
                Self::Label
            }
            (Shape::Text, "ObjectMeta", "name") => Self::Name,
            (Shape::Text, "ObjectMeta", "namespace")
            | (
                Shape::Text,
                "Container" | "EphemeralContainer" | "Volume" | "VolumeMount",
                "name",
            ) => Self::DnsLabel,
            (Shape::Text, "Container" | "EphemeralContainer", "image") => Self::Image,
            (Shape::Text, "Secret", "data") | (Shape::Text, "ConfigMap", "binaryData") => {
                Self::Bytes
            }
            (Shape::Text, ..) if field.ends_with("Timestamp") || field.ends_with("Time") => {
                Self::Time
            }
            (Shape::Text, ..) => Self::Text,
            (
                Shape::OneOf(_),
                _,
                "port" | "targetPort" | "maxSurge" | "maxUnavailable" | "minAvailable",
            ) => Self::IntOrText,
            (Shape::OneOf(_), ..) => Self::Quantity,
            (Shape::Record(_), ..) => Self::Record,
            (Shape::List(_), ..) => Self::List,
            (Shape::Map(_), ..) => Self::Map,
            (Shape::Any | Shape::Nothing, ..) => Self::Scalar,
        }
    }

    /// The values that are worth a try whatever the constants. The first is the plainest.
    pub fn stock(self) -> Vec<Value> {
        let stock = match self {
            Self::Bool => json!([true, false]),
            Self::Integer => json!([1, 0, 2, 1000]),
            Self::Text => json!(["a", "b", "", "*", "?"]),
            Self::Label => json!(["a", "b", ""]),
            Self::Name | Self::DnsLabel => json!(["a", "b", "default"]),
            Self::Image => json!([
                "a",
                "b:1",
                "a:latest",
                "example.com:5000/a",
                format!("a@sha256:{}", "0".repeat(64)),
                "*",
                "?"
            ]),
            Self::Bytes => json!(["YQ==", "Kg==", ""]),
            Self::Time => json!(["2000-01-01T00:00:00Z", "2100-01-01T00:00:00Z"]),
            Self::Quantity => json!(["1", "0", "100m", "1Gi"]),
            Self::IntOrText => json!([1, 0, 2, "50%", "a"]),
            Self::Scalar => json!(["a", "b", "", "*", "?", 0, 1, 0.5, true, false]),
            Self::Record => json!([{}, {OTHER: "1"}]),
            Self::List => json!([1, 2, 0]),
            Self::Map => json!(["a", "b"]),
        };
        stock.as_array().cloned().unwrap_or_default()
    }

    /// The value as the field would hold it, if it can.
    pub fn admit(self, value: &Value) -> Option<Value> {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            _ => return (self == Self::Record && value.is_object()).then(|| value.clone()),
        };
        let integer = || text.parse::<i32>().ok().map(Value::from);
        let is_valid = match self {
            Self::Bool => return text.parse::<bool>().ok().map(Value::from),
            Self::Integer => return text.parse::<i64>().ok().map(Value::from),
            Self::List => return integer().filter(|it| it.as_u64().is_some_and(|it| it <= 40)),
            Self::IntOrText if integer().is_some() => return integer(),
            Self::Quantity => return Quantity::parse(&text).map(|it| it.to_string().into()),
            Self::Scalar => return Some(value.clone()),
            Self::Record => false,
            Self::Text | Self::IntOrText => true,
            Self::Map => value.is_string() && !text.is_empty(),
            Self::Label => text.is_empty() || is_word(&text, 63, "-_."),
            Self::Name => is_word(&text, 253, "-.:") && text == text.to_lowercase(),
            Self::DnsLabel => is_word(&text, 63, "-") && text == text.to_lowercase(),
            Self::Image => !text.is_empty() && text.trim() == text,
            Self::Bytes => STANDARD.decode(&text).is_ok(),
            Self::Time => text.parse::<jiff::Timestamp>().is_ok(),
        };
        is_valid.then(|| text.into())
    }

    /// The values that a constant, or something near one, gives rise to.
    pub fn spellings(self, value: &Value) -> Vec<Value> {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut all = vec![value.clone()];
        match self {
            // An expression may compare the encoded text.
            Self::Bytes => all.push(STANDARD.encode(&text).into()),
            // It may be a network, in which an address is to lie or not.
            Self::Text if network(&text).is_some() => {
                all.extend(
                    [network(&text), Some("203.0.113.1")].into_iter().flatten().map(Value::from),
                );
            }
            Self::Scalar => all.extend(text.parse().ok().into_iter().chain([text.as_str().into()])),
            // It may be the registry, the path or the tag.
            Self::Image if !text.contains([':', '/', '*', '?']) => {
                let forms = [format!("{text}/a:1"), format!("a:{text}")];
                all.extend(forms.map(Value::from));
            }
            // It may be the start or the end of one.
            Self::Label | Self::Name | Self::DnsLabel if self.admit(value).is_none() => {
                all.extend([format!("{text}a"), format!("a{text}")].map(Value::from));
            }
            _ => {}
        }
        all.retain(|it| !it.is_array() && !it.is_object() && !it.is_null());
        all.iter().filter_map(|it| self.admit(it)).collect()
    }
}

/// The first address of a network in CIDR notation.
fn network(text: &str) -> Option<&str> {
    text.split_once('/').map(|it| it.0).filter(|it| it.parse::<std::net::IpAddr>().is_ok())
}

fn is_word(text: &str, longest: usize, marks: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || marks.contains(c))
}

/// Whether a label or an annotation can have this key.
pub fn is_qualified_name(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
    is_word(prefix, 253, "-.") && is_word(name, 63, "-_.")
}
