//! Finds the topic of a table's new rows from the table's name alone.

use rowcast_casting::TableName;

use super::envelope::{self, RecordKind};
use super::layout::Layout;
use crate::format::Format;
use crate::transform::{self, Route};

impl Format {
    /// Where the table's new rows go.
    pub fn route(&self, table: &TableName) -> Route {
        self.route_of_rows(table).unwrap_or(Route::Varies)
    }

    /// Whether the table's topics hold its rows. They do not if the table is an outbox, or if a
    /// transform drops its rows.
    pub fn publishes_rows(&self, table: &TableName) -> bool {
        self.transforms.is_empty() || self.route_of_rows(table).is_some()
    }

    fn route_of_rows(&self, table: &TableName) -> Option<Route> {
        if self.transforms.is_empty() {
            return Some(Route::Own(self.first_topic(table)));
        }
        let layout = Layout::without_columns(table, self);
        match envelope::template(RecordKind::Create, &layout, self) {
            Ok(template) => transform::route(&self.transforms, template),
            // `Plan::new` builds the same template and reports the error, so no row goes anywhere.
            Err(_) => None,
        }
    }
}
