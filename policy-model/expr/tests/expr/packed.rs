//! The compact form of looked-up data.

use kanon_expr::{Budget, JmesPath, Packed, Packer, Val};
use proptest::prelude::*;
use serde::de::DeserializeSeed;
use serde_json::{Value, json};

use crate::robustness::seeded;

/// From few leaves and keys, so that many parts are equal or nearly so.
fn documents() -> impl Strategy<Value = Value> {
    let leaves = [
        json!(null),
        json!(true),
        json!(false),
        json!(0),
        json!(1),
        json!(-1),
        json!(1.5),
        json!(u64::MAX),
        json!(""),
        json!("a"),
        json!("1"),
    ];
    prop::sample::select(leaves.to_vec()).prop_recursive(4, 40, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[ab]?", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn parse(text: &str) -> Packed {
    Packer::default().deserialize(&mut serde_json::Deserializer::from_str(text)).unwrap()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn packing_loses_nothing_and_expressions_cannot_tell(all in prop::collection::vec(documents(), 1..6)) {
        let mut packer = Packer::default();
        for document in &all {
            let packed = packer.pack(document);
            packer.sweep();
            prop_assert_eq!(&packed.unpack(), document);
            prop_assert_eq!(&parse(&document.to_string()), &packed);
            for source in ["a", "[-1]", "[::-1]", "*.b", "[].a", "length(@)", "keys(@)", "[?a == b]", "merge(@, a)", "to_string(@)", "{x: @, y: [a, `1`]}"] {
                let path = JmesPath::compile(source).unwrap();
                let budget = Budget::default();
                let plain = path.eval(&document.into(), &budget).and_then(|it| Ok(it.to_json()?.into_owned()));
                let compact = path.eval(&(&packed).into(), &budget).and_then(|it| it.to_packed(&mut Packer::default(), &budget));
                prop_assert_eq!(compact.map(|it| it.unpack()), plain, "{}", source);
            }
        }
    }
}

#[test]
fn equal_parts_are_held_once_and_replaced_ones_are_freed() {
    let spec = json!({"containers": [{"name": "app", "args": ["x".repeat(10_000)]}]});
    let pod = |number: usize| json!({"metadata": {"name": number.to_string()}, "spec": spec});
    let mut packer = Packer::default();
    let mut pods: Vec<_> = (0..1000).map(|number| packer.pack(&pod(number))).collect();
    assert!(packer.weight() < 500_000, "{}", packer.weight());

    pods.truncate(1);
    packer.sweep();
    assert!((10_000..12_000).contains(&packer.weight()), "{}", packer.weight());
    assert_eq!(pods[0].unpack(), pod(0));
}

#[test]
fn the_last_of_equal_keys_wins() {
    let packed = parse(r#"{"b": 1, "a": 2, "b": 3}"#);
    assert_eq!(packed.unpack(), json!({"a": 2, "b": 3}));
}

#[test]
fn measuring_an_enormous_document_stops_at_the_limit() {
    let doubled = (0..100).fold(Packed::Null, |half, _| Packed::from_iter([half.clone(), half]));
    assert!((1000..2000).contains(&Val::from(&doubled).json_size(1000)));
}
