//! Reads the types from JSON, and says which field is wrong or unknown.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::*;

/// The path of a field, and what is wrong with it.
pub type Misfit = (String, String);

/// A part of a policy.
pub trait Decode: DeserializeOwned {
    /// Adds the path of each field that the type does not have to `unknown`.
    fn decode(source: &Value, unknown: &mut Vec<String>) -> Result<Self, Misfit> {
        decode(source, unknown)
    }
}

/// This code is a large part of each binary, and only here is it optimized for size.
macro_rules! compiled_here {
    ($($part:ty),*) => {$(
        impl Decode for $part {
            #[inline(never)]
            fn decode(source: &Value, unknown: &mut Vec<String>) -> Result<Self, Misfit> {
                decode(source, unknown)
            }
        }
    )*};
}

compiled_here!(
    AttestorSet,
    CleanupPolicySpec,
    Comparison,
    PolicyExceptionSpec,
    PolicySpec,
    Rule,
    Vec<AttestorSet>,
    Vec<ForEachMutation>,
    Vec<ForEachValidation>,
    cel::DeletingPolicySpec,
    cel::GeneratingPolicySpec,
    cel::ImageValidatingPolicySpec,
    cel::MutatingPolicySpec,
    cel::PolicyExceptionSpec,
    cel::ValidatingPolicySpec
);

fn decode<T: DeserializeOwned>(source: &Value, unknown: &mut Vec<String>) -> Result<T, Misfit> {
    // One type of callback, or each part would be compiled anew for every whole that it is in.
    let mut note: &mut dyn FnMut(serde_ignored::Path<'_>) =
        &mut |path| unknown.push(field_path(&path));
    serde_path_to_error::deserialize(serde_ignored::Deserializer::new(source, &mut note)).map_err(
        |error| {
            (error.path().to_string().trim_start_matches('.').into(), error.inner().to_string())
        },
    )
}

fn field_path(path: &serde_ignored::Path<'_>) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", field_path(parent)),
        Path::Map { parent, key } => {
            format!("{}.{key}", field_path(parent)).trim_start_matches('.').into()
        }
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => field_path(parent),
    }
}
