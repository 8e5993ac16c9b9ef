//! What `source.snapshot` says of each copied row. Debezium's readers look for the last of all.

use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_sink::CopyState;
use rowcast_source::{Mysql, SourceError};

use crate::task::Pipeline;

/// The stream waits while another table is asked for a row, and that table may be locked.
const ASKING_TIME: Duration = Duration::from_millis(50);

/// For the rows of one read.
pub struct Markers {
    pub first: &'static str,
    pub usual: &'static str,
    last: Option<&'static str>,
}

impl Markers {
    pub fn new(pipeline: &mut Pipeline<'_>, name: &TableName, ends_table: bool) -> Self {
        let is_marked = |copy: &CopyState| !copy.requested || copy.blocking;
        let copy = pipeline.ledger.copy_of(name).filter(|copy| is_marked(copy));
        let Some(copy) = copy.filter(|_| pipeline.config.rules.format.modes.is_debezium) else {
            let usual = if copy.is_some() { "true" } else { "incremental" };
            return Self { first: usual, usual, last: None };
        };
        let first = match (copy.rows, std::mem::replace(&mut pipeline.has_copied, true)) {
            (0, false) => "first",
            (0, true) => "first_in_data_collection",
            _ => "true",
        };
        let markers = |last| Self { first, usual: "true", last };
        if !ends_table {
            return markers(None);
        }
        let others = pipeline.ledger.iter().filter(|(other, _)| *other != name);
        let others = others.filter_map(|(other, state)| Some((other, state.copy.as_ref()?)));
        let others: Vec<_> = others.filter(|(_, copy)| is_marked(copy)).collect();
        // A table that cannot be read now counts as having rows, which are yet to come.
        let any_has_rows = |mysql: &mut Mysql| {
            let has_rows = |(other, _): &(&TableName, _)| {
                !matches!(mysql.has_rows(other), Ok(false) | Err(SourceError::NoSuchTable(_)))
            };
            others.iter().any(has_rows)
        };
        let is_last = others.is_empty()
            || others.iter().all(|(_, copy)| copy.deferred.is_none())
                && matches!(
                    pipeline.sideline.ask(|mysql| mysql.with_time_limit(ASKING_TIME, any_has_rows)),
                    Ok(false)
                );
        pipeline.has_copied = !is_last;
        markers(Some(if is_last { "last" } else { "last_in_data_collection" }))
    }

    /// What the last row gets in place of the marker that it `had`.
    pub fn last(&self, had: &str) -> Option<&'static str> {
        self.last.filter(|&last| last == "last" || had != "first")
    }
}
