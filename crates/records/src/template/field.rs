//! A column as the records carry it.

use std::sync::Arc;

use rowcast_casting::{Column, TableName};
use serde_json::Value as Json;

use crate::value::form::Form;
use crate::value::mask::Redaction;

/// A column, with the name, the type and the form that it has in the records.
#[derive(Debug)]
pub(crate) struct Field {
    pub name: String,
    pub table: Arc<TableName>,
    /// The column's index in its table.
    pub index: usize,
    pub column: Column,
    /// Whether this is the key's field. The value has another for the same column.
    pub is_in_key: bool,
    /// The column as the field's readers know it, with any earlier name or type that the field
    /// keeps. It has no labels.
    pub known_as: Column,
    pub form: Form,
    pub redaction: Option<Redaction>,
    /// The Avro type of its values, with no union around it.
    pub avro: Arc<Json>,
    pub nullable: bool,
    /// The column's default as an Avro schema spells it, if a new schema is to have it.
    pub default: Option<Json>,
    /// Whether a date that does not exist is written as null, and is no error.
    pub nulls_invalid_dates: bool,
    /// Whether the user allows a change of type that old readers would misread.
    pub accepts_new_meaning: bool,
}

impl Field {
    /// Describes how the field differs from its column in ways that a reader cannot undo: another
    /// name, its [text form](Self::text_form) and its redaction.
    ///
    /// The text is part of a table's stored state, so it must not change.
    pub fn stored_form(&self) -> String {
        let mut text = self.text_form();
        text.extend(self.redaction.as_ref().map(Redaction::stored_form));
        if self.name == self.column.name { text } else { format!("{}:{text}", self.name) }
    }

    /// Names the way in which the values become strings, if there are several such ways, and is
    /// empty otherwise. This text is stored too.
    pub fn text_form(&self) -> String {
        match self.form {
            Form::DecimalText { scale } => format!("decimal({scale})"),
            Form::Bytes if !self.column.charset.is_binary() => "raw".into(),
            Form::Zoned { digits } => format!("zoned({digits})"),
            Form::MysqlText { digits } => format!("mysql({digits})"),
            Form::Iso => "iso".into(),
            Form::Base64 => "base64".into(),
            Form::Base64UrlSafe => "base64-url-safe".into(),
            Form::Hex => "hex".into(),
            _ => String::new(),
        }
    }
}
