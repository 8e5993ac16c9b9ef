//! Debezium's `ExtractChangedRecordState`.

use std::sync::Arc;

use serde_json::json;

use super::step::{Stop, field};
use crate::template::node::{Node, Shape};
use crate::template::record::RecordTemplate;
use crate::template::source::{Cell, Comparison, Source};

/// The headers that list the fields which an update has changed, and those which it has not.
pub struct ChangedState {
    pub changed: Option<String>,
    pub unchanged: Option<String>,
}

impl ChangedState {
    /// Any other change than an update gets both headers too, each with an empty list. So does a tombstone,
    /// which in Debezium shares the headers of its delete.
    pub(super) fn apply(&self, template: &mut RecordTemplate) -> Result<(), Stop> {
        let fields = match template.envelope() {
            Some(envelope) => pairs(&field(envelope, "before")?, &field(envelope, "after")?),
            None if template.is_tombstone() => Vec::new(),
            None => return Ok(()),
        };
        for (header, lists_changed) in [(&self.changed, true), (&self.unchanged, false)] {
            let Some(name) = header else { continue };
            let avro = json!({"type": "array", "items": ["null", "string"], "connect.name": name});
            let source =
                Source::Compared(Arc::new(Comparison { fields: fields.clone(), lists_changed }));
            template
                .headers
                .push((name.clone(), Node::new(Shape::Leaf(avro.into(), source)).optional()));
        }
        Ok(())
    }
}

/// Each column's old and new cell, if the change has both rows.
fn pairs(before: &Node, after: &Node) -> Vec<(String, [Cell; 2])> {
    let pair = |(name, new): &(String, Node)| {
        Some((name.clone(), [before.field(name)?.as_cell()?.clone(), new.as_cell()?.clone()]))
    };
    let is_update = !before.is_null && !after.is_null;
    after.fields().iter().filter(|_| is_update).filter_map(pair).collect()
}
