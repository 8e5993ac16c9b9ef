//! Compares what would be published with the last records of each topic.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_decoder::GtidSet;
use rowcast_sink::{
    Cluster, Plan, Reader, Rehearsal, Side, SinkError, Span, TableState, Verdict, partition_of,
};
use rowcast_source::{Mysql, Outcome};

use super::{Findings, Severity};
use crate::commands::offsets::inherited_state;
use crate::config::Config;
use crate::failure::Failure;
use crate::samples::{self, Ends};
use crate::task::KeyPartitions;
use crate::{planning, servers};

/// How many records are read at each end of a partition, and how many rows of a table.
const SAMPLES: usize = 1000;

/// Returns what an import would take from the topics' keys.
pub(super) fn compare(
    config: &Config,
    (mysql, kafka): (&mut Mysql, (&Cluster, &Reader)),
    captured: &BTreeSet<TableName>,
    findings: &mut Findings,
) -> Result<BTreeMap<TableName, TableState>, Failure> {
    let (mut by_topic, mut states) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for name in captured {
        match config.rules.format.route(name).topic() {
            Some(topic) => by_topic.entry(topic.to_owned()).or_default().push(name),
            None => findings.add(
                Severity::Note,
                name,
                "its rows choose their topics, which are not compared",
            ),
        }
    }
    for (topic, names) in by_topic {
        let (ends, mut plans) = (samples::ends(kafka, &topic, SAMPLES)?, Vec::new());
        let state =
            if names.len() == 1 { inherited_state(config, &ends) } else { TableState::default() };
        for name in names {
            let described = servers::describe(mysql, name)?;
            plans.extend(
                findings.attempt(name, planning::present(config, &described, Some(&state))),
            );
            states.insert(name.clone(), state.clone());
        }
        let mut topic = Topic { config, name: &topic, ends, plans, findings };
        let compared = topic.compare_schemas().and_then(|()| topic.compare_keys(mysql, kafka));
        topic.findings.attempt(topic.name, compared);
    }
    Ok(states)
}

struct Topic<'a> {
    config: &'a Config,
    name: &'a str,
    ends: Ends,
    plans: Vec<Plan>,
    findings: &'a mut Findings,
}

impl Topic<'_> {
    fn note(&mut self, text: String) {
        self.findings.add(Severity::Note, self.name, text);
    }

    fn problem(&mut self, text: String) {
        self.findings.add(Severity::Problem, self.name, text);
    }

    /// On a shared topic, that of the table that the record is most like.
    fn verdict(&self, side: Side, part: &[u8]) -> Result<Option<Verdict>, SinkError> {
        let verdicts = self
            .plans
            .iter()
            .map(|plan| plan.compare(side, part))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(verdicts
            .into_iter()
            .min_by_key(|it| if let Verdict::Differs(lines) = it { lines.len() } else { 0 }))
    }

    fn compare_schemas(&mut self) -> Result<(), Failure> {
        let Some(value) = self.ends.value.clone() else {
            self.note("it has no records to compare with".into());
            return Ok(());
        };
        let key = match &self.ends.key {
            Some(key) => self.verdict(Side::Key, key)?,
            None => self
                .plans
                .first()
                .map(|plan| plan.schema(Side::Key))
                .transpose()?
                .flatten()
                .map(|_| Verdict::Differs(vec!["they are null, and would not be".into()])),
        };
        let is_accepted =
            self.plans.iter().all(|plan| self.config.rules.accepts_new_key(plan.table()));
        if let (Some(Verdict::Differs(lines)), true) = (&key, is_accepted) {
            self.note(format!("its keys would differ, which is accepted: {}", lines.join("; ")));
        } else if let Some(Verdict::Differs(lines)) = key {
            self.problem(format!(
                "its keys would differ, so rows would move to other partitions: {}. Fix: check debezium.version, \
                 the key's converter and message.key.columns, or accept it with schema.change.accept.keys",
                lines.join("; ")
            ));
        }
        match self.verdict(Side::Value, &value)? {
            Some(Verdict::Differs(lines)) => {
                self.note(format!("its values' schema would differ: {}", lines.join("; ")))
            }
            Some(Verdict::LacksDefaults) => {
                self.note("its values' schema is the same, less the columns' defaults".into())
            }
            _ => self.note("its values' schema is the same".into()),
        }
        Ok(())
    }

    fn compare_keys(
        &mut self,
        mysql: &mut Mysql,
        (cluster, reader): (&Cluster, &Reader),
    ) -> Result<(), Failure> {
        let count = self.ends.partitions.len();
        let lasts = (0..).zip(&self.ends.partitions).flat_map(|(partition, samples)| {
            samples.iter().filter_map(move |sample| Some((sample.key.clone()?, partition)))
        });
        let mut keys: BTreeSet<_> = lasts.collect();
        if keys.is_empty() {
            return Ok(());
        }
        let mut fitting = KeyPartitions::among(count);
        keys.iter().for_each(|(key, partition)| fitting.see(key, *partition));
        let count = fitting.count().unwrap_or(count);
        let strays = keys
            .iter()
            .filter(|(key, partition)| partition_of(key, count) != Some(*partition))
            .count();
        match strays {
            0 => self.note(format!("its last {} keys are in the partitions that rowcast would choose", keys.len())),
            _ => self.problem(format!(
                "{strays} of its last {} keys are not in the partitions that rowcast would choose, as after partitions \
                 were added or with another partitioner",
                keys.len()
            )),
        }
        let head = |span: Span| Span { end: span.end.min(span.start + SAMPLES as i64), ..span };
        reader.read(
            self.name,
            &Vec::from_iter(cluster.spans(self.name)?.into_iter().map(head)),
            |record| {
                keys.extend(record.key.map(|key| (key.into(), record.partition)));
                Ok::<_, SinkError>(())
            },
        )?;
        let keys: BTreeSet<Vec<u8>> = keys.into_iter().map(|(key, _)| key).collect();
        for plan in std::mem::take(&mut self.plans) {
            let ours = first_keys(self.config, mysql, &plan)?;
            let found = ours.iter().filter(|key| keys.contains(*key)).count();
            self.note(format!(
                "{found} of the first {} rows of {} are near its ends, under the same key bytes",
                ours.len(),
                plan.table()
            ));
        }
        Ok(())
    }
}

fn first_keys(config: &Config, mysql: &mut Mysql, plan: &Plan) -> Result<Vec<Vec<u8>>, Failure> {
    let request =
        servers::first_rows(config, plan.table(), (mysql.state()?.uuid, GtidSet::new()), SAMPLES);
    let (Outcome::Chunk(chunk), mut rehearsal) =
        (mysql.read_chunk(&request)?, Rehearsal::default())
    else {
        return Ok(Vec::new());
    };
    let mut keys = Vec::new();
    for row in chunk.rows.iter() {
        // A value that would halt is one of those that the report lists by column.
        let records = rehearsal.of(|desk| plan.write_copied(desk, &row)).into_iter().flatten();
        keys.extend(records.filter_map(|(_, record)| record.key.map(Vec::from)));
    }
    Ok(keys)
}
