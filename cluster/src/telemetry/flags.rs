//! The flags for telemetry.

/// Flags for logs, metrics and traces.
#[derive(clap::Args, Clone, Debug)]
#[group(id = "telemetry")]
#[command(rename_all = "camelCase")]
pub struct Flags {
    /// Log verbosity: 0 and 1 warnings, 2 and 3 information, 4 and 5 debugging, 6 everything
    #[arg(long, default_value_t = 2)]
    pub v: u8,
    /// Format of the log
    #[arg(long, default_value = "text", value_parser = ["text", "json"])]
    pub logging_format: String,
    /// Format of the log's timestamps
    #[arg(long, value_enum, default_value = "default")]
    pub loggingts_format: Clock,
    /// Never colour the log, even on a terminal
    #[arg(long)]
    pub disable_log_color: bool,
    /// Keep no metrics
    #[arg(long)]
    pub disable_metrics: bool,
    /// Serve metrics for Prometheus, or push them by OTLP over gRPC
    #[arg(long, default_value = "prometheus", value_parser = ["prometheus", "grpc"])]
    pub otel_config: String,
    /// Host of the OTLP collector for metrics
    #[arg(long, default_value = "opentelemetrycollector.kyverno.svc.cluster.local")]
    pub otel_collector: String,
    /// Address on which to serve metrics and probes; every address if empty
    #[arg(long, default_value = "")]
    pub metrics_host: String,
    /// Port for metrics and probes, and of the OTLP collector for metrics
    #[arg(long, default_value_t = 8000)]
    pub metrics_port: u16,
    /// Folder with the tls.crt and tls.key under which to serve metrics and probes; plain HTTP if absent
    #[arg(long)]
    pub metrics_cert_dir: Option<std::path::PathBuf>,
    /// Secret whose ca.pem signs the metrics collector's certificate; no TLS if empty
    #[arg(long, default_value = "")]
    pub transport_creds: String,
    /// Send traces by OTLP over gRPC
    #[arg(long)]
    pub enable_tracing: bool,
    /// Host of the OTLP collector for traces
    #[arg(long, default_value = "")]
    pub tracing_address: String,
    /// Port of the OTLP collector for traces
    #[arg(long, default_value_t = 4317)]
    pub tracing_port: u16,
    /// Secret whose ca.pem signs the trace collector's certificate; no TLS if empty
    #[arg(long, default_value = "")]
    pub tracing_creds: String,
}

/// The format of the log's timestamps.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Clock {
    Default,
    Iso8601,
    Rfc3339,
    Rfc3339Nano,
    Millis,
    Nanos,
    Epoch,
}
