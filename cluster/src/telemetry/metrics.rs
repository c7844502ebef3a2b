//! Metrics, declared as statics beside the code that counts them.
//!
//! To add one, declare a [`Counter`] or a [`Timer`] there, or call [`gauge`] once, and give it a
//! row in docs/operating.md.
//!
//! They go through OpenTelemetry, to Prometheus or a collector. A change of the `kyverno-metrics` ConfigMap starts
//! a new pipeline, and each static binds itself to it on its next use.

use std::{
    sync::{Arc, Mutex, PoisonError, RwLock},
    time::Duration,
};

use arc_swap::ArcSwapOption;
use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry_otlp::MetricExporter;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};
use prometheus::TextEncoder;
use tokio::sync::watch;

pub use super::series::Labels;
use super::{
    collector::{Collector, service},
    exposure::Exposure,
    series::{LabelValues, MAX_SERIES, SeriesSet},
};
use crate::{config::Data, tasks::Tasks};

const SERIES_IN_PIECE: usize = 32;

static PIPELINE: ArcSwapOption<Pipeline> = ArcSwapOption::const_empty();
static GAUGES: Mutex<Vec<Gauge>> = Mutex::new(Vec::new());

struct Pipeline {
    serial: u64,
    provider: SdkMeterProvider,
    meter: Meter,
    registry: prometheus::Registry,
    exposure: Exposure,
}

/// A metric's name, and what it says.
pub type Description = (&'static str, &'static str);

/// A count that only grows. Prometheus sees its name with `_total` added.
pub struct Counter(Family);

impl Counter {
    /// Declares a counter.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self(Family { count: (name, help), duration: None, bound: RwLock::new(None) })
    }

    /// Adds one.
    pub fn add(&self, labels: &Labels) {
        self.0.record(Duration::ZERO, labels);
    }
}

/// A counter, and a histogram of the time that each thing it counts took.
pub struct Timer(Family);

impl Timer {
    /// Declares both.
    pub const fn new(count: Description, duration: Description) -> Self {
        Self(Family { count, duration: Some(duration), bound: RwLock::new(None) })
    }

    /// Counts one, with its time.
    pub fn record(&self, took: Duration, labels: &Labels) {
        self.0.record(took, labels);
    }
}

struct Family {
    count: Description,
    duration: Option<Description>,
    /// The serial number of a pipeline, and the series in it.
    bound: RwLock<Option<(u64, SeriesSet)>>,
}

impl Family {
    fn record(&self, took: Duration, labels: &Labels) {
        let pipeline = PIPELINE.load();
        let Some(pipeline) = pipeline.as_deref().filter(|pipeline| pipeline.covers(labels)) else {
            return;
        };
        if let Some((serial, set)) = &*self.bound.read().unwrap_or_else(PoisonError::into_inner)
            && *serial == pipeline.serial
            && let Some(series) = set.find(labels)
        {
            return series.record(took);
        }
        let mut slot = self.bound.write().unwrap_or_else(PoisonError::into_inner);
        slot.take_if(|(serial, _)| *serial != pipeline.serial);
        let (_, set) = slot.get_or_insert_with(|| (pipeline.serial, self.bind(pipeline, labels)));
        set.start(labels, took);
    }

    fn bind(&self, Pipeline { meter, exposure, .. }: &Pipeline, labels: &Labels) -> SeriesSet {
        let is_on = |(name, _): &Description| exposure.enabled(name);
        let counter = Some(self.count).filter(is_on).map(|(name, help)| {
            let counter = meter.u64_counter(name).with_description(help);
            (counter.build(), exposure.dropped_labels(name))
        });
        let histogram = self.duration.filter(is_on).map(|(name, help)| {
            let histogram = meter.f64_histogram(name).with_description(help);
            (
                histogram.with_boundaries(exposure.buckets(name)).build(),
                exposure.dropped_labels(name),
            )
        });
        SeriesSet::new(counter, histogram, labels)
    }
}

type Observer = dyn Fn(&mut dyn FnMut(u64, &Labels)) + Send + Sync;

#[derive(Clone)]
struct Gauge {
    name: &'static str,
    help: &'static str,
    observe: Arc<Observer>,
}

/// Declares a gauge, once in a process. At each collection `observe` reports the value of every series.
pub fn gauge(
    name: &'static str,
    help: &'static str,
    observe: impl Fn(&mut dyn FnMut(u64, &Labels)) + Send + Sync + 'static,
) {
    let gauge = Gauge { name, help, observe: Arc::new(observe) };
    let mut gauges = GAUGES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pipeline) = PIPELINE.load().as_deref() {
        pipeline.register(gauge.clone());
    }
    gauges.push(gauge);
}

impl Pipeline {
    fn install(
        name: &'static str,
        collector: Option<&Collector>,
        exposure: Exposure,
    ) -> anyhow::Result<()> {
        let registry = prometheus::Registry::new();
        let limit =
            |_: &Instrument| Stream::builder().with_cardinality_limit(MAX_SERIES).build().ok();
        let builder = SdkMeterProvider::builder().with_resource(service(name)).with_view(limit);
        let provider = match collector {
            Some(collector) => builder.with_periodic_exporter(
                collector.configure(MetricExporter::builder().with_tonic()).build()?,
            ),
            None => {
                let exporter = opentelemetry_prometheus::exporter().with_registry(registry.clone());
                builder.with_reader(
                    exporter
                        .without_units()
                        .without_target_info()
                        .scope_info_enabled(false)
                        .build()?,
                )
            }
        }
        .build();
        let gauges = GAUGES.lock().unwrap_or_else(PoisonError::into_inner);
        let serial = PIPELINE.load().as_ref().map_or(0, |old| old.serial + 1);
        let pipeline =
            Self { serial, meter: provider.meter("kyverno"), provider, registry, exposure };
        gauges.iter().cloned().for_each(|gauge| pipeline.register(gauge));
        if let Some(old) = PIPELINE.swap(Some(Arc::new(pipeline))) {
            tokio::task::spawn_blocking(move || old.provider.shutdown());
        }
        Ok(())
    }

    fn covers(&self, labels: &Labels) -> bool {
        labels
            .iter()
            .all(|(name, value)| *name != "resource_namespace" || self.exposure.covers(value))
    }

    fn register(&self, Gauge { name, help, observe }: Gauge) {
        if self.exposure.enabled(name) {
            let dropped = self.exposure.dropped_labels(name);
            let gauge = self.meter.u64_observable_gauge(name).with_description(help);
            gauge
                .with_callback(move |out| {
                    let mut values = LabelValues::default();
                    observe(&mut |value, labels| {
                        out.observe(value, &values.attributes(labels, &dropped));
                    });
                })
                .build();
        }
    }
}

/// Starts keeping metrics, and follows the ConfigMap.
pub(crate) fn start(
    name: &'static str,
    collector: Option<Collector>,
    mut config: watch::Receiver<Option<Data>>,
    tasks: &Tasks,
) -> anyhow::Result<()> {
    let read = |data: &Option<Data>| data.as_ref().map_or_else(Exposure::standard, Exposure::parse);
    let mut exposure = read(&config.borrow_and_update());
    Pipeline::install(name, collector.as_ref(), exposure.clone())?;
    gauge("kyverno_info", "The running version", |out| {
        out(1, &[("version", env!("CARGO_PKG_VERSION"))])
    });
    tasks.spawn("metrics settings", async move {
        loop {
            tokio::select! {
                Ok(()) = config.changed() => exposure = read(&config.borrow_and_update()),
                () = tokio::time::sleep(exposure.refresh), if !exposure.refresh.is_zero() => {}
                else => return,
            }
            if let Err(error) = Pipeline::install(name, collector.as_ref(), exposure.clone()) {
                tracing::warn!(%error, "cannot apply the metrics settings");
            }
        }
    });
    Ok(())
}

/// Everything in Prometheus' text format, piece by piece: the text of many series is large.
pub(crate) fn render() -> impl Iterator<Item = String> + Send {
    let families =
        PIPELINE.load().as_ref().map(|pipeline| pipeline.registry.gather()).unwrap_or_default();
    families.into_iter().flat_map(|mut family| {
        let mut rest = family.take_metric().into_iter();
        (0..rest.len().div_ceil(SERIES_IN_PIECE)).map(move |piece| {
            family.set_metric(rest.by_ref().take(SERIES_IN_PIECE).collect());
            let text = TextEncoder::new().encode_to_string(std::slice::from_ref(&family));
            // The encoder heads each piece with the metric's help and type.
            let is_kept = |line: &&str| piece == 0 || !line.starts_with('#');
            text.unwrap_or_default().split_inclusive('\n').filter(is_kept).collect()
        })
    })
}

/// Sends what a collector has not had yet. It blocks.
pub(crate) fn flush() {
    if let Some(pipeline) = PIPELINE.swap(None) {
        let _ = pipeline.provider.shutdown();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_config_map_decides_what_is_exposed() {
        static SEEN: Counter = Counter::new("test_seen", "help");
        static TOOK: Timer = Timer::new(("test_runs", "help"), ("test_took_seconds", "help"));
        let count = || {
            for namespace in ["a", "b", "hidden"] {
                SEEN.add(&[("kind", "Pod"), ("resource_namespace", namespace)]);
            }
            for (size, shape) in [("s", "a"), ("s", "b"), ("m", "b"), ("m", "b")] {
                TOOK.record(Duration::from_secs(2), &[("size", size), ("shape", shape)]);
            }
            render().collect::<String>()
        };
        gauge("test_rules_total", "help", |out| out(7, &[]));
        Pipeline::install("test", None, Exposure::standard()).unwrap();
        assert!(count().contains("test_seen_total{kind=\"Pod\"} 3\n"));

        let data = [
            ("namespaces", r#"{"exclude": ["hidden"]}"#),
            ("bucketBoundaries", "1, 3"),
            (
                "metricsExposure",
                r#"{"test_seen_total": {"disabledLabelDimensions": ["kind"]},
                "test_runs_total": {"disabledLabelDimensions": ["size"]},
                "test_took_seconds": {"disabledLabelDimensions": ["shape"]}}"#,
            ),
        ];
        Pipeline::install(
            "test",
            None,
            Exposure::parse(&data.map(|(k, v)| (k.into(), v.into())).into()),
        )
        .unwrap();
        let text = count();
        assert!(
            text.contains("test_seen_total{resource_namespace=\"b\"} 1\n")
                && !text.contains("hidden"),
            "{text}"
        );
        assert!(
            text.contains("test_took_seconds_bucket{size=\"s\",le=\"3\"} 2\n")
                && text.contains("test_runs_total{shape=\"b\"} 3\n")
                && text.contains("test_rules_total 7"),
            "{text}"
        );

        static MANY: Counter = Counter::new("test_many", "help");
        (0..250).for_each(|number| MANY.add(&[("kind", &format!("{number}{}", "é".repeat(999)))]));
        let text: String = render().collect();
        assert_eq!(text.matches("# TYPE test_many_total").count(), 1);
        let series = text.lines().filter(|line| line.starts_with("test_many_total{"));
        assert_eq!(series.filter(|line| line.len() < 300).count(), 250);
    }
}
