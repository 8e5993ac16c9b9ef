//! `rowcast tail`: prints the records on a connector's topics, decoded, as a line of JSON each.

use std::collections::BTreeSet;
use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::state::StoredState;
use rowcast_records::decode::Readable;
use rowcast_records::format::Side;
use rowcast_settings::Config;
use rowcast_sink::kafka::Received;
use rowcast_sink::registry;
use rowcast_worker::stop::Stop;
use serde_json::json;

use super::output::print;
use crate::connections::{Kafka, update_state};

const POLL_WAIT: Duration = Duration::from_millis(100);

pub fn run(config: &Config, table: Option<&str>, follows: bool) -> Result<(), Failure> {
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
    let mut print_record = |record: Received<'_>| {
        let mut decode = |side, bytes| {
            registry::resolve(config.registry.as_ref(), || readable.json(side, bytes))
        };
        let (key, value) = (decode(Side::Key, record.key)?, decode(Side::Value, record.value)?);
        let Received { topic, partition, offset, .. } = record;
        print(json!({
            "topic": topic, "partition": partition, "offset": offset, "key": key, "value": value,
        }))
    };
    if !follows {
        for topic in topics_of(&stored, table) {
            reader.read(&topic, &cluster.spans(&topic)?, &mut print_record)?;
        }
        return Ok(());
    }

    let stop = Stop::on_signal()?;
    // The connector's state is followed too, since it names each topic that is created later.
    reader.follow(&config.store.offsets_topic, [(0, state_end)])?;
    let (mut followed, mut has_new_state) = (BTreeSet::new(), true);
    loop {
        stop.check()?;
        if std::mem::take(&mut has_new_state) {
            for topic in topics_of(&stored, table) {
                if followed.insert(topic.clone()) {
                    let spans = cluster.spans(&topic)?;
                    reader.follow(&topic, spans.iter().map(|span| (span.partition, span.start)))?;
                }
            }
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
