//! Which stored objects a mutate-existing rule finds, and through which subresource it writes them.

use super::*;

/// Has `web`, which is labelled, and `db` of every kind.
struct Store;

impl Lookups for Store {
    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        Ok(served(kinds))
    }

    fn get(&self, kind: &Served, _: &str, name: &str) -> Result<Option<Value>, LookupError> {
        let gvk = kind.subresource_kind.as_ref().unwrap_or(&kind.gvk);
        let mut metadata = json!({"namespace": "shop", "name": name, "uid": name});
        if name == "web" && gvk.kind != "Scale" {
            metadata["labels"] = json!({"app": "web"});
        }
        let object = json!({"apiVersion": gvk.api_version(), "kind": gvk.kind, "metadata": metadata, "spec": {}});
        Ok(matches!(name, "web" | "db").then_some(object))
    }

    fn list(&self, kind: &Served, _: &str, _: &str) -> Result<Arc<[Packed]>, LookupError> {
        assert_eq!(kind.subresource, "", "a subresource cannot be listed");
        Ok(["db", "web"]
            .iter()
            .filter_map(|name| self.get(kind, "", name).unwrap())
            .map(Packed::from)
            .collect())
    }
}

/// Each write, as its path and the kind that is sent.
fn writes(policy: &Value) -> Vec<String> {
    let set = set(policy);
    let request = create(POD);
    let config = Config::default();
    let rule = set.select(Action::MutateExisting, &request)[0];
    let mutations = Evaluation::new(&request, &Store, &config).mutate_existing(&rule).into_iter();
    let write = |TargetMutation { outcome, target }| {
        assert_eq!(outcome.verdict, Verdict::Pass, "{}", outcome.message);
        let Target { kind, mutated, .. } = target.unwrap();
        let sent = ObjectRef::of(&mutated.unwrap().unpack());
        format!("{}/{}/{} {}", kind.plural, sent.name, kind.subresource, sent.kind)
    };
    mutations.map(write).collect()
}

fn mutating(kind: &str, targets: &str) -> Value {
    let spec = format!(
        "matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}}]}},
         evaluation: {{mutateExisting: {{enabled: true}}}}, targetMatchConstraints: {{{targets}}},
         mutations: [{{patchType: JSONPatch, jsonPatch: {{expression: \"[JSONPatch{{op: 'add', path: '/spec/a', value: 1}}]\"}}}}]"
    );
    of_kind(kind, &spec)
}

#[test]
fn a_listed_target_may_be_a_subresource() {
    for (target, expected) in [
        ("apiVersion: v1, kind: Pod/resize, name: web", "pods/web/resize Pod"),
        ("apiVersion: v1, kind: Pod/resize, name: 'w*'", "pods/web/resize Pod"),
        (
            "apiVersion: apps/v1, kind: Deployment/scale, selector: {matchLabels: {app: web}}",
            "deployments/web/scale Scale",
        ),
    ] {
        let rule = format!(
            "mutate: {{targets: [{{namespace: shop, {target}}}], patchStrategicMerge: {{spec: {{a: 1}}}}}}"
        );
        assert_eq!(writes(&document(&rule)), [expected]);
    }
}

#[test]
fn a_selected_target_is_written_through_the_subresource_that_is_named() {
    let rules = |resource| {
        format!(
            "resourceRules: [{{apiGroups: ['', apps], apiVersions: [v1, v2], resources: [{resource}]}}]"
        )
    };
    let get = |resource| format!("expression: \"resource.Get({resource}, 'shop', 'web')\"");
    let web = "objectSelector: {matchLabels: {app: web}}";
    let pods = "expression: \"resource.List('v1', 'pods', 'shop')\"";
    let resize = "pods/web/resize Pod";
    let scale = "deployments/web/scale Scale";
    for (targets, expected) in [
        (format!("{web}, {}", rules("pods/resize")), resize),
        (format!("{web}, {}", rules("deployments/scale")), scale),
        (format!("{web}, {pods}, {}", rules("pods/resize")), resize),
        (format!("expression: object, {}", rules("pods/resize")), resize),
        (format!("{}, {}", get("'apps/v1', 'deployments'"), rules("deployments/scale")), scale),
        (
            format!("{}, {}", get("'apps/v1', 'deployments/scale'"), rules("deployments/scale")),
            scale,
        ),
        (format!("{}, {}", get("'v1', 'pods'"), rules("pods/resize, pods")), "pods/web/ Pod"),
        (get("'v1', 'pods/resize'"), resize),
        (get("'apps/v1', 'deployments/scale'"), scale),
    ] {
        assert_eq!(writes(&mutating("MutatingPolicy", &targets)), [expected], "{targets}");
    }
    let elsewhere = format!("{}, {}", get("'v1', 'secrets'"), rules("pods/resize"));
    assert!(writes(&mutating("MutatingPolicy", &elsewhere)).is_empty());
}

#[test]
fn a_target_is_mutated_once_and_a_named_one_may_be_absent() {
    let rule = |names| {
        format!(
            "{{apiGroups: [''], apiVersions: [v1], resources: [pods], resourceNames: [{names}]}}"
        )
    };
    let targets = format!("resourceRules: [{}, {}]", rule("web, gone"), rule("'w*'"));
    assert_eq!(writes(&mutating("NamespacedMutatingPolicy", &targets)), ["pods/web/ Pod"]);
}

/// Has ten ConfigMaps of 1,000 bytes each, no two alike.
struct Maps;

impl Lookups for Maps {
    fn served(&self, kinds: &KindSelector) -> Result<Vec<Served>, LookupError> {
        Ok(served(kinds))
    }

    fn list(&self, _: &Served, _: &str, _: &str) -> Result<Arc<[Packed]>, LookupError> {
        let map = |number: u8| {
            let name = number.to_string();
            let metadata = json!({"namespace": "shop", "name": name});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "spec": {}, "text": name.repeat(1000)})
        };
        Ok((0..10).map(map).map(Packed::from).collect())
    }
}

#[test]
fn targets_past_the_limit_are_an_error_and_the_earlier_ones_are_mutated() {
    let targets = "resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps]}]";
    let set = set(&mutating("MutatingPolicy", targets));
    let request = create(POD);
    let config = Config { max_lookup_bytes: 8000, ..Config::default() };
    let rule = set.select(Action::MutateExisting, &request)[0];
    let mut mutations = Evaluation::new(&request, &Maps, &config).mutate_existing(&rule);
    let last = mutations.pop().unwrap().outcome;
    assert!(last.message.contains("the mutated targets may take at most 8000"), "{}", last.message);
    assert!((1..10).contains(&mutations.len()));
    assert!(mutations.iter().all(|it| it.outcome.verdict == Verdict::Pass));
}

#[test]
fn parameters_past_the_limit_are_an_error() {
    let set = set(&document(
        "match: {resources: {kinds: [Pod]}}, validate: {cel: {paramKind: {apiVersion: v1, kind: ConfigMap},
         paramRef: {selector: {}, namespace: shop, parameterNotFoundAction: Deny}, expressions: [{expression: 'true'}]}}",
    ));
    let request = create(POD);
    for (max_lookup_bytes, verdict) in [(200_000, Verdict::Pass), (40_000, Verdict::Error)] {
        let config = Config { max_lookup_bytes, ..Config::default() };
        let outcomes =
            Evaluation::new(&request, &Maps, &config).audit(&set.select_audits(&request));
        assert_eq!(outcomes[0].verdict, verdict, "{}", outcomes[0].message);
    }
}
