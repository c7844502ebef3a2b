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

#[test]
fn long_lists_without_wildcards_are_within_the_budget() {
    let hosts: Vec<_> = (0..20_000).map(|number| format!("host-{number}")).collect();
    let allowed = [&hosts[..], &["*.example".into()]].concat();
    let verdict_of = |operator: &str, extra: &str| {
        let mut pod = parse(POD);
        pod["hosts"] = hosts.iter().rev().map(String::as_str).chain([extra]).collect();
        let condition =
            json!({"key": "{{ request.object.hosts }}", "operator": operator, "value": allowed});
        verdict(
            &format!("validate: {{deny: {{conditions: {{all: [{condition}]}}}}}}"),
            &Request::create(pod),
        )
    };
    assert_eq!(verdict_of("AnyNotIn", "shop.example"), Some(Verdict::Pass));
    assert_eq!(verdict_of("AnyNotIn", "host-20000"), Some(Verdict::Fail));
    assert_eq!(verdict_of("AnyNotIn", "host-*"), Some(Verdict::Fail));
    assert_eq!(verdict_of("NotIn", "host-7"), Some(Verdict::Pass));
    assert_eq!(verdict_of("NotIn", "shop.example"), Some(Verdict::Fail));
}
