//! Which failed look-ups are worth another try.

use super::*;

struct Failing(LookupError);

impl Lookups for Failing {
    fn config_map(&self, _: &str, _: &str) -> Result<Arc<Value>, LookupError> {
        Err(self.0.clone())
    }

    fn api_call(&self, _: &ApiCall<'_>) -> Result<Packed, LookupError> {
        Err(self.0.clone())
    }
}

#[test]
fn finding_nothing_is_no_outage() {
    let set = set(&document("context: [{name: limits, configMap: {name: limits}}],
         validate: {deny: {conditions: [{key: '{{ limits.data.on }}', operator: Equals, value: x}]}}"));
    let request = create(POD);
    let config = Config::default();
    for (error, is_outage) in [
        (LookupError::NotFound("there is none".into()), false),
        (LookupError::Failed("configmaps \"limits\" not found".into()), false),
        (LookupError::Failed("connection refused".into()), true),
    ] {
        let lookups = Failing(error.clone());
        let evaluation = Evaluation::new(&request, &lookups, &config);
        let outcomes = evaluation.validate(&set.select(Action::Validate, &request));
        assert_eq!(outcomes[0].verdict, Verdict::Error, "{error}");
        assert!(evaluation.is_guess(), "{error}");
        assert_eq!(evaluation.outage().is_some(), is_outage, "{error}");
    }
}

#[test]
fn no_default_stands_in_for_a_reply_that_there_is_no_memory_for() {
    let set = set(&document(
        "context: [{name: taken, apiCall: {urlPath: /api/v1/services, default: 0}}],
         validate: {deny: {conditions: [{key: '{{ taken }}', operator: NotEquals, value: 0}]}}",
    ));
    let request = create(POD);
    let config = Config::default();
    let verdict = |error| {
        let lookups = Failing(error);
        let evaluation = Evaluation::new(&request, &lookups, &config);
        evaluation.validate(&set.select(Action::Validate, &request))[0].verdict
    };
    assert_eq!(verdict(LookupError::Failed("connection refused".into())), Verdict::Pass);
    assert_eq!(verdict(LookupError::TooLarge("no room".into())), Verdict::Error);
}
