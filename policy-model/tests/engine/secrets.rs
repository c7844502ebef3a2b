//! No value of a Secret in what a rule says, and all else still there.

use std::cell::Cell;

use super::*;

/// Its values are `zq` and, in the old object, `xj`. `shop` is also the name of its namespace.
const SECRET: &str = r#"{apiVersion: v1, kind: Secret, type: Opaque, data: {key: enE=, word: c2hvcA==}, stringData: {plain: zq},
    metadata: {name: login, namespace: shop, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"key": "zq"}', note: hello}}}"#;
const PLAIN: &str = "base64_decode(request.object.data.key)";
const ONE: &str = "apiCall: {urlPath: /api/v1/namespaces/shop/secrets/login";
const ALL: &str = "apiCall: {urlPath: /api/v1/secrets";

/// Has the Secret in every form, and counts the look-ups.
#[derive(Default)]
struct Vault(Cell<usize>);

impl Lookups for Vault {
    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        Ok(served(kinds))
    }

    fn get(&self, _: &Served, _: &str, _: &str) -> Result<Option<Value>, LookupError> {
        Ok(Some(parse(SECRET)))
    }

    fn list(&self, _: &Served, _: &str, _: &str) -> Result<Arc<[Packed]>, LookupError> {
        Ok([parse(SECRET).into()].into())
    }

    fn api_call(&self, call: &ApiCall<'_>) -> Result<Packed, LookupError> {
        self.0.update(|count| count + 1);
        let mut secret = parse(SECRET);
        match call.path {
            "/version" => Ok(json!({"major": "1"}).into()),
            "/api/v1/secrets" => {
                secret.as_object_mut().unwrap().remove("kind");
                Ok(json!({"kind": "SecretList", "items": [secret]}).into())
            }
            path if path.ends_with("/login") => Ok(secret.into()),
            path => Err(LookupError::Failed(format!("{path} is down"))),
        }
    }

    fn global_context(&self, name: &str) -> Result<Packed, LookupError> {
        Ok(Packed::from(if name == "all" { json!([parse(SECRET)]) } else { json!("zq") }))
    }
}

fn update_of_secret() -> Request {
    let old_object = parse(&SECRET.replace("enE=", "eGo=")).into();
    Request { operation: Operation::Update, old_object, ..sent(parse(SECRET)) }
}

/// All that the policy says of the request, which must hold no value in any form.
fn said(policy: &Value, request: &Request) -> String {
    let set = set(policy);
    let config = Config::default();
    let vault = Vault::default();
    let candidates = set.select_for(Rounds::Both, request);
    let decision = Sequence::new(&vault, &config).admit(Rounds::Mutating, request, &candidates);
    let evaluation = Evaluation::new(request, &vault, &config);
    let mut outcomes = [decision.mutations, evaluation.validate(&candidates)].concat();
    for rule in set.select_followers(request) {
        outcomes.extend(evaluation.generate(&rule).map(|it| it.outcome));
        outcomes.extend(evaluation.mutate_existing(&rule).into_iter().map(|it| it.outcome));
    }
    let texts = outcomes
        .iter()
        .flat_map(|it| [&*it.message].into_iter().chain(it.properties.values().map(|it| &**it)));
    let told = texts.chain(evaluation.outage()).collect::<Vec<_>>().join(" | ").replace(MASK, "#");
    for form in ["zq", "xj", "ene=", "ego=", "\u{e000}"] {
        assert!(!told.to_lowercase().contains(form), "{form} is in {told:?}");
    }
    told
}

fn of_secret(rule: &str) -> String {
    said(
        &document(&format!("match: {{resources: {{kinds: [Secret]}}}}, {rule}")),
        &update_of_secret(),
    )
}

fn of_pod(rule: &str) -> String {
    said(&document(rule), &sent(parse(POD)))
}

fn denial(message: &str) -> String {
    format!("validate: {{message: {}, deny: {{}}}}", json!(message))
}

#[test]
fn a_variable_is_masked_if_it_depends_on_a_value() {
    for variable in [
        PLAIN,
        &format!("to_upper({PLAIN})"),
        &format!("truncate({PLAIN}, `1`)"),
        &format!("sha256({PLAIN})"),
        "request.oldObject.data.key",
        "request.object.stringData.plain",
        "request.object.metadata.annotations",
        "request.object.*",
        "request.object.{{ 'data' }}",
        "request",
        "base64_decode(request.object.data.word)",
    ] {
        let message = format!("shop: {{{{ {variable} }}}} in {{{{ request.namespace }}}}");
        assert_eq!(of_secret(&denial(&message)), "shop: # in shop", "{variable}");
    }
    let harmless = "{{ keys(request.object.data) }} {{ request.object.metadata.annotations.note }}";
    assert_eq!(of_secret(&denial(harmless)), r#"["key","word"] hello"#);
    let each = "validate: {message: '{{ element.k }}={{ element.v }}', foreach: [{list: \"items(request.object.data, 'k', 'v')\", deny: {}}]}";
    assert_eq!(of_secret(each), "validation failure: key=#");
    let noted = format!(
        "reportProperties: {{a: 'is {{{{ {PLAIN} }}}}'}}, preconditions: [{{key: a, operator: Equals, value: b, message: 'not {{{{ {PLAIN} }}}}'}}], validate: {{deny: {{}}}}"
    );
    assert_eq!(of_secret(&noted), "preconditions not met; not # | is #");
}

#[test]
fn what_is_looked_up_is_masked_and_its_names_are_not() {
    for (entry, variable, shown) in [
        (format!("{ONE}}}"), "it.data.key", "#"),
        (format!("{ONE}}}"), "it.metadata.name", "login"),
        (format!("{ONE}, jmesPath: 'to_upper(base64_decode(data.key))'}}"), "it", "#"),
        (format!("{ALL}}}"), "it.items[].data", "#"),
        (format!("{ALL}, jmesPath: 'items[].metadata.name'}}"), "it", r#"["login"]"#),
        ("globalReference: {name: all}".into(), "it[0].data.key", "#"),
        ("globalReference: {name: all}".into(), "length(it)", "1"),
        ("globalReference: {name: all.projected}".into(), "it", "#"),
    ] {
        let context = format!(
            "context: [{{name: it, {entry}}}, {{name: copy, variable: {{jmesPath: '{variable}'}}}}]"
        );
        assert_eq!(
            of_pod(&format!("{context}, {}", denial("{{ copy }}"))),
            shown,
            "{entry} {variable}"
        );
    }
    let target = "mutate: {targets: [{apiVersion: v1, kind: Secret, namespace: shop, name: login, preconditions: [
        {key: a, operator: Equals, value: b, message: '{{ target.metadata.name }} {{ target.data.key }}'}]}], patchStrategicMerge: {}}";
    assert_eq!(of_pod(target), "preconditions not met; login #");
}

#[test]
fn cel_keeps_the_words_around_a_value() {
    let fetched = "resource.Get('v1', 'secrets', 'shop', 'login')";
    let listed = "resource.List('v1', 'secrets', '').items[0]";
    for secret in [fetched, listed, "globalContext.Get('all')[0]", "object", "oldObject"] {
        let fields = format!(
            r#"variables: [{{name: s, expression: "{secret}"}}, {{name: v, expression: "string(base64.decode(variables.s.data.key))"}}],
            auditAnnotations: [{{key: a, valueExpression: "variables.v.upperAscii()"}}, {{key: b, valueExpression: variables.s.metadata.name}}]"#
        );
        let judged = |validation: &str| {
            let mut policy = cel_policy(&format!("{fields}, validations: [{{{validation}}}]"));
            if secret.ends_with("bject") {
                policy["spec"]["matchConstraints"]["resourceRules"][0]["resources"] =
                    json!(["secrets"]);
                return said(&policy, &update_of_secret());
            }
            said(&policy, &sent(parse(POD)))
        };
        let computed = r#"expression: 'false', messageExpression: "'key=' + variables.v + ' of ' + variables.s.metadata.name""#;
        assert_eq!(judged(computed), "key=# of login | # | login", "{secret}");
        for (expression, cause) in [
            ("int(variables.v) > 0", "#"),
            ("variables.s.data[variables.v] == 1", "#"),
            ("variables.s.data.other == 1", "no such key: other"),
        ] {
            assert_eq!(
                judged(&format!("expression: '{expression}'")),
                format!("error: expression '{expression}' resulted in error: {cause} | # | login")
            );
        }
    }
}

#[test]
fn a_mismatch_quotes_no_value() {
    let unmet = "conditional anchor mismatch: resource value";
    assert_eq!(
        of_secret("validate: {pattern: {data: {(key): a}}}"),
        format!("{unmet} '#' does not match 'a' at path /data/key/")
    );
    assert_eq!(
        of_secret("validate: {pattern: {(type): a}}"),
        format!("{unmet} 'Opaque' does not match 'a' at path /type/")
    );
    for pattern in [
        "{(data): a}".into(),
        format!("{{(type): '{{{{ {PLAIN} }}}}'}}"),
        format!("{{data: {{'{{{{ {PLAIN} }}}}': a}}}}"),
    ] {
        assert!(!of_secret(&format!("validate: {{pattern: {pattern}}}")).is_empty());
        assert!(!of_secret(&format!("validate: {{anyPattern: [{pattern}]}}")).is_empty());
    }
    assert_eq!(
        of_secret("validate: {assert: {object: {data: {key: a}, type: a}}}"),
        r#"object.data.key: Invalid value: #, object.type: Invalid value: "Opaque": Expected value: "a""#
    );
}

#[test]
fn an_error_keeps_its_step_and_a_cause_that_is_known_to_be_harmless() {
    let testing = |variable: &str| {
        format!(
            "validate: {{deny: {{conditions: [{{key: \"{{{{ {variable} }}}}\", operator: Equals, value: a}}]}}}}"
        )
    };
    let step = "failed to check deny conditions";
    let parsed = format!("time_to_cron({PLAIN})");
    assert_eq!(of_secret(&testing(&parsed)), format!("{step}: failed to resolve {parsed}: #"));
    assert_eq!(
        of_secret(&testing("request.object.data.other")),
        format!(
            "{step}: failed to resolve request.object.data.other: Unknown key \"other\" in path"
        )
    );
    let calling = |path: &str| {
        let both = format!("[{PLAIN}, it]");
        of_secret(&format!(
            "context: [{{name: it, apiCall: {{urlPath: '{path}'}}}}], {}",
            testing(&both)
        ))
    };
    assert!(calling("/fixed").ends_with("/fixed is down"));
    assert!(calling(&format!("/{{{{ {PLAIN} }}}}")).ends_with("it]: # | #"));
    let patch = format!(
        "mutate: {{patchesJson6902: '[{{op: replace, path: \"/{{{{ {PLAIN} }}}}\", value: 1}}]'}}"
    );
    assert_eq!(of_secret(&patch), "failed to patch resource: #");
    let generate = format!(
        "generate: {{apiVersion: v1, kind: '{{{{ {PLAIN} }}}}', namespace: a, name: a, data: {{}}}}"
    );
    assert_eq!(of_secret(&generate), "failed to generate: #");
    // A rule that reads no value says all.
    assert!(of_secret(&testing("time_to_cron(request.name)")).contains("login"));
}

#[test]
fn a_value_that_a_rule_copied_into_the_object_stays_masked() {
    let mut policy = document(&format!(
        "context: [{{name: it, {ONE}}}}}], mutate: {{patchStrategicMerge: {{metadata: {{labels: {{copy: '{{{{ it.data.key }}}}'}}}}}}}}"
    ));
    let mut later = document(
        "preconditions: [{key: a, operator: Equals, value: b, message: '{{ request.object.metadata.labels.copy }}'}], mutate: {patchStrategicMerge: {}}",
    );
    later["spec"]["rules"][0]["name"] = json!("later");
    policy["spec"]["rules"].as_array_mut().unwrap().push(later["spec"]["rules"][0].take());
    assert!(said(&policy, &sent(parse(POD))).contains("preconditions not met; #"));
}

#[test]
fn nothing_is_computed_twice_without_a_secret_in_reach() {
    let rule = format!(
        "context: [{{name: it, apiCall: {{urlPath: /version}}}}], {}",
        denial("{{ it.major }}")
    );
    let set = set(&document(&rule));
    let request = sent(parse(POD));
    let vault = Vault::default();
    let config = Config::default();
    let evaluation = Evaluation::new(&request, &vault, &config);
    assert_eq!(evaluation.validate(&set.select(Action::Validate, &request))[0].message, "1");
    assert_eq!((vault.0.get(), evaluation.exposure()), (1, Exposure::None));
}
