//! The response of an AdmissionReview.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;

/// What is said to a request. The default admits it unchanged.
#[derive(Debug, Default)]
pub struct Answer {
    pub denial: Option<String>,
    /// A JSON patch.
    pub patch: Option<String>,
    /// Whether the patch may hold values of Secrets.
    pub exposure: policy_model::Exposure,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'a str,
    kind: &'a str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Status<'a> {
    status: &'a str,
    message: &'a str,
}

impl Answer {
    pub fn deny(message: impl ToString) -> Self {
        Self { denial: Some(message.to_string()), ..Self::default() }
    }

    pub fn encode(&self, uid: &str) -> Vec<u8> {
        let response = Response {
            uid,
            allowed: self.denial.is_none(),
            status: self.denial.as_deref().map(|message| Status { status: "Failure", message }),
            patch: self.patch.as_ref().map(|patch| STANDARD.encode(patch)),
            patch_type: self.patch.as_ref().map(|_| "JSONPatch"),
            // The API server drops a warning that holds a line break.
            warnings: self
                .warnings
                .iter()
                .map(|warning| warning.trim().replace(char::is_control, " "))
                .collect(),
        };
        serde_json::to_vec(&Review {
            api_version: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            response,
        })
        .unwrap_or_default()
    }
}
