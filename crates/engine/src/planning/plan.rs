//! Makes a table's plan from its definition, the settings and its stored state.

use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_records::encode::Plan;
use rowcast_records::format::Converter;
use rowcast_records::schema::{KeyHint, Meaning};

use crate::catalogue;
use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::TableDescription;
use crate::request::MysqlRequest;
use crate::settings::EngineSettings;
use crate::state::TableState;

/// `definitions` are the catalogue's, one for each column. A table map gives none.
pub async fn plan(
    io: &Io,
    settings: &EngineSettings,
    table: &Table,
    definitions: Option<&[Definition]>,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    let rules = &settings.rules;
    let mut narrow = Vec::new();
    if rules.columns.needs_widths(table) {
        let request = |reply| MysqlRequest::NarrowColumns(table.name.clone(), reply);
        narrow = Connection::new(io).ask(request).await?;
    }
    let hint =
        state.map(|it| KeyHint { schema_id: it.key_schema_id, defaults: it.key_defaults.clone() });
    let hidden = state.map(|it| it.hidden.clone()).unwrap_or_default();
    let layout = rules.layout(table, &hidden, definitions, &narrow)?;
    Ok(Plan::new(layout, &rules.format, hint.unwrap_or_default())?)
}

/// The plan of the table as it is now. It fails if the account may not read a published column.
pub async fn present_plan(
    io: &Io,
    settings: &EngineSettings,
    description: &TableDescription,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    let table = &description.table;
    let plan = plan(io, settings, table, Some(&description.definitions), state).await?;
    let granted = description.require_grants(plan.layout.columns().map(|(index, _)| index));
    granted.map(|()| plan).map_err(|error| catalogue::unreadable(&table.name, error))
}

/// For a state of format version 1, which has its columns' definitions but not their meanings.
pub(crate) async fn stored_meanings(
    io: &Io,
    settings: &EngineSettings,
    name: &TableName,
    state: &TableState,
) -> Vec<Meaning> {
    let is_avro = matches!(settings.rules.format.value, Converter::Avro(_));
    if is_avro || !state.published || state.phase.is_uncaptured() || !state.meanings.is_empty() {
        return Vec::new();
    }
    let columns =
        state.columns.iter().filter_map(|(name, it)| Definition::parse(it).like_column(name));
    let table = Table::new(name.clone(), columns.collect(), Vec::new());
    // A transform may refuse the table without its key. Its next record then sets the meanings.
    let plan = plan(io, settings, &table, None, Some(state)).await;
    plan.ok().and_then(|plan| plan.meanings().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::without_requests;

    #[test]
    fn a_state_of_format_version_1_gives_its_columns_meanings() {
        let (settings, name) = (EngineSettings::for_tests(), TableName::new("d", "t"));
        let stored =
            r#"{"published":true,"columns":{"id":"int not null","price":"decimal(10,2)"}}"#;
        let state = serde_json::from_str(stored).unwrap();
        let meanings =
            without_requests(async |io| stored_meanings(io, &settings, &name, &state).await);
        let texts = Vec::from_iter(meanings.iter().map(|it| format!("{}: {}", it.column, it.text)));
        assert_eq!(texts, ["id: number", "price: decimal with scale 2"]);
    }
}
