//! `check --schemas-from`: says what each table of a staging server would do to the connector's topics.
//!
//! It compares definitions, and does not see the statements that led to them. So it cannot know of a
//! migration that changes only rows, or that rebuilds a table as it was.

use std::collections::BTreeMap;

use rowcast_casting::{Column, TableName};
use rowcast_engine::failure::Failure;
use rowcast_engine::fixes::is_fixed_by_new_topic;
use rowcast_engine::mysql::{CatalogueColumn, TableDescription};
use rowcast_engine::names::is_alike;
use rowcast_engine::planning;
use rowcast_engine::state::{StoredState, TableState};
use rowcast_records::encode::Plan;
use rowcast_records::format::Side;
use rowcast_settings::Config;
use serde_json::Value as Json;

use super::findings::Findings;
use crate::connections::{Kafka, connect_mysql};
use crate::context::{Context, with_context};
use crate::{compatibility, tables};

/// A table on the server that the connector reads.
struct Present {
    description: TableDescription,
    rows: u64,
    /// The schema of its values, unless the table would halt as it is.
    schema: Option<Json>,
}

/// A table on the staging server.
struct Staged {
    description: TableDescription,
    columns: Vec<CatalogueColumn>,
}

impl Staged {
    /// Whether adding this column gives existing rows anything but NULL.
    fn fills_old_rows(&self, index: usize, name: &str) -> bool {
        let TableDescription { definitions, virtual_columns, stored_generated_columns, .. } =
            &self.description;
        definitions.get(index).is_some_and(|it| it.fills_old_rows())
            || virtual_columns.iter().chain(stored_generated_columns).any(|it| *it == index)
            || self.columns.iter().any(|it| it.name == name && it.is_nullable_with_default)
    }
}

/// `staging` is the connector's configuration with the other server's address.
pub fn check(config: &Config, staging: &Config, findings: &mut Findings) -> Result<(), Failure> {
    let stored = Kafka::connect(config)?.load_state(config)?;
    let mut present = with_context(config, async |context| read_present(context, &stored).await)?;
    let mut mysql = connect_mysql(staging)?;
    let captured = Vec::from_iter(tables::published(&config.engine.rules, &mut mysql, &stored)?);
    if captured.is_empty() {
        return Err(Failure::refused(format!(
            "no table that the account can see on {} matches the filters. Fix: give its databases the same names, \
             and the account the same grants",
            staging.mysql
        )));
    }
    findings.captured.clone_from(&captured);
    with_context(staging, async |context| {
        for name in &captured {
            let (before, state) = (present.remove(name), stored.tables.get(name));
            let outcome = match tables::describe(&mut mysql, name) {
                Ok(description) => {
                    let after = Staged { description, columns: mysql.columns(Some(name))? };
                    foresee(context, before.as_ref(), &after, state, &captured).await
                }
                Err(failure) => Err(failure),
            };
            let can_move = planning::obstacle_to_move(context.rules, name, &captured).is_none();
            match outcome {
                Ok(text) => findings.note(name, text),
                Err(Failure::Halted(halt))
                    if context.settings.moves_tables
                        && can_move
                        && is_fixed_by_new_topic(&halt, context.settings) =>
                {
                    findings.warning(
                        name,
                        format!("a new topic, which its consumers must switch to: {}", halt.cause),
                    );
                }
                Err(failure) => findings.failure(name, failure),
            }
        }
        Ok(())
    })?;
    present
        .keys()
        .for_each(|name| findings.note(name, "it is dropped, and its topic is left as it is"));
    Ok(())
}

async fn read_present(
    context: &Context<'_>,
    stored: &StoredState,
) -> Result<BTreeMap<TableName, Present>, Failure> {
    let (mut mysql, mut present) = (connect_mysql(context.config)?, BTreeMap::new());
    for name in tables::published(context.rules, &mut mysql, stored)? {
        let (description, rows) =
            (tables::describe(&mut mysql, &name)?, mysql.estimate_rows(&name)?);
        let plan = context.present_plan(&description, stored.tables.get(&name)).await.ok();
        let schema = plan.and_then(|plan| value_schema(context, &plan).ok().flatten());
        present.insert(name, Present { description, rows, schema });
    }
    Ok(present)
}

fn value_schema(context: &Context<'_>, plan: &Plan) -> Result<Option<Json>, Failure> {
    Ok(context.with_registry(|| plan.schema(Side::Value))?.map(|schema| schema.text))
}

/// Says what the change from `before` to `after` leads to, or fails with its halt.
async fn foresee(
    context: &Context<'_>,
    before: Option<&Present>,
    after: &Staged,
    state: Option<&TableState>,
    captured: &[TableName],
) -> Result<String, Failure> {
    let plan = context.present_plan(&after.description, state).await?;
    compatibility::judge(context, &plan, state, captured).await?;
    let Some(before) = before else { return Ok("a new table, with a new schema".into()) };
    let has_new_schema = value_schema(context, &plan)? != before.schema;
    let is_shown = |index| plan.layout.columns().any(|(shown, _)| shown == index);
    let repair = cause_of_repair(&before.description, after, is_shown)
        .filter(|_| state.is_some_and(|it| it.published));
    Ok(match (repair, has_new_schema) {
        (Some(cause), true) => {
            format!("a new schema, and a repair of about {} rows, because {cause}", before.rows)
        }
        (Some(cause), false) => format!("a repair of about {} rows, because {cause}", before.rows),
        (None, true) => "a new schema".into(),
        (None, false) => "nothing changes".into(),
    })
}

/// Why the statements between the two definitions would flag the table, if they would.
fn cause_of_repair(
    before: &TableDescription,
    after: &Staged,
    is_shown: impl Fn(usize) -> bool,
) -> Option<String> {
    let find = |among: &'_ TableDescription, column: &Column| {
        among.table.columns.iter().find(|it| is_alike(&it.name, &column.name)).cloned()
    };
    let has_lost_column =
        before.table.columns.iter().any(|column| find(&after.description, column).is_none());
    after.description.table.columns.iter().enumerate().find_map(|(index, column)| {
        let name = &column.name;
        match find(before, column) {
            Some(old) if old != *column => Some(format!("the column {name} changes")),
            None if is_shown(index) && after.fills_old_rows(index, name) => {
                Some(format!("its rows get values in the new column {name}"))
            }
            None if is_shown(index) && has_lost_column => {
                Some(format!("the column {name} may be another one renamed"))
            }
            _ => None,
        }
    })
}
