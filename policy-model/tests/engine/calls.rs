//! Who may call services, and which registries a policy names.

use std::cell::RefCell;

use policy_model::image_call::{ImageCall, ImageFault};

use super::*;

const REFUSED: &str = "not allowed in namespaced policies";
const PODS: &str = "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}";

/// Notes each call that would leave.
#[derive(Default)]
struct Outside(RefCell<Vec<String>>);

impl Outside {
    fn note<E>(&self, call: String) -> Result<Value, E> {
        self.0.borrow_mut().push(call);
        Ok(json!({"ok": true}))
    }
}

impl Lookups for Outside {
    fn api_call(&self, call: &ApiCall<'_>) -> Result<Packed, LookupError> {
        self.note(call.path.into()).map(Packed::from)
    }

    fn get(&self, kind: &Served, _: &str, _: &str) -> Result<Option<Value>, LookupError> {
        self.note(kind.subresource.clone()).map(Some)
    }

    fn service_call(&self, call: &ServiceCall<'_>) -> Result<Value, LookupError> {
        self.note(format!("{:?}", call.privilege))
    }

    fn image(&self, call: &ImageCall) -> Result<Value, ImageFault> {
        self.note(format!("{:?} {}", call.login.privilege, call.named.join(" ")))
    }
}

fn config(http_in_namespaced_policies: bool) -> Config {
    Config { http_in_namespaced_policies, ..Config::default() }
}

/// The calls that judging a Pod makes, and the message.
fn calls(set: &PolicySet, config: &Config) -> (Vec<String>, String) {
    let request = sent(parse(POD));
    let outside = Outside::default();
    let candidates = set.select_for(Rounds::Validating, &request);
    let outcomes = Evaluation::new(&request, &outside, config).validate(&candidates);
    (outside.0.take(), format!("{} {:?}", outcomes[0].message, outcomes[0].properties))
}

fn namespaced(mut policy: Value) -> Value {
    policy["kind"] = json!("Policy");
    policy["metadata"]["namespace"] = json!("shop");
    policy
}

fn reading(entry: &str) -> Value {
    document(&format!(
        "context: [{{name: it, {entry}}}], validate: {{deny: {{conditions: [{{key: '{{{{ it.ok }}}}', operator: Equals, value: false}}]}}}}"
    ))
}

fn in_cel(expression: &str) -> Value {
    of_kind(
        "NamespacedValidatingPolicy",
        &format!("{PODS}, validations: [{{expression: \"{expression}\"}}]"),
    )
}

#[test]
fn every_way_to_a_service_is_closed_to_a_tenant_until_the_flag_opens_it() {
    let tuf = format!(
        "{PODS}, attestors: [{{name: a, cosign: {{keyless: {{identities: [{{issuer: i, subject: s}}]}}, tuf: {{mirror: 'http://a.test'}}}}}}],
         validations: [{{expression: \"verifyImageSignatures('a@sha256:{}', [attestors.a]) > 0\"}}]",
        "0".repeat(64)
    );
    let path = |path: &str| namespaced(reading(&format!("apiCall: {{urlPath: \"{path}\"}}")));
    for (policy, is_plain_to_see) in [
        (namespaced(reading("apiCall: {service: {url: 'http://a.test'}}")), true),
        (path("/api/v1/namespaces/shop/services/a:80/proxy/x"), true),
        (path("api/v1/namespaces/shop/pods/a//proxy?x"), true),
        (path("/api/v1/namespaces/shop/pods/a/{{ 'proxy' }}"), false),
        (in_cel("http.Get('http://a.test').ok"), true),
        (in_cel("http.Client('').Post('http://a.test', {}).ok"), true),
        (in_cel("resource.Get('v1', 'services/proxy', 'a').ok"), true),
        (in_cel("resource.Get('v1', 'services/' + 'proxy', 'a').ok"), false),
        (of_kind("NamespacedImageValidatingPolicy", &tuf), true),
    ] {
        let set = set(&policy);
        let refusal = set.policies()[0].check_calls(&config(false)).err();
        assert_eq!(
            refusal.is_some_and(|it| it.cause.contains(REFUSED)),
            is_plain_to_see,
            "{policy}"
        );
        let (made, message) = calls(&set, &config(false));
        assert!(made.is_empty() && message.contains(REFUSED), "{policy}: {made:?} {message}");

        assert_eq!(set.policies()[0].check_calls(&config(true)), Ok(()));
        let (made, _) = calls(&set, &config(true));
        assert!(!made.is_empty() && !made.concat().contains("Cluster"), "{policy}: {made:?}");
    }
    assert_eq!(calls(&set(&path("/api/v1/namespaces/shop/pods/proxy")), &config(false)).0.len(), 1);
}

#[test]
fn a_cleanup_policy_is_a_tenants_too() {
    let check = |kind: &str| {
        let policy = parse(&format!(
            "{{apiVersion: kyverno.io/v2, kind: {kind}, metadata: {{name: p, namespace: shop}}, spec: {{schedule: '* * * * *',
              match: {{any: [resources: {{kinds: [Pod]}}]}}, context: [{{name: it, apiCall: {{service: {{url: 'http://a.test'}}}}}}]}}}}"
        ));
        Policy::compile(&policy).unwrap().check_calls(&config(false))
    };
    assert!(check("CleanupPolicy").unwrap_err().cause.contains(REFUSED));
    assert_eq!(check("ClusterCleanupPolicy"), Ok(()));
}

#[test]
fn an_exception_does_not_call_with_the_rights_of_its_policy() {
    let policy =
        Arc::new(Policy::compile(&cel_policy("validations: [{expression: 'false'}]")).unwrap());
    let exception = of_kind(
        "PolicyException",
        "policyRefs: [{name: p, kind: ValidatingPolicy}], matchConditions: [{name: c, expression: \"http.Get('http://a.test').ok\"}]",
    );
    let exception = Arc::new(Exception::compile(&exception).unwrap());
    assert!(exception.check_calls(&config(false)).is_err());
    let set = PolicySet::new(vec![policy], &[exception]);
    assert_eq!(calls(&set, &config(false)).0, [""; 0]);
    assert_eq!(calls(&set, &config(true)).0, ["Tenant"]);
}

#[test]
fn only_the_plain_text_of_a_cluster_wide_policy_names_a_registry() {
    let verifying = document(
        "verifyImages: [{imageReferences: ['reg.example/*', '*.test/a', '{{ request.name }}/a'], skipImageReferences: ['skipped.test/*'],
          attestors: [entries: [{repository: 'localhost:5000/signatures', keys: {secret: {namespace: shop, name: k}}}]]}]",
    );
    let first = |policy: &Value| calls(&set(policy), &config(false)).0.remove(0);
    assert_eq!(first(&verifying), "Cluster localhost:5000 reg.example");
    assert_eq!(first(&namespaced(verifying)), "Tenant ");
    let reads = "validations: [{expression: \"image.GetMetadata('localhost:5000/a').ok\"}]";
    assert_eq!(first(&cel_policy(reads)), "Cluster localhost:5000");
}
