//! Flags a table when the settings, or the hiding that it inherits, no longer give its rows the
//! form that they have on the topic.
//!
//! Invariant: a column of the topic's records that is hidden in a new way flags its table at once,
//! and not only at the table's next record. Otherwise a table that is never written again would
//! show the old values for ever. A field's new type hides nothing, so that waits for a record.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_casting::sql::{Definition, Shape};
use rowcast_records::format::{Converter, Format, Side};
use rowcast_records::transform::Action;

use super::earlier_release;
use super::table_states::TableStates;
use crate::state::{Evidence, RecordForm};

const EXCLUDED: &str = "excluded";
/// Stands for a mask that has no fingerprint, and so may have changed at any time.
const UNKNOWN_MASK: &str = "unknown";

impl TableStates {
    pub(super) fn follow_record_form(&mut self, name: &TableName) {
        let Some(new) = self.present_record_form(name) else { return };
        let Some(state) = self.get(name) else { return };
        let old =
            state.record_form.clone().unwrap_or_else(|| earlier_release::record_form(state, &new));
        let masks =
            self.rules.format.transforms.iter().filter(|it| matches!(it.action, Action::Mask(..)));
        let is_new = |mask: String| !format!("{};", old.value).contains(&format!("; {mask};"));
        if masks.filter_map(|it| it.stored_form()).any(is_new) {
            self.flag_hidden_values(name, "its earlier records may show what MaskField now hides");
        } else if old.value != new.value {
            self.flag(
                name,
                "its earlier records have another converter or other transforms",
                Evidence::Doubt,
            );
        }
        // A column that the filters let in again flags only if some records lack it.
        let is_unmasked = |(column, how): &(&String, &String)| {
            *how != EXCLUDED && !new.hidden.contains_key(*column)
        };
        if let Some((column, _)) = old.hidden.iter().find(is_unmasked) {
            let reason =
                format!("its earlier records have the column {column} masked or truncated");
            self.flag(name, &reason, Evidence::Doubt);
        }
        let is_new = |(column, how): &(&String, &String)| {
            old.hidden.get(*column) != Some(how) || *how == UNKNOWN_MASK
        };
        if let Some((column, _)) = new.hidden.iter().find(is_new) {
            self.flag_hidden_column(name, column);
        }
        self.store_record_form(name, new);
    }

    /// For columns that are new to the topic, so that no earlier record shows them.
    pub(super) fn note_record_form(&mut self, name: &TableName) {
        if let Some(form) = self.present_record_form(name) {
            self.store_record_form(name, form);
        }
    }

    /// For a topic whose records were written under settings that are not known.
    pub(super) fn assume_nothing_was_hidden(&mut self, name: &TableName) {
        let value = value_form(&self.rules.format);
        self.store_record_form(name, RecordForm { value, hidden: BTreeMap::new() });
        self.follow_record_form(name);
    }

    /// Earlier records have the column's values under the name `from`, which the settings may hide less.
    pub(super) fn follow_hiding_of_renamed(&mut self, name: &TableName, from: &str, to: &str) {
        let new = self.concealment(name, to, &Shape::Unknown);
        if new.is_some() && new != self.concealment(name, from, &Shape::Unknown) {
            self.flag_hidden_column(name, to);
        }
    }

    fn flag_hidden_column(&mut self, name: &TableName, column: &str) {
        let reason =
            format!("its earlier records may not hide the column {column} as the settings now do");
        self.flag_hidden_values(name, &reason);
    }

    fn store_record_form(&mut self, name: &TableName, form: RecordForm) {
        if self.get(name).is_some_and(|state| state.record_form.as_ref() != Some(&form)) {
            self.edit(name).record_form = Some(form);
        }
    }

    /// `None` if the table has never had a record or a plan.
    fn present_record_form(&mut self, name: &TableName) -> Option<RecordForm> {
        let state = self.get(name).filter(|state| state.published || !state.columns.is_empty())?;
        let mut columns = Vec::new();
        if state.columns.is_empty() {
            // The topic was taken over, so its records may have any column.
            columns.extend(state.hidden.columns.keys().map(|it| (it.clone(), Shape::Unknown)));
        } else if self.rules.hides_columns() || !state.hidden.is_empty() {
            let shape = |text| Definition::parse(text).shape().clone();
            columns
                .extend(state.columns.iter().map(|(column, text)| (column.clone(), shape(text))));
        }
        let mut hidden = BTreeMap::new();
        for (column, shape) in columns {
            hidden.extend(
                self.concealment(name, &column, &shape).map(|how| (column.to_lowercase(), how)),
            );
        }
        Some(RecordForm { value: value_form(&self.rules.format), hidden })
    }

    /// How the column is hidden, if it is. The text is stored, so its words must not change.
    fn concealment(&mut self, name: &TableName, column: &str, shape: &Shape) -> Option<String> {
        let rule = self.column_rule(name, column);
        if !rule.included {
            return Some(EXCLUDED.into());
        }
        let Some(mask) = rule.mask else {
            return rule
                .truncation
                .filter(|&limit| can_exceed(shape, limit))
                .map(|limit| format!("cut({limit})"));
        };
        if let Some((_, known)) = self.mask_fingerprints.iter().find(|(known, _)| *known == mask) {
            return Some(known.clone());
        }
        let fingerprint =
            mask.fingerprint(&self.rules.format.topic_prefix).unwrap_or(UNKNOWN_MASK.into());
        self.mask_fingerprints.push((mask, fingerprint.clone()));
        Some(fingerprint)
    }
}

/// Whether a truncation to `limit` can shorten a value of this type.
fn can_exceed(shape: &Shape, limit: usize) -> bool {
    match *shape {
        Shape::Char(size) | Shape::Text(size) | Shape::Binary(size) | Shape::Bytes(size) => {
            size > limit as u64
        }
        Shape::Enum(_) | Shape::Set(_) | Shape::Json | Shape::Unknown => true,
        Shape::Uuid | Shape::Inet4 | Shape::Inet6 => true,
        _ => false,
    }
}

/// What decides where a reader finds a row's columns in a value. The text is stored, so its words
/// must not change. A new key or topic is noticed by other means.
fn value_form(format: &Format) -> String {
    let converter = match format.value {
        Converter::Avro(_) => "avro",
        Converter::Json { has_schemas: true, .. } => "json with schemas",
        Converter::Json { has_schemas: false, .. } => "json",
        Converter::String => "string",
        Converter::ByteArray => "bytes",
    };
    let steps = format.transforms.iter().filter_map(|transform| transform.stored_form());
    let steps = format.stored_framing(Side::Value).into_iter().chain(steps);
    steps.fold(converter.into(), |text, step: String| format!("{text}; {step}"))
}
