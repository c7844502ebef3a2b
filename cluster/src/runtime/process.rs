//! The life of a controller's process: start, readiness and shutdown.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::Context as _;
use k8s_openapi::api::core::v1::Secret;
use tokio_util::sync::CancellationToken;

use super::{
    context::{Context, Home},
    events::Events,
    flags::{self, Shared},
    probes::{self, Readiness},
    settings::{self, Settings},
    tls,
};
use crate::{
    api::{Client, Discovery, Error},
    config::{env, own_namespace},
    lookups::Sources,
    tasks::Tasks,
    telemetry::{self, Collector},
};

/// How long a controller may take to finish after SIGTERM. The kubelet allows 30 s.
const GRACE: Duration = Duration::from_secs(25);
/// Evaluation recurses over documents of up to 512 levels. Untouched stack costs no memory.
const STACK: usize = 16 << 20;

/// More than the reviews that the webhook takes at once. With fewer, costly evaluations that wait
/// for their turns could leave no thread for the runtime's own tasks.
const MAX_THREADS: usize = 5000;

/// Names a controller.
#[derive(Clone, Copy, Debug)]
pub struct Component {
    /// The binary's name.
    pub name: &'static str,
    /// The reporting component of its Events, such as `kyverno-admission`.
    pub event_source: &'static str,
}

/// Parses the flags, starts telemetry, connects, and runs `main`, which should return soon after shutdown.
pub fn run<F: clap::Parser>(
    component: Component,
    shared: fn(&F) -> &Shared,
    main: impl AsyncFnOnce(Context, F) -> anyhow::Result<()>,
) -> ExitCode {
    // mimalloc asks for them. They speed the command line up, but here they would waste memory.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    let (flags, unneeded) =
        flags::parse::<F>(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let shared = Arc::new(shared(&flags).clone());
    telemetry::logs::start(&shared.telemetry);
    for flag in unneeded {
        tracing::warn!(flag, "this flag is not needed and has no effect");
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK)
        .max_blocking_threads(MAX_THREADS)
        .build();
    let result = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let result =
            runtime.block_on(live(component, shared, async |context| main(context, flags).await));
        runtime.shutdown_background();
        result
    });
    result.map_or_else(
        |error| {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn live(
    component: Component,
    flags: Arc<Shared>,
    main: impl AsyncFnOnce(Context) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let shutdown = CancellationToken::new();
    let readiness = Readiness::default();
    let stop = stop_signal()?;
    let certificates = flags.telemetry.metrics_cert_dir.clone();
    certificates.as_deref().map(tls::acceptor).transpose()?;
    let listener =
        probes::listen(&flags.telemetry.metrics_host, flags.telemetry.metrics_port).await?;
    let tasks = Tasks::default();
    tasks.spawn("metrics and probes", probes::serve(listener, readiness.clone(), certificates));
    let signalled = async {
        stop.await;
        tracing::info!("shutting down");
        readiness.set(false);
        shutdown.cancel();
        tokio::time::sleep(GRACE).await;
    };
    let work = async {
        let starting =
            start(component, flags.clone(), readiness.clone(), tasks.clone(), shutdown.clone());
        let Some(context) = shutdown.run_until_cancelled(starting).await.transpose()? else {
            return Ok(());
        };
        let wanted = &flags.telemetry;
        let mut traces = None;
        if wanted.enable_tracing {
            let authority = authority(&context.client, &wanted.tracing_creds).await?;
            let collector = Collector::new(&wanted.tracing_address, wanted.tracing_port, authority);
            traces = Some(telemetry::traces::start(&collector, component.name)?);
        }
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            identity = &*context.identity,
            "{} started",
            component.name
        );
        let result = main(context).await;
        let flush = tokio::task::spawn_blocking(move || {
            telemetry::metrics::flush();
            traces.map(|traces| traces.shutdown())
        });
        let _ = tokio::time::timeout(Duration::from_secs(2), flush).await;
        result
    };
    tokio::select! {
        result = work => result,
        name = tasks.lost() => anyhow::bail!("the task for {name} has ended, so the process does too"),
        () = signalled => anyhow::bail!("work was still going on {GRACE:?} after the signal to stop"),
    }
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        futures::future::select(Box::pin(terminate.recv()), Box::pin(interrupt.recv())).await;
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

async fn start(
    component: Component,
    flags: Arc<Shared>,
    readiness: Readiness,
    tasks: Tasks,
    shutdown: CancellationToken,
) -> anyhow::Result<Context> {
    let kubeconfig = flags.kubeconfig.as_deref().filter(|path| !path.as_os_str().is_empty());
    let client = Client::connect(kubeconfig, None)
        .await
        .context("cannot set up the API client; is --kubeconfig right?")?;
    let client = client.paced(flags.client_rate_limit_qps, flags.client_rate_limit_burst);
    let client = client.with_heaviest(flags.lookups.max_lookup_bytes / 2);
    let namespace = own_namespace();
    let identity = env("KYVERNO_POD_NAME")
        .unwrap_or_else(|| format!("{}-{:08x}", component.name, rand::random::<u32>()));
    let discovery = Discovery::start(&client, &tasks).await;
    let sources = Sources::new(&client, &discovery, &flags.lookups, &tasks)?;
    let follow = |variable, default: &str| {
        let name = env(variable).unwrap_or_else(|| default.to_owned());
        settings::follow(client.watch(&namespace).object(&name), &tasks)
    };
    let (config, metrics) =
        tokio::join!(follow("INIT_CONFIG", "kyverno"), follow("METRICS_CONFIG", "kyverno-metrics"));
    let wanted = &flags.telemetry;
    if !wanted.disable_metrics {
        let mut collector = None;
        if wanted.otel_config == "grpc" {
            let authority = authority(&client, &wanted.transport_creds).await?;
            collector =
                Some(Collector::new(&wanted.otel_collector, wanted.metrics_port, authority));
        }
        telemetry::metrics::start(component.name, collector, metrics, &tasks)?;
    }
    Ok(Context {
        events: Events::start(&client, &flags.events, component.event_source, &identity, &tasks),
        settings: Settings::follow(config, namespace.clone(), flags.clone(), &tasks),
        identity: identity.into(),
        cluster: Arc::default(),
        guest: None,
        home: Home {
            client: client.clone(),
            discovery: discovery.clone(),
            sources: sources.clone(),
        },
        client,
        discovery,
        sources,
        turns: Arc::default(),
        flags,
        namespace,
        readiness,
        tasks,
        shutdown,
    })
}

/// The authority of a collector, from the Secret of this name; `None` if the name is empty.
async fn authority(client: &Client, secret: &str) -> anyhow::Result<Option<Vec<u8>>> {
    if secret.is_empty() {
        return Ok(None);
    }
    let stored = client.api::<Secret>(&own_namespace()).get(secret).await.map_err(Error::from);
    let stored = stored.with_context(|| format!("cannot read the Secret {secret}"))?;
    let pem = stored.data.unwrap_or_default().remove("ca.pem").unwrap_or_default().0;
    anyhow::ensure!(!pem.is_empty(), "the Secret {secret} has no key ca.pem");
    Ok(Some(pem))
}
