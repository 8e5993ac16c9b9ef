//! Compares the records that rowcast would publish with the records that are on each topic.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::Span;
use rowcast_engine::request::KeyPartitions;
use rowcast_engine::state::TableState;
use rowcast_records::decode::Verdict;
use rowcast_records::encode::Plan;
use rowcast_records::format::{Converter, Format, Side};
use rowcast_records::framing::{Framing, IdKind};
use rowcast_records::topic::partition_of;
use rowcast_sink::error::SinkError;
use rowcast_source::Mysql;

use crate::commands::check::findings::Findings;
use crate::commands::offsets::inherit::state_from_keys;
use crate::commands::rows;
use crate::connections::Kafka;
use crate::context::Context;
use crate::samples::Ends;
use crate::tables;

/// How many records are read at each end of a partition, and how many rows of a table.
const SAMPLES: usize = 1000;

/// Returns the state that an import would give each table, as far as its topic's keys tell.
pub async fn compare(
    context: &Context<'_>,
    mysql: &mut Mysql,
    kafka: &Kafka,
    captured: &BTreeSet<TableName>,
    findings: &mut Findings,
) -> Result<BTreeMap<TableName, TableState>, Failure> {
    let mut tables_by_topic = BTreeMap::<_, Vec<_>>::new();
    for name in captured {
        match context.rules.format.route(name).topic() {
            Some(topic) => tables_by_topic.entry(topic.to_owned()).or_default().push(name),
            None => findings.note(name, "its rows choose their topics, which are not compared"),
        }
    }
    let mut states = BTreeMap::new();
    for (topic, names) in tables_by_topic {
        let ends = kafka.last_records(&topic, SAMPLES)?;
        let state = match names.len() {
            1 => state_from_keys(context.rules, &ends),
            _ => TableState::default(),
        };
        let mut plans = Vec::new();
        for name in names {
            let description = tables::describe(mysql, name)?;
            let plan = context.present_plan(&description, Some(&state)).await;
            plans.extend(findings.ok_or_report(name, plan));
            states.insert(name.clone(), state.clone());
        }
        let comparison = TopicComparison { context, topic: &topic, ends, plans };
        let outcome = comparison.run(mysql, kafka, findings);
        findings.ok_or_report(&topic, outcome);
    }
    Ok(states)
}

/// Apicurio's converter has several framings, and its defaults have changed between its releases.
fn framing_problem(format: &Format, ends: &Ends) -> Option<String> {
    let (side, seen) =
        [Side::Key, Side::Value].into_iter().zip(ends.framings).find_map(|(side, seen)| {
            let is_avro = matches!(format.converter(side), Converter::Avro(_));
            Some((side, seen.filter(|it| is_avro && *it != format.framing(side))?))
        })?;
    let (place, options) = match seen {
        Framing::Headers(IdKind::Global) => {
            ("a header", "headers.enabled=true and use-id=globalId")
        }
        Framing::Headers(IdKind::Content) => {
            ("a header", "headers.enabled=true and use-id=contentId")
        }
        Framing::EightBytes => {
            ("eight bytes", "headers.enabled=false and id-handler=Legacy8ByteIdHandler")
        }
        Framing::FourBytes => ("four bytes", "headers.enabled=false and as-confluent=true"),
    };
    Some(format!(
        "its {}s name their schema in {place}, and rowcast's would not, so consumers could not read them. Fix: \
         use Apicurio's converter, and under key.converter.apicurio.registry and \
         value.converter.apicurio.registry set {options}",
        side.name()
    ))
}

/// One topic's last records, and the plans of the tables that go to that topic.
struct TopicComparison<'a> {
    context: &'a Context<'a>,
    topic: &'a str,
    ends: Ends,
    plans: Vec<Plan>,
}

impl TopicComparison<'_> {
    fn run(
        &self,
        mysql: &mut Mysql,
        kafka: &Kafka,
        findings: &mut Findings,
    ) -> Result<(), Failure> {
        if let Some(problem) = framing_problem(&self.context.rules.format, &self.ends) {
            findings.problem(self.topic, problem);
            return Ok(());
        }
        match &self.ends.value {
            Some(value) => {
                self.compare_key_schema(findings)?;
                self.compare_value_schema(value, findings)?;
            }
            None => findings.note(self.topic, "it has no records to compare with"),
        }
        let mut last_keys = BTreeSet::new();
        for (partition, samples) in (0..).zip(&self.ends.partitions) {
            last_keys.extend(samples.iter().filter_map(|it| Some((it.key.as_deref()?, partition))));
        }
        if !last_keys.is_empty() {
            self.compare_partitions(&last_keys, findings);
            self.compare_key_bytes(&last_keys, mysql, kafka, findings)?;
        }
        Ok(())
    }

    /// Compares a key or a value with the plans. On a shared topic, the closest plan counts.
    fn verdict(&self, side: Side, bytes: &[u8]) -> Result<Option<Verdict>, SinkError> {
        let compare = |plan: &Plan| self.context.with_registry(|| plan.compare(side, bytes));
        let verdicts = self.plans.iter().map(compare).collect::<Result<Vec<_>, _>>()?;
        Ok(verdicts.into_iter().min_by_key(|verdict| match verdict {
            Verdict::Differs(differences) => differences.len(),
            Verdict::Same | Verdict::LacksDefaults => 0,
        }))
    }

    fn compare_key_schema(&self, findings: &mut Findings) -> Result<(), SinkError> {
        let verdict = match (&self.ends.key, self.plans.first()) {
            (Some(key), _) => self.verdict(Side::Key, key)?,
            (None, Some(plan)) => {
                let schema = self.context.with_registry(|| plan.schema(Side::Key))?;
                schema.map(|_| Verdict::Differs(vec!["they are null, and would not be".into()]))
            }
            (None, None) => None,
        };
        let Some(Verdict::Differs(differences)) = verdict else { return Ok(()) };
        let differences = differences.join("; ");
        if self.plans.iter().all(|plan| self.context.rules.accepts_new_key(plan.table())) {
            let text = format!("its keys would differ, which is accepted: {differences}");
            findings.note(self.topic, text);
        } else {
            let text = format!(
                "its keys would differ, so rows would move to other partitions: {differences}. Fix: check debezium.version, \
                 the key's converter and message.key.columns, or accept it with schema.change.accept.keys"
            );
            findings.problem(self.topic, text);
        }
        Ok(())
    }

    fn compare_value_schema(&self, value: &[u8], findings: &mut Findings) -> Result<(), SinkError> {
        let text = match self.verdict(Side::Value, value)? {
            Some(Verdict::Differs(differences)) => {
                format!("its values' schema would differ: {}", differences.join("; "))
            }
            Some(Verdict::LacksDefaults) => {
                "its values' schema is the same, less the columns' defaults".into()
            }
            Some(Verdict::Same) | None => "its values' schema is the same".into(),
        };
        findings.note(self.topic, text);
        Ok(())
    }

    /// Checks that each of the keys is on the partition that rowcast would choose for it.
    fn compare_partitions(&self, keys: &BTreeSet<(&[u8], i32)>, findings: &mut Findings) {
        let (partitions, framing) =
            (self.ends.partitions.len(), self.context.rules.format.framing(Side::Key));
        // Partitions may have been added since the keys were written.
        let mut candidates = KeyPartitions::among(partitions, framing);
        keys.iter().for_each(|(key, partition)| candidates.see(key, *partition));
        let partitions = candidates.count().unwrap_or(partitions);
        let misplaced = keys
            .iter()
            .filter(|(key, partition)| partition_of(key, framing, partitions) != Some(*partition));
        let total = keys.len();
        match misplaced.count() {
            0 => findings.note(
                self.topic,
                format!("its last {total} keys are in the partitions that rowcast would choose"),
            ),
            misplaced => findings.problem(
                self.topic,
                format!(
                    "{misplaced} of its last {total} keys are not in the partitions that rowcast would choose, as after \
                     partitions were added or with another partitioner"
                ),
            ),
        }
    }

    /// Counts how many of each table's first rows are near the topic's ends with the same key bytes.
    fn compare_key_bytes(
        &self,
        last_keys: &BTreeSet<(&[u8], i32)>,
        mysql: &mut Mysql,
        kafka: &Kafka,
        findings: &mut Findings,
    ) -> Result<(), Failure> {
        let mut topic_keys: BTreeSet<_> = last_keys.iter().map(|(key, _)| key.to_vec()).collect();
        let start_of = |span: Span| Span { end: span.end.min(span.start + SAMPLES as i64), ..span };
        let starts: Vec<_> = kafka.cluster.spans(self.topic)?.into_iter().map(start_of).collect();
        kafka.reader.read(self.topic, &starts, |record| {
            topic_keys.extend(record.key.map(Vec::from));
            Ok::<_, SinkError>(())
        })?;
        for plan in &self.plans {
            let records = rows::first_records(self.context.config, mysql, plan, SAMPLES)?;
            let keys: Vec<_> = records.into_iter().filter_map(|record| record.key).collect();
            let found = keys.iter().filter(|key| topic_keys.contains(*key)).count();
            let text = format!(
                "{found} of the first {} rows of {} are near its ends, under the same key bytes",
                keys.len(),
                plan.table()
            );
            findings.note(self.topic, text);
        }
        Ok(())
    }
}
