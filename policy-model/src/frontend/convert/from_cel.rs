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
    Converter, Dialect, OldViolations, Rewrite, metadata,
    refusal::{Obstacle, Refusal},
};
use crate::{
    frontend::compile::cel::{
        autogen,
        validating::{EXISTING_VIOLATIONS, allows_existing},
    },
    policy::compiled::Policy,
    resource::object,
};

/// Converts a ValidatingPolicy or NamespacedValidatingPolicy.
pub(super) fn convert(
    document: &Value,
    exceptions: &[Value],
    converter: &Converter<'_>,
) -> Result<Rewrite, Refusal> {
    let Converter { catalog, dialect, old_violations } = converter;
    let policy = Policy::compile(document)
        .map_err(|invalid| Refusal::new(Obstacle::Invalid, invalid.cause).at(invalid.path))?;
    if *dialect == Dialect::Cel {
        return Ok(Rewrite { documents: vec![document.clone()], assumptions: Vec::new() });
    }
    if !policy.settings().admission {
        let refusal = Refusal::new(Obstacle::Feature, "a policy that does not run at admission");
        return Err(refusal.at("spec.evaluation"));
    }
    if allows_existing(&policy) && *old_violations == OldViolations::Excused {
        return Err(Refusal::new(
            Obstacle::OldViolations,
            "a CEL rule that excuses old violations",
        )
        .at("metadata.annotations"));
    }
    let own = Own::of(&policy, exceptions, catalog)?;
    let mut output = Output { policy: &policy, document, rewrite: Rewrite::default() };
    output.add_all(&own).map_err(|refusal| refusal.at("spec"))?;
    Ok(output.rewrite)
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
        let excuses = denies && policy.annotation(EXISTING_VIOLATIONS) != Some("false");
        if let Some((constraints, operations)) = constraints.for_pod_subresources()
            && let Some(checks) = subresources::checks(checks, operations, excuses)?
        {
            self.rewrite.assumptions.extend(excuses.then(|| subresources::ASSUMPTION.into()));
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
        let metadata = metadata::kept(self.document, &name, Dialect::Native)?;
        let failure_policy = if self.policy.settings().fail_closed { "Fail" } else { "Ignore" };
        let mut spec = Map::from_iter([
            ("failurePolicy".into(), failure_policy.into()),
            ("matchConstraints".into(), constraints.render()),
        ]);
        spec.extend(checks.render()?);
        self.rewrite.documents.extend(metadata::native_pair(
            &metadata,
            spec,
            json!(self.actions()),
        ));
        Ok(())
    }
}

fn is_qualified_name(text: &str) -> bool {
    has_format("qualifiedName", text)
}
