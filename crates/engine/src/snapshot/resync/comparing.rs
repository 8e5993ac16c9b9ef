//! The first stage of a resync: it observes the topic's records and the table's rows.

use super::segments::Segments;
use super::target::Target;
use crate::comparison::{Comparison, Fact, Identity, Observation};
use crate::failure::Failure;
use crate::io::Io;
use crate::mysql::{Chunk, Index, ReadProgress, Rows};
use crate::request::Pending;
use crate::status::{ResyncReads, StatusEvent};

pub(super) struct Comparing {
    pub comparison: Comparison,
    /// The read of the topic, until it has ended.
    pub topic_read: Option<Pending<Result<Option<Vec<Observation>>, Failure>>>,
    pub is_table_read: bool,
    /// Where the table's next chunk starts.
    pub progress: Option<ReadProgress>,
    pub table: TableNotes,
}

/// What the table's rows have shown beside their observations.
#[derive(Default)]
pub(super) struct TableNotes {
    pub segments: Segments,
    /// The indexes that the table had while it was read.
    pub indexes: Option<Vec<Index>>,
    /// Whether the values of some rows were not compared, because a column was dropped meanwhile.
    pub has_uncompared_rows: bool,
    /// The fault of the first row that cannot even be named by a key. Such a row is not on the topic.
    pub unnamed_row: Option<Failure>,
}

impl Comparing {
    pub fn is_finished(&self) -> bool {
        self.is_table_read && self.topic_read.is_none()
    }

    /// Takes the next batch of the topic's records, and says whether one had come.
    pub fn poll_topic(&mut self, io: &Io) -> Result<bool, Failure> {
        let Some(answer) = self.topic_read.as_mut().and_then(Pending::try_take) else {
            return Ok(false);
        };
        match answer? {
            Some(batch) => {
                let reads = ResyncReads { table_rows: 0, topic_records: batch.len() as u64 };
                io.report(StatusEvent::ResyncRead(reads));
                self.observe_all(batch)?;
            }
            None => self.topic_read = None,
        }
        Ok(true)
    }

    pub fn observe_all(&mut self, observations: Vec<Observation>) -> Result<(), Failure> {
        let observe = |observation| self.comparison.observe(observation, &[]);
        observations.into_iter().try_for_each(observe).map_err(Failure::spool)
    }

    pub fn take_chunk(&mut self, target: &mut Target, chunk: &Chunk) -> Result<(), Failure> {
        let indexes = &chunk.description.chunk_indexes;
        if self.table.indexes.replace(indexes.clone()).is_some_and(|earlier| earlier != *indexes) {
            self.table.segments.make_void();
        }
        self.take_rows(target, &chunk.rows, chunk.next.is_none())?;
        chunk.next.iter().for_each(|start| self.table.segments.start_next_chunk(start));
        self.progress.clone_from(&chunk.next);
        Ok(())
    }

    pub fn take_rows(
        &mut self,
        target: &mut Target,
        rows: &Rows,
        are_last: bool,
    ) -> Result<(), Failure> {
        let (is_keyed, chunk) = (target.plan.is_keyed(), self.table.segments.current_chunk());
        let digester = target.digester()?;
        // The topic's digests cover the dropped column, so every row would seem to differ.
        let (compares_values, framing) = (digester.has_every_column(), digester.key_framing());
        self.table.has_uncompared_rows |= !compares_values;
        for row in rows.iter() {
            let observation = match digester.row(&row) {
                Ok(None) => continue,
                Ok(Some((key, digest))) => Observation {
                    identity: Identity::of(if is_keyed { key } else { &[] }, framing, digest),
                    fact: Fact::InTable { chunk, digest: compares_values.then_some(digest) },
                },
                // The row halts the connector only if the resync comes to publish it.
                Err(error) if error.is_fault_of_row() => match digester.key(&row) {
                    Ok(Some(key)) if is_keyed => Observation {
                        identity: Identity::of(key, framing, 0),
                        fact: Fact::Unpublishable { chunk },
                    },
                    Err(error) if !error.is_fault_of_row() => return Err(error.into()),
                    _ => {
                        self.table.unnamed_row.get_or_insert_with(|| error.into());
                        continue;
                    }
                },
                Err(error) => return Err(error.into()),
            };
            self.comparison.observe(observation, &[]).map_err(Failure::spool)?;
        }
        self.is_table_read = are_last;
        Ok(())
    }
}
