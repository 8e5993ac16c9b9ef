//! Makes a table's plan from its definition, the settings and its stored state.

use std::rc::Rc;

use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_records::encode::Plan;
use rowcast_records::error::RecordError;
use rowcast_records::format::Converter;
use rowcast_records::schema::{FieldHistory, KeyHint, KnownSchemas, Meaning};

use crate::catalogue;
use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::{CatalogueColumn, TableDescription};
use crate::request::MysqlRequest;
use crate::settings::EngineSettings;
use crate::state::TableState;

/// Where a plan gets what its table's definition and state do not say.
#[derive(Clone)]
pub(crate) struct Sources {
    /// The schemas that the registry need not be asked about.
    pub schemas: KnownSchemas,
    pub catalogue: Rc<Connection>,
}

impl Sources {
    fn new(io: &Io) -> Self {
        Self { schemas: KnownSchemas::new(), catalogue: Connection::new(io).into() }
    }
}

/// The plan of a definition that the table has at the stream's position.
///
/// `definitions` are the catalogue's, one for each column. A table map gives none.
pub async fn plan(
    io: &Io,
    settings: &EngineSettings,
    table: &Table,
    definitions: Option<&[Definition]>,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    plan_from(&Sources::new(io), io, settings, table, definitions, state).await
}

/// Like [`plan`], for a caller that makes many.
pub(crate) async fn plan_from(
    sources: &Sources,
    io: &Io,
    settings: &EngineSettings,
    table: &Table,
    definitions: Option<&[Definition]>,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    let history = state.map(TableState::field_history).unwrap_or_default();
    plan_after(history, sources, io, settings, table, definitions, state).await
}

/// Like [`plan`], for a definition that may be ahead of the stream, and so of a key's rename.
pub(crate) async fn plan_ahead(
    io: &Io,
    settings: &EngineSettings,
    table: &Table,
    definitions: Option<&[Definition]>,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    let mut history = state.map(TableState::field_history).unwrap_or_default();
    history.presume_renames(table, &settings.rules.columns.key(table));
    plan_after(history, &Sources::new(io), io, settings, table, definitions, state).await
}

/// Most plans need neither the catalogue nor a corrected history. Only a first plan can tell, so a
/// plan that needs them is made again.
async fn plan_after(
    mut history: FieldHistory,
    sources: &Sources,
    io: &Io,
    settings: &EngineSettings,
    table: &Table,
    definitions: Option<&[Definition]>,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    let rules = &settings.rules;
    let hint =
        state.map(|it| KeyHint { schema_id: it.key_schema_id, defaults: it.key_defaults.clone() });
    let hidden = state.map(|it| it.hidden.clone()).unwrap_or_default();
    let make = |history: &FieldHistory, catalogue: &[CatalogueColumn]| {
        let layout = rules.layout_after(history, table, &hidden, definitions, catalogue)?;
        let layout =
            layout.on_topic(state.map(|it| it.topic_version).unwrap_or_default(), &rules.format);
        let mut plan = Plan::new(layout, &rules.format, hint.clone().unwrap_or_default())?;
        plan.assume_schemas(sources.schemas.clone());
        Ok::<_, RecordError>(plan)
    };
    let read_catalogue = async || {
        let request = |reply| MysqlRequest::Columns(table.name.clone(), reply);
        sources.catalogue.ask_or_reconnect(request).await
    };

    let mut catalogue = Vec::new();
    if rules.columns.needs_widths(table) {
        let without_default = |column| CatalogueColumn { default: None, ..column };
        catalogue.extend(read_catalogue().await?.into_iter().map(without_default));
    }
    let mut plan = make(&history, &catalogue)?;
    if let Some(state) = state.filter(|state| state.published && history.is_assumed) {
        history = io.with_registry(|| plan.corrected_history(&state.meanings)).await?;
        plan = make(&history, &catalogue)?;
    }
    if io.with_registry(|| plan.needs_defaults()).await? {
        plan = make(&history, &read_catalogue().await?)?;
    }
    Ok(plan)
}

/// The plan of the table as it is now. It fails if the account may not read a published column.
pub async fn present_plan(
    io: &Io,
    settings: &EngineSettings,
    description: &TableDescription,
    state: Option<&TableState>,
) -> Result<Plan, Failure> {
    let table = &description.table;
    let plan = plan_ahead(io, settings, table, Some(&description.definitions), state).await?;
    let granted = description.require_grants(plan.layout.columns().map(|(index, _)| index));
    granted.map(|()| plan).map_err(|error| catalogue::unreadable(&table.name, error))
}

/// A plan that can only delete the rows of a table that no longer exists. It is made from the
/// table's stored columns.
pub async fn dropped_plan(
    io: &Io,
    settings: &EngineSettings,
    name: &TableName,
    state: &TableState,
) -> Result<Plan, Failure> {
    let columns =
        state.columns.iter().filter_map(|(name, it)| Definition::parse(it).like_column(name));
    let (columns, history) = (Vec::from_iter(columns), state.field_history());
    let index = |name| columns.iter().position(|column| column.name == name);
    let mut key = Vec::from_iter(history.key_columns().filter_map(index));
    // A delete repeats its record's key, so any column serves for a key whose columns are not stored.
    if key.is_empty() && state.key_schema_id.is_some() {
        key.push(0);
    }
    plan(io, settings, &Table::new(name.clone(), columns, key), None, Some(state)).await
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
