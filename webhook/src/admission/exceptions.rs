//! Admits exceptions.

use policy_model::{Exception, Operation, Request, Standing};
use tokio::time::Instant;

use super::{Admission, Answer, policies::is_leaving};

impl Admission {
    pub(super) async fn exception(&self, request: &Request, deadline: Instant) -> Answer {
        if is_leaving(request) {
            return Answer::default();
        }
        let configured = self.context.exception_namespace();
        let exception = match Exception::compile_under(&request.object, configured) {
            Ok(exception) => exception,
            Err(invalid) => return Answer::deny(invalid),
        };
        if let Err(invalid) = exception.check_calls(&self.context.settings.borrow().engine) {
            return Answer::deny(invalid);
        }
        let snapshot = self.all.stored().borrow().clone();
        let tenants = snapshot.exceptions.iter().filter(|it| it.is_tenants);
        if request.operation == Operation::Create
            && !exception.has_room(tenants.map(|it| it.reference.namespace.as_str()))
        {
            return Answer::deny(format_args!("{}: delete one first", Standing::OverLimit));
        }
        let warning = match snapshot.set.standing(&exception) {
            Standing::Everywhere | Standing::OwnNamespace(None) => None,
            // Lint says which name it is.
            Standing::NoPolicy if exception.tenant().is_none() => None,
            Standing::OwnNamespace(Some(but)) => Some(but.to_string()),
            idle => Some(format!("the PolicyException has no effect: {idle}")),
        };
        let known = snapshot.set.policies().iter().filter(|it| exception.sees(it)).cloned();
        match self.lint(request, None, known.collect(), deadline).await {
            Ok(findings) => Answer {
                warnings: warning.into_iter().chain(findings).collect(),
                ..Answer::default()
            },
            Err(refusal) => Answer::deny(refusal),
        }
    }
}
