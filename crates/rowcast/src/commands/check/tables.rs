//! Checks each table's definition, and asks the registry whether it would take the table's schemas.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_decoder::Flavor;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::{TableDescription, quoted_table};
use rowcast_engine::planning::{self, TopicOwners};
use rowcast_engine::settings::Rules;
use rowcast_engine::state::{StoredState, TableState};
use rowcast_records::encode::Plan;
use rowcast_records::format::Side;
use rowcast_records::transform::Route;
use rowcast_source::Mysql;

use super::findings::Findings;
use crate::compatibility::check_registration;
use crate::context::Context;
use crate::tables;

/// Reports tables whose topics' names collide.
pub fn check_topic_names(
    rules: &Rules,
    captured: &BTreeSet<TableName>,
    stored: &StoredState,
    findings: &mut Findings,
) {
    let mut owners = TopicOwners::default();
    for name in captured {
        if let Route::Own(topic) = rules.route(name, stored.tables.get(name)) {
            findings.ok_or_report(name, owners.claim(name, &topic));
        }
    }
}

/// Returns the table's definition, if it can be read.
pub fn check_definition(
    mysql: &mut Mysql,
    name: &TableName,
    findings: &mut Findings,
) -> Option<TableDescription> {
    let description = findings.ok_or_report(name, tables::describe(mysql, name))?;
    if description.table.key.is_empty() {
        // MySQL 5.7 has no invisible columns.
        let invisible = if mysql.kind().flavor == Flavor::Mysql57 { "" } else { " INVISIBLE" };
        let text = format!(
            "it has no key, so its topic cannot be compacted, and a snapshot of it cannot resume and may lock it for a \
             moment. Fix: ALTER TABLE {} ADD my_row_id BIGINT UNSIGNED AUTO_INCREMENT{invisible} PRIMARY KEY;",
            quoted_table(name)
        );
        findings.warning(name, text);
    }
    Some(description)
}

/// Returns whether a schema could be chosen for both the key and the value.
pub async fn check_schemas(
    context: &Context<'_>,
    plan: &Plan,
    state: Option<&TableState>,
    findings: &mut Findings,
) -> bool {
    let name = plan.table();
    // If the key's schema cannot be chosen, the loop below reports that.
    let has_new_key = planning::has_new_key(context.io, plan, state).await.unwrap_or(false);
    findings.ok_or_report(name, planning::check_meanings(plan, state, has_new_key));
    // A running connector halts on such a key before it asks the registry.
    let is_key_refused = has_new_key && !context.rules.accepts_new_key(name);
    let mut has_both = true;
    for side in [Side::Key, Side::Value] {
        match context.with_registry(|| plan.schema(side)) {
            Ok(Some(schema)) if side == Side::Value || !is_key_refused => {
                findings.ok_or_report(name, check_registration(context, name, side, &schema));
            }
            Ok(_) => {}
            Err(error) => {
                findings.failure(name, error);
                has_both = false;
            }
        }
    }
    has_both
}

/// Notes if no resync can repair the table's topic. An outbox's events need no repair.
pub async fn check_repairs(
    context: &Context<'_>,
    plan: &Plan,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let name = plan.table();
    if context.rules.format.publishes_rows(name)
        && let Err(reason) = context.comparable_topic(plan).await?
    {
        let text = format!(
            "it cannot be verified or resynced: {reason}. If its rows change with no row events, it stays flagged \
             until `rowcast snapshot`"
        );
        findings.note(name, text);
    }
    Ok(())
}
