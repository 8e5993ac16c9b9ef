//! What `source.snapshot` says of each copied row. Debezium's readers look for the last of all.

use rowcast_casting::TableName;
use rowcast_sink::CopyState;
use rowcast_source::SourceError;

use crate::failure::Failure;
use crate::task::Pipeline;

/// For the rows of one read.
pub struct Markers {
    pub first: &'static str,
    pub usual: &'static str,
    last: Option<&'static str>,
}

impl Markers {
    pub fn new(
        pipeline: &mut Pipeline<'_>,
        name: &TableName,
        ends_table: bool,
    ) -> Result<Self, Failure> {
        let is_marked = |copy: &CopyState| !copy.requested || copy.blocking;
        let copy = pipeline.ledger.copy_of(name).filter(|copy| is_marked(copy));
        let Some(copy) = copy.filter(|_| pipeline.config.rules.format.modes.is_debezium) else {
            let usual = if copy.is_some() { "true" } else { "incremental" };
            return Ok(Self { first: usual, usual, last: None });
        };
        let first = match (copy.rows, std::mem::replace(&mut pipeline.has_copied, true)) {
            (0, false) => "first",
            (0, true) => "first_in_data_collection",
            _ => "true",
        };
        let markers = |last| Self { first, usual: "true", last };
        if !ends_table {
            return Ok(markers(None));
        }
        let others = pipeline
            .ledger
            .iter()
            .filter(|(other, state)| *other != name && state.copy.as_ref().is_some_and(is_marked));
        for (other, _) in others {
            match pipeline.sideline.ask(|mysql| mysql.has_rows(other)) {
                Ok(true) => return Ok(markers(Some("last_in_data_collection"))),
                Err(error @ SourceError::Unavailable(_)) => return Err(error.into()),
                _ => {}
            }
        }
        pipeline.has_copied = false;
        Ok(markers(Some("last")))
    }

    /// What the last row gets in place of the marker that it `had`.
    pub fn last(&self, had: &str) -> Option<&'static str> {
        self.last.filter(|&last| last == "last" || had != "first")
    }
}
