//! `rowcast offsets`.

use rowcast_decoder::Gtid;
use rowcast_sink::{Reset, Stage, StateWriter, Stored, TableState};
use serde_json::{Map, json};

use crate::config::Config;
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::task::{Owner, Position};

/// Cursors, filters and XA ids are left out, since they hold users' values.
pub fn show(config: &Config) -> Result<(), Failure> {
    let (cluster, reader) = super::connect_kafka(config)?;
    let (stored, _) = config.store.load(&cluster, &reader)?;
    let checkpoint = stored.checkpoint.map(|checkpoint| {
        json!({
            "gtid_set": checkpoint.gtid_set,
            "last_gtid": checkpoint.last.map(|last| last.gtid),
            "file": checkpoint.file,
            "position": checkpoint.position,
        })
    });
    let table = |state: TableState| {
        let copy = state.copy.map(|copy| json!({"rows": copy.rows, "resync": copy.resync}));
        json!({"topic": state.topic, "needs_resync": state.needs_resync, "copy": copy})
    };
    let captured = stored.tables.into_iter().filter(|(_, state)| !state.uncaptured);
    let tables: Map<_, _> =
        captured.map(|(name, state)| (name.to_string(), table(state))).collect();
    let halt = stored.halt.map(|halt| json!({"code": halt.code, "gtid": halt.gtids.first()}));
    super::print(format_args!(
        "{:#}",
        json!({"checkpoint": checkpoint, "halt": halt, "tables": tables})
    ))
}

pub fn skip(config: &Config, is_confirmed: bool) -> Result<(), Failure> {
    let describe = |stored: &Stored| {
        let (_, gtids) = halted_at(stored)?;
        let gtids: Vec<_> = gtids.iter().map(Gtid::to_string).collect();
        Ok(format!(
            "the changes of {} are never published, and every table is flagged as needs_resync",
            gtids.join(" and ")
        ))
    };
    rewrite(config, is_confirmed, describe, |stored, states, stage| {
        let (mut position, gtids) = halted_at(&stored)?;
        gtids.iter().for_each(|gtid| position.skip(gtid));
        // What else the transaction changed is not known: it may be unreadable.
        let mut ledger = Ledger::new(config, stored.tables);
        for name in ledger.names().iter().filter(|name| config.rules.captures(name)) {
            ledger.flag_gain(name, "a transaction was skipped");
        }
        ledger.save(|name, state| states.table(stage, name, state));
        states.checkpoint(stage, Some(&position.checkpoint()));
        Ok(())
    })
}

fn halted_at(stored: &Stored) -> Result<(Position, Vec<Gtid>), Failure> {
    let (Some(checkpoint), Some(halt)) = (&stored.checkpoint, &stored.halt) else {
        return Err(Failure::refused("the connector has not halted, so there is nothing to skip"));
    };
    let gtids: Vec<Gtid> = halt.gtids.iter().filter_map(|gtid| gtid.parse().ok()).collect();
    if gtids.is_empty() {
        return Err(Failure::refused(format!(
            "the halt {} is in no transaction that could be skipped. Fix: take its other way on, or `rowcast offsets reset`",
            halt.code
        )));
    }
    Ok((Position::of(checkpoint.clone())?, gtids))
}

pub fn reset(config: &Config, is_confirmed: bool) -> Result<(), Failure> {
    let describe = |_: &Stored| {
        Ok("the next start is at the server's present, and changes before it that are not yet published never are. \
            Every table is then resynced, or under snapshot.mode=no_data flagged as needs_resync"
            .to_owned())
    };
    rewrite(config, is_confirmed, describe, |stored, states, stage| {
        let kept = stored.checkpoint.map(|it| Reset { next_signal: it.next_signal });
        states.reset(stage, Some(&kept.or(stored.reset).unwrap_or(Reset { next_signal: 0 })));
        states.checkpoint(stage, None);
        Ok(())
    })
}

/// Takes the connector over, as a new process would, and commits what `change` stages.
fn rewrite(
    config: &Config,
    is_confirmed: bool,
    describe: impl Fn(&Stored) -> Result<String, Failure>,
    change: impl FnOnce(Stored, &StateWriter, &mut Stage) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (cluster, reader) = super::connect_kafka(config)?;
    let effect = describe(&config.store.load(&cluster, &reader)?.0)?;
    if !is_confirmed {
        return Err(Failure::refused(format!(
            "nothing was changed. With --yes, a running connector exits as fenced, and {effect}"
        )));
    }
    let owner = Owner::claim(config, &cluster)?;
    let (mut publisher, states, stored) = owner.take_over(&reader, config.producer.batch_bytes)?;
    let (effect, mut stage) = (describe(&stored)?, Stage::default());
    states.forget_halt(&mut stage);
    change(stored, &states, &mut stage)?;
    stage.settle();
    publisher.send(&mut stage)?;
    publisher.commit()?;
    tracing::info!("done: {effect}");
    Ok(())
}
