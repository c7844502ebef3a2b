//! What generate rules render, and the reach of a namespaced policy.

use super::*;

/// Has every object that is asked for.
struct Everything;

impl Lookups for Everything {
    fn get(&self, _: &Served, namespace: &str, name: &str) -> Result<Option<Value>, LookupError> {
        let metadata = json!({ "name": name, "namespace": namespace, "uid": "u", "ownerReferences": [{}], "labels": { "a": "b" } });
        Ok(Some(
            json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": { "k": "dg==" } }),
        ))
    }

    fn config_map(&self, _: &str, _: &str) -> Result<Arc<Value>, LookupError> {
        Ok(Arc::new(json!({})))
    }

    fn api_call(&self, _: &ApiCall<'_>) -> Result<Packed, LookupError> {
        Ok(json!({}).into())
    }
}

fn generated(policy: &Value) -> (Verdict, Vec<Value>) {
    let set = set(policy);
    let request = create(POD);
    let config = Config::default();
    let generation = Evaluation::new(&request, &Everything, &config)
        .generate(&set.select(Action::Generate, &request)[0])
        .unwrap();
    (generation.outcome.verdict, generation.objects.into_iter().map(|it| it.object).collect())
}

#[test]
fn a_clone_takes_content_but_no_identity() {
    let rule = "generate: {apiVersion: v1, kind: Secret, namespace: shop, name: copy, clone: {namespace: vault, name: key}}";
    let expected = parse(
        "{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: copy, labels: {a: b}}, data: {k: dg==}}",
    );
    assert_eq!(generated(&document(rule)), (Verdict::Pass, vec![expected]));
}

#[test]
fn a_precondition_on_an_absent_key_is_false() {
    let rule =
        "preconditions: [{key: '{{ request.object.status.ip }}', operator: NotEquals, value: ''}],
        generate: {apiVersion: v1, kind: Secret, namespace: shop, name: x}";
    assert_eq!(generated(&document(rule)), (Verdict::Skip, vec![]));
}

#[test]
fn a_namespaced_policy_stays_in_its_namespace_whatever_its_variables_say() {
    let secret = "apiVersion: v1, kind: Secret, name: x";
    let reading = |entry: &str| {
        format!(
            "context: [{{name: found, {entry}}}], generate: {{{secret}, namespace: shop, data: '{{{{ found }}}}'}}"
        )
    };
    for rule in [
        format!("generate: {{{secret}, namespace: PLACE}}"),
        format!("generate: {{{secret}, namespace: shop, clone: {{namespace: PLACE, name: key}}}}"),
        reading("configMap: {namespace: PLACE, name: c}"),
        reading("apiCall: {urlPath: /api/v1/namespaces/PLACE/secrets}"),
    ] {
        for (place, expected) in
            [("shop", Verdict::Pass), ("vault", Verdict::Error), ("shop/../vault", Verdict::Error)]
        {
            let mut policy: Value = serde_json::from_str(
                &document(&rule).to_string().replace("PLACE", &format!("{{{{ '{place}' }}}}")),
            )
            .unwrap();
            (policy["kind"], policy["metadata"]["namespace"]) = (json!("Policy"), json!("shop"));
            assert_eq!(generated(&policy).0, expected, "{rule} in {place}");
        }
    }
}

#[test]
fn a_name_that_comes_from_a_secrets_value_is_known_as_such() {
    let request = create(
        "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop}, data: {pw: WnE3}}",
    );
    for (name, is_secret) in
        [("{{ base64_decode(request.object.data.pw) }}", true), ("of-{{ request.name }}", false)]
    {
        let set = set(&document(&format!(
            "match: {{resources: {{kinds: [Secret]}}}}, generate: {{apiVersion: v1, kind: ConfigMap, namespace: shop,
             name: '{name}', data: {{data: {{pw: '{{{{ request.object.data.pw }}}}'}}}}}}"
        )));
        let config = Config::default();
        let made =
            Evaluation::new(&request, &NoLookups, &config).generate(&set.rule(0).unwrap()).unwrap();
        assert_eq!((made.objects.len(), made.has_secret_names), (1, is_secret), "{name}");
        assert_eq!(made.outcome.properties["generated-resources"] == MASK, is_secret);
    }
}

#[test]
fn an_escaped_reference_loses_its_backslash_in_data() {
    let rule = r"generate: {apiVersion: v1, kind: ConfigMap, namespace: shop, name: c, data: {data: {pattern: '\$(A)', b: $(B)}}}";
    assert_eq!(generated(&document(rule)).1[0]["data"], json!({"pattern": "$(A)", "b": "$(B)"}));
}
