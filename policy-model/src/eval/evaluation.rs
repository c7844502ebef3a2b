//! One request, ready to be evaluated. The modules beside this one add a method for each action.

use serde_json::Value;

use crate::{
    lookup::config::Config,
    lookup::lookups::Lookups,
    policy::set::Candidate,
    resource::request::Request,
    runtime::{
        environment::Environment,
        secrets::Exposure,
        trace::Trace,
        view::{Meter, View},
    },
};

/// One request, with the look-ups that its rules share.
pub struct Evaluation<'r> {
    pub(super) env: Environment<'r>,
    pub(super) lookups: &'r dyn Lookups,
}

impl<'r> Evaluation<'r> {
    /// Prepares to evaluate rules against one request.
    pub fn new(request: &'r Request, lookups: &'r dyn Lookups, config: &'r Config) -> Self {
        Self { env: Environment::new(request, lookups, config), lookups }
    }

    /// The same, recording each rule's steps if there is a trace. No verdict changes.
    pub fn traced(self, trace: Option<&'r Trace>) -> Self {
        Self { env: self.env.traced(trace), ..self }
    }

    /// Whether any rule so far could read values of Secrets, which what it rendered may then hold.
    pub fn exposure(&self) -> Exposure {
        self.env.secrets.exposure()
    }

    /// Whether a look-up has failed, even if a `default` or an expression made up for it.
    pub fn is_guess(&self) -> bool {
        self.env.is_guess()
    }

    /// Why the first look-up failed that may succeed another time. Finding nothing is an answer.
    pub fn outage(&self) -> Option<&str> {
        self.env.outage()
    }

    /// Whether it has read anything but the request so far.
    pub fn has_looked_up(&self) -> bool {
        self.env.has_looked_up()
    }

    /// A rule's view of one state of the request's object.
    pub(super) fn view<'v>(
        &'v self,
        candidate: &Candidate<'v>,
        object: &'v Value,
        meter: &'v Meter,
    ) -> View<'v> {
        self.lookups.act_for(candidate.policy.principal.privilege);
        let given = self.lookups.given(candidate.policy.reference(), candidate.rule.name());
        View::new(&self.env, candidate.info(given), object, meter)
    }
}
