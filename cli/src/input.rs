//! What the user hands over: files, URLs, Values files, and where each document is written.
//!
//! It knows nothing of a cluster, and may use only `output`, for warnings.

pub mod clusters;
pub mod document;
pub mod files;
pub mod load;
pub mod manifests;
pub mod matchable;
pub mod origin;
pub mod remote;
pub mod sources;
pub mod values;
pub mod walk;
