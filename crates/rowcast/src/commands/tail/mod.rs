//! `rowcast tail`: prints the records on a connector's topics, decoded, as a line of JSON each.

mod key;
mod last;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::Span;
use rowcast_engine::state::StoredState;
use rowcast_records::decode::Readable;
use rowcast_records::format::Side;
use rowcast_settings::Config;
use rowcast_sink::kafka::Received;
use rowcast_sink::registry;
use rowcast_worker::stop::Stop;
use serde_json::json;

use self::last::LastRecords;
use super::output::print;
use crate::cli::TailArgs;
use crate::connections::{Kafka, update_state};

const POLL_WAIT: Duration = Duration::from_millis(100);

pub fn run(config: &Config, args: &TailArgs) -> Result<(), Failure> {
    let (table, follows) = (args.table.as_deref(), args.follow);
    let Kafka { cluster, reader } =
        if follows { Kafka::connect_to_follow(config)? } else { Kafka::connect(config)? };
    let (mut stored, state_end) = config.store.load(&cluster, &reader)?;
    if let Some(table) = table
        && !stored.tables.keys().any(|name| name.to_string() == table)
    {
        return Err(Failure::refused(format!(
            "the connector knows no table {table}. A table is named as db.table"
        )));
    }
    let mut readable = Readable::new(&config.engine.rules.format);
    // It gives no line for a record that is not wanted.
    let mut line_of = |record: &Received<'_>| {
        let mut decode = |side, bytes| {
            registry::resolve(config.registry.as_ref(), || readable.json(side, bytes))
        };
        let key = decode(Side::Key, record.key)?;
        if args.key.as_ref().is_some_and(|wanted| !key::matches(wanted, &key)) {
            return Ok(None);
        }
        let (value, Received { topic, partition, offset, .. }) =
            (decode(Side::Value, record.value)?, record);
        let line = json!({
            "topic": topic, "partition": partition, "offset": offset, "key": key, "value": value,
        });
        Ok::<_, Failure>(Some(line.to_string()))
    };
    let since = args.since.map(|it| (it.micros_since_1970() / 1000) as i64);
    let spans_of = |topic: &str| match (cluster.spans(topic)?, since) {
        (spans, Some(millis)) => reader.spans_since(topic, &spans, millis),
        (spans, None) => Ok(spans),
    };
    // For each topic whose past has been printed, where its following begins.
    let mut ends = BTreeMap::<String, Vec<Span>>::new();
    if let Some(count) = args.last {
        let mut last = LastRecords::new(count as usize);
        for topic in topics_of(&stored, table) {
            let spans = spans_of(&topic)?;
            last.search(&reader, &topic, &spans, &mut line_of)?;
            ends.insert(topic, spans.iter().map(|it| Span { start: it.end, ..*it }).collect());
        }
        last.into_lines().try_for_each(print)?;
    }
    let mut print_record = |record: Received<'_>| line_of(&record)?.map_or(Ok(()), print);
    if !follows {
        for topic in topics_of(&stored, table).iter().filter(|_| args.last.is_none()) {
            reader.read(topic, &spans_of(topic)?, &mut print_record)?;
        }
        return Ok(());
    }

    let stop = Stop::on_signal()?;
    // The connector's state is followed too, since it names each topic that is created later.
    reader.follow(&config.store.offsets_topic, [(0, state_end)])?;
    let (mut followed, mut has_new_state, mut has_begun) = (BTreeSet::new(), true, false);
    loop {
        stop.check()?;
        if std::mem::take(&mut has_new_state) {
            for topic in topics_of(&stored, table) {
                if followed.insert(topic.clone()) {
                    let spans = ends.remove(&topic).map_or_else(|| spans_of(&topic), Ok)?;
                    reader.follow(&topic, spans.iter().map(|span| (span.partition, span.start)))?;
                }
            }
        }
        if !std::mem::replace(&mut has_begun, true) {
            tracing::debug!("following {} topics", followed.len());
        }
        reader.poll(POLL_WAIT, |record| {
            if record.topic != config.store.offsets_topic {
                return print_record(record);
            }
            has_new_state = true;
            update_state(&mut stored, &record)
        })?;
    }
}

/// The topics of one table, or of all. They come from the connector's state and not from its
/// `topic.prefix`, because another connector's prefix may start with this one's.
fn topics_of(stored: &StoredState, table: Option<&str>) -> BTreeSet<String> {
    let is_wanted = |name: &TableName| table.is_none_or(|table| name.to_string() == table);
    let named = stored.tables.iter().filter(|(name, _)| is_wanted(name));
    let chosen = stored.topics.iter().filter(|(_, state)| {
        state.tables.iter().any(|(database, table)| is_wanted(&TableName::new(database, table)))
    });
    let chosen = chosen.map(|(topic, _)| topic);
    named.filter_map(|(_, state)| state.topic.as_ref()).chain(chosen).cloned().collect()
}
