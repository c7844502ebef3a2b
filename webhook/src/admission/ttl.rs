//! Admits a TTL only from someone who may delete the object, or from a policy.

use cluster::{Access, Resource, Settings, object};
use jiff::SignedDuration;
use policy_model::{
    Action, Evaluation, Lookups, Request, selects,
    ttl::{self, Ttl},
};
use tokio::time::{Instant, timeout_at};

use super::{Admission, Answer, resources::is_exempt};

/// A rule that reads the clock ran earlier in this request, which lasts at most this long.
const SLACK: SignedDuration = SignedDuration::from_secs(60);

impl Admission {
    pub(super) async fn ttl(&self, request: &Request, deadline: Instant) -> Answer {
        // What cannot be read deletes nothing, and is judged when a later write mends it.
        let Ok(wanted) = Ttl::of_new(&request.object) else { return Answer::default() };
        if Ttl::of(request.old_object.get()).is_ok_and(|stored| !wanted.exceeds(&stored)) {
            return Answer::default();
        }
        let resource = doomed(request);
        let user = request.user_info.clone().unwrap_or_default();
        let namespace = request.namespace.as_str();
        let name = object::name(&request.object);
        let access = Access { verb: "delete", resource: &resource, namespace, name };
        let label = ttl::LABEL;
        let cause = match timeout_at(deadline, self.context.client.allows_user(&user, access)).await
        {
            Ok(Ok(true)) => return Answer::default(),
            Ok(Ok(false)) => format!("{} lacks it", user.username),
            Ok(Err(error)) => format!("it cannot be checked: {error}"),
            Err(_) => "the API server did not say in time who has it".into(),
        };
        if self
            .blocking
            .run(self.context.tenant(&request.namespace), deadline, || {
                self.is_set_by_policy(request, &wanted, deadline)
            })
            .await
        {
            return Answer::default();
        }
        let kind = [resource.plural.as_str(), &resource.group].join(".");
        let place = match request.home_namespace() {
            "" => String::new(),
            namespace => format!(" in the namespace {namespace}"),
        };
        Answer::deny(format_args!(
            "adding or shortening {label}, or widening its propagation policy, takes the right to \
             delete {} {name:?}{place}, and {cause}",
            kind.trim_end_matches('.'),
        ))
    }

    /// Whether the mutate rules give the object as much of a TTL when the requester asks for none.
    fn is_set_by_policy(&self, request: &Request, wanted: &Ttl, deadline: Instant) -> bool {
        let snapshot = self.policies.borrow().clone();
        let settings = self.context.settings.borrow().clone();
        let unasked = ttl::withdrawn(&request.object, request.old_object.get());
        let request = request.with_object(Some(&unasked));
        let lookups = self.session(&request, deadline);
        if is_exempt(&request, &settings, &lookups) || !is_sent(&request, &settings, &lookups) {
            return false;
        }
        let mut rules = snapshot.set.select(Action::Mutate, &request);
        rules.retain(|it| it.policy.settings().admission);
        let reads_clock = rules.iter().any(|it| it.rule.needs().clock);
        let slack = if reads_clock { SLACK } else { SignedDuration::ZERO };
        let mutated = Evaluation::new(&request, &lookups, &settings.engine).mutate(&rules).object;
        mutated.and_then(|object| Ttl::of_new(&object).ok()).is_some_and(|set| {
            let due = set.due.checked_sub(slack).unwrap_or(set.due);
            !wanted.exceeds(&Ttl { due, ..set })
        })
    }
}

/// The resource of the object that the label ends up on.
fn doomed(request: &Request) -> Resource {
    // A Binding's labels are copied to its Pod.
    let plural = if request.kind.is_core("Binding") { "pods" } else { &request.resource.resource };
    Resource {
        group: request.resource.group.clone(),
        version: request.resource.version.clone(),
        plural: plural.into(),
        // The deletion of a Namespace is authorized within that namespace too.
        namespaced: !request.namespace.is_empty(),
        ..Resource::default()
    }
}

/// Whether the operator's selectors let the request reach the mutate rules.
fn is_sent(request: &Request, settings: &Settings, lookups: &dyn Lookups) -> bool {
    let by_namespace = |selector| match request.home_namespace() {
        "" => !request.resource_kind().is_core("Namespace") || selects(selector, &request.object),
        name => lookups.namespace(name).is_ok_and(|namespace| selects(selector, &namespace)),
    };
    let by_object = |selector| selects(selector, &request.object);
    settings.webhooks.namespace_selector.as_ref().is_none_or(by_namespace)
        && settings.webhooks.object_selector.as_ref().is_none_or(by_object)
}
