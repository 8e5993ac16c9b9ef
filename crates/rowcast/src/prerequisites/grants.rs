//! Finds the tables and databases that the settings name, and that the account may not read.
//!
//! MySQL's catalogue hides them, so without this check they would just seem not to exist.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_engine::catalogue;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::{quoted, quoted_table};
use rowcast_engine::names::is_alike;
use rowcast_source::Mysql;

use crate::context::Context;

/// A problem for each table or database that is to get a snapshot, and that the account cannot see.
pub async fn problems(
    context: &Context<'_>,
    mysql: &mut Mysql,
    visible: &BTreeSet<TableName>,
) -> Result<Vec<String>, Failure> {
    let (rules, snapshots) = (context.rules, &context.settings.snapshots);
    let account = mysql.account()?;
    let problem = |name: &str, grant_on: &str| {
        format!(
            "the account may not read {name}, so no snapshot of it is possible. Fix: GRANT SELECT ON {grant_on} TO {account}; \
             -- or take it out of the include list"
        )
    };
    let mut problems = Vec::new();
    for name in catalogue::denied_tables(&context.connection, rules, visible).await? {
        if snapshots.snapshots_unasked(&name) && !rules.is_signal_table(&name) {
            problems.push(problem(&name.to_string(), &quoted_table(&name)));
        }
    }
    for database in rules.named_databases() {
        if snapshots.snapshots_unasked(&TableName::new(database, ""))
            && !visible.iter().any(|name| is_alike(&name.database, database))
            && mysql.is_database_denied(database)?
        {
            problems.push(problem(database, &format!("{}.*", quoted(database))));
        }
    }
    Ok(problems)
}
