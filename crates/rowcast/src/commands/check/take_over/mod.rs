//! `check --take-over`: reports what would change for consumers if rowcast took over from Debezium.

mod release;
mod topics;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::position::Position;
use rowcast_engine::state::{StoredState, TableState};
use rowcast_records::format::Release;
use rowcast_settings::Config;
use rowcast_source::Mysql;

use self::release::Evidence;
use super::findings::{Findings, SETTINGS};
use crate::cli::ConnectorArgs;
use crate::commands::offsets::debezium::DebeziumOffset;
use crate::commands::offsets::locate::{Located, locate};
use crate::commands::offsets::transactions::check_readable;
use crate::connections::Kafka;
use crate::context::Context;

/// Holds the configuration against the release that has written Debezium's records. If the files lack only
/// `debezium.version`, that is one problem, and the check goes on with the release that the records tell.
pub fn with_release(
    loaded: Result<Config, Failure>,
    files: &ConnectorArgs,
    findings: &mut Findings,
) -> Result<Config, Failure> {
    let load_as = |release| Config::load_as(&files.file, files.worker.as_deref(), Some(release));
    let assumed = loaded.is_err().then(|| load_as(Release::LATEST).ok()).flatten();
    // The other checks report a server that cannot be read.
    let evidence =
        loaded.as_ref().ok().or(assumed.as_ref()).and_then(|it| release::read(it).ok()?);
    let Some(Evidence { release, is_named }) = evidence else { return loaded };
    let fix = format!("Fix: debezium.version={release}");
    let told = match is_named {
        true => format!("Debezium {release} has written the topics"),
        false => format!("the topics' headers are those that Debezium {release} writes"),
    };
    match &loaded {
        Ok(config)
            if is_named && config.engine.rules.format.release != release.min(Release::LATEST) =>
        {
            let own = config.engine.rules.format.release;
            findings.note(
                SETTINGS,
                format!("{told}, and rowcast would write the records of {own}. {fix}"),
            );
        }
        Ok(_) => {}
        Err(_) => {
            findings
                .problem(SETTINGS, format!("the file needs debezium.version, and {told}. {fix}"));
            return load_as(release);
        }
    }
    loaded
}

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
