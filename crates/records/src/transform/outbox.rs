//! Debezium's outbox `EventRouter`: each new row is an event, with its own topic, key and value.

use super::pattern::Rewrite;
use super::step::{RoutingValues, Stop, add_field, fail, field, routing_text};
use crate::template::avro::base;
use crate::template::node::{Node, Shape};
use crate::template::record::RecordTemplate;
use crate::template::source::Source;
use crate::value::form::Form;

/// The settings of `EventRouter`. `id`, `key`, `payload`, `timestamp` and `route_by` name columns.
pub struct Outbox {
    pub id: String,
    pub key: String,
    pub payload: String,
    pub timestamp: Option<String>,
    pub route_by: String,
    /// Rewrites the value of the `route_by` column into the topic's name.
    pub topic: Rewrite,
    pub updates: OutboxUpdates,
    /// Whether an event with a null or blank payload becomes a tombstone.
    pub empties_blank_payloads: bool,
    /// `Some` if a payload is written as JSON and not as a string. It says whether nulls are kept.
    pub expansion: Option<bool>,
    /// Further columns to publish: each column, where it goes, and its name there.
    pub additions: Vec<(String, Placement, String)>,
    /// Whether it is an error if the table lacks one of those columns.
    pub needs_additions: bool,
}

/// What is done when a row of the outbox is updated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutboxUpdates {
    Warn,
    Halt,
}

/// Where in an event's record an additional column goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    Header,
    Envelope,
    Partition,
}

impl Outbox {
    pub(super) fn apply(
        &self,
        template: &mut RecordTemplate,
        routing_values: &mut RoutingValues<'_>,
    ) -> Result<(), Stop> {
        if template.is_tombstone() {
            return Err(Stop::Dropped);
        }
        let Some(envelope) = template.envelope().cloned() else { return Ok(()) };
        let row = field(&envelope, "after")?;
        if field(&envelope, "op")?.as_text() == Some("u") {
            if self.updates == OutboxUpdates::Halt {
                return fail("an event was updated, and table.op.invalid.behavior is fatal");
            }
            let name = envelope.as_struct().and_then(|it| it.name.as_deref()).unwrap_or_default();
            tracing::warn!(
                "{} is an outbox, so its updates are not published",
                name.trim_end_matches(".Envelope")
            );
            return Err(Stop::Dropped);
        }
        if row.is_null {
            return Err(Stop::Dropped);
        }
        let mut payload = field(&row, &self.payload)?;
        template.null_if_blank = payload.source().filter(|_| self.empties_blank_payloads).cloned();
        if let (Some(keeps_nulls), Shape::Leaf(_, Source::Cell(cell))) =
            (self.expansion, &mut payload.shape)
            && cell.form == Form::Text
        {
            cell.form = Form::Expanded { keeps_nulls };
        }
        template.headers.push(("id".into(), field(&row, &self.id)?));
        template.key = Some(field(&row, &self.key)?);
        template.timestamp = self.timestamp(&envelope, &row)?;
        let Some(routed) = routing_text(&row, &self.route_by, routing_values)? else {
            return fail(format!("its field {} is null, so it names no topic", self.route_by));
        };
        template.value = Some(self.place_additions(template, &row, payload, &routed)?);
        template.topic = self.topic.apply(&routed).unwrap_or(routed);
        Ok(())
    }

    fn timestamp(&self, envelope: &Node, row: &Node) -> Result<Option<(Source, i64)>, Stop> {
        let Some(name) = &self.timestamp else {
            return Ok(field(envelope, "ts_ms")?.source().map(|now| (now.clone(), 1)));
        };
        match field(row, name)?.as_cell().map(|cell| (cell, cell.form)) {
            Some((cell, Form::Ticks(unit))) => {
                Ok(Some((Source::Cell(cell.clone()), unit.per_millisecond())))
            }
            _ => fail(format!("its field {name} is no count of time, as that of a DATETIME is")),
        }
    }

    /// Puts the additional columns in their places, and returns the record's value.
    fn place_additions(
        &self,
        template: &mut RecordTemplate,
        row: &Node,
        payload: Node,
        routed: &str,
    ) -> Result<Node, Stop> {
        let row_name = row.as_struct().and_then(|row| row.name.as_ref()?.rsplit_once('.'));
        let name = row_name.map(|(namespace, name)| format!("{namespace}.{routed}.{name}"));
        let mut wrapped = Node::structure(name, vec![("payload".into(), payload.clone())]);
        for (column, placement, name) in &self.additions {
            if row.field(column).is_none() && !self.needs_additions {
                continue;
            }
            let node = field(row, column)?;
            match placement {
                Placement::Header => template.headers.push((name.clone(), node)),
                Placement::Envelope => add_field(&mut wrapped, name, node)?,
                Placement::Partition => {
                    if node.as_cell().is_none_or(|cell| base(&cell.field.avro) != "int") {
                        return fail(format!(
                            "its field {column} is no INT, so it is no partition"
                        ));
                    }
                    template.partition = node.source().cloned();
                }
            }
        }
        let is_wrapped = self.additions.iter().any(|(_, place, _)| *place == Placement::Envelope);
        Ok(if is_wrapped { wrapped } else { payload })
    }
}
