//! The request in an AdmissionReview.

use serde::Deserialize;

use super::managed_fields::Lean;

/// Why a body is no AdmissionReview.
#[derive(Debug, thiserror::Error)]
pub enum BadReview {
    #[error("an AdmissionReview may be nested at most {} levels deep", cluster::object::MAX_DEPTH)]
    TooDeep,
    #[error("not an AdmissionReview: {0}")]
    Json(#[from] serde_json::Error),
    #[error("not an AdmissionReview: the request needs a uid and a kind")]
    Incomplete,
}

pub fn read(body: &[u8]) -> Result<Lean<'_>, BadReview> {
    #[derive(Deserialize)]
    struct Review<'a> {
        #[serde(borrow)]
        request: Lean<'a>,
    }
    // The old object is parsed only later, and without a limit of its own.
    if cluster::object::too_deep(body) {
        return Err(BadReview::TooDeep);
    }
    let Review { request: lean } = cluster::object::parse(body)?;
    if lean.request.uid.is_empty() || lean.request.kind.kind.is_empty() {
        return Err(BadReview::Incomplete);
    }
    Ok(lean)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_review_of_bounded_depth_is_read() {
        let review = |old: &str| {
            format!(
                r#"{{"request": {{"uid": "1", "kind": {{"kind": "Pod"}}, "oldObject": {old}}}}}"#
            )
        };
        assert_eq!(read(review("null").as_bytes()).unwrap().request.uid, "1");
        let deep = review(&format!("{}{}", "[".repeat(600), "]".repeat(600)));
        for body in ["", "{}", "[]", r#"{"request": {}}"#, r#"{"request": null}"#, &deep] {
            assert!(read(body.as_bytes()).is_err(), "{body}");
        }
    }
}
