//! One of Debezium's signals. A signal that cannot be read is ignored with a warning. The warning
//! never quotes the signal, which can hold SQL.

use rowcast_casting::{Row, Table, TableName, Value};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::settings::{Budget, Case, Patterns, PatternsBuilder, filter_of};
use crate::state::Signal;
use crate::tables::TableStates;

const MAX_BYTES: usize = 1 << 20;
const BAD_EXPRESSION: &str =
    "one of its tables is not a regular expression, or its expressions would take too much memory";

pub(crate) struct Command {
    verb: Verb,
    data: Data,
}

enum Verb {
    Execute,
    Stop,
    Pause(bool),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Data {
    data_collections: Option<Vec<String>>,
    r#type: Option<String>,
    additional_conditions: Option<Vec<Condition>>,
    /// Debezium had this up to version 2.7.
    additional_condition: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Condition {
    data_collection: String,
    filter: String,
}

fn ignore<T>(cause: &str) -> Option<T> {
    tracing::warn!("a signal is passed over: {cause}");
    None
}

impl Command {
    /// For a row of the signal table. Its columns are read by their place: an id, a type and the data.
    pub fn of_row(table: &Table, row: &impl Row) -> Option<Self> {
        let text =
            |index| match row.value(index, table.columns.get(index)?, &mut Vec::new()).ok()? {
                Value::Text(text) if text.len() <= MAX_BYTES => Some(text.to_owned()),
                Value::Null => Some(String::new()),
                _ => None,
            };
        let Some((kind, data)) = text(1).zip(text(2)) else {
            return ignore("its table must have three columns of text, each under 1 MiB");
        };
        Self::new(&kind, serde_json::from_str(if data.trim().is_empty() { "null" } else { &data }))
    }

    /// For a record of the signal topic.
    pub fn of_record(value: &[u8]) -> Option<Self> {
        let mut whole = match serde_json::from_slice(value) {
            Ok(Json::Object(whole)) if value.len() <= MAX_BYTES => whole,
            _ => return ignore("it is no JSON object under 1 MiB"),
        };
        let data = serde_json::from_value(whole.remove("data").unwrap_or_default());
        Self::new(whole.get("type").and_then(Json::as_str).unwrap_or_default(), data)
    }

    fn new(kind: &str, data: serde_json::Result<Option<Data>>) -> Option<Self> {
        let verb = match kind.trim().to_ascii_lowercase().as_str() {
            "execute-snapshot" => Verb::Execute,
            "stop-snapshot" => Verb::Stop,
            "pause-snapshot" => Verb::Pause(true),
            "resume-snapshot" => Verb::Pause(false),
            "snapshot-window-open" | "snapshot-window-close" => return None,
            "log" => {
                tracing::info!("a log signal has come");
                return None;
            }
            _ => {
                return ignore(
                    "rowcast has execute-snapshot, stop-snapshot, pause-snapshot and resume-snapshot",
                );
            }
        };
        let Ok(data) = data else {
            return ignore("its data is not the JSON that its type takes");
        };
        Some(Self { verb, data: data.unwrap_or_default() })
    }

    pub fn apply(self, states: &mut TableStates) {
        let listed = self.data.data_collections.as_deref().unwrap_or_default();
        let budget = Budget::default();
        let Some(tables) = tables(listed, &budget) else { return };
        let is_listed = |name: &TableName| tables.matches(&name.to_string());
        let mut names = states.captured();
        match self.verb {
            Verb::Pause(is_paused) => states.pause_requests(is_paused),
            Verb::Stop => {
                names
                    .iter()
                    .filter(|name| listed.is_empty() || is_listed(name))
                    .for_each(|name| states.withdraw_request(name));
            }
            Verb::Execute => {
                names.retain(is_listed);
                if names.is_empty() {
                    ignore::<()>("its data-collections match no captured table");
                }
                let Some(conditions) = self.conditions(&budget) else { return };
                for name in names {
                    self.execute(name, &conditions, states);
                }
            }
        }
    }

    /// Each filter, with the tables that it is for.
    fn conditions(&self, budget: &Budget) -> Option<Vec<(Patterns, &str)>> {
        let conditions = self.data.additional_conditions.iter().flatten().map(|condition| {
            let text = condition.data_collection.replace('"', "");
            let tables = Patterns::new([text.trim()], Case::Insensitive, budget).ok();
            Some((tables.or_else(|| ignore(BAD_EXPRESSION))?, condition.filter.as_str()))
        });
        conditions.collect()
    }

    fn execute(
        &self,
        name: TableName,
        conditions: &[(Patterns, &str)],
        states: &mut TableStates,
    ) -> Option<()> {
        let is_blocking =
            self.data.r#type.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("blocking"));
        let own = conditions.iter().find(|(tables, _)| tables.matches(&name.to_string()));
        let own = own.map(|(_, filter)| filter.to_string());
        let mut filter = own.or_else(|| self.data.additional_condition.clone());
        filter.take_if(|filter| filter.trim().is_empty());
        if let Some(query) = filter.as_ref().filter(|_| is_blocking) {
            filter = filter_of(query, &name.to_string()).or_else(|| {
                ignore("a blocking snapshot's filter must be SELECT * FROM t WHERE ...")
            })?;
        }
        tracing::info!("a signal asks for a snapshot of {name}");
        states.request_snapshot(Signal { filter, ..Signal::for_snapshot(&name) }, is_blocking);
        Some(())
    }
}

/// An expression that cannot be compiled is left out, and the others still count.
fn tables(listed: &[String], budget: &Budget) -> Option<Patterns> {
    let mut tables = PatternsBuilder::new(Case::Insensitive, budget);
    let refused = listed.iter().filter(|text| tables.add(text.replace('"', "").trim()).is_err());
    if refused.count() > 0 {
        ignore::<()>(BAD_EXPRESSION);
    }
    tables.build().ok().or_else(|| ignore(BAD_EXPRESSION))
}
