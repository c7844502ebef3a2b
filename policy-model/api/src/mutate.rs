//! The `mutate` action.

use serde_json::Value;

use crate::{AnyAllConditions, ContextEntry, LabelSelector};

objects! {
    /// A change to the resource or, with targets, to other stored ones.
    pub struct Mutation {
        /// An overlay to merge in, with anchors.
        pub patch_strategic_merge: Option<Value>,
        /// A JSON patch, written as YAML or JSON.
        pub patches_json6902: Option<String>,
        /// Changes for each element of a list.
        pub foreach: Vec<ForEachMutation>,
        /// Stored resources to change instead of the matched one.
        pub targets: Vec<MutationTarget>,
        /// Whether targets are also changed when the policy is created or edited.
        pub mutate_existing_on_policy_update: Option<bool>,
    }

    /// A change for each element of a list.
    pub struct ForEachMutation {
        /// The JMESPath expression that yields the list.
        pub list: Option<String>,
        /// The direction in which the list is walked.
        pub order: Option<ForEachOrder>,
        /// Variables and look-ups for each element.
        pub context: Vec<ContextEntry>,
        /// Conditions under which an element counts.
        #[schemars(with = "Option<AnyAllConditions>", extend("x-kubernetes-preserve-unknown-fields" = true))]
        pub preconditions: Option<Value>,
        /// An overlay to merge in, with anchors.
        pub patch_strategic_merge: Option<Value>,
        /// A JSON patch, written as YAML or JSON.
        pub patches_json6902: Option<String>,
        /// A nested list of changes of this same form.
        pub foreach: Option<Value>,
    }

    /// Stored resources to change.
    pub struct MutationTarget {
        /// Their group and version.
        pub api_version: Option<String>,
        /// Their kind.
        pub kind: Option<String>,
        /// Their namespace, with wildcards.
        pub namespace: Option<String>,
        /// Their name, with wildcards.
        pub name: Option<String>,
        /// The UID of the one resource.
        pub uid: Option<String>,
        /// Their labels.
        pub selector: Option<LabelSelector>,
        /// Variables and look-ups for each target.
        pub context: Vec<ContextEntry>,
        /// Conditions under which a target is changed.
        pub preconditions: Option<Value>,
    }
}

choices! {
    /// The direction in which a list is walked.
    pub enum ForEachOrder { Ascending = "Ascending", Descending = "Descending", }
}
