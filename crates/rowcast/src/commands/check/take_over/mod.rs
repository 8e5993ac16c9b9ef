//! `check --take-over`: reports what would change for consumers if rowcast took over from Debezium.

mod topics;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::position::Position;
use rowcast_engine::state::{StoredState, TableState};
use rowcast_source::Mysql;

use super::findings::Findings;
use crate::commands::offsets::debezium::DebeziumOffset;
use crate::commands::offsets::locate::{Located, locate};
use crate::commands::offsets::transactions::check_readable;
use crate::connections::Kafka;
use crate::context::Context;

/// `offsets_file` holds Debezium's offset, as Kafka Connect's REST API gives it.
pub async fn check(
    context: &Context<'_>,
    mysql: &mut Mysql,
    kafka: &Kafka,
    captured: &BTreeSet<TableName>,
    stored: &StoredState,
    offsets_file: Option<&Path>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let states = topics::compare(context, mysql, kafka, captured, findings).await?;
    values::report_differences(context.rules, mysql, captured, findings)?;
    let offset = offsets_file.map(|file| DebeziumOffset::read(context.rules, file)).transpose()?;
    findings.note("the binlog", check_binlog(context, kafka, offset, &states, stored).await?);
    Ok(())
}

/// Fails unless the binlog can be read from Debezium's offset, or else from the checkpoint. Returns
/// a note for the report.
async fn check_binlog(
    context: &Context<'_>,
    kafka: &Kafka,
    offset: Option<DebeziumOffset>,
    states: &BTreeMap<TableName, TableState>,
    stored: &StoredState,
) -> Result<String, Failure> {
    let server = context.server_state().await?;
    let Located { mut position, warning } = match (offset, stored.checkpoint.clone()) {
        (Some(offset), _) => locate(context, kafka, &server, &offset, states).await?,
        (None, Some(checkpoint)) => Located { position: Position::of(checkpoint)?, warning: None },
        (None, None) => {
            let note = "it is not checked. For that, name the file with Debezium's offset too";
            return Ok(note.into());
        }
    };
    if position.has_server() {
        context.history(&server).align(&mut position).await?;
    }
    let stored = Some(&stored.definitions).filter(|_| position.has_definitions);
    check_readable(context, &server, position.done(), stored).await?;
    let warning = warning.map_or(String::new(), |warning| format!(" {warning}"));
    Ok(format!("after [{}] it can be read.{warning}", position.done()))
}
