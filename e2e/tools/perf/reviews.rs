//! What a review costs the server that answers it, sent straight over TLS.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use e2e::{Cluster, Component, Endpoint, Kanon, Result, Value, block_on, json, text};
use tokio::task::JoinSet;

use crate::figure::{Goal, memory, percentile, ratio};
use crate::rig::{self, GOVERNED, Server};
use crate::workload::{Action, Language, Library, Pod, unrelated_policy};

pub const AT_HOME: &str = "kyverno-resource-validating-webhook-cfg";
const PODS: usize = 200;
const CONNECTIONS: usize = 8;
const ROUNDS: usize = 15;
const PER_ROUND: usize = 1000;

/// Reviews as they are sent, each with its Pod.
pub type Reviews = Arc<[(String, Pod)]>;

/// A server under load.
#[derive(Clone)]
pub struct Target {
    endpoint: Endpoint,
    pub path: String,
    pid: u32,
    reviews: Reviews,
    judges: bool,
}

/// Returns the CPU per review of each kind of server.
pub fn measure(library: &Library) -> Result<Vec<(String, Duration)>> {
    let mut bars = Vec::new();
    for language in Language::BOTH {
        let mut kanon = rig::install()?;
        let mut crowded = rig::install()?;
        let reviews = reviews_of(&kanon, 2)?;
        let large = reviews_of(&kanon, 20)?;
        rig::fill(&crowded, 0..1000, |number| unrelated_policy(language, number))?;
        let policies = library.policies(language, Action::Enforce);
        let own = webhook(&mut kanon, &policies, &reviews)?;
        own.load(200, 50_000)?;
        let peak = kanon.replica(Component::Webhook)?.peak_memory_kib()?;
        memory(&format!("webhook under 200 connections, {}", language.name()), peak, 32);

        let peer = Server::peer(&kanon)?;
        let opa = Server::opa(&kanon)?;
        let parser = Target::new(peer.address, crate::peer::PARSE, peer.pid(), &reviews)?;
        let [alone, parsing, rego, among_many, tenfold] = interleave([
            own.clone(),
            Target { judges: false, ..parser },
            Target::new(opa.address, "/", opa.pid(), &reviews)?,
            webhook(&mut crowded, &policies, &reviews)?,
            Target { reviews: large, ..own },
        ])?;

        let language = language.name();
        let name = format!("CPU per review, {language}");
        ratio(&name, alone, ("a webhook that parses", parsing), Goal::Within(2.0));
        ratio(&name, alone, ("OPA", rego), Goal::Ahead(8.0));
        let name = format!("CPU per review with 1,000 more policies, {language}");
        ratio(&name, among_many, ("without them", alone), Goal::Within(1.1));
        let name = format!("CPU per container of 20, {language}");
        ratio(&name, tenfold / 20, ("of 2", alone / 2), Goal::Within(1.2));

        if bars.is_empty() {
            bars.extend([("OPA".into(), rego), ("A webhook that only parses".into(), parsing)]);
        }
        bars.push((format!("Kanon, {language}"), alone));
    }
    bars.sort_by_key(|(_, time)| *time);
    Ok(bars)
}

/// Pods as the API server completes them, with defaults and managed fields.
pub fn reviews_of(cluster: &Cluster, containers: usize) -> Result<Reviews> {
    let review = |number| {
        let pod = Pod::numbered(number, containers, GOVERNED);
        let object = cluster.post(&pod.object, "dryRun=All&fieldManager=deployer")?.json()?;
        let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
        let resource = json!({"group": "", "version": "v1", "resource": "pods"});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": text(&object, "/metadata/uid"), "kind": kind, "resource": resource,
            "requestKind": kind, "requestResource": resource,
            "name": text(&object, "/metadata/name"), "namespace": GOVERNED, "operation": "CREATE",
            "userInfo": {"username": "deployer", "groups": ["system:authenticated"]},
            "object": object, "oldObject": null, "dryRun": false,
            "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
        }});
        Ok((review.to_string(), pod))
    };
    (0..PODS).map(review).collect()
}

/// Runs the webhook with the policies, at the path that it has registered.
fn webhook(kanon: &mut Kanon, policies: &[Value], reviews: &Reviews) -> Result<Target> {
    rig::run(kanon, Component::Webhook)?;
    rig::enact(kanon, policies)?;
    rig::await_rest(kanon.replica(Component::Webhook)?.pid())?;
    registered(kanon, kanon, AT_HOME, reviews)
}

/// The webhook, at the path that a cluster's configuration has for Pods.
pub fn registered(
    kanon: &Kanon,
    caller: &Cluster,
    name: &str,
    reviews: &Reviews,
) -> Result<Target> {
    let replica = kanon.replica(Component::Webhook)?;
    let registered = caller.get("ValidatingWebhookConfiguration", name)?;
    let webhooks = registered.get("webhooks").and_then(Value::as_array).into_iter().flatten();
    let takes_pods =
        |it: &&Value| it.get("rules").is_some_and(|it| it.to_string().contains("\"pods\""));
    let [for_pods] = webhooks.filter(takes_pods).collect::<Vec<_>>()[..] else {
        e2e::bail!("not exactly one webhook takes Pods");
    };
    let url: http::Uri = text(for_pods, "/clientConfig/url").parse()?;
    let path = format!("{}?timeout=10s", url.path());
    Target::new(replica.launch.webhook_address(), &path, replica.pid(), reviews)
}

/// The median CPU per review of each, over rounds in which they take turns.
pub fn interleave<const N: usize>(targets: [Target; N]) -> Result<[Duration; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (target, samples) in targets.iter().zip(&mut samples) {
            let before = rig::cpu_of_threads(target.pid)?;
            target.load(CONNECTIONS, PER_ROUND)?;
            // A thread that ended took its time with it, and spoils the sample.
            let used = rig::cpu_of_threads(target.pid)?.checked_sub(before);
            samples.extend(used.map(|used| used / PER_ROUND as u32));
        }
    }
    Ok(samples.map(|samples| percentile(&samples, 50)))
}

impl Target {
    fn new(address: SocketAddr, path: &str, pid: u32, reviews: &Reviews) -> Result<Self> {
        let endpoint = Endpoint::new(&format!("https://{address}"), None)?;
        Ok(Self { endpoint, path: path.into(), pid, reviews: reviews.clone(), judges: true })
    }

    /// Sends reviews over HTTP/1.1, one at a time on each connection, and checks every verdict.
    pub fn load(&self, connections: usize, count: usize) -> Result<()> {
        block_on(async {
            let each = count / connections;
            let mut senders: JoinSet<_> =
                (0..connections).map(|index| self.clone().send(index * each, each)).collect();
            while let Some(sent) = senders.join_next().await {
                sent??;
            }
            Ok(())
        })
    }

    async fn send(self, first: usize, count: usize) -> Result<()> {
        let client = self.endpoint.client();
        for (body, pod) in self.reviews.iter().cycle().skip(first).take(count) {
            let request =
                http::Request::post(&self.path).header("content-type", "application/json");
            let answer: Value = client.request(request.body(body.clone().into_bytes())?).await?;
            let allowed = answer.pointer("/response/allowed") == Some(&Value::Bool(true));
            match self.judges {
                true => pod.check((!allowed).then(|| text(&answer, "/response/status/message")))?,
                false => e2e::ensure!(allowed, "the peer answered {answer}"),
            }
        }
        Ok(())
    }
}
