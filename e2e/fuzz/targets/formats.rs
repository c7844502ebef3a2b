//! YAML, the formats of single values, and the settings.
#![no_main]

use expr::{Budget, JmesPath, duration, image, quantity::Quantity, schedule, version, yaml};
use serde_json::json;

const SETTINGS: [&str; 5] =
    ["resourceFilters", "excludeGroups", "webhooks", "matchConditions", "maxContextSize"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parts = yaml::split_documents(text);
    assert_eq!(parts.iter().map(|(_, part)| *part).collect::<String>(), text);
    let _ = yaml::from_str(text);

    let _ = (version::parse(text), version::Range::parse(text), image::Reference::parse(text, "r"));
    let _ = (policy_model::KindSelector::parse(text), cluster::flags::duration(text));
    let _ = schedule::Schedule::parse(text).map(|it| it.next_after(jiff::Timestamp::UNIX_EPOCH));
    if let Some(quantity) = Quantity::parse(text) {
        assert_eq!(Quantity::parse(&quantity.to_string()), Some(quantity));
    }
    if let Some(nanoseconds) = duration::parse(text) {
        assert_eq!(duration::parse(&duration::format(nanoseconds)), Some(nanoseconds));
    }
    let settings = SETTINGS.map(|key| (key.into(), text.into())).into();
    let _ = cluster::Settings::parse(Some(&settings), "kyverno", None);

    // These parsers are reached only through functions.
    let (a, b) = text.split_once('\n').unwrap_or((text, ""));
    let data = json!({"a": a, "b": b, "all": text});
    for call in ["time_parse(a, b)", "regex_match(a, b)", "pattern_match(a, b)", "x509_decode(all)"]
    {
        let budget = Budget::new(100_000);
        let _ = JmesPath::compile(call).map(|path| path.eval(&(&data).into(), &budget).is_ok());
    }
});
