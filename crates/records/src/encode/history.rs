//! The history of a plan's fields: what it was before the plan, and what it is afterwards.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::plan::Plan;
use crate::error::RecordError;
use crate::format::{Converter, Side};
use crate::schema::FieldHistory;
use crate::schema::choice::SchemaChoice;
use crate::schema::envelope::RecordKind;
use crate::schema::meaning::{meaning, type_with};
use crate::template::field::Field;
use crate::template::node::{Node, Shape};
use crate::topic::TopicUse;

impl Plan {
    /// The history to store once this plan's schemas are in use. It may need to read the registry.
    pub fn history(&self) -> Result<FieldHistory, RecordError> {
        let checksums = self.checksums()?;
        Ok(FieldHistory { checksums, ..self.layout.history() })
    }

    /// A field to which this plan's Avro schema gives another meaning or default, so that a reader
    /// would see other values in the earlier records. It may need to read the registry.
    pub fn reinterpreted_field(&self) -> Result<Option<String>, RecordError> {
        let earlier = &self.layout.earlier.checksums;
        if earlier.is_empty() {
            return Ok(None);
        }
        let differs = |(name, new): &(String, u32)| earlier.get(name).is_some_and(|old| old != new);
        Ok(self.checksums()?.into_iter().find(differs).map(|(name, _)| name))
    }

    /// Corrects an assumed history by what readers were last given: the registry's newest schemas,
    /// or without Avro the stored `meanings`. A column may have changed since its last record.
    pub fn corrected_history(
        &self,
        meanings: &BTreeMap<String, String>,
    ) -> Result<FieldHistory, RecordError> {
        let (mut history, converter) = (self.layout.earlier.clone(), &self.format().value);
        let mut correct = |field: &Field, old: &str, new: String| {
            let sql = type_with(old, field.column.meta).filter(|_| old != new);
            history.types.extend(sql.map(|sql| (field.column.name.clone(), sql)));
        };
        let Converter::Avro(options) = converter else {
            for field in &self.layout.value {
                if let Some(old) = meanings.get(&field.column.name) {
                    correct(field, old, meaning(&field.avro, converter, Side::Value));
                }
            }
            return Ok(history);
        };
        let template = self.template(RecordKind::Create)?;
        let Some((topic, Some(mut value))) = template.map(|it| (it.topic, it.value)) else {
            return Ok(history);
        };
        value.apply_avro_options(options);
        let olds = self.encoder.chooser.earlier_values(&value, &topic, options)?;
        value.retyped(&Vec::from_iter(&olds), &mut |cell, old, new| {
            correct(&cell.field, &exact_meaning(old), exact_meaning(new));
        });
        let newest_row = olds.last().zip(value.find_row()).and_then(|(newest, (path, _))| {
            path.iter().try_fold(newest, |node, name| node.field(name))
        });
        history.checksums = newest_row.map(checksums).unwrap_or_default();
        Ok(history)
    }

    /// Whether the columns' defaults would go into a schema that this plan has yet to register. It
    /// may need to read the registry.
    pub fn needs_defaults(&self) -> Result<bool, RecordError> {
        let format = self.format();
        // A wrong default would stay in the earlier records of a topic that no resync can compare.
        let is_repairable = self.topic_use == TopicUse::Rows || self.layout.key.is_empty();
        let is_wanted = |choice: &SchemaChoice| {
            choice.id.get().is_none() && (is_repairable || !choice.is_change)
        };
        for side in [Side::Key, Side::Value] {
            if !format.modes.is_debezium || !matches!(format.converter(side), Converter::Avro(_)) {
                continue;
            }
            let fitted = match self.fitted(side) {
                // No default would help, and the plan's first use reports it.
                Err(RecordError::Unfit(_)) => None,
                fitted => fitted?,
            };
            if let Some(fitted) = fitted
                && fitted.choice.as_deref().is_some_and(is_wanted)
                && fitted.node.cells().iter().any(|cell| !cell.field.nullable)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// They are empty without Avro, since the stored meanings then do their job.
    fn checksums(&self) -> Result<BTreeMap<String, u32>, RecordError> {
        let value = self.fitted(Side::Value)?.filter(|value| value.choice.is_some());
        let row = value.as_ref().and_then(|value| value.node.find_row());
        Ok(row.map(|(_, row)| checksums(row)).unwrap_or_default())
    }
}

/// They are stored, so the text that is summed must not change.
fn checksums(row: &Node) -> BTreeMap<String, u32> {
    let checksum = |(name, field): &(String, Node)| {
        let Shape::Leaf(avro, _) = &field.shape else { return None };
        let text =
            format!("{} {}", exact_meaning(avro), field.default.as_ref().unwrap_or(&Json::Null));
        Some((name.clone(), crc32fast::hash(text.as_bytes())))
    };
    row.fields().iter().filter_map(checksum).collect()
}

/// A key's meaning tells every two forms apart, whatever the converter.
fn exact_meaning(avro: &Json) -> String {
    meaning(avro, &Converter::String, Side::Key)
}
