//! The webhook's steps from a body to its answer, without the server around them.
#![no_main]

#[expect(dead_code, reason = "only the server logs an answer")]
#[path = "../../../webhook/src/admission/answer.rs"]
mod answer;
#[path = "../../../webhook/src/admission/denial.rs"]
mod denial;
#[path = "../../../webhook/src/admission/managed_fields.rs"]
mod managed_fields;
#[path = "../../../webhook/src/admission/request.rs"]
mod request;

use std::sync::LazyLock;

use policy_model::*;

static POLICIES: LazyLock<PolicySet> = LazyLock::new(|| {
    let parts = expr::yaml::split_documents(include_str!("../policies.yaml"));
    let compile = |(_, text): &(_, &str)| Policy::compile(&expr::yaml::from_str(text).ok()?).ok();
    let policies: Vec<_> = parts.iter().filter_map(compile).map(Into::into).collect();
    assert_eq!(policies.len(), parts.len(), "a policy does not compile");
    PolicySet::new(policies, &[])
});

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let Ok(lean) = request::read(body) else { return };
    let Ok(request) = lean.whole() else { return };
    let config = Config::default();
    let subject = cluster::outcomes::subject(&request);
    let evaluation = Evaluation::new(&request, &NoLookups, &config);
    let mutation = evaluation.mutate(&POLICIES.select(Action::Mutate, &request));
    let outcomes = evaluation.validate(&POLICIES.select(Action::Validate, &request));
    let answer = answer::Answer {
        patch: serde_json::to_string(&mutation.patch(&request.object)).ok(),
        warnings: (mutation.outcomes.iter().map(denial::of_mutation))
            .chain([denial::of_policies(outcomes.iter())])
            .collect(),
        ..answer::Answer::deny(denial::of_validation(&subject, outcomes.iter()))
    };
    assert!(serde_json::from_slice::<serde_json::Value>(&answer.encode(&request.uid)).is_ok());
});
