//! Lint gives no false error on the public library.

use e2e::*;

use super::findings_in;

/// Each was read, and is a fault of the policy: its folder, and a part of the message.
const REAL_FAULTS: [(&str, &str); 13] = [
    // A context entry in a syntax that neither engine has.
    ("schedule-based-quotas", "`key` is no field"),
    ("schedule-based-quotas", "expected an object"),
    // The API server knows only `routes`.
    ("unique-routes", "no resource `Routes`"),
    // Without backticks it is a field, and so null.
    ("require-unique-uid-per-workload", "`false` is not a field"),
    // A score is compared with a string, so no vulnerability is ever counted.
    ("verify-tekton-taskrun-vuln-scan", "only numbers are ordered"),
    // Kyverno refuses these too.
    ("require-vulnerability-scan", "mutateDigest"),
    ("verify-image-cve-2022-42889", "mutateDigest"),
    ("verify-image-gcpkms", "mutateDigest"),
    ("verify-image-slsa", "mutateDigest"),
    ("verify-sbom-cyclonedx", "mutateDigest"),
    ("require-tekton-securitycontext", "background scan enabled with subresource"),
    ("verify-tekton-taskrun-signatures", "mutateDigest"),
    ("verify-tekton-taskrun-vuln-scan", "mutateDigest"),
];

#[test]
#[ignore = "needs the public suites in ../shared"]
fn every_error_in_the_library_is_a_real_fault() -> Result<()> {
    let mut errors = findings_in(&shared("suites/library")?)?;
    errors.retain(|it| it["severity"] == "error");
    for (folder, part) in REAL_FAULTS {
        let is_it =
            |it: &Value| text(it, "/file").contains(folder) && text(it, "/message").contains(part);
        errors.remove(errors.iter().position(is_it).with_context(|| format!("{folder}: {part}"))?);
    }
    ensure!(errors.is_empty(), "{:#}", json!(errors));
    Ok(())
}
