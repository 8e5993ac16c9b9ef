//! A column as the records carry it.

use std::sync::Arc;

use rowcast_casting::{Column, TableName};
use serde_json::Value as Json;

use crate::value::conversion::{Conversion, Scalar};
use crate::value::form::Form;
use crate::value::mask::Redaction;

/// A column, with the name, the type and the form that it has in the records.
#[derive(Clone, Debug)]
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
    /// What transforms do to its values, after the redaction.
    pub conversions: Vec<Conversion>,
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
    /// Whether its values are the column's own, in the field's form.
    #[inline(always)]
    pub fn is_unaltered(&self) -> bool {
        self.redaction.is_none() && self.conversions.is_empty()
    }

    /// Whether a transform gives the column's values a type that no longer shows their unit or scale.
    pub fn is_retyped(&self) -> bool {
        matches!(
            self.conversions.first(),
            Some(Conversion::Cast(..) | Conversion::ReadTime(_) | Conversion::WithinDay(_))
        )
    }

    /// Whether two different values of the column stay different.
    pub fn keeps_values_apart(&self) -> bool {
        let is_exact = |conversion: &Conversion| match conversion {
            Conversion::Cast(_, Scalar::Text) => true,
            Conversion::Cast(_, Scalar::Integer(_)) => {
                self.form == Form::Integer && self.conversions.len() == 1
            }
            _ => false,
        };
        self.redaction.is_none() && self.conversions.iter().all(is_exact)
    }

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
        let form = match self.form {
            Form::DecimalText { scale } => format!("decimal({scale})"),
            Form::Bytes if !self.column.charset.is_binary() => "raw".into(),
            Form::Zoned { digits } => format!("zoned({digits})"),
            Form::MysqlText { digits } => format!("mysql({digits})"),
            Form::Iso => "iso".into(),
            Form::Base64 => "base64".into(),
            Form::Base64UrlSafe => "base64-url-safe".into(),
            Form::Hex => "hex".into(),
            _ => String::new(),
        };
        self.conversions.iter().fold(form, |text, conversion| format!("{text}{conversion}"))
    }
}
