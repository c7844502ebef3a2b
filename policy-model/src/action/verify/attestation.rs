//! The attestations that a `verifyImages` entry demands, and its conditions on them.

use expr::{Template, image::Reference};
use serde_json::{Map, Value, json};

use crate::{
    action::attestors::Attestors,
    language::{
        compiler::Compiler,
        conditions::{Ambiguity, Conditions},
        invalid::Invalid,
        scope::{Local, Scope},
        warning::Code,
    },
    lookup::{
        eval_error::EvalError,
        image_call::{Format, ImageFault, Signer},
    },
    resource::document::text_at,
};

/// cosign wraps a predicate of this type in a string.
const CUSTOM: &str = "https://cosign.sigstore.dev/attestation/v1";

#[derive(Debug)]
pub(super) struct Attestations {
    attestations: Vec<Attestation>,
    /// Over all that have a name.
    denial: Option<(Conditions, Template)>,
}

/// How conditions see the `Data` of a custom predicate. Kyverno hands it over as text and used to
/// parse it, so policies of both kinds exist.
#[derive(Clone, Copy, Debug, PartialEq)]
enum CustomData {
    Text,
    Parsed,
}

#[derive(Debug)]
struct Attestation {
    name: Option<String>,
    kind: Template,
    attestors: Attestors,
    conditions: Vec<Conditions>,
    data: CustomData,
}

/// Fetches a signer's statements of a type.
pub(super) type Fetch<'f> = &'f dyn Fn(Signer, Option<&str>) -> Result<Vec<Value>, ImageFault>;

impl Attestations {
    /// One without attestors takes the entry's `signers`.
    pub fn compile(
        c: &mut Compiler,
        entry: &api::ImageVerification,
        signers: &[api::AttestorSet],
        format: Format,
    ) -> Result<Self, Invalid> {
        let anyone = api::Attestor { keyless: Some(Default::default()), ..Default::default() };
        let anyone = [api::AttestorSet { count: None, entries: vec![anyone] }];
        let attestations = c.each("attestations", &entry.attestations, |c, source| {
            let attestors = [&source.attestors, signers]
                .into_iter()
                .find(|it| !it.is_empty())
                .unwrap_or_else(|| {
                    c.warn(Code::AnySigner, "without attestors, any keyless identity may have signed it");
                    &anyone
                });
            if let Some(old) = source.predicate_type.as_ref().filter(|it| !it.is_empty()) {
                c.warn(Code::Deprecated, format!("predicateType has been deprecated use 'type: {old}' instead of 'predicateType: {old}'"));
            }
            let kind = [&source.r#type, &source.predicate_type]
                .into_iter()
                .flatten()
                .find(|it| !it.is_empty());
            let group = |c: &mut Compiler, it: &Value| Conditions::compile(c, "", Some(it));
            let denial = entry.validate.as_ref().filter(|_| source.name.is_some());
            let denial = denial.and_then(|it| it.deny.as_ref()?.conditions.as_ref());
            Ok(Attestation {
                data: CustomData::expected_by(source.conditions.iter().chain(denial)),
                name: source.name.clone(),
                kind: c.required_text("type", kind.map(String::as_str))?,
                attestors: Attestors::compile(c, attestors, format)?,
                conditions: c.leniently(|c| c.each("conditions", &source.conditions, group))?,
            })
        })?;
        let denial = entry.validate.as_ref().and_then(|it| Some((it.deny.as_ref()?, &it.message)));
        let denial = c.optional("validate", denial, |c, (deny, message)| {
            if attestations.is_empty() {
                return Err(c.invalid("there are no attestations to validate"));
            }
            c.leniently(|c| {
                let conditions =
                    Conditions::compile(c, "deny.conditions", deny.conditions.as_ref())?;
                Ok((conditions, c.text("message", message.as_deref())?))
            })
        })?;
        Ok(Self { attestations, denial })
    }

    pub fn is_empty(&self) -> bool {
        self.attestations.is_empty()
    }

    pub fn check(
        &self,
        scope: &Scope<'_>,
        image: &Reference,
        format: Format,
        fetch: Fetch<'_>,
    ) -> Result<(), ImageFault> {
        let about = json!({ "image": image.to_json() });
        let frame = scope.enter(Local::Fields(&about), &[]);
        let scope = frame.scope();
        let mut named = Map::new();
        for (index, attestation) in self.attestations.iter().enumerate() {
            let kind = scope
                .text(&attestation.kind)
                .map_err(|error| ImageFault::Failed(error.to_string()))?;
            let mut test = |signer, _| {
                fetch(signer, Some(&kind))?.into_iter().try_for_each(|statement| {
                    let predicate = if format == Format::Notary {
                        statement
                    } else {
                        predicate(statement, attestation.data)
                    };
                    attestation.check(&scope, &predicate).map_err(|cause| {
                        ImageFault::Denied(format!(
                            "attestation checks failed for predicate {kind}: {cause}"
                        ))
                    })?;
                    named.extend(attestation.name.clone().map(|name| (name, predicate)));
                    Ok(())
                })
            };
            attestation
                .attestors
                .satisfy(&scope, &mut test)
                .map_err(|fault| fault.during(format_args!(".attestations[{index}]")))?;
        }
        let Some((conditions, message)) = &self.denial else { return Ok(()) };
        let named = Value::Object(named);
        let frame = scope.enter(Local::Fields(&named), &[]);
        let scope = frame.scope();
        let judgement = conditions.judge(&scope).map_err(ImageFault::denied)?;
        let said = scope
            .text(message)
            .into_iter()
            .chain(judgement.texts(&scope))
            .filter(|it| !it.is_empty());
        match judgement.holds {
            true => Err(ImageFault::Denied(
                said.fold("the attestations are denied".into(), |all, it| format!("{all}: {it}")),
            )),
            false => Ok(()),
        }
    }
}

impl Attestation {
    /// A predicate that lacks what a condition reads does not meet it.
    fn check(&self, scope: &Scope<'_>, predicate: &Value) -> Result<(), EvalError> {
        let frame = scope.enter(Local::Fields(predicate), &[]);
        let scope = frame.scope();
        self.conditions.iter().enumerate().try_for_each(|(index, conditions)| {
            let judgement = conditions.judge_with(&scope, Ambiguity::Fails)?;
            let unmet = || {
                judgement
                    .texts(&scope)
                    .fold(format!("conditions[{index}] is not met"), |all, it| {
                        format!("{all}: {it}")
                    })
            };
            if judgement.holds { Ok(()) } else { Err(unmet().into()) }
        })
    }
}

impl CustomData {
    /// Only conditions that look into `Data` get it parsed, whatever the signer put there.
    fn expected_by<'a>(mut conditions: impl Iterator<Item = &'a Value>) -> Self {
        let looks_into = |condition: &Value| {
            let text = condition.to_string();
            text.match_indices("Data").any(|(at, name)| {
                let before = text.split_at(at).0;
                let after = text.split_at(at + name.len()).1.trim_start_matches(['\\', '"', ' ']);
                before.rfind("{{") > before.rfind("}}")
                    && !before.ends_with(|it: char| it.is_alphanumeric() || it == '_')
                    && (after.starts_with(['.', '[', '|']) && !after.starts_with("||")
                        || ["keys(", "values(", "items("].iter().any(|it| before.ends_with(it)))
            })
        };
        if conditions.any(looks_into) { Self::Parsed } else { Self::Text }
    }
}

fn predicate(mut statement: Value, form: CustomData) -> Value {
    let is_custom = text_at(&statement, &["predicateType"]) == CUSTOM;
    let mut predicate = statement.get_mut("predicate").map(Value::take).unwrap_or_default();
    if let Some(data) =
        predicate.get_mut("Data").filter(|_| is_custom && form == CustomData::Parsed)
        && let Some(Ok(parsed)) = data.as_str().map(serde_json::from_str)
    {
        *data = parsed;
    }
    predicate
}
