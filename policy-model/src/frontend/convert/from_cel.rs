//! From a ValidatingPolicy to native policies: one for what it names, one for each family of Pod
//! controllers, and one for the subresources that change a Pod.

mod checks;
mod constraints;
mod exceptions;
mod subresources;

use expr::cel::has_format;
use serde_json::{Map, Value, json};

use self::{checks::Checks, constraints::Constraints, exceptions::Own};
use super::{
    Dialect, Rewrite,
    refusal::{Obstacle, Refusal},
};
use crate::{
    frontend::{catalog::Catalog, compile::cel::autogen},
    policy::compiled::Policy,
    resource::{document, object},
};

/// Annotations that are about the source as a stored object, or that only Kanon acts on.
const NOT_KEPT: [&str; 2] = ["kubectl.kubernetes.io/", "kanon.io/"];

/// Converts a ValidatingPolicy or NamespacedValidatingPolicy.
pub(super) fn convert(
    document: &Value,
    exceptions: &[Value],
    dialect: Dialect,
    catalog: &Catalog<'_>,
) -> Result<Rewrite, Refusal> {
    let policy = Policy::compile(document)
        .map_err(|invalid| Refusal::new(Obstacle::Invalid, invalid.cause).at(invalid.path))?;
    if dialect == Dialect::Cel {
        return Ok(Rewrite { documents: vec![document.clone()], assumptions: Vec::new() });
    }
    if !policy.settings().admission {
        let refusal = Refusal::new(Obstacle::Feature, "a policy that does not run at admission");
        return Err(refusal.at("spec.evaluation"));
    }
    let own = Own::of(&policy, exceptions, catalog)?;
    let mut output = Output { policy: &policy, document, rewrite: Rewrite::default() };
    output.add_all(&own).map_err(|refusal| refusal.at("spec"))?;
    match output.rewrite.documents.iter().map(object::name).find(|it| it.len() > 253) {
        Some(name) => Err(Refusal::new(Obstacle::Size, name).at("metadata.name")),
        None => Ok(output.rewrite),
    }
}

struct Output<'a> {
    policy: &'a Policy,
    document: &'a Value,
    rewrite: Rewrite,
}

impl Output<'_> {
    fn add_all(&mut self, exceptions: &Own<'_>) -> Result<(), Refusal> {
        let policy = self.policy;
        let spec = self.document.get("spec").unwrap_or(&Value::Null);
        let constraints = Constraints::read(spec, policy.namespace())?;
        let checks = Checks::read(policy, spec, &exceptions.for_template(&[])?)?;
        self.rewrite.assumptions.extend(checks.assumption.clone());
        self.add("", &constraints, checks.clone())?;
        for derived in autogen::specs(spec) {
            let suffix = if derived.name == "cronjobs" { "-cronjobs" } else { "-controllers" };
            let checks =
                Checks::read(policy, &derived.spec, &exceptions.for_template(derived.template)?)?;
            self.add(suffix, &Constraints::read(&derived.spec, policy.namespace())?, checks)?;
        }
        let denies = self.actions().contains(&"Deny");
        if let Some((constraints, operations)) = constraints.for_pod_subresources()
            && (denies || policy.settings().emit_warning)
            && let Some(checks) = subresources::checks(checks, operations, denies)?
        {
            self.rewrite.assumptions.extend(denies.then(|| subresources::ASSUMPTION.into()));
            self.add("-subresources", &constraints, checks)?;
        }
        Ok(())
    }

    /// The API server refuses Warn beside Deny.
    fn actions(&self) -> Vec<&str> {
        let stated = object::items(self.document, "/spec/validationActions");
        let has = |action: &&str| stated.iter().any(|it| it == action);
        match stated.is_empty() || has(&"Deny") {
            true => ["Deny"].into_iter().chain(Some("Audit").filter(has)).collect(),
            false => ["Warn", "Audit"].into_iter().filter(has).collect(),
        }
    }

    fn add(
        &mut self,
        suffix: &str,
        constraints: &Constraints,
        checks: Checks,
    ) -> Result<(), Refusal> {
        let name = format!("{}{suffix}", self.policy.key().replace('/', "."));
        let mut metadata = Map::from_iter([("name".into(), json!(name))]);
        let maps = [
            ("labels", document::labels(self.document)),
            ("annotations", document::annotations(self.document)),
        ];
        for (field, map) in maps {
            let mut map = map.cloned().unwrap_or_default();
            map.retain(|key, _| !NOT_KEPT.iter().any(|prefix| key.starts_with(prefix)));
            metadata.extend((!map.is_empty()).then(|| (field.into(), map.into())));
        }
        let failure_policy = if self.policy.settings().fail_closed { "Fail" } else { "Ignore" };
        let mut spec = Map::from_iter([
            ("failurePolicy".into(), failure_policy.into()),
            ("matchConstraints".into(), constraints.render()),
        ]);
        spec.extend(checks.render()?);
        let binding = json!({"policyName": name, "validationActions": self.actions()});
        let documents = [("", spec.into()), ("Binding", binding)].map(|(kind, spec)| {
            json!({
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": format!("ValidatingAdmissionPolicy{kind}"),
                "metadata": metadata,
                "spec": spec,
            })
        });
        self.rewrite.documents.extend(documents);
        Ok(())
    }
}

fn is_qualified_name(text: &str) -> bool {
    has_format("qualifiedName", text)
}
