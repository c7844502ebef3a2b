//! Quantities, durations, versions, wildcards, image references and YAML.

use kanon_expr::{duration, image, quantity::Quantity, version, wildcard, yaml};
use serde_json::json;

#[test]
fn quantities_compare_by_value_and_print_canonically() {
    let quantity = |text| Quantity::parse(text).unwrap();
    let ascending = ["-1e100", "-1", "0", "1n", "999m", "1", "1k", "1Ki", "1E", "1Ei", "1e99"];
    assert!(ascending.map(quantity).is_sorted_by(|a, b| a < b));
    assert_eq!(quantity("0.5Gi"), quantity("512Mi"));
    for (text, canonical) in
        [("1.5Gi", "1536Mi"), ("0.1", "100m"), ("12e4", "120e3"), ("0.1n", "1n"), ("+1000k", "1M")]
    {
        assert_eq!(quantity(text).to_string(), canonical);
    }
    for text in ["", "Mi", "1K", "1.2.3", "1 Gi", "1e", "1h"] {
        assert_eq!(Quantity::parse(text), None, "{text}");
    }
}

#[test]
fn durations_follow_go() {
    for (text, canonical) in
        [("0", "0s"), ("30m1h", "1h30m0s"), ("-.5s", "-500ms"), ("1500ns", "1.5µs")]
    {
        assert_eq!(duration::format(duration::parse(text).unwrap()), canonical);
    }
    for text in ["", "1", "1d", "h", ".s", "1h1", "9999999h"] {
        assert_eq!(duration::parse(text), None, "{text}");
    }
}

#[test]
fn versions_order_and_fall_in_ranges() {
    let parse = |text| version::parse(text).unwrap();
    let ascending = ["1.0.0-2", "1.0.0-10", "1.0.0-a", "1.0.0-a.1", "1.0.0+b", "1.2.0", "1.10.0"];
    assert!(ascending.map(parse).is_sorted_by(|a, b| a < b));
    assert!(
        ["v1.0.0", "1.0", "01.0.0", "1.0.0-"].iter().all(|text| version::parse(text).is_none())
    );
    for (range, holds) in [("1.x", true), (">1.2.x", false), ("<= 1.2.x", true), ("!1.2.3", false)]
    {
        assert_eq!(
            version::Range::parse(range).unwrap().contains(&parse("1.2.3")),
            holds,
            "{range}"
        );
    }
    assert!(version::Range::parse(">1.0").is_err());
}

#[test]
fn wildcards_match_whole_texts() {
    for (pattern, text) in
        [("*", ""), ("?*", "é"), ("a*b*c", "abbcbc"), ("*:*", "a:"), ("**a", "a")]
    {
        assert!(wildcard::matches(pattern, text), "{pattern} {text}");
    }
    for (pattern, text) in [("", "a"), ("?*", ""), ("a*b", "abc"), ("a", "ab"), ("*a", "")] {
        assert!(!wildcard::matches(pattern, text), "{pattern} {text}");
    }
}

#[test]
fn image_references_get_their_defaults() {
    let parse = |text: &str, registry| image::Reference::parse(text, registry);
    assert_eq!(parse("team/app", "docker.io").unwrap().to_string(), "docker.io/team/app:latest");
    assert_eq!(parse("app:1", "").unwrap().to_string(), "app:1");
    let pinned = parse(&format!("localhost:50/a/b@sha256:{}", "a".repeat(64)), "x").unwrap();
    assert_eq!(
        [pinned.registry, pinned.path, pinned.name, pinned.tag],
        ["localhost:50", "a/b", "b", ""]
    );
    for text in ["", "a/B", "a:", "a@sha256:1", "a//b", "a b"] {
        assert!(parse(text, "docker.io").is_err(), "{text}");
    }
}

#[test]
fn yaml_reads_as_kubectl_reads_it() {
    let text = "on: [yes, 0644, 089, 1_000, 123e4567, 2.0, '1', 2020-01-01, !!str 1, ~]\n\
        base: &base {a: 1, b: 1}\nmerged: {a: 0, <<: *base, b: 2, b: 3}";
    assert_eq!(
        yaml::from_str(text).unwrap(),
        json!({
            "true": [true, 420, 89, 1000, "123e4567", 2, "1", "2020-01-01", "1", null],
            "base": {"a": 1, "b": 1},
            "merged": {"a": 1, "b": 3},
        })
    );
    assert_eq!(yaml::from_str("a: 1\nb: c: d\n").unwrap_err().line, 2);
    assert_eq!(
        yaml::split_documents("# c\n---\na: 1\n--- # d\nb: 2\n---x: 1"),
        [(0, "# c\n---\na: 1\n"), (3, "--- # d\nb: 2\n---x: 1")]
    );
}
