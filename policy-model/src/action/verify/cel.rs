//! The rule of an ImageValidatingPolicy: validations in CEL, with functions that verify images.

mod functions;
mod signers;

use std::collections::BTreeMap;

use api::cel::ImageValidatingPolicySpec as Spec;
use expr::{
    Regex,
    cel::{Activation, Env, Expect, NoHost, Program},
    image::Reference,
};
use serde_json::{Value, json};

use self::{functions::Functions, signers::Attestor};
use super::{
    changes::Changes,
    selection::{self, ImageRule, ImageUse, is_excused, new_images, present_images},
    spelling,
};
use crate::{
    action::{
        finding::{Finding, REASON, Verdict},
        validate::expressions::{Expressions, OnError},
    },
    language::{
        cel::{ActiveRule, compiler::CelCompiler},
        compiler::Compiler,
        invalid::Invalid,
        warning::Code,
    },
    lookup::image_call::{ImageFault, Login},
    runtime::registry::Registry,
};

const CONTAINERS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

#[derive(Debug)]
pub(crate) struct CelVerifier {
    pub(super) enforces: bool,
    expressions: Expressions,
    /// With none, every image is meant.
    references: Vec<Match>,
    extractors: Vec<(String, Program)>,
    attestors: Vec<Attestor>,
    /// By name.
    attestations: BTreeMap<String, api::cel::Attestation>,
    login: Login,
    mutate_digest: bool,
    verify_digest: bool,
    required: bool,
}

#[derive(Debug)]
enum Match {
    Glob { glob: Regex, without_tag: Option<Regex> },
    Expression(Program),
}

impl CelVerifier {
    /// Adds what the policy's expressions may use.
    pub fn declare(env: &mut Env) -> Result<(), expr::SyntaxError> {
        ["images", "attestors", "attestations"].into_iter().for_each(|name| env.declare(name));
        functions::SIGNATURES.into_iter().try_for_each(|signature| env.function(signature))
    }

    pub fn compile(
        c: &mut Compiler,
        cel_compiler: &CelCompiler,
        spec: &Spec,
        enforces: bool,
    ) -> Result<Self, Invalid> {
        let settings = spec.validation_configurations.clone().unwrap_or_default();
        let mutate_digest = settings.mutate_digest.unwrap_or(true);
        if mutate_digest && !spec.images.is_empty() {
            c.at("images", |c| {
                c.warn(Code::NoEffect, "mutateDigest pins the images of containers, and not these")
            });
        }
        let attestations =
            c.each("attestations", &spec.attestations, |c, it| match (&it.intoto, &it.referrer) {
                (Some(_), None) | (None, Some(_)) => Ok((it.name.clone(), it.clone())),
                _ => Err(c.invalid("exactly one of intoto and referrer is required")),
            })?;
        let sources = spec
            .validations
            .iter()
            .map(|it| &it.expression)
            .chain(spec.variables.iter().map(|it| &it.expression));
        let verifies = sources
            .into_iter()
            .any(|source| functions::VERIFIERS.iter().any(|name| source.contains(name)));
        c.needs.outside = true;
        Ok(Self {
            enforces,
            expressions: Expressions::compile(
                c,
                cel_compiler,
                "validations",
                &spec.validations,
                None,
                OnError::Error,
            )?,
            references: c.each(
                "matchImageReferences",
                &spec.match_image_references,
                Match::compile,
            )?,
            extractors: c.each("images", &spec.images, |c, it| {
                Ok((
                    it.name.clone(),
                    cel_compiler.program(c, "expression", &it.expression, Expect::List)?,
                ))
            })?,
            attestors: c.each("attestors", &spec.attestors, |c, it| {
                Attestor::compile(c, cel_compiler, it)
            })?,
            attestations: attestations.into_iter().collect(),
            login: Login::of(&spec.credentials.clone().unwrap_or_default()),
            mutate_digest,
            verify_digest: settings.verify_digest.unwrap_or(true),
            // A policy that only reads images' data has no way to verify one.
            required: settings.required.unwrap_or(true) && verifies,
        })
    }

    /// An image that cannot be pinned is left for the second round to explain.
    pub fn pin(
        &self,
        active: &ActiveRule<'_>,
        rule: &impl ImageRule,
        changes: &mut Changes,
    ) -> Option<()> {
        let view = Some(active.scope.view).filter(|_| self.mutate_digest)?;
        let registry = Registry::new(view).with(&self.login).ok()?;
        for found in new_images(&active.scope, rule).ok()? {
            if found.image.digest.is_empty()
                && selection::may_pin(view, &found)
                && !is_excused(active, &found.text)
                && self.covers(active, &found.text) == Ok(true)
                && let Ok(Reference { digest, .. }) = registry.resolve(&found.image)
            {
                changes.pins.push((found.pointer, format!("{}@{digest}", found.text)));
            }
        }
        Some(())
    }

    pub fn judge(&self, active: &ActiveRule<'_>, rule: &impl ImageRule) -> Finding<'_> {
        self.validate(active, rule).unwrap_or_else(Into::into)
    }

    fn validate(
        &self,
        active: &ActiveRule<'_>,
        rule: &impl ImageRule,
    ) -> Result<Finding<'_>, ImageFault> {
        let view = active.scope.view;
        let images = self.images(active, rule)?;
        if view.rule.is_stand_in && images.values().all(Vec::is_empty) {
            return Ok(Finding::skip("no image matches"));
        }
        let mut functions = Functions::new(self, Registry::new(view).with(&self.login)?, &images);
        functions.signers =
            self.attestors.iter().map(|it| it.evaluate(&active.with(&functions))).collect();
        let active = &active.with(&functions);
        let fault = self.expressions.fault(active);
        let mut finding = match fault {
            Some(fault) => fault,
            None => self
                .configured(active, rule, &images, &functions)
                .map_or_else(Into::into, |()| Finding::pass("success")),
        };
        if finding.verdict == Verdict::Fail {
            finding.properties.extend(functions.reasons().map(|reasons| (REASON.into(), reasons)));
        }
        finding.properties.extend(active.cel().annotations(active));
        Ok(finding)
    }

    /// What `validationConfigurations` demands.
    fn configured(
        &self,
        active: &ActiveRule<'_>,
        rule: &impl ImageRule,
        images: &BTreeMap<String, Vec<String>>,
        functions: &Functions<'_>,
    ) -> Result<(), ImageFault> {
        let view = active.scope.view;
        let new = new_images(&active.scope, rule).map_err(ImageFault::denied)?;
        for (group, image) in
            images.iter().flat_map(|(group, all)| all.iter().map(move |it| (group, it)))
        {
            let is_container = self.extractors.iter().all(|(name, _)| name != group);
            if is_excused(active, image) || is_container && new.iter().all(|it| it.text != *image) {
                continue;
            }
            let mut places = new.iter().filter(|it| it.text == *image);
            let is_stored_ephemeral =
                is_container && places.all(|it| selection::is_stored_ephemeral(view, it));
            if self.verify_digest && !image.contains('@') && !is_stored_ephemeral {
                if self.mutate_digest && is_container && !view.request().scan {
                    let resolved = functions.resolve(image);
                    resolved.map_err(|fault| {
                        fault.during(format_args!("failed to update digest of {image}"))
                    })?;
                }
                return Err(ImageFault::Denied(format!("image {image} does not have a digest")));
            }
            if self.required && !functions.has_verified(image) {
                return Err(ImageFault::Denied(format!("image {image} is not verified")));
            }
        }
        Ok(())
    }

    /// The `images` variable.
    fn images(
        &self,
        active: &ActiveRule<'_>,
        rule: &impl ImageRule,
    ) -> Result<BTreeMap<String, Vec<String>>, ImageFault> {
        let mut groups = BTreeMap::from(CONTAINERS.map(|group| (group.to_owned(), Vec::new())));
        let view = active.scope.view;
        // Whoever adds a container to a Pod cannot help the images that it already has.
        let found = match view.reaches_by_subresource() {
            true => new_images(&active.scope, rule),
            false => present_images(view, ImageUse::Cel),
        };
        for found in found.map_err(ImageFault::denied)? {
            groups.entry(found.group).or_default().push(found.text);
        }
        for (name, program) in &self.extractors {
            if view.object.is_null() {
                groups.insert(name.clone(), Vec::new());
                continue;
            }
            let listed = active.cel().run(active, None, &Value::Null, |cel| cel.json(program));
            let listed = serde_json::from_value(listed.map_err(ImageFault::failed)?);
            let listed = listed.map_err(|_| {
                ImageFault::Failed(format!("images.{name} must be a list of strings"))
            })?;
            groups.insert(name.clone(), listed);
        }
        for images in groups.values_mut() {
            let covered = |image: String| {
                self.covers(active, &image).map(|covered| covered.then_some(image)).transpose()
            };
            *images = images.drain(..).filter_map(covered).collect::<Result<_, _>>()?;
        }
        Ok(groups)
    }

    fn covers(&self, active: &ActiveRule<'_>, image: &str) -> Result<bool, ImageFault> {
        let registry = &active.scope.view.env.config.default_registry;
        let parsed = Reference::parse(image, registry).ok();
        // What matched before it was pinned must match afterwards.
        let mut written = vec![image.into(), image.split('@').next().unwrap_or(image).into()];
        // An expression may negate, so it is not shown every spelling.
        written.extend(parsed.as_ref().map(spelling::in_full));
        written.dedup();
        let has_no_tag = parsed.as_ref().is_some_and(|it| it.tag.is_empty());
        let mut texts = parsed.map(|it| spelling::all(&it, registry)).unwrap_or_default();
        texts.extend_from_slice(&written);
        let holds = |program: &Program, text: &str| {
            let variables = Default::default();
            let root = json!({ "ref": text });
            let activation =
                Activation::new(&variables, (&root).into(), &NoHost, active.scope.budget());
            let holds = activation.eval(program).map(|it| it.as_bool() != Some(false));
            holds.map_err(|error| ImageFault::Failed(format!("matchImageReferences: {error}")))
        };
        self.references.iter().try_fold(self.references.is_empty(), |fits, reference| {
            match reference {
                _ if fits => Ok(true),
                Match::Glob { glob, without_tag } => {
                    let mut globs = without_tag.iter().filter(|_| has_no_tag).chain([glob]);
                    Ok(globs.any(|glob| texts.iter().any(|text| glob.is_match(text))))
                }
                Match::Expression(program) => {
                    written.iter().try_fold(false, |fits, text| Ok(fits || holds(program, text)?))
                }
            }
        })
    }
}

impl Match {
    fn compile(c: &mut Compiler, source: &api::cel::ImageMatch) -> Result<Self, Invalid> {
        source.glob.iter().for_each(|glob| c.name_registry(glob));
        match (&source.glob, &source.expression) {
            (Some(source), None) => {
                let compile = |glob: &str| expr::regex(&translate(glob)).ok();
                let glob = compile(&spelling::covering(source));
                Ok(Self::Glob {
                    glob: glob.ok_or_else(|| c.invalid("the glob is malformed"))?,
                    without_tag: spelling::without_tag(source).and_then(|it| compile(&it)),
                })
            }
            (None, Some(source)) => match Env::new(&["ref"]).compile(source, Expect::Bool) {
                Ok(program) if program.uses_host() => {
                    Err(c.invalid("the expression cannot look anything up"))
                }
                compiled => compiled.map(Self::Expression).map_err(|error| c.invalid(error)),
            },
            _ => Err(c.invalid("exactly one of glob and expression is required")),
        }
    }
}

/// A glob with `*`, `?`, `[a-z]`, `[!a-z]` and `{a,b}`, as a regular expression.
fn translate(glob: &str) -> String {
    let mut regex = String::new();
    let mut braces = 0;
    let mut in_class = false;
    for character in glob.chars() {
        match character {
            '!' if in_class && regex.ends_with('[') => regex.push('^'),
            '[' | ']' => {
                in_class = character == '[';
                regex.push(character);
            }
            '-' if in_class => regex.push('-'),
            '*' if !in_class => regex.push_str(".*"),
            '?' if !in_class => regex.push('.'),
            '{' | '}' => {
                braces += if character == '{' { 1 } else { -1 };
                regex.push(if character == '{' { '(' } else { ')' });
            }
            ',' if braces > 0 => regex.push('|'),
            other => regex.push_str(&format!("\\x{{{:x}}}", u32::from(other))),
        }
    }
    format!("^(?:{regex})$")
}
