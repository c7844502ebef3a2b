//! The attestors of an ImageValidatingPolicy, as signers.

use std::fmt::Display;

use api::cel::{Cosign, Keyless, Notary, TextSource};
use expr::cel::{Expect, Program};
use serde_json::Value;

use crate::{
    action::attestors::fields::{extensions, hash, kms, patterns, text},
    language::{
        cel::{ActiveRule, compiler::CelCompiler},
        compiler::Compiler,
        invalid::Invalid,
        warning::Code,
    },
    lookup::{
        eval_error::EvalError,
        image_call::{
            Anchor, Format, Identity, KmsKey, Login, Pattern, Signer, TrustRoot, Witnesses,
        },
        keys::{check_key, check_privilege},
    },
    resource::malformed::Malformed,
};

#[derive(Debug)]
pub(super) struct Attestor {
    pub name: String,
    /// For the repository of its signatures.
    pub login: Login,
    signer: Signer,
    computed: Vec<(Slot, Program)>,
}

/// A part of a signer that an expression may yield.
#[derive(Clone, Copy, Debug)]
enum Slot {
    Key,
    Leaf,
    Chain,
    Timestamps,
    Root,
    Subject(usize),
}

struct Draft<'d> {
    c: &'d mut Compiler,
    cel_compiler: &'d CelCompiler,
    attestor: Attestor,
}

impl Attestor {
    pub fn compile(
        c: &mut Compiler,
        cel_compiler: &CelCompiler,
        source: &api::cel::Attestor,
    ) -> Result<Self, Invalid> {
        let attestor = Self {
            name: source.name.clone(),
            login: Login::default(),
            signer: Signer::default(),
            computed: Vec::new(),
        };
        let mut draft = Draft { c, cel_compiler, attestor };
        match (&source.cosign, &source.notary) {
            (Some(cosign), None) => draft.cosign(cosign)?,
            (None, Some(notary)) => draft.notary(notary)?,
            _ => return Err(draft.c.invalid("exactly one of cosign and notary is required")),
        }
        Ok(draft.attestor)
    }

    pub fn evaluate(&self, active: &ActiveRule<'_>) -> Result<Signer, EvalError> {
        let mut signer = self.signer.clone();
        for (slot, program) in &self.computed {
            match active.cel().run(active, None, &Value::Null, |cel| cel.json(program))? {
                Value::String(text) if !text.trim().is_empty() => slot.fill(&mut signer, text),
                _ => {
                    return Err(
                        format!("expression '{}' yields no text", program.source().trim()).into()
                    );
                }
            }
        }
        Ok(signer)
    }
}

impl Slot {
    fn fill(self, signer: &mut Signer, text: String) {
        match (self, &mut signer.anchor) {
            (Self::Key, anchor) => *anchor = Anchor::Key(text),
            (Self::Leaf, Anchor::Certificate { leaf: part, .. })
            | (Self::Chain, Anchor::Certificate { chain: part, .. }) => *part = text,
            (Self::Timestamps, _) => signer.witnesses.timestamp_chain = text,
            (Self::Root, _) => signer.witnesses.root = TrustRoot::Json(text),
            (Self::Subject(index), Anchor::Keyless { identities, .. }) => {
                if let Some(identity) = identities.get_mut(index) {
                    identity.subject.push(Pattern::Exact(text));
                }
            }
            _ => {}
        }
    }
}

impl Draft<'_> {
    fn checked<T>(&mut self, field: &str, result: Result<T, impl Display>) -> Result<T, Invalid> {
        self.c.at(field, |c| result.map_err(|cause| c.invalid(cause)))
    }

    /// Fills a slot now or later, and tells whether anything was stated for it.
    fn set(
        &mut self,
        slot: Slot,
        field: &str,
        value: &Option<String>,
        expression: &Option<String>,
    ) -> Result<bool, Invalid> {
        match (text(value), text(expression)) {
            (value, expression) if value.is_empty() && expression.is_empty() => return Ok(false),
            (value, expression) if expression.is_empty() => {
                slot.fill(&mut self.attestor.signer, value)
            }
            (value, expression) if value.is_empty() => {
                self.attestor.computed.push((
                    slot,
                    self.cel_compiler.program(self.c, field, &expression, Expect::String)?,
                ));
            }
            _ => {
                return self.checked(field, Err("a value and an expression exclude each other"));
            }
        }
        Ok(true)
    }

    fn source(
        &mut self,
        slot: Slot,
        field: &str,
        source: &Option<TextSource>,
    ) -> Result<bool, Invalid> {
        source.as_ref().map_or(Ok(false), |it| self.set(slot, field, &it.value, &it.expression))
    }

    fn notary(&mut self, source: &Notary) -> Result<(), Invalid> {
        self.attestor.signer.format = Format::Notary;
        self.attestor.signer.anchor =
            Anchor::Certificate { leaf: String::new(), chain: String::new() };
        self.source(Slot::Timestamps, "notary.tsaCerts", &source.tsa_certs)?;
        let stated = self.source(Slot::Chain, "notary.certs", &source.certs)?;
        self.checked("notary.certs", stated.then_some(()).ok_or("Required value"))
    }

    fn cosign(&mut self, source: &Cosign) -> Result<(), Invalid> {
        let logs = source.ctlog.clone().unwrap_or_default();
        let place = source.source.clone().unwrap_or_default();
        self.attestor.login.secrets =
            place.pull_secrets.into_iter().map(|it| (String::new(), it.name)).collect();
        self.attestor.signer = Signer {
            annotations: source.annotations.clone(),
            repository: text(&place.repository),
            tag_prefix: text(&place.tag_prefix),
            witnesses: Witnesses {
                root: self.tuf(source)?,
                log_key: text(&logs.rekor_pub_key),
                certificate_log_key: text(&logs.ct_log_pub_key),
                timestamp_chain: text(&logs.tsa_cert_chain),
                ignore_log: logs.insecure_ignore_tlog.unwrap_or_default(),
                ignore_certificate_log: logs.insecure_ignore_sct.unwrap_or_default(),
            },
            ..Signer::default()
        };
        self.c.name_registry(&self.attestor.signer.repository);
        self.c.needs.service |=
            source.trusted_root.is_none() && self.attestor.signer.witnesses.root.names_service();
        if self.source(Slot::Root, "cosign.trustedRoot", &source.trusted_root)?
            && source.tuf.is_some()
        {
            self.c.at("cosign.tuf", |c| {
                c.warn(Code::NoEffect, "beside trustedRoot, it has no effect")
            });
        }
        let stated = match (&source.key, &source.certificate, &source.keyless) {
            (Some(key), None, None) => {
                self.attestor.signer.hash =
                    self.checked("cosign.key.hashAlgorithm", hash(&text(&key.hash_algorithm)))?;
                self.checked("cosign.key.data", check_key(&text(&key.data)))?;
                let uri = self.checked("cosign.key.kms", kms(&key.kms))?;
                // This kind has no variables, so a URI is final as it stands.
                for stated in [&uri, &key.data] {
                    self.checked("cosign.key", KmsKey::parse(&text(stated)))?;
                }
                self.set(Slot::Key, "cosign.key", &uri, &None)?
                    != self.set(Slot::Key, "cosign.key", &key.data, &key.expression)?
            }
            (None, Some(it), None) => {
                self.attestor.signer.anchor =
                    Anchor::Certificate { leaf: String::new(), chain: String::new() };
                self.source(Slot::Leaf, "cosign.certificate.cert", &it.cert)?
                    | self.source(Slot::Chain, "cosign.certificate.certChain", &it.cert_chain)?
            }
            (None, None, Some(keyless)) => self.keyless(keyless)?,
            _ => false,
        };
        self.checked("cosign.key", check_privilege(&self.attestor.signer, self.c.privilege))?;
        self.checked(
            "cosign",
            stated
                .then_some(())
                .ok_or("exactly one key, certificate or list of identities is required"),
        )
    }

    fn keyless(&mut self, source: &Keyless) -> Result<bool, Invalid> {
        let identity = |it: &api::cel::Identity| {
            Ok(Identity {
                issuer: patterns(Pattern::Exact, &it.issuer, &it.issuer_reg_exp)?,
                subject: patterns(Pattern::Exact, &it.subject, &it.subject_reg_exp)?,
            })
        };
        self.attestor.signer.anchor = Anchor::Keyless {
            roots: text(&source.roots),
            identities: self.checked(
                "cosign.keyless.identities",
                source.identities.iter().map(identity).collect::<Result<_, Malformed>>(),
            )?,
            extensions: self.checked(
                "cosign.keyless.additionalExtensions",
                extensions(&source.additional_extensions),
            )?,
        };
        for (index, identity) in source.identities.iter().enumerate() {
            let field = format!("cosign.keyless.identities[{index}].subjectExpression");
            self.set(Slot::Subject(index), &field, &None, &identity.subject_expression)?;
        }
        Ok(!source.identities.is_empty())
    }

    fn tuf(&mut self, source: &Cosign) -> Result<TrustRoot, Invalid> {
        let Some(tuf) = source.tuf.as_ref().filter(|it| **it != Default::default()) else {
            return Ok(TrustRoot::Installed);
        };
        let root = tuf.root.clone().unwrap_or_default();
        if self.c.namespaced && !text(&root.path).is_empty() {
            return self.checked(
                "cosign.tuf.root.path",
                Err("a namespaced policy must give the root as data"),
            );
        }
        Ok(TrustRoot::Tuf {
            mirror: text(&tuf.mirror),
            data: text(&root.data),
            path: text(&root.path),
        })
    }
}
