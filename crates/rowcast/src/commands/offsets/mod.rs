//! `rowcast offsets`.

mod affected;
mod connect;
mod import;
mod locate;
mod moves;
mod presence;

use std::io::{self, IsTerminal};

use rowcast_sink::{Cluster, Stage, Stored, TableState};
use serde_json::{Map, json};

pub use self::affected::check_readable;
pub use self::connect::{Offset, as_connects, export};
pub use self::import::{import, inherited_state};
pub use self::locate::locate;
pub use self::moves::{Move, reset, set, skip};
use crate::config::Config;
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::state_prefix;
use crate::task::Owner;

pub fn load(config: &Config) -> Result<Stored, Failure> {
    let (cluster, reader) = super::connect_kafka(config)?;
    Ok(config.store.load(&cluster, &reader)?.0)
}

/// Cursors, filters and XA ids are left out, since they hold users' values.
pub fn show(config: &Config) -> Result<(), Failure> {
    let stored = load(config)?;
    let checkpoint = stored.checkpoint.map(|checkpoint| {
        json!({
            "gtid_set": checkpoint.gtid_set,
            "last_gtid": checkpoint.last.map(|last| last.gtid),
            "file": checkpoint.file,
            "position": checkpoint.position,
        })
    });
    let table = |state: TableState| {
        let is_paused = state.copy.as_ref().is_some_and(|copy| copy.paused);
        let copy = state.copy.map(|copy| json!({"rows": copy.rows, "resync": copy.resync}));
        json!({"topic": state.topic, "needs_resync": state.needs_resync, "copy": copy, "paused": is_paused})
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

/// Says what `plan` would do, and asks on the terminal unless it `is_confirmed`.
pub fn change_if_agreed(
    config: &Config,
    is_confirmed: bool,
    plan: impl FnOnce(&Config, &Stored) -> Result<Move, Failure>,
) -> Result<(), Failure> {
    change(config, plan, |account, replaces_nothing| {
        account.iter().for_each(|line| eprintln!("{}", crate::printable::line(line)));
        if is_confirmed || replaces_nothing { Ok(()) } else { ask() }
    })?;
    tracing::info!("done");
    Ok(())
}

/// Takes the connector over and does what `plan` says, unless `agree` fails. That is told what will
/// be lost or repeated, and whether this is an import that replaces nothing.
pub fn change(
    config: &Config,
    plan: impl FnOnce(&Config, &Stored) -> Result<Move, Failure>,
    agree: impl FnOnce(&[String], bool) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (cluster, reader) = super::connect_kafka(config)?;
    refuse_if_running(config, &cluster)?;
    let (planned_on, _) = config.store.load(&cluster, &reader)?;
    let Move { to, flags: (tables, reason), states: imported, account } =
        plan(config, &planned_on)?;
    agree(&account, imported.is_some() && planned_on.checkpoint.is_none())?;
    refuse_if_running(config, &cluster)?;
    let earlier = state_prefix::earlier_state(config, &cluster)?;
    let owner = Owner::claim(config, &cluster)?;
    let (mut publisher, states, stored) = owner.take_over(&reader, config.producer.batch_bytes)?;
    if stored.checkpoint != planned_on.checkpoint {
        return Err(Failure::refused("nothing was changed, since the connector has run meanwhile"));
    }

    let reset = to.is_none().then(|| stored.signal_offsets());
    let (mut stage, mut ledger) = (Stage::default(), Ledger::new(config, stored.tables));
    if imported.is_some() {
        crate::task::take_over_topics((config, &cluster), stored.topics, &states, &mut stage)?;
    } else if stored.baseline.is_none() {
        // The checkpoint below would vouch for counts that a release which keeps none has outdated.
        states.baseline(&mut stage, None);
    }
    imported.into_iter().flatten().for_each(|(name, state)| *ledger.edit(&name) = state);
    for (name, state) in earlier.into_iter().flat_map(|(_, stored)| stored.tables) {
        ledger.keep_hidden(&name, state.hidden);
    }
    tables.iter().for_each(|name| ledger.flag_gain(name, reason));
    ledger.save(|name, state| states.table(&mut stage, name, state));
    states.forget_halt(&mut stage);
    states.reset(&mut stage, reset.as_ref());
    states.checkpoint(&mut stage, to.map(|position| position.checkpoint()).as_ref());
    stage.settle();
    publisher.send(&mut stage)?;
    Ok(publisher.commit()?)
}

fn refuse_if_running(config: &Config, cluster: &Cluster) -> Result<(), Failure> {
    match config.store.is_running(cluster)? {
        true => Err(Failure::refused(
            "nothing was changed, since the connector is running. Fix: stop it first",
        )),
        false => Ok(()),
    }
}

fn ask() -> Result<(), Failure> {
    if !io::stdin().is_terminal() {
        return Err(Failure::refused(
            "nothing was changed. Fix: give --yes, or answer on a terminal",
        ));
    }
    eprint!("Go ahead? [y/N] ");
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::refused("nothing was changed")),
    }
}
