//! `match` and `exclude`.

use super::*;

#[test]
fn each_criterion_selects() {
    let user = UserInfo {
        username: "system:serviceaccount:ci:bot".into(),
        groups: vec!["devs".into()],
        ..UserInfo::default()
    };
    let roles = Roles { roles: vec!["shop:editor".into()], cluster_roles: vec!["view".into()] };
    let request = Request { user_info: Some(user), roles: Some(roles), ..create(POD) };
    for (matches, misses) in [
        ("resources: {names: [w*]}", "resources: {names: [db]}"),
        ("resources: {namespaces: [sh?p]}", "resources: {namespaces: [lab]}"),
        ("resources: {operations: [CREATE]}", "resources: {operations: [UPDATE]}"),
        (
            "resources: {selector: {matchLabels: {'a*': '*'}}}",
            "resources: {selector: {matchLabels: {app: db}}}",
        ),
        (
            "resources: {selector: {matchExpressions: [{key: tier, operator: NotIn, values: [a]}]}}",
            "resources: {selector: {matchExpressions: [{key: app, operator: DoesNotExist}]}}",
        ),
        (
            "subjects: [{kind: ServiceAccount, namespace: ci, name: '*'}]",
            "subjects: [{kind: User, name: ann}]",
        ),
        ("subjects: [{kind: Group, name: devs}]", "subjects: [{kind: Group, name: ops}]"),
        ("roles: ['shop:editor']", "roles: ['lab:editor']"),
        ("clusterRoles: [view]", "clusterRoles: [admin]"),
    ] {
        for (filter, selected) in [(matches, true), (misses, false)] {
            let included = format!(
                "match: {{all: [{{resources: {{kinds: [Pod]}}}}, {{{filter}}}]}}, validate: {{deny: {{}}}}"
            );
            assert_eq!(verdict(&included, &request).is_some(), selected, "match {filter}");
            let excluded = format!("exclude: {{{filter}}}, validate: {{deny: {{}}}}");
            assert_eq!(verdict(&excluded, &request).is_none(), selected, "exclude {filter}");
        }
    }
}

#[test]
fn a_pod_rule_sees_ephemeral_containers_but_no_other_subresource() {
    let to = |subresource: &str| Request {
        operation: Operation::Update,
        sub_resource: subresource.into(),
        ..create(POD)
    };
    assert!(verdict("validate: {deny: {}}", &to("ephemeralcontainers")).is_some());
    assert!(verdict("validate: {deny: {}}", &to("status")).is_none());
}

#[test]
fn a_namespace_that_cannot_be_read_is_an_error_and_not_a_miss() {
    struct Broken;
    impl Lookups for Broken {
        fn namespace(&self, _: &str) -> Result<Arc<Value>, LookupError> {
            Err(LookupError::Failed("refused".into()))
        }
    }
    let rule = "match: {resources: {kinds: [Pod], namespaceSelector: {matchLabels: {a: b}}}}, validate: {deny: {}}";
    let (set, request, config) = (set(&document(rule)), create(POD), Config::default());
    let outcomes = Evaluation::new(&request, &Broken, &config)
        .validate(&set.select(Action::Validate, &request));
    assert_eq!(outcomes[0].verdict, Verdict::Error);
}
