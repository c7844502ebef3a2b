//! The subresources that change a Pod's spec, through which a rule for Pods could be slipped past.

use expr::wildcard;

use crate::{Action, KindSelector, Operation, Request, Rule};

/// Whether the selector is for the very resource or subresource that the request names.
pub(super) fn names_request(kinds: &KindSelector, request: &Request) -> bool {
    let own_kind = Some(&request.kind).filter(|_| kinds.resource == "*");
    wildcard::matches(&kinds.resource, &request.resource.resource)
        && kinds.selects_parts(request.resource_kind(), &request.sub_resource, own_kind)
}

/// Whether the selector is for the resource whose subresource the request names.
pub(super) fn names_parent(kinds: &KindSelector, request: &Request) -> bool {
    wildcard::matches(&kinds.resource, &request.resource.resource)
        && kinds.selects_parts(request.resource_kind(), "", None)
}

impl Rule {
    /// Whether the rule judges Pods and meets this request only because it changes one's spec.
    /// A rule that names the subresource judges it like any other request.
    pub(crate) fn reaches_by_subresource(&self, request: &Request) -> bool {
        self.pod_operations(request).next().is_some()
    }

    /// Whether such a request stands for this operation on the Pod.
    pub(crate) fn stands_for(&self, request: &Request, operation: Operation) -> bool {
        self.pod_operations(request).any(|it| it == operation)
    }

    /// The operations on the Pod itself that such a request stands for under this rule. One for
    /// CREATE alone counts, since its author took a Pod's spec to be fixed from then on.
    pub(super) fn pod_operations(&self, request: &Request) -> impl Iterator<Item = Operation> {
        let changes_what_it_judges = match request.sub_resource.as_str() {
            "ephemeralcontainers" => {
                matches!(self.action(), Action::Validate | Action::VerifyImages)
            }
            "resize" => self.action() == Action::Validate,
            _ => false,
        };
        let reaches = changes_what_it_judges
            && request.operation == Operation::Update
            && request.resource_kind().is_core("Pod")
            && !self.interests.iter().any(|it| {
                it.operations.contains(&Operation::Update) && names_request(&it.kinds, request)
            });
        [Operation::Update, Operation::Create].into_iter().filter(move |operation| {
            reaches
                && (self.interests.iter())
                    .any(|it| it.operations.contains(operation) && names_parent(&it.kinds, request))
        })
    }
}
