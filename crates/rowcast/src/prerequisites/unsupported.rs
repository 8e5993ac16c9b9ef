//! Finds the captured tables that rowcast cannot follow on this server.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_engine::definitions::Unsupported;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::quoted_table;
use rowcast_engine::settings::EngineSettings;
use rowcast_source::Mysql;

/// A problem for each such table or column, with the setting or the grant that ends it.
pub fn problems(
    settings: &EngineSettings,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
) -> Result<Vec<(TableName, String)>, Failure> {
    let (rules, server) = (&settings.rules, mysql.kind());
    let mut found = Vec::from_iter(
        mysql.system_versioned_tables()?.into_iter().map(|it| (it, Unsupported::SystemVersioned)),
    );
    if Unsupported::may_concern_columns(server) {
        let tables = mysql.tables_with_generated_columns()?;
        for name in tables.into_iter().filter(|it| captured.contains(it)) {
            // Another check reports a table that cannot be described.
            let Ok(description) = mysql.describe(&name) else { continue };
            let columns = Unsupported::of_columns(server, rules, &description);
            found.extend(columns.into_iter().map(|it| (name.clone(), it)));
        }
    }
    let found = found.into_iter().filter(|(name, _)| captured.contains(name));
    let mut problems =
        Vec::from_iter(found.map(|(name, it)| (name.clone(), it.problem(&name, rules))));
    if settings.follows_cascades && !mysql.reads_everything()? {
        for name in captured {
            if mysql.hides_foreign_keys_of(name)? {
                let problem = format!(
                    "the account has grants only on single columns of {name}, so MariaDB hides its foreign keys, and \
                     their cascades would be missed. Fix: GRANT REFERENCES ON {} TO {};",
                    quoted_table(name),
                    mysql.account()?
                );
                problems.push((name.clone(), problem));
            }
        }
    }
    Ok(problems)
}
