//! `tail -n`: finds the newest records of some topics, without reading those from their starts.

use std::collections::{BTreeMap, VecDeque};

use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::Span;
use rowcast_sink::kafka::{Reader, Received};

/// Commit markers, aborted records and compaction use offsets up, so a search may have to go further back.
const WINDOW_GROWTH: i64 = 8;

pub struct LastRecords {
    count: usize,
    /// By the record's time, and then by the order in which the records were found.
    lines: BTreeMap<(i64, usize), String>,
    found: usize,
}

impl LastRecords {
    pub fn new(count: usize) -> Self {
        Self { count, lines: BTreeMap::new(), found: 0 }
    }

    /// `line_of` gives no line for a record that is not wanted.
    pub fn search(
        &mut self,
        reader: &Reader,
        topic: &str,
        spans: &[Span],
        line_of: &mut impl FnMut(&Received<'_>) -> Result<Option<String>, Failure>,
    ) -> Result<(), Failure> {
        for span in spans {
            let (mut newest, mut end, mut size) =
                (VecDeque::new(), span.end, self.count as i64 * 2);
            while newest.len() < self.count && end > span.start {
                let window = Span { start: end.saturating_sub(size).max(span.start), end, ..*span };
                let (mut older, room) = (VecDeque::new(), self.count - newest.len());
                reader.read(topic, &[window], |record| {
                    if record.offset < end
                        && let Some(line) = line_of(&record)?
                    {
                        older.push_back((record.timestamp().unwrap_or(0), line));
                        older.drain(..older.len().saturating_sub(room));
                    }
                    Ok::<_, Failure>(())
                })?;
                older.append(&mut newest);
                (newest, end, size) = (older, window.start, size.saturating_mul(WINDOW_GROWTH));
            }
            self.add(newest);
        }
        Ok(())
    }

    /// A partition keeps its order, even where a clock was set back.
    fn add(&mut self, partition: VecDeque<(i64, String)>) {
        let mut latest = i64::MIN;
        for (time, line) in partition {
            (latest, self.found) = (latest.max(time), self.found + 1);
            self.lines.insert((latest, self.found), line);
            if self.lines.len() > self.count {
                self.lines.pop_first();
            }
        }
    }

    /// Oldest first.
    pub fn into_lines(self) -> impl Iterator<Item = String> {
        self.lines.into_values()
    }
}
