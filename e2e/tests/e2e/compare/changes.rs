//! The small changes that can be made to a policy. They are chosen from its text alone.

use e2e::*;
use regex::Regex;

/// Beneath these, nothing bears on a judgement, or any change is a plain one.
const LEFT_ALONE: [&str; 7] = [
    "message",
    "messageExpression",
    "apiGroups",
    "apiVersions",
    "validationActions",
    "validationFailureAction",
    "failureAction",
];
/// Each is replaced by the other.
const OPERATORS: [[&str; 2]; 9] = [
    ["Equals", "NotEquals"],
    ["AnyIn", "AllIn"],
    ["AnyIn", "AnyNotIn"],
    ["AnyNotIn", "AllNotIn"],
    ["GreaterThan", "GreaterThanOrEquals"],
    ["LessThan", "LessThanOrEquals"],
    ["GreaterThan", "LessThan"],
    ["In", "NotIn"],
    ["Exists", "DoesNotExist"],
];
const IN_EXPRESSIONS: [[&str; 2]; 9] = [
    ["&&", "||"],
    ["==", "!="],
    [".all(", ".exists("],
    [" < ", " <= "],
    [" > ", " >= "],
    ["true", "false"],
    ["startsWith", "endsWith"],
    ["contains(", "startsWith("],
    ["initContainers", "containers"],
];
const IN_PATTERNS: [[&str; 2]; 7] =
    [["?*", "*"], ["*", ""], ["!", ""], ["|", "&"], [">", ">="], ["<=", "<"], ["false", "true"]];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Anchor,
    Constant,
    Expression,
    Literal,
    Operator,
    Removal,
    Wildcard,
}

/// What is at the pointer becomes the value.
#[derive(Debug)]
pub struct Change {
    pub sort: Sort,
    pub pointer: String,
    pub value: Value,
}

pub struct Changer {
    literal: Regex,
    number: Regex,
}

impl Changer {
    pub fn new() -> Result<Self> {
        Ok(Self {
            literal: Regex::new(r#"'[^'\s]+'|"[^"\s]+""#)?,
            number: Regex::new(r"\b\d{1,9}")?,
        })
    }

    pub fn changes(&self, value: &Value, pointer: &str) -> Vec<Change> {
        let key = pointer.rsplit('/').find(|it| it.parse::<usize>().is_err()).unwrap_or_default();
        let in_pattern = ["/pattern", "/anyPattern", "/patchStrategicMerge"]
            .iter()
            .any(|it| pointer.contains(it));
        let mut own = Vec::<(Sort, Value)>::new();
        let mut all = Vec::new();
        match value {
            _ if LEFT_ALONE.contains(&key) => {}
            Value::Object(fields) => {
                for (name, field) in fields {
                    let token = name.replace('~', "~0").replace('/', "~1");
                    all.extend(self.changes(field, &format!("{pointer}/{token}")));
                    let mut without = fields.clone();
                    without.remove(name);
                    let (sort, renamed) =
                        match name.strip_suffix(')').and_then(|it| it.split_once('(')) {
                            Some(("X", plain)) => (Sort::Anchor, Some(format!("=({plain})"))),
                            Some((_, plain)) => (Sort::Anchor, Some(plain.into())),
                            None if in_pattern => (Sort::Anchor, Some(format!("=({name})"))),
                            None if name == "any" => (Sort::Operator, Some("all".into())),
                            None => (Sort::Operator, (name == "all").then(|| "any".into())),
                        };
                    if fields.len() > 1 && (in_pattern || key == "resources" || name == "exclude") {
                        own.push((Sort::Removal, without.clone().into()));
                    }
                    if let Some(renamed) = renamed {
                        without.insert(renamed, field.clone());
                        own.push((sort, without.into()));
                    }
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    all.extend(self.changes(item, &format!("{pointer}/{index}")));
                    let mut without = items.clone();
                    without.remove(index);
                    own.extend((!without.is_empty()).then(|| (Sort::Removal, without.into())));
                }
            }
            Value::Bool(it) => own.push((Sort::Constant, json!(!it))),
            Value::Number(it) => own.extend(
                [-1, 1].map(|step| (Sort::Constant, json!(it.as_i64().unwrap_or(0) + step))),
            ),
            Value::String(text) => {
                own.extend(self.of_text(key, text).into_iter().map(|(sort, it)| (sort, it.into())))
            }
            Value::Null => {}
        }
        all.extend(own.into_iter().map(|(sort, value)| Change {
            sort,
            pointer: pointer.into(),
            value,
        }));
        all
    }

    fn of_text(&self, key: &str, text: &str) -> Vec<(Sort, String)> {
        let mut all = Vec::new();
        let mut splice = |sort, start: usize, old: &str, new: &str| {
            all.push((sort, format!("{}{new}{}", &text[..start], &text[start + old.len()..])));
        };
        let both_ways = |pairs: &[[&'static str; 2]]| -> Vec<_> {
            pairs.iter().flat_map(|[a, b]| [[*a, *b], [*b, *a]]).collect()
        };
        if key == "operator" {
            let others = both_ways(&OPERATORS).into_iter().filter(|[old, _]| *old == text);
            others.for_each(|[old, new]| splice(Sort::Operator, 0, old, new));
        } else if text.contains("{{") || matches!(key, "expression" | "list" | "jmesPath") {
            for [old, new] in both_ways(&IN_EXPRESSIONS).into_iter().chain([["!has(", "has("]]) {
                text.match_indices(old).for_each(|(at, _)| splice(Sort::Expression, at, old, new));
            }
            self.literal
                .find_iter(text)
                .for_each(|it| splice(Sort::Literal, it.end() - 1, "", "x"));
        } else if !matches!(key, "kinds" | "resources" | "operations") {
            for [old, new] in IN_PATTERNS {
                text.match_indices(old).for_each(|(at, _)| splice(Sort::Wildcard, at, old, new));
            }
            splice(Sort::Constant, text.len(), "", "x");
        }
        for number in self.number.find_iter(text) {
            let next = number.as_str().parse::<u64>().unwrap() + 1;
            splice(Sort::Constant, number.start(), number.as_str(), &next.to_string());
        }
        all
    }
}
