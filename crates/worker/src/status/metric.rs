//! The description of a metric, and how it gets its samples.

use prometheus::{CounterVec, GaugeVec, Opts, Registry};

/// A metric that is read from each of some subjects, which are connectors or tables.
pub(super) struct Metric<T> {
    pub name: &'static str,
    pub kind: Kind,
    /// The names of the labels that follow those which name the subject.
    pub labels: &'static [&'static str],
    /// This is also the metric's row in the manual, so it must be clear by itself.
    pub help: &'static str,
    pub read: fn(&T) -> Vec<Sample>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Counter,
    Gauge,
}

pub(super) struct Sample {
    /// The values of the metric's own labels.
    pub labels: Vec<String>,
    pub value: f64,
}

/// One sample with no label of its own, or no sample for `None`.
pub(super) fn single(value: impl Into<Option<f64>>) -> Vec<Sample> {
    Vec::from_iter(value.into().map(|value| Sample { labels: Vec::new(), value }))
}

/// One sample for each value of the metric's one label.
pub(super) fn labelled<L: ToString>(values: impl IntoIterator<Item = (L, u64)>) -> Vec<Sample> {
    let samples = values.into_iter();
    samples.map(|(label, n)| Sample { labels: vec![label.to_string()], value: n as f64 }).collect()
}

impl<T> Metric<T> {
    /// Each subject comes with its values of the labels `naming`.
    pub fn register<const N: usize>(
        &self,
        registry: &Registry,
        naming: [&str; N],
        subjects: &[([String; N], T)],
    ) -> prometheus::Result<()> {
        let options = Opts::new(self.name, self.help);
        let label_names = [&naming[..], self.labels].concat();
        let series = subjects.iter().flat_map(|(names, subject)| {
            let samples = (self.read)(subject).into_iter();
            samples.map(|sample| ([&names[..], &sample.labels].concat(), sample.value))
        });
        match self.kind {
            Kind::Counter => {
                let counters = CounterVec::new(options, &label_names)?;
                for (labels, value) in series {
                    counters.get_metric_with_label_values(&labels)?.inc_by(value);
                }
                registry.register(Box::new(counters))
            }
            Kind::Gauge => {
                let gauges = GaugeVec::new(options, &label_names)?;
                for (labels, value) in series {
                    gauges.get_metric_with_label_values(&labels)?.set(value);
                }
                registry.register(Box::new(gauges))
            }
        }
    }
}
