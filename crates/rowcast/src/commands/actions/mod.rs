//! `rowcast snapshot`, `resync`, `migrate` and `cancel`, and the routes that do the same.
//!
//! Only the running connector may write its topics. So an action is first [planned](plan), which
//! changes nothing. Its signals are then stored, and ask the connector to do the work. A command can
//! [wait] until that is done.

mod cancel;
mod committed;
mod migrate;
mod plan;
mod planner;
mod reads;
pub mod selection;
mod wait;

use rowcast_engine::failure::Failure;
use rowcast_engine::printable::line;
use rowcast_settings::Config;
use rowcast_worker::api::{Action, PlannedAction, Refusal, TableReply, TableRequest};

use self::plan::Plan;
use self::wait::Waiter;
use super::confirm::ask_on_terminal;
use crate::access::Access;

/// For a route, whose caller has decided already.
pub fn act(config: &Config, action: Action, request: &TableRequest) -> Result<TableReply, Refusal> {
    let plan = Plan::new(config, action, request)?;
    Ok(if request.dry_run { plan.reply } else { plan.send(config, request.confirm)? })
}

/// For a command. It asks on the terminal before what cannot be undone, unless the request confirms that.
pub fn run(
    access: &Access,
    action: Action,
    request: TableRequest,
    waits: bool,
) -> Result<(), Failure> {
    let agree = |planned: &TableReply| {
        planned.tables.iter().for_each(|table| announce(action, table));
        let empties_topic = planned.tables.iter().any(|table| table.empties_topic);
        if (empties_topic || action == Action::Migrate) && !request.confirm {
            ask_on_terminal()?;
        }
        Ok::<_, Failure>((empties_topic, waits.then(|| Waiter::new(access, planned)).transpose()?))
    };
    let (reply, waiter) = match access {
        Access::File(config) => {
            let plan = Plan::new(config, action, &request)?;
            let (confirm, waiter) = agree(&plan.reply)?;
            (plan.send(config, confirm)?, waiter)
        }
        Access::Remote(remote) => {
            let path = format!("tables/{}", action.name());
            let planned = remote.post(&path, &TableRequest { dry_run: true, ..request.clone() })?;
            let (confirm, waiter) = agree(&planned)?;
            (remote.post(&path, &TableRequest { confirm, ..request.clone() })?, waiter)
        }
    };
    for PlannedAction { table, .. } in &reply.tables {
        let work = match action {
            Action::Migrate => format!("to move {table} to its new topic"),
            Action::Cancel => format!("to cancel the work on {table}"),
            _ => format!("for a {} of {table}", action.name()),
        };
        tracing::info!("the connector is asked {work}, and does it whenever it runs");
    }
    if reply.tables.is_empty() && reply.refusals.is_empty() {
        tracing::info!("no table is flagged, so there is nothing to do");
    }
    if let Some((waiter, signal)) = waiter.zip(reply.signal) {
        waiter.until_served(action, signal)?;
    }
    if reply.refusals.is_empty() { Ok(()) } else { Err(Failure::Refused(reply.refusals)) }
}

/// Whoever asks for a snapshot or a resync of a table that exists knows what that is.
fn announce(action: Action, planned: &PlannedAction) {
    if planned.empties_topic || matches!(action, Action::Migrate | Action::Cancel) {
        planned.consequences.iter().for_each(|sentence| eprintln!("{}", line(sentence)));
    }
    planned.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
}
