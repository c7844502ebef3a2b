//! The serving certificate and its authority, both kept in Secrets.
//!
//! Every replica follows the Secrets. The leader writes those that are absent or its own, in an order that never
//! breaks a handshake: first the authority, then the webhook configurations that trust it, then the certificate.

mod issue;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Context as _;
use arc_swap::ArcSwapOption;
use cluster::{Context, Error, Readiness, guests::Guests};
use futures::{StreamExt, stream};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    ResourceExt,
    api::{ObjectMeta, PostParams},
};
use rustls::{
    ServerConfig,
    client::verify_server_name,
    pki_types::{PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::{ClientHello, ParsedCertificate, ResolvesServerCert, danger::ClientCertVerifier},
    sign::CertifiedKey,
};
use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use self::issue::{Material, Needs};
use crate::flags::{self, Flags};

const MANAGED: &str = "cert.kyverno.io/managed-by";
const RECHECK: Duration = Duration::from_secs(60);

/// The two Secrets as last seen.
#[derive(Clone, Default)]
pub struct Secrets {
    authority: Slot,
    serving: Slot,
}

#[derive(Clone, Default)]
struct Slot {
    /// `None` if it is absent.
    secret: Option<Arc<Secret>>,
    is_known: bool,
}

#[derive(Clone, Copy)]
enum Role {
    Authority,
    Serving,
}

/// The host of `HOST:PORT`, as a certificate names it.
fn host(address: &str) -> Option<String> {
    let url = url::Url::parse(&format!("https://{address}")).ok()?;
    Some(url.host_str()?.trim_matches(['[', ']']).to_owned())
}

impl Secrets {
    /// Every authority that the API server should trust, each as PEM.
    pub fn trusted(&self) -> Vec<String> {
        let authority = material(&self.authority);
        let serving = material(&self.serving);
        let mut bundle = issue::certificates(&[authority.certificates, serving.issuer].join("\n"));
        if bundle.is_empty() {
            // A supplied certificate that names no authority: it signs itself, or ends its own chain.
            bundle.extend(issue::certificates(&serving.certificates).pop());
        }
        bundle.iter().map(issue::pem).collect()
    }
}

#[derive(Debug, Default)]
struct Current(ArcSwapOption<CertifiedKey>);

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load_full()
    }
}

/// The certificates, as they change.
pub struct Certificates {
    secrets: watch::Receiver<Secrets>,
    current: Arc<Current>,
    authority_name: String,
    serving_name: String,
    /// The names under which the API server may call.
    names: Vec<String>,
}

fn now() -> Duration {
    Duration::from_secs(UnixTime::now().as_secs())
}

impl Certificates {
    pub fn follow(context: &Context, flags: &Flags) -> anyhow::Result<Self> {
        anyhow::ensure!(
            flags.renew_before < issue::SERVING_LIFE,
            "--renewBefore must be less than a certificate's life of 150 days"
        );
        let service = flags::service();
        let namespace = &context.namespace;
        let host = format!("{service}.{namespace}.svc");
        let named = |given: &Option<String>, suffix| {
            given.clone().unwrap_or_else(|| format!("{host}.kyverno-tls-{suffix}"))
        };
        let authority_name = named(&flags.ca_secret_name, "ca");
        let serving_name = named(&flags.tls_secret_name, "pair");
        let mut names = vec![service.clone(), format!("{service}.{namespace}"), host];
        if !flags.server_ip.is_empty() {
            names.push(self::host(&flags.server_ip).context("--serverIP must be a host and port")?);
        }
        let watch = |name, role: Role| {
            context.client.watch::<Secret>(namespace).object(name).map(move |secret| (role, secret))
        };
        let changes = stream::select(
            watch(&authority_name, Role::Authority),
            watch(&serving_name, Role::Serving),
        );
        let (sender, secrets) = watch::channel(Secrets::default());
        let current = Arc::new(Current::default());
        let served = current.clone();
        let apply = move |(role, secret)| {
            let slot = Slot { secret, is_known: true };
            // After a deletion or a bad edit, the last good certificate goes on being served.
            if let (Role::Serving, Some(secret)) = (role, &slot.secret) {
                match load(&material(&slot)) {
                    Ok(key) => served.0.store(Some(Arc::new(key))),
                    Err(error) => {
                        tracing::error!(secret = secret.name_any(), %error, "cannot use the serving certificate")
                    }
                }
            }
            sender.send_modify(|secrets| match role {
                Role::Authority => secrets.authority = slot,
                Role::Serving => secrets.serving = slot,
            });
        };
        context.tasks.spawn("certificates", changes.map(apply).collect());
        Ok(Self { secrets, current, authority_name, serving_name, names })
    }

    pub fn acceptor(&self, clients: Arc<dyn ClientCertVerifier>) -> anyhow::Result<TlsAcceptor> {
        let config = ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ));
        let mut config = config
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_cert_resolver(self.current.clone());
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }

    /// The Secrets, once both have been looked for.
    pub async fn subscribe(&self) -> watch::Receiver<Secrets> {
        let mut secrets = self.secrets.clone();
        drop(
            secrets
                .wait_for(|secrets| secrets.authority.is_known && secrets.serving.is_known)
                .await,
        );
        secrets
    }

    /// Whether there is a certificate to serve that has not expired.
    pub fn is_usable(&self) -> bool {
        self.current
            .0
            .load()
            .as_ref()
            .and_then(|key| key.cert.first())
            .is_some_and(|leaf| issue::lasts_until(leaf, now()))
    }

    /// Whether the certificate that is served is valid for the host of this address. Its Secret may
    /// be gone, and a guest must learn of the next authority all the same.
    pub fn covers(&self, address: &str) -> bool {
        let served = self.current.0.load();
        let leaf =
            served.as_ref().and_then(|key| ParsedCertificate::try_from(key.cert.first()?).ok());
        let name = host(address).and_then(|it| ServerName::try_from(it).ok());
        leaf.zip(name).is_some_and(|(leaf, name)| verify_server_name(&leaf, &name).is_ok())
    }

    /// Keeps the replica ready for as long as it has a usable certificate.
    pub async fn keep_readiness(&self, readiness: &Readiness) {
        let mut secrets = self.subscribe().await;
        loop {
            readiness.set(self.is_usable());
            let _ = timeout(RECHECK, secrets.changed()).await;
        }
    }

    /// The leader's part. `published` has the authorities that the webhook configurations trust.
    pub async fn maintain(
        &self,
        context: &Context,
        flags: &Flags,
        mut guests: Guests,
        mut published: watch::Receiver<Vec<String>>,
    ) {
        if flags.disable_cert_manager_controller {
            return;
        }
        let mut secrets = self.subscribe().await;
        loop {
            let seen = secrets.borrow_and_update().clone();
            let hosts: BTreeSet<_> = (guests.borrow_and_update().values())
                .filter_map(|it| host(it.guest.as_ref()?.webhook_address.as_ref()?))
                .filter(|it| !self.names.contains(it))
                .collect();
            let names = self.names.iter().cloned().chain(hosts).collect();
            let wait = match self.renew(context, flags, names, &seen, &mut published).await {
                Ok(()) => RECHECK,
                Err(error) => {
                    tracing::warn!(error = format!("{error:#}"), "cannot renew the certificates");
                    Duration::from_secs(2)
                }
            };
            tokio::select! {
                Ok(()) = secrets.changed() => {}
                Ok(()) = guests.changed() => {}
                () = sleep(wait) => {}
            }
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Takes the one step that is due, if any.
    async fn renew(
        &self,
        context: &Context,
        flags: &Flags,
        names: Vec<String>,
        seen: &Secrets,
        published: &mut watch::Receiver<Vec<String>>,
    ) -> anyhow::Result<()> {
        if !is_ours(&seen.serving) {
            return Ok(());
        }
        let needs = Needs {
            names,
            algorithm: flags.tls_key_algorithm,
            renew_before: flags.renew_before,
            now: now(),
        };
        let authority = material(&seen.authority);
        let serving = material(&seen.serving);
        // An RSA key can take a slow node longer than a term lasts, and this task renews the Lease.
        let (due, current) = (needs.clone(), authority.clone());
        if is_ours(&seen.authority)
            && let Some(new) = spawn_blocking(move || due.authority(&current)).await??
        {
            return store(context, &self.authority_name, &seen.authority, new).await;
        }
        let Some(new) = spawn_blocking(move || needs.serving(&authority, &serving)).await?? else {
            return Ok(());
        };
        // Bounded, since a certificate that is not trusted yet is still better than none.
        let trusted = published.wait_for(|trusted| trusted.contains(&new.issuer));
        drop(timeout(Duration::from_secs(if self.is_usable() { 60 } else { 3 }), trusted).await);
        store(context, &self.serving_name, &seen.serving, new).await
    }
}

/// cert-manager leaves the labels of a Secret that it takes over.
fn is_ours(slot: &Slot) -> bool {
    slot.secret.as_ref().is_none_or(|secret| {
        secret.labels().get(MANAGED).is_some_and(|manager| manager == "kyverno")
            && !secret.annotations().contains_key("cert-manager.io/certificate-name")
    })
}

fn material(slot: &Slot) -> Material {
    let data = slot.secret.as_ref().and_then(|secret| secret.data.as_ref());
    let read = |keys: &[&str]| {
        let texts =
            keys.iter().filter_map(|key| String::from_utf8(data?.get(*key)?.0.clone()).ok());
        texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
    };
    Material {
        certificates: read(&["tls.crt", "rootCA.crt", "ca.crt"]),
        key: read(&["tls.key"]),
        issuer: read(&["ca.crt"]),
    }
}

fn load(material: &Material) -> anyhow::Result<CertifiedKey> {
    let key = PrivateKeyDer::from_pem_slice(material.key.as_bytes())
        .ok()
        .context("tls.key holds no PEM key")?;
    Ok(CertifiedKey::from_der(
        issue::certificates(&material.certificates),
        key,
        &rustls::crypto::aws_lc_rs::default_provider(),
    )?)
}

async fn store(context: &Context, name: &str, old: &Slot, new: Material) -> anyhow::Result<()> {
    let fields = [("tls.crt", new.certificates), ("tls.key", new.key), ("ca.crt", new.issuer)];
    let filled = fields.into_iter().filter(|(_, text)| !text.is_empty());
    let data = Some(filled.map(|(key, text)| (key.into(), ByteString(text.into()))).collect());
    let secrets = context.client.api::<Secret>(&context.namespace);
    let written = match old.secret.as_deref() {
        Some(old) => {
            secrets.replace(name, &PostParams::default(), &Secret { data, ..old.clone() }).await
        }
        None => {
            let labels = Some([(MANAGED.into(), "kyverno".into())].into());
            let metadata = ObjectMeta { name: Some(name.into()), labels, ..ObjectMeta::default() };
            let type_ = Some("kubernetes.io/tls".into());
            secrets
                .create(
                    &PostParams::default(),
                    &Secret { metadata, type_, data, ..Secret::default() },
                )
                .await
        }
    };
    let written = written.map_err(Error::from);
    written.with_context(|| format!("cannot write the Secret {name}"))?;
    tracing::info!(secret = name, "issued a certificate");
    Ok(())
}
