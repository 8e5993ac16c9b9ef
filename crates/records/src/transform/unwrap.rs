//! Debezium's `ExtractNewRecordState`, which replaces an envelope by its row.

use std::sync::Arc;

use super::step::{RoutingValues, Stop, add_field, fail, field, routing_text};
use crate::template::avro::with_only;
use crate::template::node::{Node, Shape};
use crate::template::record::RecordTemplate;
use crate::template::source::{EventField, Source};

/// The settings of `ExtractNewRecordState`.
pub struct Unwrap {
    pub deletes: Deletes,
    pub keeps_tombstones: bool,
    /// The parts of the envelope that are added to the row: a prefix for their names, and a list of
    /// items such as `op`, `source.ts_ms` or `table:alias`.
    pub fields: (String, Vec<String>),
    /// The parts of the envelope that are added as headers, in the same form as `fields`.
    pub headers: (String, Vec<String>),
    /// The column whose value names the topic.
    pub route_by: Option<String>,
}

/// What a delete's record becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deletes {
    Drop,
    /// A null value that keeps the row's schema.
    NullRow,
    Tombstone,
    /// The old row, marked with `__deleted`.
    Rewrite,
}

/// A part of the envelope that is added to the row or the headers.
struct AddedField<'a> {
    parent: Option<&'a str>,
    field: &'a str,
    name: String,
}

impl Unwrap {
    pub(super) fn apply(
        &self,
        template: &mut RecordTemplate,
        routing_values: &mut RoutingValues<'_>,
    ) -> Result<(), Stop> {
        if template.is_tombstone() {
            let operations = added_fields(&self.headers).filter(|added| added.field == "op");
            template.headers.extend(operations.map(|added| (added.name, Node::text("d"))));
            return if self.keeps_tombstones { Ok(()) } else { Err(Stop::Dropped) };
        }
        let Some(envelope) = template.envelope().cloned() else { return Ok(()) };
        for added in added_fields(&self.headers) {
            template.headers.extend(added.within(&envelope)?.map(|node| (added.name, node)));
        }
        let (before, after) = (field(&envelope, "before")?, field(&envelope, "after")?);
        let is_delete = after.is_null;
        if is_delete && (before.is_null || self.deletes == Deletes::Drop) {
            return Err(Stop::Dropped);
        }
        let mut row = if is_delete { before } else { after.clone() };
        if let Some(name) = &self.route_by {
            let topic =
                routing_text(&row, name, routing_values)?.filter(|topic| !topic.trim().is_empty());
            topic.into_iter().for_each(|topic| template.topic = topic);
        }
        if is_delete && self.deletes != Deletes::Rewrite {
            template.value = (self.deletes == Deletes::NullRow).then_some(after);
            return Ok(());
        }
        if self.deletes == Deletes::Rewrite {
            add_field(&mut row, "__deleted", Node::text(&is_delete.to_string()).optional())?;
        }
        for added in added_fields(&self.fields) {
            added
                .within(&envelope)?
                .map_or(Ok(()), |node| add_field(&mut row, &added.name, node))?;
        }
        template.value = Some(Node { null_branch: None, ..row });
        Ok(())
    }
}

fn added_fields(setting: &(String, Vec<String>)) -> impl Iterator<Item = AddedField<'_>> {
    let (prefix, list) = setting;
    list.iter().map(move |item| {
        let (path, alias) = item.split_once(':').unwrap_or((item, ""));
        let (parent, field) = match path.split_once('.') {
            Some((parent, field)) => (Some(parent), field),
            None if ["op", "ts_ms", "ts_us", "ts_ns"].contains(&path) => (None, path),
            None if ["id", "total_order", "data_collection_order"].contains(&path) => {
                (Some("transaction"), path)
            }
            None => (Some("source"), path),
        };
        let name = if alias.is_empty() { path.replace('.', "_") } else { alias.into() };
        AddedField { parent, field, name: format!("{prefix}{name}") }
    })
}

impl AddedField<'_> {
    /// Finds this field in the envelope. Returns `None` if the envelope lacks it.
    fn within(&self, envelope: &Node) -> Result<Option<Node>, Stop> {
        let parent = self.parent.map(|parent| field(envelope, parent)).transpose()?;
        let found = parent.and_then(|it| it.extract(self.field)).or(envelope.extract(self.field));
        let Some(mut node) = found else { return Ok(None) };
        let Shape::Leaf(avro, source) = &mut node.shape else {
            return fail(format!("{} is no single value, so it cannot be added", self.field));
        };
        if let Source::Event(EventField::Snapshot { has_default }) = source {
            *has_default = false;
        }
        *avro = Arc::new(with_only(avro, |name| name != "connect.default"));
        Ok(Some(Node { null_branch: Some(0), default: None, ..node }))
    }
}
