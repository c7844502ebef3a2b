//! CEL: variables, the host, Kyverno's libraries and the limits.

use std::cell::RefCell;

use kanon_expr::{
    Budget, Error,
    cel::{Activation, Call, Env, Expect, Host},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::robustness::{seeded, soup};

/// Notes each call, and answers that it is allowed. It knows no URL.
#[derive(Default)]
struct Recorder(RefCell<Vec<String>>);

impl Host for Recorder {
    fn call(&self, call: Call<'_>) -> Result<kanon_expr::Packed, String> {
        self.0.borrow_mut().push(format!("{call:?}"));
        match call {
            Call::Http { .. } => Err("unreachable".into()),
            Call::Plural { .. } => Ok(json!("pods").into()),
            _ => Ok(json!({"allowed": true}).into()),
        }
    }
}

fn run(env: &Env, source: &str) -> (Result<Value, Error>, Vec<String>) {
    let root = json!({"object": {"spec": {"replicas": 2, "containers": [{"image": "app:1"}]}}});
    let program = env.compile(source, Expect::Any).unwrap();
    let host = Recorder::default();
    let budget = Budget::default();
    let result = Activation::new(env.variables(), (&root).into(), &host, &budget).eval(&program);
    (result.and_then(|value| Ok(value.to_json()?.into_owned())), host.0.take())
}

fn eval(source: &str) -> Result<Value, Error> {
    run(&Env::new(&["object"]), source).0
}

fn assert_all_hold(sources: &[&str]) {
    for source in sources {
        assert_eq!(eval(source), Ok(json!(true)), "{source}");
    }
}

#[test]
fn reads_objects() {
    assert_all_hold(&[
        "object.spec.containers.all(c, c.image.startsWith('app')) && object.spec.replicas + 1 == 3",
        "object.?status.phase.orValue('New') == 'New' && !has(object.status)",
        "object.spec.paused.orValue(true) && object.spec.replicas.orValue(0) == 2",
        "object.status.phase == 'x' || true",
        "object.spec.transformList(k, v, k) == ['containers', 'replicas']",
        "cel.bind(n, object.spec.replicas, [3, 1].sortBy(x, x * n)) == [1, 3]",
    ]);
    for chain in ["phase", "phase.orValue('')", "?phase.orValue('')"] {
        let error = eval(&format!("object.status.{chain}")).unwrap_err();
        assert_eq!(error.to_string(), "no such key: status");
    }
    assert_eq!(
        eval(
            "[Object{spec: Object.spec{a: 1.0, ?b: object.?b}}, JSONPatch{op: 'remove', path: '/a'}]"
        ),
        Ok(json!([{"spec": {"a": 1}}, {"op": "remove", "path": "/a"}]))
    );
}

#[test]
fn has_the_libraries_of_kubernetes_and_kyverno() {
    assert_all_hold(&[
        "quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1k').add(1).asInteger() == 1001",
        "semver('v1.2', true).isLessThan(semver('1.10.0')) && !isSemver('v1.2.0')",
        "cidr('10.0.0.0/8').containsIP('10.1.2.3') && url('https://a:80/b c').getEscapedPath() == '/b%20c'",
        "format.dns1123Label().validate('A').hasValue() && !format.named('uuid').value().validate('123e4567-e89b-12d3-a456-426614174000').hasValue()",
        "sets.contains([1, 2], [2]) && [[1], [2]].flatten().sum() == 3 && lists.range(3).isSorted()",
        r"regex.replace('ab', '(a)(b)', '\\2\\1') == 'ba' && 'a1b22'.findAll('[0-9]+') == ['1', '22']",
        "[3, 1, 3, 2].distinct().sort().reverse().slice(0, 2) == [3, 2]",
        "image('nginx').repository() == 'library/nginx' && image('r.io/a:1').identifier() == '1'",
        "parseServiceAccount('system:serviceaccount:a:b').Namespace == 'a'",
        "hash.md5('a').startsWith('0cc175') && random('[a-f]{4}').matches('^[a-f]{4}$')",
        "json.unmarshal(json.marshal({'a': [1]})).a[0] == 1 && yaml.parse('a: b').a == 'b'",
        "gzip.decompress(gzip.compress('abc')) == 'abc' && math.round(1.26, 1) == 1.3",
        "listObjToMap([{'k': 'a'}], [{'v': 1}], 'k', 'v') == {'a': 1}",
        "time.toCron(time.truncate(timestamp('2024-01-15T10:31:00Z'), duration('30m'))) == '30 10 15 1 1'",
        "time.now() > timestamp('2024-01-01T00:00:00Z')",
    ]);
}

#[test]
fn a_variable_is_evaluated_once_and_only_if_read() {
    let mut env = Env::new(&["object"]);
    env.variable("map", "resource.Get('v1', 'configmaps', 'a', string(object.spec.replicas))")
        .unwrap();
    env.variable("size", "quantity('1Ki')").unwrap();
    assert_eq!(run(&env, "variables.size.asInteger()"), (Ok(json!(1024)), vec![]));
    let (result, calls) = run(&env, "variables.map.allowed && variables.map.allowed");
    assert_eq!(result, Ok(json!(true)));
    assert_eq!(
        calls,
        [r#"Get { api_version: "v1", resource: "configmaps", namespace: "a", name: "2" }"#]
    );
    let program = env.compile("variables.map", Expect::Any).unwrap();
    assert!(program.uses_host() && !program.uses_clock_or_random());
    assert_eq!(program.references()[0].path, ["object", "spec", "replicas"]);
}

#[test]
fn outside_data_comes_from_the_host() {
    let mut env = Env::default();
    assert!(env.compile("resource.List('v1', 'pods')", Expect::Any).is_err());
    env.namespaced(true);
    for (source, call) in [
        (
            "resource.list(resource.ToGVR('v1', 'Pod'), {'a': 'b'})",
            r#"resource: "pods", namespace: "", labels: "a=b""#,
        ),
        (
            "generator.Apply('x', [{'kind': 'A'}])",
            r#"Generate { namespace: "x", objects: [Object {"kind""#,
        ),
        (
            "authorizer.serviceAccount('a', 'b').path('/x').check('get').allowed()",
            r#"Some(("a", "b"))"#,
        ),
        (
            "http.Client('pem').Post('https://a.test', 1, {'h': 'v'})",
            r#"[("h", "v")], ca_bundle: "pem""#,
        ),
    ] {
        let (_, calls) = run(&env, source);
        assert!(calls.last().unwrap().contains(call), "{calls:?}");
    }
    assert_eq!(
        eval("http.Get('https://a.test').a.orValue(true)"),
        Err(Error::Lookup("unreachable".into()))
    );
}

#[test]
fn a_bad_expression_is_refused_with_its_position() {
    for (source, message, position) in [
        ("object.a == ", "expected an expression", 12),
        ("true && objct.a", "undeclared reference to 'objct'", 8),
        ("'é' + 1 == 2", "no matching overload for '_+_' applied to '(string, int)'", 4),
        ("variables.x", "undefined field 'x'", 9),
        ("object.a.matches('(')", "error parsing regexp", 8),
        ("size(object)", "expected to be of type bool", 0),
    ] {
        let error = Env::new(&["object"]).compile(source, Expect::Bool).unwrap_err();
        assert!(error.message.contains(message) && error.position == position, "{error}");
    }
}

#[test]
fn a_runaway_expression_ends_at_its_cost_limit() {
    let doubled =
        |seed: &str, step: &str| format!("{seed}{}", format!(".map(x, {step})").repeat(60));
    for source in [
        "lists.range(999).all(a, lists.range(999).all(b, lists.range(999).all(c, true))) || true"
            .to_owned(),
        "lists.range(9999999999)[0].orValue(0)".to_owned(),
        doubled("['a']", "x + x"),
        format!("'%s'.format({})", doubled("[1]", "[x, x]")),
        doubled("[1]", "{'a': x, 'b': x}") + ".exists(x, x == x)",
    ] {
        assert_eq!(eval(&source), Err(Error::CostLimit), "{source}");
    }
}

#[test]
fn nesting_is_limited() {
    let nested =
        |open: &str, close: &str, depth| format!("{}1{}", open.repeat(depth), close.repeat(depth));
    for (open, close) in
        [("int(", ")"), ("[", "]"), ("{1: ", "}"), ("[1].map(x, ", ")"), ("-", ""), ("1 + ", "")]
    {
        assert!(eval(&nested(open, close, 240)).is_ok(), "{open}");
        let error = Env::default().compile(&nested(open, close, 5000), Expect::Any).unwrap_err();
        assert!(error.message.contains("250 levels"), "{error}");
    }
    assert_eq!(eval(&("false || ".repeat(2000) + "true")), Ok(json!(true)));
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn expressions_never_panic(text in soup(
        "object .spec .?a x 1 -1 9223372036854775807 1u 0.5 'é' b'\\xff' ' \\ [ ] [] {} { } ( ) , ? : + - / % == < in && ! \
         .map(x, .all(x, .substring( .format( .lastIndexOf( .split( '%.1e' timestamp( duration( .getHours( url( optional.of(", 8)
    ) {
        let env = Env::new(&["object"]);
        if env.compile(&text, Expect::Any).is_ok() {
            let _ = run(&env, &text);
        }
    }
}

#[test]
fn sets_cost_what_their_members_do() {
    assert_all_hold(&[
        "sets.equivalent(lists.range(20000), lists.range(20000).reverse())",
        "lists.range(20000).map(i, {'name': string(i % 10000)}).distinct().size() == 10000",
        "!sets.intersects(lists.range(20000).map(i, string(i)), lists.range(20000).map(i, 'x' + string(i)))",
        "sets.equivalent([1, 2u, -0.0, [1], {'a': 1}], [1.0, 2, 0, [1u], {'a': 1.0}])",
        "[duration('1s'), duration('2s'), duration('1000ms')].distinct().size() == 2",
    ]);
}
