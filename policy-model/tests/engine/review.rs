//! What policy admission refuses, and what it warns of.

use super::*;

#[test]
fn a_refusal_names_the_field_and_the_cause() {
    for (rule, path, cause) in [
        ("validate: {message: m}", "validate", "exactly one of"),
        ("validate: {pattern: {^(a): b}}", "validate.pattern", "needs a list"),
        ("validate: {pattern: {a: '{{ length( }}'}}", "validate.pattern", "SyntaxError"),
        (
            "validate: {pattern: {a: '{{ colour }}'}}",
            "validate.pattern",
            "'colour' is not built in",
        ),
        ("validate: {pattern: {a: '{{ element }}'}}", "validate.pattern", "outside of foreach"),
        (
            "validate: {pattern: {a: '{{ request.roles }}'}}",
            "validate.pattern",
            "spec.background=false",
        ),
        (
            "validate: {deny: {conditions: {every: []}}}",
            "validate.deny.conditions",
            "only any and all",
        ),
        (
            "validate: {deny: {conditions: [{key: a, operator: Like}]}}",
            "validate.deny.conditions[0].operator",
            "unknown operator",
        ),
        (
            "validate: {foreach: [{list: a, foreach: [{list: 7}]}]}",
            "validate.foreach[0].foreach[0].list",
            "expected a string",
        ),
        ("mutate: {patchesJson6902: '- op: smash'}", "mutate.patchesJson6902", "smash"),
        ("match: {resources: {names: [a]}}, validate: {deny: {}}", "match", "kind"),
        ("match: {resources: {kinds: [Pod/exec]}}, validate: {deny: {}}", "match", "subresource"),
        (
            "context: [{name: request, variable: {value: 1}}], validate: {deny: {}}",
            "context[0]",
            "cannot be the name",
        ),
    ] {
        let invalid = review(&document(rule), None, &NoLookups).unwrap_err();
        assert_eq!(invalid.path, format!("spec.rules[0].{path}"), "{rule}");
        assert!(invalid.cause.contains(cause), "{invalid}");
    }
}

#[test]
fn an_optional_field_without_a_default_draws_a_warning() {
    let warnings = |key: &str| {
        let rule = format!(
            "preconditions: [{{key: \"{{{{ {key} }}}}\", operator: NotEquals, value: ''}}], validate: {{deny: {{}}}}"
        );
        review(&document(&rule), None, &NoLookups).unwrap().warnings
    };
    assert!(
        warnings("request.object.spec.source.namespace")[0].contains("where that field is absent")
    );
    assert!(warnings("request.object.spec.source.namespace || ''").is_empty());
}

#[test]
fn what_picks_a_generate_rules_triggers_can_change_unless_it_synchronizes() {
    let policy = |picks: &str, target: &str, synchronize: bool| {
        document(&format!(
            "{picks} generate: {{apiVersion: v1, kind: Secret, namespace: a, name: {target}, synchronize: {synchronize}}}"
        ))
    };
    let change =
        |to: &Value, synchronize| review(to, Some(&policy("", "x", synchronize)), &NoLookups);
    for picks in [
        "match: {resources: {kinds: [Pod], names: [b]}},",
        "exclude: {resources: {names: [b]}},",
        "preconditions: [{key: a, operator: Equals, value: a}],",
    ] {
        assert!(change(&policy(picks, "x", false), false).unwrap().remarks.is_empty());
        for (before, after) in [(true, true), (true, false), (false, true)] {
            let refusal = change(&policy(picks, "x", after), before).unwrap_err();
            assert!(refusal.cause.contains("of synchronized generate rule r"), "{refusal}");
        }
    }
    let mut renamed = policy("", "x", false);
    renamed["spec"]["rules"][0]["name"] = json!("s");
    assert!(change(&renamed, false).unwrap_err().cause.contains("the name of"));
    let warnings = change(&policy("", "z", true), true).unwrap().remarks;
    assert!(matches!(&*warnings, [only] if only.contains("as if its rule were removed")));
    assert!(change(&policy("", "x", false), true).unwrap().remarks.is_empty());
}
