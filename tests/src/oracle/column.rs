//! A column as the server's catalogue describes it.

use fancy_regex::Regex;

use crate::connector::Settings;

/// One column, with the settings that decide its Avro form.
pub struct Column<'a> {
    pub name: String,
    /// The name in Avro.
    pub field: String,
    /// Such as `bigint`.
    pub data_type: String,
    /// Such as `bigint unsigned`.
    pub full_type: String,
    pub bits: usize,
    /// The name as `db.table.column`.
    pub path: String,
    pub settings: &'a Settings,
}

impl<'a> Column<'a> {
    pub fn setting(&self, key: &str) -> Option<&'a str> {
        self.settings.get(key).map(String::as_str)
    }

    /// Whether the list of patterns `key` matches this column, or `None` if it is not set.
    pub fn is_in(&self, key: &str) -> Option<bool> {
        let matches = |pattern: &str| {
            Regex::new(&format!("(?i)^(?:{})$", pattern.trim()))
                .unwrap()
                .is_match(&self.path)
                .unwrap()
        };
        Some(self.setting(key)?.split(',').any(matches))
    }
}
