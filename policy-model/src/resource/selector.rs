//! Label selectors. Those of a ClusterPolicy may hold wildcards in `matchLabels`.

use expr::wildcard;
use serde_json::{Map, Value};

use crate::resource::{document, malformed::Malformed};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Selector {
    labels: Vec<(String, String)>,
    requirements: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Requirement {
    key: String,
    /// `None` asks only whether the key exists.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    pub fn new(source: &api::LabelSelector) -> Result<Self, Malformed> {
        let requirements = source.match_expressions.iter().flatten().map(Requirement::new);
        Ok(Self {
            labels: source.match_labels.clone().into_iter().flatten().collect(),
            requirements: requirements.collect::<Result<_, _>>()?,
        })
    }

    /// Reads the `key=value,…` that CEL's `resource.List` makes of a map.
    pub fn parse(text: &str) -> Result<Self, Malformed> {
        let label = |pair: &str| {
            pair.split_once('=')
                .map(|(key, value)| (key.into(), value.into()))
                .ok_or_else(|| format!("{pair:?} is not a label"))
        };
        Ok(Self {
            labels: text
                .split(',')
                .filter(|pair| !pair.is_empty())
                .map(label)
                .collect::<Result<_, _>>()?,
            requirements: Vec::new(),
        })
    }

    pub fn matches(&self, labels: Option<&Map<String, Value>>) -> bool {
        self.labels.iter().all(|(key, value)| has_entry(labels, key, value))
            && self.requirements.iter().all(|requirement| requirement.holds(labels))
    }

    /// As much of this as an API server can apply.
    pub fn hint(&self) -> String {
        let plain =
            |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        let exact = self.labels.iter().filter(|(key, value)| plain(key) && plain(value));
        exact.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    }
}

/// Whether an object has the labels that a selector asks for. An invalid one selects nothing.
pub fn selects(selector: &api::LabelSelector, object: &Value) -> bool {
    Selector::new(selector).is_ok_and(|it| it.matches(document::labels(object)))
}

/// Whether some entry matches both wildcard patterns.
pub(crate) fn has_entry(entries: Option<&Map<String, Value>>, key: &str, value: &str) -> bool {
    entries.into_iter().flatten().any(|(actual_key, actual)| {
        wildcard::matches(key, actual_key)
            && wildcard::matches(value, actual.as_str().unwrap_or_default())
    })
}

/// Whether an API server accepts the selector's keys and values.
pub(crate) fn is_native(selector: &api::LabelSelector) -> bool {
    let is = |format, text: &str| expr::cel::has_format(format, text);
    let mut labels = selector.match_labels.iter().flatten();
    labels.all(|(key, value)| is("qualifiedName", key) && is("labelValue", value))
        && selector.match_expressions.iter().flatten().all(|it| {
            is("qualifiedName", &it.key)
                && it.values.iter().flatten().all(|it| is("labelValue", it))
        })
}

impl Requirement {
    fn new(source: &api::LabelSelectorRequirement) -> Result<Self, Malformed> {
        let operator = source.operator.as_str();
        let values = source.values.clone().filter(|values| !values.is_empty());
        match (operator, &values) {
            ("In" | "NotIn", Some(_)) | ("Exists" | "DoesNotExist", None) => Ok(Self {
                key: source.key.clone(),
                values,
                negated: matches!(operator, "NotIn" | "DoesNotExist"),
            }),
            ("In" | "NotIn", None) => Err(format!("the operator {operator} needs values").into()),
            ("Exists" | "DoesNotExist", _) => {
                Err(format!("the operator {operator} takes no values").into())
            }
            _ => {
                Err(format!("{operator:?} is not one of In, NotIn, Exists and DoesNotExist").into())
            }
        }
    }

    fn holds(&self, labels: Option<&Map<String, Value>>) -> bool {
        let found = labels.and_then(|labels| labels.get(&self.key)).is_some_and(|actual| {
            self.values.as_ref().is_none_or(|values| values.iter().any(|value| actual == value))
        });
        found != self.negated
    }
}

pub(crate) fn any_matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| wildcard::matches(pattern, text))
}
