//! Macros that give every type the wire conventions of Kubernetes objects.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

/// An optional field, which is left out when it says nothing.
pub(crate) trait Optional {
    fn is_absent(&self) -> bool;
}

impl<T> Optional for Option<T> {
    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

impl<T> Optional for Vec<T> {
    fn is_absent(&self) -> bool {
        self.is_empty()
    }
}

impl<T> Optional for BTreeMap<String, T> {
    fn is_absent(&self) -> bool {
        self.is_empty()
    }
}

/// Reads `null` as absent, as the API server does.
pub(crate) fn or_absent<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    input: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// Declares structs with camelCase keys. Fields outside the `required` block may be absent or null.
macro_rules! objects {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident {
            $(required { $($(#[$required_meta:meta])* pub $required:ident: $required_type:ty,)* })?
            $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)*
        }
    )*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", expecting = "an object")]
        $(#[$meta])*
        pub struct $name {
            $($($(#[$required_meta])* pub $required: $required_type,)*)?
            $(
                $(#[$field_meta])*
                #[serde(
                    default,
                    deserialize_with = "crate::declare::or_absent",
                    skip_serializing_if = "crate::declare::Optional::is_absent"
                )]
                pub $field: $type,
            )*
        }
    )*};
}

/// Declares enums of fixed strings. The first variant is the default.
macro_rules! choices {
    ($(
        $(#[$meta:meta])*
        pub enum $name:ident { $first:ident = $first_text:literal, $($variant:ident = $text:literal,)* }
    )*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        pub enum $name {
            #[default]
            #[serde(rename = $first_text)]
            $first,
            $(#[serde(rename = $text)] $variant,)*
        }

        impl $name {
            /// The value as it is written.
            pub const fn as_str(self) -> &'static str {
                match self {
                    Self::$first => $first_text,
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    )*};
}

/// Declares kinds that share their fields, each with the version that clients ask for.
macro_rules! kinds {
    ($group:literal / $version:literal, $fields:tt $($(#[$meta:meta])* $name:ident: $plural:literal in $scope:ident;)+) => {
        $(kinds!(@one $group, $version, $plural, $scope, $(#[$meta])* $name $fields);)+
    };
    (@one $group:literal, $version:literal, $plural:literal, $scope:ident, $(#[$meta:meta])* $name:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
    }) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", expecting = "an object")]
        $(#[$meta])*
        pub struct $name {
            /// The group and version in which the object is written.
            pub api_version: String,
            /// The object's kind.
            pub kind: String,
            /// Name, labels and the like.
            #[serde(default)]
            #[schemars(with = "serde_json::Value")]
            pub metadata: $crate::ObjectMeta,
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    api_version: concat!($group, "/", $version).into(),
                    kind: stringify!($name).into(),
                    metadata: Default::default(),
                    $($field: Default::default(),)*
                }
            }
        }

        impl kube_core::Resource for $name {
            type DynamicType = ();
            type Scope = kube_core::$scope;

            fn kind((): &()) -> std::borrow::Cow<'_, str> {
                stringify!($name).into()
            }

            fn group((): &()) -> std::borrow::Cow<'_, str> {
                $group.into()
            }

            fn version((): &()) -> std::borrow::Cow<'_, str> {
                $version.into()
            }

            fn plural((): &()) -> std::borrow::Cow<'_, str> {
                $plural.into()
            }

            fn meta(&self) -> &$crate::ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut $crate::ObjectMeta {
                &mut self.metadata
            }
        }
    };
}
