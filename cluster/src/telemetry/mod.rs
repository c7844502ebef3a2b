//! Logs, metrics and traces.

mod exposure;
pub(crate) mod logs;
pub mod metrics;
pub(crate) mod server;

use anyhow::Context as _;
use base64::Engine;
use opentelemetry_otlp::{
    SpanExporter, WithExportConfig, WithTonicConfig,
    tonic_types::transport::{Certificate, ClientTlsConfig},
};
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::{Client, Resource, object};

/// Flags for logs, metrics and traces.
#[derive(clap::Args, Clone, Debug)]
#[group(id = "telemetry")]
#[command(rename_all = "camelCase")]
pub struct Flags {
    /// Log verbosity: 0 and 1 warnings, 2 and 3 information, 4 and 5 debugging, 6 everything
    #[arg(long, default_value_t = 2)]
    v: u8,
    /// Format of the log
    #[arg(long, default_value = "text", value_parser = ["text", "json"])]
    logging_format: String,
    /// Format of the log's timestamps
    #[arg(long, value_enum, default_value = "default")]
    loggingts_format: logs::Clock,
    /// Never colour the log, even on a terminal
    #[arg(long)]
    disable_log_color: bool,
    /// Keep no metrics
    #[arg(long)]
    disable_metrics: bool,
    /// Serve metrics for Prometheus, or push them by OTLP over gRPC
    #[arg(long, default_value = "prometheus", value_parser = ["prometheus", "grpc"])]
    otel_config: String,
    /// Host of the OTLP collector for metrics
    #[arg(long, default_value = "opentelemetrycollector.kyverno.svc.cluster.local")]
    otel_collector: String,
    /// Address on which to serve metrics and probes; every address if empty
    #[arg(long, default_value = "")]
    pub(crate) metrics_host: String,
    /// Port for metrics and probes, and of the OTLP collector for metrics
    #[arg(long, default_value_t = 8000)]
    pub(crate) metrics_port: u16,
    /// Secret whose ca.pem signs the metrics collector's certificate; no TLS if empty
    #[arg(long, default_value = "")]
    transport_creds: String,
    /// Send traces by OTLP over gRPC
    #[arg(long)]
    pub enable_tracing: bool,
    /// Host of the OTLP collector for traces
    #[arg(long, default_value = "")]
    tracing_address: String,
    /// Port of the OTLP collector for traces
    #[arg(long, default_value_t = 4317)]
    tracing_port: u16,
    /// Secret whose ca.pem signs the trace collector's certificate; no TLS if empty
    #[arg(long, default_value = "")]
    tracing_creds: String,
}

/// Where an OTLP exporter sends.
struct Collector {
    url: String,
    tls: Option<ClientTlsConfig>,
}

impl Collector {
    async fn find(
        client: &Client,
        namespace: &str,
        host: &str,
        port: u16,
        secret: &str,
    ) -> anyhow::Result<Self> {
        let host = if host.is_empty() { "localhost" } else { host };
        if secret.is_empty() {
            return Ok(Self { url: format!("http://{host}:{port}"), tls: None });
        }
        let path = Resource::secrets().path(namespace, secret);
        let stored =
            client.get(&path).await.with_context(|| format!("cannot read the Secret {secret}"))?;
        let authority = base64::engine::general_purpose::STANDARD
            .decode(object::text(&stored, "/data/ca.pem"))?;
        anyhow::ensure!(!authority.is_empty(), "the Secret {secret} has no key ca.pem");
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority));
        Ok(Self { url: format!("https://{host}:{port}"), tls: Some(tls) })
    }

    fn configure<B: WithExportConfig + WithTonicConfig>(&self, builder: B) -> B {
        let builder = builder.with_endpoint(&self.url);
        match &self.tls {
            Some(tls) => builder.with_tls_config(tls.clone()),
            None => builder,
        }
    }
}

fn service(name: &'static str) -> opentelemetry_sdk::Resource {
    let version = opentelemetry::KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    opentelemetry_sdk::Resource::builder().with_service_name(name).with_attribute(version).build()
}

/// Installs the global tracer, if tracing is on.
pub(crate) async fn start_traces(
    flags: &Flags,
    client: &Client,
    namespace: &str,
    name: &'static str,
) -> anyhow::Result<Option<SdkTracerProvider>> {
    if !flags.enable_tracing {
        return Ok(None);
    }
    let collector = Collector::find(
        client,
        namespace,
        &flags.tracing_address,
        flags.tracing_port,
        &flags.tracing_creds,
    );
    let exporter = collector.await?.configure(SpanExporter::builder().with_tonic()).build()?;
    let provider = SdkTracerProvider::builder()
        .with_resource(service(name))
        .with_batch_exporter(exporter)
        .build();
    opentelemetry::global::set_tracer_provider(provider.clone());
    opentelemetry::global::set_text_map_propagator(
        opentelemetry_sdk::propagation::TraceContextPropagator::new(),
    );
    Ok(Some(provider))
}
