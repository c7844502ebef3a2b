//! `kanon clusters add`. Run again, it keeps what is not restated: a label that went missing would
//! take policies, and what they generated, out of the guest.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use clap::{ArgAction, Args};
use cluster::{Resource, flags::Posts, guests::Access, object};
use policy_model::document::overlay;
use serde_json::{Value, json};

use super::{
    account::{self, Account, RBAC},
    kubeconfig::Server,
    rights::Grant,
};
use crate::{
    input::clusters::{self, Described},
    output::{note, warn},
    world::{guests, installation, live::Cluster},
};

const LABEL: &str = policy_model::Cluster::LABEL;
const KEY: &str = "kubeconfig";

#[derive(Args)]
pub struct Options {
    /// The guest's name
    name: String,
    /// The kubeconfig context of an administrator of the guest
    #[arg(long, value_name = "CONTEXT", required_unless_present = "from_kubeconfig")]
    from_context: Option<String>,
    /// The kubeconfig file that has that context, if home's does not
    #[arg(long, value_name = "FILE")]
    from_kubeconfig: Option<PathBuf>,
    /// A label for policies to select
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = clusters::label)]
    label: Vec<(String, String)>,
    /// Where the guest reaches the webhook, in place of --serverIP
    #[arg(long, value_name = "HOST:PORT")]
    webhook_address: Option<String>,
    /// Where Kanon reaches the guest, if not where that context does
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Lets the TTL label count in the guest
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    ttl: Option<bool>,
    /// Lets rules read, write and delete a resource in the guest, or use only these verbs on it
    #[arg(long, value_name = "RESOURCE[.GROUP][=VERB,...]", value_parser = Grant::parse)]
    allow: Vec<Grant>,
    /// Asks for a token that expires after this time, such as 720h
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    valid_for: Option<Duration>,
}

pub struct Home<'a> {
    pub cluster: &'a Cluster,
    pub namespace: &'a str,
    pub deployments: Vec<Value>,
}

fn lifetime(text: &str) -> Result<Duration> {
    let time = text.parse::<jiff::SignedDuration>().ok().and_then(|it| Duration::try_from(it).ok());
    let time = time.filter(|it| (600..1 << 32).contains(&it.as_secs()));
    time.context("give a time of at least 10m, in hours or minutes")
}

pub fn run(
    options: &Options,
    home: &Home<'_>,
    kubeconfig: Option<&Path>,
    out: &mut dyn Write,
) -> Result<()> {
    let name = &options.name;
    let labels = options.label.iter().cloned().collect();
    let described = Described { name: name.clone(), labels }.into_cluster()?;
    ensure!(
        described.guest().is_some(),
        "home is the cluster that holds the policies; choose another name"
    );
    let file = options.from_kubeconfig.as_deref().or(kubeconfig);
    let context = options.from_context.as_deref();
    let server = Server::of(file, context)?;
    let guest = Cluster::connect(file, context, Posts::None).context("cannot reach the guest")?;
    let uid = guests::uid(&guest)?;
    ensure!(
        guests::uid(home.cluster).ok().as_ref() != Some(&uid),
        "that context is of the home cluster itself; name home's with --context"
    );
    let stored = home.secret(name)?;
    if let Some(stored) = &stored {
        let place = format!("the Secret {}/{name}", home.namespace);
        ensure!(
            object::label(stored, LABEL).is_some(),
            "{place} exists and is no guest; choose another name"
        );
        ensure!(
            guests::may_be(stored, &uid),
            "{place} is for another cluster than that context's; choose another name, or delete it first"
        );
    }
    let catalog = guest.discovery.current();
    let granted = options.allow.iter().map(|it| it.rule(&catalog)).collect::<Result<_>>()?;
    let secret = |token| options.secret(stored.as_ref(), &uid, &server.kubeconfig(name, token));
    // Nothing is made in the guest for a Secret that home would refuse.
    home.try_out(&secret("trial"))?;

    let account = Account { cluster: &guest, guest: name };
    account.make(granted)?;
    let token = account.token(options.valid_for)?;
    guest.wait(server.accepts(&token.text)).context(
        "the guest does not take its new account's token; use a context that reaches its API server directly",
    )?;
    let written = home.write(&secret(&token.text), "")?;
    let verb = if stored.is_some() { "updated" } else { "added" };
    writeln!(out, "{name} is {verb}. Kanon acts there as {}.", account.user())?;
    match token.expiry {
        Some(time) => {
            writeln!(out, "Its token expires at {time}. Run this command again before then.")
        }
        None => writeln!(out, "Its token does not expire."),
    }?;
    out.flush()?;
    home.admit_cleanup(&written)?;

    if server.has_proxy() {
        note("Kanon will not use that context's proxy-url");
    }
    let webhook = installation::controller(&home.deployments, "admission");
    if object::annotation(&written, Access::WEBHOOK_ADDRESS).is_none()
        && webhook.is_some_and(|it| it.flag("serverIP").is_none_or(str::is_empty))
    {
        warn(
            "the webhook has no --serverIP, so nothing is enforced there until you give --webhook-address",
        );
    }
    Ok(())
}

impl Options {
    fn secret(&self, stored: Option<&Value>, uid: &str, kubeconfig: &str) -> Value {
        let new = || {
            let metadata = json!({"name": self.name, "labels": {LABEL: self.name}});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
        };
        let mut secret = stored.cloned().unwrap_or_else(new);
        // An earlier kubeconfig would go before the new one, also where kubectl has noted it.
        for (field, keys) in [
            ("/data", &Access::KEYS[..]),
            (
                "/metadata/annotations",
                &[Access::SOURCE, "kubectl.kubernetes.io/last-applied-configuration"],
            ),
        ] {
            if let Some(Value::Object(map)) = secret.pointer_mut(field) {
                map.retain(|key, _| !keys.contains(&key.as_str()));
            }
        }
        let annotations = [
            (guests::UID, Some(uid.to_owned())),
            (Access::WEBHOOK_ADDRESS, self.webhook_address.clone()),
            (Access::SERVER, self.server.clone()),
            (Access::TTL, self.ttl.map(|it| it.to_string())),
        ];
        let annotations: Value =
            annotations.into_iter().filter_map(|(key, it)| Some((key, it?))).collect();
        let metadata =
            json!({"labels": Value::from_iter(self.label.clone()), "annotations": annotations});
        overlay(
            &mut secret,
            &json!({"metadata": metadata, "data": {KEY: STANDARD.encode(kubeconfig)}}),
        );
        secret
    }
}

impl Home<'_> {
    fn secret(&self, name: &str) -> Result<Option<Value>> {
        let path = Resource::secrets().path(self.namespace, name);
        let found = self.cluster.wait(self.cluster.client.find(&path));
        found.with_context(|| format!("cannot read the Secret {}/{name}", self.namespace))
    }

    fn try_out(&self, secret: &Value) -> Result<()> {
        let access = Access::read(&serde_json::from_value(secret.clone())?)?;
        self.cluster.wait(access.check())?;
        self.write(secret, "?dryRun=All").map(drop)
    }

    /// Fails if the Secret has come or changed since it was read.
    fn write(&self, secret: &Value, query: &str) -> Result<Value> {
        let client = &self.cluster.client;
        let name = object::name(secret);
        let path = |name| Resource::secrets().path(self.namespace, name) + query;
        let written = match object::version(secret) {
            "" => self.cluster.wait(client.create(&path(""), secret)),
            _ => self.cluster.wait(client.replace(&path(name), secret)),
        };
        written.with_context(|| format!("cannot write the Secret {}/{name}", self.namespace))
    }

    /// The cleanup controller may read no Secret that it is not given by name.
    fn admit_cleanup(&self, secret: &Value) -> Result<()> {
        let Some(controller) = installation::controller(&self.deployments, "cleanup") else {
            return Ok(());
        };
        let guest = object::name(secret);
        let name = format!("kanon-guest-{guest}");
        let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": guest, "uid": object::uid(secret)});
        let metadata = json!({"namespace": self.namespace, "name": name, "labels": {LABEL: guest}, "ownerReferences": [owner]});
        let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": [guest], "verbs": ["get"]});
        let role =
            json!({"apiVersion": RBAC, "kind": "Role", "metadata": metadata, "rules": [rule]});
        let binding =
            account::binding(&metadata, ["Role", &name], [self.namespace, controller.account()]);
        [role, binding]
            .iter()
            .try_for_each(|it| account::apply(self.cluster, it).map(drop))
            .context("the cleanup controller cannot read the guest's Secret")
    }
}
