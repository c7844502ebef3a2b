//! No text makes a parser panic, and no expression runs away.

use kanon_expr::{
    Budget, Error, JmesPath, Template, duration, image, jmespath, quantity::Quantity, version, yaml,
};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Texts made of the space-separated `fragments`, which reach deeper than random characters do.
pub(crate) fn soup(fragments: &'static str, longest: usize) -> impl Strategy<Value = String> {
    let fragments: Vec<_> = fragments.split(' ').chain([" ", "é", "\n"]).collect();
    proptest::collection::vec(select(fragments), 0..longest).prop_map(|parts| parts.concat())
}

const SYNTAX: &str = "a b . [ ] [] [? * : -1 9223372036854775807 ( ) { } , | || && ! == < @ & ' \" \
    ` \\ {{ }} {{- $( ../ map( sort(";
const SCALARS: &str = r"0 1 9999999999999999999 . - + e E Ki Ei n m h s x > = || / : @ a [ ] \\ { } ^ \\Q \\p 2006 _2 Jan .000 Z07:00";

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn expressions_never_panic(text in soup(SYNTAX, 12)) {
        let data = json!({"a": [{"b": 1}, [2, "é"]], "b": {"a": null}});
        if let Ok(expression) = JmesPath::compile(&text) {
            let _ = (expression.eval(&(&data).into(), &Budget::default()), expression.references());
        }
        for text in [text.clone(), format!("{{{{{text}}}}}")] {
            if let Ok(template) = Template::compile(&text) {
                let _ = (template.render(&(&data).into(), &Budget::default()), template.references());
            }
        }
        let _ = kanon_expr::resolve_references(&json!({"a": [text]}));
    }

    #[test]
    fn functions_never_panic(
        name in select(jmespath::functions().map(|it| it.name).filter(|name| *name != "is_external_url").collect::<Vec<_>>()),
        texts in proptest::collection::vec(soup(SCALARS, 5), 3),
        number in any::<f64>(),
    ) {
        let data = json!({"a": texts[0], "b": texts[1], "c": texts[2], "n": number});
        for arguments in ["a", "[a, b]", "a, b", "a, n", "n, n", "a, b, c", "a, b, c, n"] {
            let expression = JmesPath::compile(&format!("{name}({arguments})")).unwrap();
            let _ = expression.eval(&(&data).into(), &Budget::new(100_000));
        }
    }

    #[test]
    fn scalars_never_panic_and_print_what_they_read(text in soup(SCALARS, 6)) {
        let _ = (version::parse(&text), version::Range::parse(&text), image::Reference::parse(&text, "r"));
        if let Some(quantity) = Quantity::parse(&text) {
            prop_assert_eq!(Quantity::parse(&quantity.to_string()), Some(quantity));
        }
        if let Some(nanoseconds) = duration::parse(&text) {
            prop_assert_eq!(duration::parse(&duration::format(nanoseconds)), Some(nanoseconds));
        }
    }

    #[test]
    fn yaml_never_panics(text in soup("a : - [ ] { } , &x *x << ! !!int | > # ' \" --- ... % ? \t 0x", 16)) {
        let documents = yaml::split_documents(&text);
        prop_assert_eq!(documents.iter().map(|(_, part)| *part).collect::<String>(), text.as_str());
        let _ = yaml::from_str(&text);
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| format!("{}a{}", "not_null(".repeat(depth), ")".repeat(depth));
    let deepest = JmesPath::compile(&nested(249)).unwrap();
    assert!(deepest.eval(&(&json!({})).into(), &Budget::default()).is_ok());
    for source in
        [nested(251), "!".repeat(100_000), "a||".repeat(100_000) + "a", "[]".repeat(100_000)]
    {
        assert!(JmesPath::compile(&source).unwrap_err().message.contains("250 levels"));
    }
    assert!(Template::compile(&"{{".repeat(100_000)).is_err());
    assert!(yaml::from_str(&"[".repeat(100_000)).is_err());
}

#[test]
fn explosive_expressions_meet_the_cost_limit() {
    let doubled = "[@, @] | ".repeat(60);
    let grown = "replace_all(@, 'a', 'aaaaaaaaaa') | ".repeat(30);
    for source in [format!("{doubled} to_string(@)"), format!("{doubled} @ == @"), grown + "@"] {
        let expression = JmesPath::compile(&source).unwrap();
        assert_eq!(
            expression.eval(&"a".into(), &Budget::new(100_000)).unwrap_err(),
            Error::CostLimit
        );
    }
}

#[test]
fn random_text_pays_for_each_choice_from_a_class() {
    let run =
        |source| JmesPath::compile(source).unwrap().eval(&"a".into(), &Budget::default()).map(drop);
    assert_eq!(run("random('[a-z]{1000}')"), Ok(()));
    assert_eq!(run("random('([a-z]{1000}){1000}')"), Err(Error::CostLimit));
}

#[test]
fn explosive_aliases_are_refused() {
    let mut text = "a0: &a0 x\n".to_owned();
    for level in 1..12 {
        text += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    assert!(yaml::from_str(&text).unwrap_err().message.contains("excessive aliasing"));
}

#[test]
fn the_documents_of_a_file_share_one_budget_for_aliases() {
    let mut document = "---\na0: &a0 x\n".to_owned();
    for level in 1..6 {
        document += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    let read = |text: &str| yaml::documents(text).filter(Result::is_ok).count();
    assert_eq!(read(&document), 1);
    assert!(read(&document.repeat(100)) < 10);

    let modest = "---\nlabels: &labels {app: web, tier: front}\nselector: *labels\n";
    assert_eq!(read(&modest.repeat(60_000)), 60_000);
}
