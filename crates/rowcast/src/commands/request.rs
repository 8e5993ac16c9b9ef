//! `rowcast snapshot` and `rowcast resync`. They leave a signal, since only the owner may write.

use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_sink::{Cluster, Reader, Signal, Stored};

use crate::cli::Request;
use crate::config::Config;
use crate::failure::Failure;
use crate::halt::Code;
use crate::progress::Meter;
use crate::{planning, servers};

pub fn run(
    config: &Config,
    request: &Request,
    resync: bool,
    filter: Option<String>,
) -> Result<(), Failure> {
    let mut mysql = servers::connect_mysql(config)?;
    let name = servers::find_table(config, &mut mysql, &request.table)?;
    let described = servers::describe(&mut mysql, &name)?;
    let expected = mysql.estimate_rows(&name)?;
    if let Some(filter) = &filter {
        if described.table.key.is_empty() {
            return Err(Failure::refused(format!(
                "{name} has no key, so readers could not tell which rows a part replaces. Fix: copy all of it"
            )));
        }
        let refused = |error| Failure::refused(format!("the filter on {name} is refused: {error}"));
        mysql.check_filter(&name, filter).map_err(refused)?;
    }
    if resync {
        let (plan, captured) = (
            planning::present(config, &described, None)?,
            servers::captured_tables(config, &mut mysql)?,
        );
        planning::mirror(config, &plan, &captured)?.map_err(|reason| {
            Failure::refused(format!("{name} cannot be resynced: {reason}. `rowcast snapshot` copies it, and deletes nothing"))
        })?;
    }
    drop(mysql);

    let (cluster, reader) = super::connect_kafka(config)?;
    config.store.create_topics(&cluster, &config.new_topics.default)?;
    let signal =
        Signal { database: name.database.clone(), table: name.table.clone(), resync, filter };
    let offset = config.store.send_signal(&cluster, &signal)?;
    tracing::info!("the connector is asked to copy {name}, and does so whenever it runs");
    if !request.wait {
        return Ok(());
    }
    let stored = follow(config, (&cluster, &reader), &name, offset, expected)?;
    let Some(state) = stored.tables.get(&name).filter(|state| !state.copy_failed) else {
        return Err(Failure::refused(format!(
            "the copy of {name} was given up, and the connector's log says why"
        )));
    };
    match &state.needs_resync {
        Some(reason) if resync => {
            Err(Failure::refused(format!("{name} still needs_resync: {reason}")))
        }
        _ => {
            tracing::info!("copied {name}");
            Ok(())
        }
    }
}

/// Returns what is stored once the signal at `offset` has been served.
fn follow(
    config: &Config,
    (cluster, reader): (&Cluster, &Reader),
    name: &TableName,
    offset: i64,
    expected: u64,
) -> Result<Stored, Failure> {
    let (mut stored, end) = config.store.load(cluster, reader)?;
    stored.halt = None;
    reader.follow(&config.store.offsets_topic, [(0, end)])?;
    let (mut meter, mut counted) = (Meter::new(name.to_string(), 0, expected), 0);
    loop {
        if let Some(halt) = &stored.halt {
            let cause = "the connector has halted, and its log says where. The copy goes on when it runs again";
            return Err(Failure::halted(Code::named(&halt.code), cause));
        }
        // A transaction's checkpoint follows its tables' states.
        if stored.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.next_signal > offset) {
            let Some(copy) = stored.tables.get(name).and_then(|state| state.copy.as_ref()) else {
                return Ok(stored);
            };
            meter.advance(copy.rows.saturating_sub(counted) as usize);
            counted = counted.max(copy.rows);
        }
        reader.poll(Duration::from_millis(200), |record| stored.absorb(&record))?;
    }
}
