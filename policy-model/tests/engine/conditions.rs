//! The operators of conditions.

use super::*;

#[test]
fn operators_compare_by_type() {
    for (key, operator, holds, fails) in [
        ("web-1", "Equals", "'web-*'", "'db-*'"),
        ("1Gi", "Equals", "1024Mi", "1G"),
        ("1h", "Equals", "3600", "61m"),
        ("3", "NotEquals", "'4'", "'3'"),
        ("{a: 1}", "Equals", "{a: 1}", "{a: 2}"),
        ("[a, b]", "AnyIn", "[b, c]", "[c]"),
        ("[a, b]", "AllIn", "['*']", "[a]"),
        ("[a, b]", "AnyNotIn", "[a]", "[a, b]"),
        ("[a, b]", "AllNotIn", "[c]", "[a]"),
        ("[80, 443]", "AllIn", "1-1024", "1-100"),
        ("true", "AnyIn", "[true]", "[false]"),
        ("a", "AnyIn", "'[\"a\"]'", "'[\"b\"]'"),
        ("[a, b]", "In", "[a, b, c]", "[a]"),
        ("a", "NotIn", "[b]", "[a]"),
        ("2Gi", "GreaterThan", "1500Mi", "2048Mi"),
        ("90s", "LessThanOrEquals", "1m30s", "1m"),
        ("1.10.0", "GreaterThanOrEquals", "1.9.9", "1.10.1"),
        ("7200", "DurationGreaterThan", "1h", "2h"),
    ] {
        for (value, expected) in [(holds, Verdict::Fail), (fails, Verdict::Pass)] {
            let rule = format!(
                "validate: {{deny: {{conditions: {{all: [{{key: {key}, operator: {operator}, value: {value}}}]}}}}}}"
            );
            assert_eq!(verdict(&rule, &create(POD)), Some(expected), "{key} {operator} {value}");
        }
    }
}
