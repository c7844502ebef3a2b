//! A tenant's rules cannot make an answer late.

use std::time::{Duration, Instant};

use super::*;

#[test]
fn past_the_deadline_only_namespaced_rules_are_cut_short() {
    let cluster_wide =
        document("validate: {failureAction: Enforce, pattern: {metadata: {name: web}}}");
    let mut namespaced = cluster_wide.clone();
    namespaced["kind"] = "Policy".into();
    namespaced["metadata"]["namespace"] = "shop".into();
    let policies = [cluster_wide, namespaced].map(|it| Arc::new(Policy::compile(&it).unwrap()));
    let set = PolicySet::new(policies.into(), &[]);
    let request = create(POD);
    let config = Config::default();
    let verdicts = |left| {
        let deadline = Some(Instant::now() + left);
        let sequence = Sequence { deadline, ..Sequence::new(&NoLookups, &config) };
        let candidates = set.select_for(Rounds::Both, &request);
        let decision = sequence.admit(Rounds::Both, &request, &candidates);
        decision.validations.iter().map(|it| it.verdict).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(Duration::from_secs(3600)), [Verdict::Pass, Verdict::Pass]);
    assert_eq!(verdicts(Duration::ZERO), [Verdict::Pass, Verdict::Error]);
}

#[test]
fn a_tenants_rule_that_is_running_stops_at_the_deadline() {
    let mut policy = document(
        "validate: {failureAction: Enforce, cel: {expressions: [expression: 'lists.range(100000).all(i, i >= 0)']}}",
    );
    policy["kind"] = "Policy".into();
    policy["metadata"]["namespace"] = "shop".into();
    let set = set(&policy);
    let request = create(POD);
    let config = Config::default();
    // The first pause is before the rule, and the others are within it.
    let message = |left, wait| {
        let deadline = Some(Instant::now() + left);
        let sequence = Sequence { deadline, ..Sequence::new(&NoLookups, &config) };
        let candidates = set.select_for(Rounds::Both, &request);
        let mut waits = [Duration::ZERO, wait].into_iter();
        let hook = move || std::thread::sleep(waits.next().unwrap_or_default());
        let decision =
            expr::with_pauses(hook, || sequence.admit(Rounds::Both, &request, &candidates));
        (decision.validations[0].verdict, decision.validations[0].message.contains("time is up"))
    };
    assert_eq!(message(Duration::from_secs(3600), Duration::ZERO), (Verdict::Pass, false));
    assert_eq!(message(Duration::from_secs(1), Duration::from_secs(1)), (Verdict::Error, true));
}
