//! `rowcast tail`.

use std::collections::BTreeSet;
use std::time::Duration;

use rowcast_sink::{Readable, Received, Side, Stored};
use serde_json::json;

use crate::config::Config;
use crate::failure::Failure;
use crate::stop::Stop;

pub fn run(config: &Config, table: Option<&str>, follows: bool) -> Result<(), Failure> {
    let (cluster, reader) = super::connect_kafka(config)?;
    let (mut stored, end) = config.store.load(&cluster, &reader)?;
    if let Some(table) =
        table.filter(|&table| !stored.tables.keys().any(|name| name.to_string() == table))
    {
        return Err(Failure::refused(format!(
            "the connector knows no table {table}. A table is named as db.table"
        )));
    }
    // The connector's own record of its topics, since another's prefix may start with ours.
    let topics = |stored: &Stored| -> BTreeSet<String> {
        let chosen = stored
            .tables
            .iter()
            .filter(|(name, _)| table.is_none_or(|table| name.to_string() == table));
        chosen.filter_map(|(_, state)| state.topic.clone()).collect()
    };
    let mut readable = Readable::new(&config.rules.format);
    let mut print = |record: Received<'_>| {
        let (key, value) =
            (readable.json(Side::Key, record.key)?, readable.json(Side::Value, record.value)?);
        let Received { topic, partition, offset, .. } = record;
        super::print(
            json!({"topic": topic, "partition": partition, "offset": offset, "key": key, "value": value}),
        )
    };
    if !follows {
        return topics(&stored)
            .iter()
            .try_for_each(|topic| reader.read(topic, &cluster.spans(topic)?, &mut print));
    }

    let stop = Stop::on_signal()?;
    reader.follow(&config.store.offsets_topic, [(0, end)])?;
    let (mut followed, mut may_have_more) = (BTreeSet::new(), true);
    loop {
        stop.check()?;
        if std::mem::take(&mut may_have_more) {
            for topic in topics(&stored).into_iter().filter(|topic| followed.insert(topic.clone()))
            {
                reader.follow(
                    &topic,
                    cluster.spans(&topic)?.iter().map(|span| (span.partition, span.start)),
                )?;
            }
        }
        reader.poll(Duration::from_millis(100), |record| {
            if record.topic != config.store.offsets_topic {
                return print(record);
            }
            may_have_more = true;
            Ok(stored.absorb(&record)?)
        })?;
    }
}
