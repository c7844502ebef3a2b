//! Puts a rule's questions to registries, within its policy's reach.

use std::{sync::Arc, time::Instant};

use base64::{Engine, engine::general_purpose::STANDARD};
use expr::image::Reference;
use serde_json::{Value, json};

use crate::{
    lookup::{
        eval_error::EvalError,
        image_call::{Anchor, Detached, ImageCall, ImageFault, KmsKey, Login, Question, Signer},
        keys::{SECRET, check_key, check_privilege},
        privilege::Privilege,
        right::Right,
        tenancy,
    },
    resource::{
        document::{self, at, text_at},
        kinds::KindSelector,
    },
    runtime::{
        discovery::{self, AssumedScope},
        stored,
        view::View,
    },
};

const MOST_POD_SECRETS: usize = 16;

#[derive(Clone)]
pub(crate) struct Registry<'a> {
    view: &'a View<'a>,
    login: Login,
    pub cached: bool,
}

impl<'a> Registry<'a> {
    /// With the pull Secrets of the Pod at hand, if it is one.
    pub fn new(view: &'a View<'a>) -> Self {
        let request = view.request();
        let mut login = Login::default();
        let pod = view.pod_template().and_then(|path| at(view.subject(), path));
        let named = pod.and_then(|pod| at(pod, &["spec", "imagePullSecrets"])?.as_array());
        let names = named.into_iter().flatten().map(|it| text_at(it, &["name"]));
        let namespace = request.home_namespace();
        let names = names.filter(|name| {
            !name.is_empty() && !namespace.is_empty() && tenancy::check_segment(name).is_ok()
        });
        login.pod_secrets =
            names.take(MOST_POD_SECRETS).map(|name| (namespace.into(), name.into())).collect();
        login.privilege = view.rule.principal.privilege;
        Self { view, login, cached: true }
    }

    /// The same for an expression that may be an exception's.
    pub fn written_by(mut self, privilege: Privilege) -> Self {
        self.login.privilege = privilege;
        self
    }

    /// Adds a policy's credentials. In a namespaced policy, a bare name is of its own namespace.
    pub fn with(mut self, login: &Login) -> Result<Self, ImageFault> {
        let policy = self.view.rule.principal;
        for (namespace, name) in &login.secrets {
            let namespace =
                policy.namespace().filter(|_| namespace.is_empty()).unwrap_or(namespace);
            (tenancy::check_namespace(policy, namespace))
                .and_then(|()| [namespace, name].into_iter().try_for_each(tenancy::check_segment))
                .map_err(EvalError::from)
                .and_then(|()| self.view.check_right(|| Right::new("get", "", "secrets", name)))
                .map_err(ImageFault::denied)?;
            self.login.secrets.extend((!name.is_empty()).then(|| (namespace.into(), name.clone())));
        }
        self.login.providers.extend(&login.providers);
        self.login.insecure |= login.insecure;
        Ok(self)
    }

    pub fn parse(&self, image: &str) -> Result<Reference, ImageFault> {
        Reference::parse(image, &self.view.env.config.default_registry)
            .map_err(|error| ImageFault::Denied(error.to_string()))
    }

    /// The image with its digest, and without its tag.
    pub fn resolve(&self, image: &Reference) -> Result<Reference, ImageFault> {
        let mut image = image.clone();
        if image.registry.is_empty() {
            image.registry.clone_from(&self.view.env.config.default_registry);
        }
        if image.digest.is_empty() {
            image.digest =
                self.ask_once(Question::Digest(image.clone()))?.as_str().unwrap_or_default().into();
        }
        Ok(Reference { tag: String::new(), ..image })
    }

    /// What `image.GetMetadata` gives.
    pub fn metadata(&self, image: &str) -> Result<Value, ImageFault> {
        let data = self.parse(image).and_then(|image| self.ask_once(Question::Data(image)));
        if matches!(data, Err(ImageFault::Denied(_))) {
            self.note_denial();
        }
        let mut data = data?;
        document::overlay(&mut data, &json!({ "image": image }));
        Ok(data)
    }

    /// Records that an image could not be read, so that an error of the rule becomes a failure.
    pub fn note_denial(&self) {
        self.view.meter.image_denied.set(true);
    }

    /// The same as an `imageRegistry` entry has it.
    pub fn context(&self, image: &str) -> Result<Value, ImageFault> {
        let data = self.metadata(image)?;
        let [registry, repository, tag, digest] =
            ["registry", "repository", "tag", "digest"].map(|key| text_at(&data, &[key]));
        Ok(json!({
            "image": image,
            "resolvedImage": format!("{registry}/{repository}@{digest}"),
            "registry": registry,
            "repository": repository,
            "identifier": if image.contains('@') { digest } else { tag },
            "manifestList": data.get("imageIndex"),
            "manifest": data.get("manifest"),
            "configData": data.get("config"),
        }))
    }

    /// See [`Question::Signed`]. The image is one that [`Self::resolve`] gave.
    pub fn signed(
        &self,
        image: &Reference,
        signer: Signer,
        attestation: Option<&str>,
    ) -> Result<Vec<Value>, ImageFault> {
        let signer = self.with_key(signer)?;
        let attestation = attestation.map(Into::into);
        match self.ask(Question::Signed { image: image.clone(), signer, attestation })? {
            Value::Array(statements) => Ok(statements),
            _ => Ok(Vec::new()),
        }
    }

    pub fn signed_text(
        &self,
        text: &[u8],
        signatures: &[Detached],
        signer: Signer,
    ) -> Result<(), ImageFault> {
        let signer = self.with_key(signer)?;
        self.ask(Question::SignedText { text: text.into(), signatures: signatures.into(), signer })
            .map(drop)
    }

    /// Fetches a key that lies in a Secret. It is then part of the question, so no answer outlives it.
    fn with_key(&self, mut signer: Signer) -> Result<Box<Signer>, ImageFault> {
        if signer.witnesses.root.names_service() {
            let config = self.view.env.config;
            self.login.privilege.check_service(config).map_err(ImageFault::failed)?;
        }
        check_privilege(&signer, self.login.privilege).map_err(ImageFault::denied)?;
        if let Anchor::Key(key) = &mut signer.anchor {
            check_key(key).map_err(ImageFault::denied)?;
            if let Some(place) = key.trim().strip_prefix(SECRET) {
                *key = self
                    .key_in(place)
                    .map_err(|cause| ImageFault::Failed(format!("Secret {place}: {cause}")))?;
                // Kanon calls a key service under its own identity, so a Secret must not choose the
                // key.
                if KmsKey::is_meant(key) {
                    return Err(ImageFault::Denied("cosign.pub holds a URI, and no key".into()));
                }
            }
        }
        Ok(signer.into())
    }

    fn key_in(&self, place: &str) -> Result<String, EvalError> {
        let (namespace, name) = place.split_once('/').ok_or("expected namespace/name")?;
        let kind = discovery::resolve_one(
            self.view,
            &KindSelector::of("v1", "Secret"),
            AssumedScope::Namespaced,
        )?;
        let look_up = |namespace: &str| self.view.env.lookups.key_secret(&kind, namespace, name);
        let secret = stored::get_by(self.view, &kind, namespace, name, look_up)?
            .ok_or("it does not exist")?;
        let key = STANDARD.decode(text_at(&secret, &["data", "cosign.pub"])).unwrap_or_default();
        String::from_utf8(key)
            .ok()
            .filter(|key| !key.is_empty())
            .ok_or("it has no cosign.pub".into())
    }

    fn ask_once(&self, question: Question) -> Result<Value, ImageFault> {
        let mut image_answers = self.view.env.image_answers.by_question.borrow_mut();
        let key = (self.login.clone(), question.clone());
        let named = self.named();
        match image_answers.get(&key) {
            // A registry that was closed to another policy may be open to this one.
            Some((Err(ImageFault::Denied(_)), then)) if *then != named => {}
            Some((answer, _)) => return answer.clone(),
            None => {}
        }
        let answer = self.ask(question);
        image_answers.insert(key, (answer.clone(), named));
        answer
    }

    fn named(&self) -> Arc<[String]> {
        match self.login.privilege {
            Privilege::Cluster => self.view.rule.principal.registries.clone(),
            Privilege::Tenant => Arc::default(),
        }
    }

    fn ask(&self, question: Question) -> Result<Value, ImageFault> {
        let policy = self.view.rule.principal;
        let asker = format!("{} {} {}", policy.key(), policy.reference.uid, policy.generation);
        let call = ImageCall {
            asker,
            named: self.named(),
            login: self.login.clone(),
            cached: self.cached,
            question,
        };
        let env = self.view.env;
        let spent = env.image_answers.spent.get();
        let began = Instant::now();
        let left = env.deadline.map(|it| it.saturating_duration_since(began));
        match env.lookups.image(&call) {
            // An error may be admitted under the failure policy Ignore. If earlier images used up
            // the time, deny instead, or a long list of images would get one past the check.
            Err(ImageFault::Failed(cause)) if left.is_some_and(|left| left < 2 * spent) => Err(
                ImageFault::Denied(format!("the request's other images took {spent:.1?}: {cause}")),
            ),
            outage @ Err(ImageFault::Failed(_)) => outage,
            answer => {
                env.image_answers.spent.set(spent + began.elapsed());
                answer
            }
        }
    }
}
