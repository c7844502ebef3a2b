//! The cluster in which something is judged, and the annotation that selects clusters.

use api::{LabelSelector, LabelSelectorRequirement};
use serde_json::{Map, Value, json};

use crate::resource::{
    malformed::Malformed,
    object,
    selector::{Selector, is_native},
};

/// Home, which holds the policies, or a guest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// `name` and `labels`, as expressions read them.
    document: Value,
}

impl Default for Cluster {
    fn default() -> Self {
        Self::new(Self::HOME, [(Self::LABEL.into(), Self::HOME.into())])
    }
}

impl Cluster {
    /// The label of a guest's Secret, and of what Kanon stores for a guest.
    pub const LABEL: &str = "kanon.io/cluster";
    /// The name of the cluster that holds the policies, and its value of [`Self::LABEL`].
    pub const HOME: &str = "home";
    /// The annotation by which a policy or exception selects clusters.
    pub const SELECTOR: &str = "kanon.io/clusters";

    pub fn new(name: &str, labels: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { document: json!({ "name": name, "labels": Value::from_iter(labels) }) }
    }

    pub fn name(&self) -> &str {
        self.document.get("name").and_then(Value::as_str).unwrap_or_default()
    }

    /// Its name, unless it is home.
    pub fn guest(&self) -> Option<&str> {
        Some(self.name()).filter(|name| *name != Self::HOME)
    }

    pub fn labels(&self) -> Option<&Map<String, Value>> {
        self.document.get("labels")?.as_object()
    }

    /// The value of `cluster` in an expression.
    pub fn document(&self) -> &Value {
        &self.document
    }
}

/// What the annotation of a policy or exception says.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Clusters {
    #[default]
    Unstated,
    Selected(Box<Selector>),
    Unreadable(Box<str>),
}

impl Clusters {
    pub const ANNOTATION: &str = Cluster::SELECTOR;

    pub fn of(document: &Value) -> Self {
        match object::annotation(document, Self::ANNOTATION).map(parse) {
            None => Self::Unstated,
            Some(Ok(selector)) => Self::Selected(selector.into()),
            Some(Err(cause)) => Self::Unreadable(cause.to_string().into()),
        }
    }
}

/// Reads a selector as `kubectl -l` takes it.
fn parse(text: &str) -> Result<Selector, Malformed> {
    // A template that renders nothing must not select every cluster.
    if text.trim().is_empty() {
        return Err(format!("it is empty; {} selects every cluster", Cluster::LABEL).into());
    }
    let mut is_in_set = false;
    let terms = text.split(|c| {
        is_in_set = c == '(' || is_in_set && c != ')';
        c == ',' && !is_in_set
    });
    let checked = |term: &str| {
        let alone = |it| LabelSelector { match_expressions: Some(vec![it]), match_labels: None };
        requirement(term.trim()).filter(|it| is_native(&alone(it.clone()))).ok_or_else(|| {
            format!(
                "{:?} is no term of a label selector, such as env=prod or env in (a, b)",
                term.trim()
            )
        })
    };
    let requirements = terms.map(checked).collect::<Result<_, _>>()?;
    Selector::new(&LabelSelector { match_expressions: Some(requirements), match_labels: None })
}

fn requirement(term: &str) -> Option<LabelSelectorRequirement> {
    let (key, operator, values) = if let Some((head, set)) = term.split_once('(') {
        let (key, word) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let operator = [("in", "In"), ("notin", "NotIn")].into_iter().find(|it| it.0 == word)?.1;
        (key, operator, Some(set.strip_suffix(')').filter(|it| !it.trim().is_empty())?))
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, "NotIn", Some(value))
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, "In", Some(value))
    } else {
        term.strip_prefix('!').map_or((term, "Exists", None), |key| (key, "DoesNotExist", None))
    };
    Some(LabelSelectorRequirement {
        key: key.trim().into(),
        operator: operator.into(),
        values: values.map(|list| list.split(',').map(|it| it.trim().into()).collect()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_reads_as_kubectls_does() {
        let edge = Cluster::new("a", [("env".into(), "edge".into()), ("b/c".into(), "".into())]);
        let selects = |text: &str| parse(text).unwrap().matches(edge.labels());
        for text in
            ["env", "env=edge", " env == edge\n", "env in (a, edge),b/c=", "!x", "x notin(edge)"]
        {
            assert!(selects(text), "{text}");
        }
        for text in ["x", "env!=edge", "!env", "env=edge,x", "env notin (a,edge)", "env=edg"] {
            assert!(!selects(text), "{text}");
        }
        for text in
            ["", " ", "env: edge", "env=edge,", "env=*", "env in ()", "env in (a", "env is (a)"]
        {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
