//! Answers the engine's [`ImageCall`]s: reads registries, and checks cosign and Notary signatures.
//!
//! ```text
//! Images::ask ──▶ memory ──▶ metadata ─┐
//!                        ├─▶ cosign ───┼─▶ registry ──▶ credentials, transport
//!                        └─▶ notary ───┘
//! ```

mod certificates;
mod cosign;
mod credentials;
mod der;
mod encoding;
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod keys;
mod memory;
mod metadata;
mod notary;
mod options;
mod reach;
mod registry;
mod timestamp;
mod transport;
mod trust;
mod tuf;

use std::{sync::Arc, time::Duration};

use expr::image::Reference;
use futures::future::BoxFuture;
use policy_model::{
    Privilege,
    image_call::{Format, ImageCall, ImageFault as Fault, Question, Signer, TrustRoot},
};
use serde_json::Value;
use tokio::time::Instant;

pub use self::options::Options;
use self::{memory::Memory, registry::Repository};

/// How long a trusted root from a TUF repository is used before it is fetched again.
const ROOT_LIFE: Duration = Duration::from_secs(3600);

/// Fetches a Secret by namespace and name. An empty namespace is Kanon's own.
pub type Secrets =
    Box<dyn Fn(&str, &str) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

/// The connections and caches that all calls share.
#[derive(Clone)]
pub struct Images(Arc<Shared>);

struct Shared {
    options: Options,
    secrets: Option<Secrets>,
    transport: transport::Transport,
    sessions: registry::Sessions,
    answers: Memory<ImageCall>,
    roots: Memory<(TrustRoot, Privilege)>,
}

impl Images {
    /// Connects to nothing yet. Without `secrets`, pull Secrets cannot be used.
    pub fn new(options: Options, client: outbound::Client, secrets: Option<Secrets>) -> Self {
        let (capacity, life) = options.cache();
        Self(Arc::new(Shared {
            options,
            secrets,
            transport: transport::Transport::new(client),
            sessions: Default::default(),
            answers: Memory::new(capacity, life),
            roots: Memory::new(16, ROOT_LIFE),
        }))
    }

    /// The answer, if it comes before the deadline.
    pub async fn ask(&self, call: &ImageCall, deadline: Instant) -> Result<Value, Fault> {
        let mut call = call.clone();
        // What a digest stands for can be kept, and what a tag stands for cannot.
        if let Question::Data(image) = &mut call.question
            && image.digest.is_empty()
        {
            let tagged = ImageCall {
                asker: call.asker.clone(),
                named: call.named.clone(),
                login: call.login.clone(),
                cached: false,
                question: Question::Digest(image.clone()),
            };
            image.digest = self.merged(tagged, deadline).await?.as_str().unwrap_or_default().into();
        }
        self.merged(call, deadline).await
    }

    async fn merged(&self, call: ImageCall, deadline: Instant) -> Result<Value, Fault> {
        let keep =
            call.cached && matches!(call.question, Question::Data(_) | Question::Signed { .. });
        let work = |call: ImageCall| {
            let shared = self.0.clone();
            async move { shared.answer(&call).await }
        };
        self.0.answers.recall(call, keep, deadline, work).await
    }
}

impl Shared {
    async fn answer(self: &Arc<Self>, call: &ImageCall) -> Result<Value, Fault> {
        let repository = |image: &Reference| Repository::new(self, call, image);
        match &call.question {
            Question::Digest(image) => Ok(repository(image).resolve(&image.tag).await?.into()),
            Question::Data(image) => metadata::read(&repository(image), image).await,
            Question::Signed { image, signer, attestation } => {
                let store = match signer.repository.as_str() {
                    "" => repository(image),
                    other => repository(
                        &Reference::parse(other, expr::image::DEFAULT_REGISTRY)
                            .map_err(|error| Fault::Denied(error.to_string()))?,
                    ),
                };
                let (digest, attestation) = (&image.digest, attestation.as_deref());
                if signer.format == Format::Notary {
                    return notary::verify(&store, digest, signer, attestation).await;
                }
                let verifier = cosign::Verifier::new(self, signer, call.login.privilege).await?;
                cosign::verify(&store, digest, &verifier, attestation).await
            }
            Question::SignedText { text, signatures, signer } => {
                let verifier = cosign::Verifier::new(self, signer, call.login.privilege).await?;
                cosign::verify_text(text, signatures, &verifier).map(|()| Value::Null)
            }
        }
    }
}

/// Why each signature that was looked at does not count.
#[derive(Default)]
struct Objections {
    reasons: Vec<String>,
    /// One that could not be read might have counted.
    unread: Option<Fault>,
}

impl Objections {
    const MOST_SHOWN: usize = 3;

    /// Passes on a success, and notes anything else.
    fn note<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(Fault::Denied(reason)) if self.reasons.contains(&reason) => {}
            Err(Fault::Denied(reason)) => self.reasons.push(reason),
            Err(fault) => self.unread = Some(fault),
        }
        None
    }

    /// The verdict on a search for statements, of which none may be missed.
    fn conclude(self, statements: Vec<Value>, wanted: &str) -> Result<Value, Fault> {
        match statements.is_empty() || self.unread.is_some() {
            true => Err(self.fault(&format!("attestations of type {wanted}"))),
            false => Ok(statements.into()),
        }
    }

    fn fault(mut self, sought: &str) -> Fault {
        self.reasons.truncate(Self::MOST_SHOWN);
        self.unread.unwrap_or_else(|| match self.reasons.join("; ").as_str() {
            "" => Fault::Denied(format!("no {sought} found")),
            reasons => Fault::Denied(format!("no matching {sought}: {reasons}")),
        })
    }
}

fn check_annotations(signer: &Signer, signed: Option<&Value>) -> Result<(), String> {
    let lacks = |(key, value): &(&String, &String)| {
        signed.and_then(|it| it.get(key)?.as_str()) != Some(value)
    };
    match signer.annotations.iter().find(lacks) {
        Some((key, value)) => {
            Err(format!("annotations mismatch: the signature lacks {key}={value}"))
        }
        None => Ok(()),
    }
}
