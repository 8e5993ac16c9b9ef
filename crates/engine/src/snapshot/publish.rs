//! Buffers the records of what a snapshot has read. Each method leaves the snapshot's state in step
//! with the buffer, so that the rows and the cursor after them are committed together.

use std::io::BufRead;

use rowcast_casting::TableName;
use rowcast_records::encode::Plan;

use super::markers::{MarkerChoice, Markers};
use super::step::Discarded;
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::mysql::{Chunk, ReadProgress, Rows, ScanPart, TableDescription};
use crate::state::Cursor;
use crate::status::Operation;
use crate::window::{Author, HeldRecords, Window};
use crate::writer::Writer;

type Published = Result<Result<(), Discarded>, Failure>;

/// One read's rows, and their place among all the rows of the table.
struct Batch<'a> {
    description: &'a TableDescription,
    rows: &'a Rows,
    /// Whether these rows and the following ones replace all that the topic has.
    replaces_topic: bool,
    ends_table: bool,
}

pub(super) struct Publisher<'p, 'a> {
    pub name: &'p TableName,
    pub writer: &'p mut Writer<'a>,
    pub markers: &'p mut MarkerChoice<'a>,
}

impl Publisher<'_, '_> {
    pub async fn chunk(&mut self, chunk: &Chunk) -> Published {
        let (description, ends_table) = (&*chunk.description, chunk.next.is_none());
        let batch = Batch { description, rows: &chunk.rows, replaces_topic: false, ends_table };
        if let Err(discarded) = self.batch(batch).await? {
            return Ok(Err(discarded));
        }
        let mut cursor = None;
        if let Some(ReadProgress { fingerprint, cursor: after, end }) = chunk.next.clone() {
            let plan = self.writer.bind_for_snapshot(description).await?;
            let is_hidden = !chunk.cursor_columns.iter().all(|&it| plan.layout.shows_column(it));
            cursor = Some(Cursor { fingerprint, after, end, is_hidden });
        }
        self.writer.tables.edit_snapshot(self.name, |snapshot| snapshot.cursor = cursor);
        Ok(Ok(()))
    }

    /// `is_first` says that no part of this scan has been published.
    pub async fn scan_part(&mut self, part: &ScanPart, is_first: bool) -> Published {
        let (runtime, description) = (self.writer.runtime(self.name), &*part.description);
        let is_keyless = description.table.key.is_empty();
        match &mut runtime.borrow_mut().window {
            Some(Window::Keyless(held)) if is_keyless => {
                if !held.drop_changes_in(part) {
                    return Ok(Err(Discarded::AmbiguousChange));
                }
            }
            Some(Window::Keyed(_)) if !is_keyless => {}
            _ => return Ok(Err(Discarded::WindowLost)),
        }
        if is_first {
            self.writer.tables.edit_snapshot(self.name, |it| (it.rows, it.cursor) = (0, None));
        }
        if is_keyless {
            self.writer.tables.require_full_snapshot(self.name);
        }
        let (replaces_topic, ends_table) = (is_first && is_keyless, part.is_last);
        let batch = Batch { description, rows: &part.rows, replaces_topic, ends_table };
        if let Err(discarded) = self.batch(batch).await? {
            return Ok(Err(discarded));
        }
        let window = runtime.borrow_mut().window.take_if(|_| part.is_last);
        if let Some(Window::Keyless(held)) = window {
            self.release(held).await?;
        }
        Ok(Ok(()))
    }

    async fn batch(&mut self, batch: Batch<'_>) -> Published {
        let (name, runtime) = (self.name, self.writer.runtime(self.name));
        let was_published = self.writer.tables.is_published(name);
        if runtime.borrow().window.is_none() {
            return Ok(Err(Discarded::WindowLost));
        }
        // An empty table gets no topic until it has a row.
        if batch.rows.is_empty() && !was_published {
            return Ok(Ok(()));
        }
        let plan = self.writer.bind_for_snapshot(batch.description).await?;
        if self.writer.tables.is_invalidated(name) {
            return Ok(Err(Discarded::Invalidated));
        }
        let markers = self.markers.choose(name, batch.ends_table, &self.writer.tables).await;
        if batch.replaces_topic && was_published {
            let source = self.writer.snapshot_source(markers.usual);
            let is_truncated = self.writer.encode(&source, |it| plan.write_truncation(it)).await?;
            runtime.borrow_mut().repeats_rows = !is_truncated;
        }
        let Some(mut window) = runtime.borrow_mut().window.take() else {
            return Ok(Err(Discarded::WindowLost));
        };
        let mark = self.writer.committer.buffer().mark();
        self.rows(&plan, batch.rows, &markers, &mut window).await?;
        runtime.borrow_mut().window = Some(window);
        self.writer.note_written(&plan, Author::Read, mark).await?;
        self.writer.tables.edit(name).published = true;
        self.writer.tables.edit_snapshot(name, |it| it.rows += batch.rows.len() as u64);
        Ok(Ok(()))
    }

    /// Buffers each row that the stream has not changed. A row's key is known only once it is
    /// written, so a changed row is written and then dropped.
    async fn rows(
        &mut self,
        plan: &Plan,
        rows: &Rows,
        markers: &Markers,
        window: &mut Window,
    ) -> Result<(), Failure> {
        let writer = &mut *self.writer;
        let (mut source, mut marker) = (writer.snapshot_source(markers.first), markers.first);
        let (mut last, mut published) = (None, 0);
        let size_before = writer.committer.buffer().content_size();
        for row in rows.iter() {
            let mark = writer.committer.buffer().mark();
            writer.encode(&source, |context| plan.write_snapshot_row(context, &row)).await?;
            let buffer = writer.committer.buffer();
            if window.has_changed_row(plan, &row, buffer, mark)? {
                buffer.drop_since(mark)?;
                continue;
            }
            published += u64::from(buffer.mark() > mark);
            if last.replace((row, mark, marker)).is_none() {
                marker = markers.usual;
                source.set_marker(marker);
            }
        }
        // Only now is it known which row is the last.
        if let Some((row, mark, had)) = last
            && let Some(marker) = markers.last(had)
        {
            writer.committer.buffer().drop_since(mark)?;
            source.set_marker(marker);
            writer.encode(&source, |context| plan.write_snapshot_row(context, &row)).await?;
        }
        let bytes = writer.committer.buffer().content_size() - size_before;
        writer.count(self.name, Operation::Read, published, bytes);
        Ok(())
    }

    /// Publishes the changes that waited for a keyless table's snapshot. They may be too many for
    /// one Kafka transaction. After a crash among them, the snapshot is made again.
    async fn release(&mut self, held: HeldRecords) -> Result<(), Failure> {
        if held.is_empty() {
            return Ok(());
        }
        self.writer.tables.edit(self.name).published = true;
        let mut records = held.release().map_err(Failure::spool)?;
        while !records.fill_buf().map_err(Failure::spool)?.is_empty() {
            self.writer.committer.buffer().restore(&mut records).map_err(Failure::spool)?;
            self.writer.notify(Occasion::Boundary).await?;
            self.writer.notify(Occasion::Busy).await?;
        }
        Ok(())
    }
}
