//! The series of one metric, found by their label values without allocating.

use std::{cell::RefCell, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use opentelemetry::{
    KeyValue,
    metrics::{BoundCounter, BoundHistogram, Counter, Histogram},
};

/// Series in one metric. Further ones are added up under `otel_metric_overflow`.
pub(super) const MAX_SERIES: usize = 10_000;
/// A label's value is cut to the length of the longest name in Kubernetes.
const LONGEST_VALUE: usize = 253;

/// Names and values of labels. A metric is always given the same names in the same order.
pub type Labels<'a> = [(&'static str, &'a str)];

/// An instrument with the names of the labels that it drops; `None` if it is turned off.
type Instrument<I> = Option<(I, Vec<String>)>;

/// The series of a counter, and of the histogram that goes with it.
pub(super) struct SeriesSet {
    counter: Instrument<Counter<u64>>,
    histogram: Instrument<Histogram<f64>>,
    /// For each label, whether either instrument keeps it.
    is_kept: Vec<bool>,
    by_key: HashMap<Box<str>, Series>,
    values: LabelValues,
}

pub(super) struct Series {
    counter: Option<BoundCounter<u64>>,
    histogram: Option<BoundHistogram<f64>>,
}

impl Series {
    pub fn record(&self, took: Duration) {
        self.counter.iter().for_each(|counter| counter.add(1));
        self.histogram.iter().for_each(|histogram| histogram.record(took.as_secs_f64()));
    }
}

impl SeriesSet {
    /// `labels` are those of any series.
    pub fn new(
        counter: Instrument<Counter<u64>>,
        histogram: Instrument<Histogram<f64>>,
        labels: &Labels,
    ) -> Self {
        let dropped = [counter.as_ref().map(|it| &it.1), histogram.as_ref().map(|it| &it.1)];
        let is_kept = |name| dropped.iter().flatten().any(|dropped| keeps(dropped, name));
        Self {
            is_kept: labels.iter().map(|(name, _)| is_kept(name)).collect(),
            counter,
            histogram,
            by_key: HashMap::default(),
            values: LabelValues::default(),
        }
    }

    pub fn find(&self, labels: &Labels) -> Option<&Series> {
        thread_local!(static KEY: RefCell<String> = const { RefCell::new(String::new()) });
        KEY.with_borrow_mut(|key| self.by_key.get(self.key(labels, key)))
    }

    /// Records in a series that [`Self::find`] does not know.
    pub fn start(&mut self, labels: &Labels, took: Duration) {
        let has_room = self.by_key.len() < MAX_SERIES;
        let values = if has_room { &mut self.values } else { &mut LabelValues::default() };
        let mut attributes = |dropped| values.attributes(labels, dropped);
        let series = Series {
            counter: self.counter.as_ref().map(|(it, dropped)| it.bind(&attributes(dropped))),
            histogram: self.histogram.as_ref().map(|(it, dropped)| it.bind(&attributes(dropped))),
        };
        series.record(took);
        if has_room {
            self.by_key.insert(self.key(labels, &mut String::new()).into(), series);
        }
    }

    fn key<'k>(&self, labels: &Labels, key: &'k mut String) -> &'k str {
        key.clear();
        for ((_, value), _) in labels.iter().zip(&self.is_kept).filter(|(_, is_kept)| **is_kept) {
            key.push_str(cut(value));
            key.push('\0');
        }
        key
    }
}

/// Holds each value once for all the series that have it.
#[derive(Default)]
pub(super) struct LabelValues(HashSet<Arc<str>>);

impl LabelValues {
    pub fn attributes(&mut self, labels: &Labels, dropped: &[String]) -> Vec<KeyValue> {
        // Home's series have no label `cluster`.
        let kept = labels.iter().filter(|it| keeps(dropped, it.0) && **it != ("cluster", ""));
        let mut attributes: Vec<_> =
            kept.map(|(name, value)| KeyValue::new(*name, self.shared(cut(value)))).collect();
        // The SDK keeps a second copy of a list that is not sorted.
        attributes.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        attributes
    }

    fn shared(&mut self, value: &str) -> Arc<str> {
        let shared = self.0.get(value).cloned().unwrap_or_else(|| value.into());
        self.0.insert(shared.clone());
        shared
    }
}

fn keeps(dropped: &[String], name: &str) -> bool {
    !dropped.iter().any(|dropped| dropped == name)
}

fn cut(value: &str) -> &str {
    value.split_at(value.floor_char_boundary(LONGEST_VALUE)).0
}
