//! Questions about the captured tables that both a start and the commands ask of the server.

use std::collections::BTreeSet;
use std::sync::Arc;

use rowcast_casting::TableName;

use crate::failure::Failure;
use crate::io::Connection;
use crate::mysql::{ReadRequest, SourceError, TransactionSet};
use crate::request::MysqlRequest;
use crate::settings::{EngineSettings, Rules};

/// Rows of about this size fit the processor's cache together with their records.
const CHUNK_BYTES: usize = 512 << 10;

/// The tables that the account can see and the settings capture.
pub async fn captured_tables(
    mysql: &Connection,
    rules: &Rules,
) -> Result<BTreeSet<TableName>, SourceError> {
    let tables = mysql.ask(MysqlRequest::Tables).await?;
    Ok(tables.into_iter().filter(|name| rules.captures(name)).collect())
}

/// The tables that the settings name, and that the catalogue hides for want of a grant.
pub async fn denied_tables(
    mysql: &Connection,
    rules: &Rules,
    visible: &BTreeSet<TableName>,
) -> Result<Vec<TableName>, SourceError> {
    if mysql.ask(MysqlRequest::ReadsEverything).await? {
        return Ok(Vec::new());
    }
    let visible = BTreeSet::from_iter(visible.iter().map(|name| name.to_string().to_lowercase()));
    let mut denied = Vec::new();
    for name in rules.named_tables() {
        if !visible.contains(&name.to_string().to_lowercase())
            && mysql.ask(|reply| MysqlRequest::IsDenied(name.clone(), reply)).await?
        {
            denied.push(name);
        }
    }
    Ok(denied)
}

/// A sentence, with its fix, for each of the server's settings and grants that rowcast cannot work with.
pub async fn unmet_prerequisites(
    mysql: &Connection,
    captured: &BTreeSet<TableName>,
) -> Result<Vec<String>, SourceError> {
    let databases = BTreeSet::from_iter(captured.iter().map(|name| name.database.clone()));
    let databases = Vec::from_iter(databases);
    let unmet = mysql.ask(|reply| MysqlRequest::UnmetPrerequisites(databases, reply)).await?;
    Ok(unmet.iter().map(|problem| format!("MySQL: {problem}")).collect())
}

/// Asks for the first `max_rows` of a table, with the columns that its records have. They are read
/// once the server with this UUID shows every transaction of `visible`.
pub fn first_rows(
    settings: &EngineSettings,
    table: &TableName,
    server_uuid: String,
    visible: TransactionSet,
    max_rows: usize,
) -> ReadRequest {
    let rules = settings.rules.clone();
    ReadRequest {
        table: table.clone(),
        visible,
        server_uuid,
        filter: None,
        lookup: None,
        columns: Arc::new(move |table, index| rules.columns.are_read(table, index)),
        progress: None,
        readers: 1,
        max_rows,
        max_bytes: settings.snapshots.chunk_bytes,
        chunk_bytes: CHUNK_BYTES,
        is_paced: false,
    }
}

/// Fails unless the server shows all of these transactions within a few seconds. It sends DDL to its
/// replicas before its catalogue shows the effect.
pub(crate) async fn await_visible(
    mysql: &Connection,
    transactions: &TransactionSet,
) -> Result<(), SourceError> {
    match mysql
        .ask_or_reconnect(|reply| MysqlRequest::HasExecuted(transactions.clone(), reply))
        .await?
    {
        true => Ok(()),
        false => Err(SourceError::not_yet_visible()),
    }
}

/// The refusal of a command that could not read a table.
pub fn unreadable(name: &TableName, error: SourceError) -> Failure {
    let fix =
        if matches!(error, SourceError::Denied(_)) { ". Fix: GRANT SELECT on it" } else { "" };
    Failure::refused(format!("cannot read {name}: {error}{fix}"))
}
