//! The Pod Security Standards, with Kyverno's exclusions and texts.

pub(crate) mod checks;
pub(crate) mod exclusion;
mod pod;
#[cfg(test)]
mod tests;

use api::PodSecurityLevel as Level;
use serde_json::Value;

use self::{
    checks::{CHECKS, Check},
    exclusion::Exclusion,
    pod::{FieldError, Pod},
};
use crate::{language::invalid::Invalid, resource::document};

/// The newest minor version of Kubernetes whose standards are known, and what `latest` means.
const LATEST: u32 = 34;

/// One level of the standards at one version, less its exclusions.
#[derive(Debug)]
pub(crate) struct PodSecurity {
    pub level: &'static str,
    pub version: String,
    pub minor: u32,
    pub checks: Vec<&'static Check>,
    exclusions: Vec<Exclusion>,
}

/// A check that a Pod fails, with the fields at fault.
#[derive(Debug)]
pub(crate) struct Violation<'a> {
    check: &'static Check,
    /// The path of the Pod template in its object.
    template: &'static str,
    errors: Vec<FieldError<'a>>,
    /// Those that fail the check, excused or not, as Kyverno's reports list them.
    containers: Vec<pod::Container<'a>>,
}

impl PodSecurity {
    /// Compiles a rule's `podSecurity`. An error's path starts inside it.
    pub(crate) fn compile(spec: &api::PodSecurity) -> Result<Self, Invalid> {
        let version = spec.version.as_deref().filter(|it| !it.is_empty()).unwrap_or("latest");
        let minor = match version {
            "latest" => Some(LATEST),
            _ => version.strip_prefix("v1.").and_then(|minor| minor.parse().ok()),
        }
        .filter(|minor| *minor >= 19)
        .ok_or_else(|| {
            Invalid::new(
                "version",
                format_args!("{version:?} is neither `latest` nor v1.19 or later"),
            )
        })?;
        let (level, applies): (_, fn(&Check) -> bool) = match spec.level {
            Some(Level::Privileged) => ("privileged", |_| false),
            Some(Level::Baseline) => ("baseline", |check| !check.restricted),
            Some(Level::Restricted) => ("restricted", |_| true),
            None => return Err(Invalid::new("level", "Required value")),
        };
        let exclusions = spec.exclude.iter().enumerate().map(|(index, exclude)| {
            let is_enforced = |check| applies(check) && check.control == exclude.control_name;
            match Exclusion::compile(exclude) {
                Ok(_) if level == "baseline" && !CHECKS.iter().any(is_enforced) => {
                    Err(Invalid::new(
                        "controlName",
                        format_args!(
                            "Invalid value: {:?}: Invalid control name defined at the given level",
                            exclude.control_name
                        ),
                    ))
                }
                compiled => compiled,
            }
            .map_err(|it| Invalid::new(format_args!("exclude[{index}].{}", it.path), it.cause))
        });
        Ok(Self {
            level,
            version: version.to_owned(),
            minor,
            checks: CHECKS.iter().filter(|check| applies(check) && check.since <= minor).collect(),
            exclusions: exclusions.collect::<Result<_, _>>()?,
        })
    }

    /// What a Pod, or the template of a controller or CronJob, fails despite the exclusions.
    pub(crate) fn check<'a>(&self, object: &'a Value, extra: &[&Exclusion]) -> Vec<Violation<'a>> {
        let mut pod = Pod::of(object, self.minor);
        let mut violations = Vec::new();
        for check in &self.checks {
            let mut errors = pod.inspect(check.run);
            let mut containers: Vec<_> = errors.iter().filter_map(|it| it.container).collect();
            containers.dedup_by_key(|container| (container.list, container.index));
            for exclusion in self.exclusions.iter().chain(extra.iter().copied()) {
                exclusion.apply(check.control, &mut errors);
            }
            if !errors.is_empty() {
                violations.push(Violation { check, template: pod.template, errors, containers });
            }
        }
        violations
    }

    /// The message of a rule that failed.
    pub(crate) fn describe(&self, rule: &str, violations: &[Violation<'_>]) -> String {
        let Self { level, version, .. } = self;
        let causes: String = violations.iter().map(Violation::describe).collect();
        format!(
            "Validation rule '{rule}' failed. It violates PodSecurity \"{level}:{version}\": {causes}"
        )
    }

    /// The properties of the report's result for a rule that failed.
    pub(crate) fn properties(&self, violations: &[Violation<'_>]) -> Vec<(&'static str, String)> {
        let list = |show: fn(&Violation<'_>) -> String| {
            violations.iter().map(show).collect::<Vec<_>>().join(",")
        };
        vec![
            ("standard", self.level.to_owned()),
            ("version", self.version.clone()),
            ("controls", list(|violation| violation.check.id.to_owned())),
            ("controlsJSON", format!("[{}]", list(|violation| violation.to_json()))),
        ]
    }
}

impl Violation<'_> {
    pub(crate) fn control(&self) -> &str {
        self.check.control
    }

    /// The keys that lead to each field at fault.
    pub(crate) fn locations(&self) -> Vec<Vec<String>> {
        let location =
            |it: &FieldError<'_>| document::field_keys(&format!("{}{}", self.template, it.path));
        self.errors.iter().map(location).collect()
    }

    /// The same for each forbidden value, with that value where one field holds several.
    pub(crate) fn faults(&self) -> Vec<(Vec<String>, Option<&str>)> {
        let faults = self.locations().into_iter().zip(&self.errors).flat_map(|(location, it)| {
            let values = match &it.fault {
                pod::Fault::Values(values) => values.iter().copied().map(Some).collect(),
                pod::Fault::Value(Value::String(text)) => vec![Some(text.as_str())],
                _ => vec![None],
            };
            values.into_iter().map(move |value| (location.clone(), value))
        });
        faults.collect()
    }

    fn describe(&self) -> String {
        let fields: Vec<_> = self.errors.iter().map(|it| it.describe(self.template)).collect();
        let plural = if self.check.id == "appArmorProfile" && fields.len() > 1 { "s" } else { "" };
        let reason = self.check.reason;
        let fields = fields.join(", ");
        format!("(Forbidden reason: {reason}{plural}, field error list: [{fields}])")
    }

    /// The keys stand in Kyverno's order, since reports hold this as a string.
    fn to_json(&self) -> String {
        let containers = &self.containers;
        let images = containers.iter().map(|container| {
            expr::image::Reference::parse(container.image(), expr::image::DEFAULT_REGISTRY)
                .map_or_else(|_| container.image().to_owned(), |image| image.to_string())
        });
        let images = if containers.is_empty() { Value::Null } else { images.collect() };
        format!(r#"{{"ID":"{}","Name":"{}","Images":{images}}}"#, self.check.id, self.check.control)
    }
}
