//! The table of the kinds of policy and exception, and the front end that each has.

use serde_json::Value;

use crate::{
    policy::kind::{PolicyKind, Rounds, StatusShape, Webhooks, Wording},
    resource::kinds::Gvk,
};

/// The front end that compiles a kind, in the order of evaluation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Form {
    Rules,
    Cleanup,
    Validating,
    ImageValidating,
    Mutating,
    Generating,
    Deleting,
    Native,
    Exception,
    CelException,
}

impl Form {
    const ALL: [Self; 10] = [
        Self::Rules,
        Self::Cleanup,
        Self::Validating,
        Self::ImageValidating,
        Self::Mutating,
        Self::Generating,
        Self::Deleting,
        Self::Native,
        Self::Exception,
        Self::CelException,
    ];

    pub fn of(kind: &PolicyKind) -> Option<Self> {
        Self::ALL.into_iter().find(|form| *form as u8 == kind.rank)
    }
}

/// Whether objects of this kind are policies that Kanon enforces.
pub(super) fn is_policy(gvk: &Gvk) -> bool {
    PolicyKind::ALL.iter().any(|it| it.group == gvk.group && it.kind == gvk.kind)
}

impl PolicyKind {
    /// Every kind of policy that Kanon enforces.
    pub const ALL: &[Self] = &[
        Self::kyverno(Form::Rules, "v1", "ClusterPolicy", "clusterpolicies"),
        Self::kyverno(Form::Rules, "v1", "Policy", "policies").in_namespaces(),
        Self::kyverno(Form::Cleanup, "v2", "ClusterCleanupPolicy", "clustercleanuppolicies"),
        Self::kyverno(Form::Cleanup, "v2", "CleanupPolicy", "cleanuppolicies").in_namespaces(),
        Self::cel(Form::Validating, "ValidatingPolicy", "validatingpolicies", "vpol"),
        Self::cel(
            Form::Validating,
            "NamespacedValidatingPolicy",
            "namespacedvalidatingpolicies",
            "nvpol",
        )
        .in_namespaces(),
        Self::cel(
            Form::ImageValidating,
            "ImageValidatingPolicy",
            "imagevalidatingpolicies",
            "ivpol",
        ),
        Self::cel(
            Form::ImageValidating,
            "NamespacedImageValidatingPolicy",
            "namespacedimagevalidatingpolicies",
            "nivpol",
        )
        .in_namespaces(),
        Self::cel(Form::Mutating, "MutatingPolicy", "mutatingpolicies", "mpol"),
        Self::cel(
            Form::Mutating,
            "NamespacedMutatingPolicy",
            "namespacedmutatingpolicies",
            "nmpol",
        )
        .in_namespaces(),
        Self::cel(Form::Generating, "GeneratingPolicy", "generatingpolicies", "gpol"),
        Self::cel(
            Form::Generating,
            "NamespacedGeneratingPolicy",
            "namespacedgeneratingpolicies",
            "ngpol",
        )
        .in_namespaces(),
        Self::cel(Form::Deleting, "DeletingPolicy", "deletingpolicies", "dpol"),
        Self::cel(
            Form::Deleting,
            "NamespacedDeletingPolicy",
            "namespaceddeletingpolicies",
            "ndpol",
        )
        .in_namespaces(),
    ];

    /// Kubernetes' own kinds of policy, for [`Policy::compile_native`](crate::Policy::compile_native).
    pub const NATIVE: &[Self] = &[
        Self::native("v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", "vap"),
        Self::native("v1beta1", "MutatingAdmissionPolicy", "mutatingadmissionpolicies", "map"),
    ];

    /// Every kind of exception.
    pub const EXCEPTIONS: &[Self] = &[
        Self::kyverno(Form::Exception, "v2", "PolicyException", "policyexceptions").in_namespaces(),
        Self::cel(Form::CelException, "PolicyException", "policyexceptions", "polex")
            .in_namespaces(),
    ];

    const fn kyverno(
        form: Form,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        let scheduled = matches!(form, Form::Cleanup | Form::Deleting);
        Self {
            rank: form as u8,
            group: "kyverno.io",
            version,
            kind,
            plural,
            namespaced: false,
            scheduled,
            family: "",
            source: "kyverno",
            metric: "policy",
            webhooks: Webhooks::Shared,
            wording: Wording::ByRule,
            status: StatusShape::Conditions,
            has_native_conditions: true,
            triggers_on_own_namespace: false,
        }
    }

    const fn cel(
        form: Form,
        kind: &'static str,
        plural: &'static str,
        family: &'static str,
    ) -> Self {
        let source = match form {
            Form::ImageValidating => "KyvernoImageValidatingPolicy",
            Form::Mutating => "KyvernoMutatingPolicy",
            Form::Generating => "KyvernoGeneratingPolicy",
            Form::Deleting => "KyvernoDeletingPolicy",
            _ => "KyvernoValidatingPolicy",
        };
        let metric = match form {
            Form::Validating => "validating_policy",
            Form::ImageValidating => "image_validating_policy",
            Form::Mutating => "mutating_policy",
            Form::Generating => "generating_policy",
            Form::Deleting => "deleting_controller",
            _ => "policy",
        };
        let rounds = match form {
            Form::ImageValidating => Rounds::Both,
            Form::Mutating => Rounds::Mutating,
            _ => Rounds::Validating,
        };
        Self {
            group: "policies.kyverno.io",
            family,
            source,
            metric,
            webhooks: Webhooks::Named(rounds),
            wording: Wording::ByPolicy,
            status: StatusShape::ConditionStatus,
            has_native_conditions: false,
            triggers_on_own_namespace: true,
            ..Self::kyverno(form, "v1beta1", kind, plural)
        }
    }

    const fn native(
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
        family: &'static str,
    ) -> Self {
        Self {
            group: "admissionregistration.k8s.io",
            version,
            source: kind,
            ..Self::cel(Form::Native, kind, plural, family)
        }
    }

    const fn in_namespaces(self) -> Self {
        Self { namespaced: true, ..self }
    }

    /// The kind of policy that an UpdateRequest of Kyverno's is for, by its `requestType`.
    pub fn of_update_request(request_type: &str, namespace: &str) -> &'static str {
        match (request_type, !namespace.is_empty()) {
            ("cel-generate", false) => "GeneratingPolicy",
            ("cel-generate", true) => "NamespacedGeneratingPolicy",
            ("cel-mutate", false) => "MutatingPolicy",
            ("cel-mutate", true) => "NamespacedMutatingPolicy",
            (_, false) => "ClusterPolicy",
            (_, true) => "Policy",
        }
    }

    /// The kind among `kinds` that a document has.
    pub fn of(kinds: &'static [Self], document: &Value) -> Option<&'static Self> {
        let gvk = Gvk::of(document);
        kinds.iter().find(|kind| kind.group == gvk.group && kind.kind == gvk.kind)
    }
}
