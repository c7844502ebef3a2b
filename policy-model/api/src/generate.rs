//! The `generate` action.

use serde_json::Value;

use crate::{AnyAllConditions, ContextEntry, LabelSelector};

objects! {
    /// Resources to create for each trigger.
    pub struct Generation {
        /// The generated object's group and version.
        pub api_version: Option<String>,
        /// Its kind.
        pub kind: Option<String>,
        /// Its namespace.
        pub namespace: Option<String>,
        /// Its name.
        pub name: Option<String>,
        /// Has no effect; accepted for older policies.
        pub uid: Option<String>,
        /// Its content.
        pub data: Option<Value>,
        /// An object to copy instead.
        pub clone: Option<CloneFrom>,
        /// Several objects to copy instead.
        pub clone_list: Option<CloneList>,
        /// Objects for each element of a list instead.
        pub foreach: Vec<ForEachGeneration>,
        /// Whether generated objects follow their trigger, source and rule, and go with them.
        pub synchronize: Option<bool>,
        /// Whether resources older than the rule are triggers too.
        pub generate_existing: Option<bool>,
        /// Whether synchronized objects stay when the rule is removed.
        pub orphan_downstream_on_policy_delete: Option<bool>,
    }

    /// An object to create for each element of a list.
    pub struct ForEachGeneration {
        /// The JMESPath expression that yields the list.
        pub list: Option<String>,
        /// Variables and look-ups for each element.
        pub context: Vec<ContextEntry>,
        /// Conditions under which an element counts.
        #[schemars(with = "Option<AnyAllConditions>", extend("x-kubernetes-preserve-unknown-fields" = true))]
        pub preconditions: Option<Value>,
        /// The group and version of the element's object.
        pub api_version: Option<String>,
        /// That object's kind.
        pub kind: Option<String>,
        /// That object's namespace.
        pub namespace: Option<String>,
        /// That object's name.
        pub name: Option<String>,
        /// Has no effect; accepted for older policies.
        pub uid: Option<String>,
        /// That object's content.
        pub data: Option<Value>,
        /// An object to copy for the element.
        pub clone: Option<CloneFrom>,
        /// Several objects to copy for the element.
        pub clone_list: Option<CloneList>,
    }

    /// An object to copy.
    pub struct CloneFrom {
        /// Its namespace.
        pub namespace: Option<String>,
        /// Its name.
        pub name: Option<String>,
    }

    /// Objects to copy.
    pub struct CloneList {
        /// Their namespace.
        pub namespace: Option<String>,
        /// Their kinds, as `[group/]version/Kind`.
        pub kinds: Vec<String>,
        /// Their labels.
        pub selector: Option<LabelSelector>,
    }
}
