//! One attempt at a snapshot, which publishes every row: what to read next, and when to publish it.

use super::markers::MarkerChoice;
use super::publish::Publisher;
use super::reader::{Answer, FIRST_CHUNK_ROWS, TableReader};
use super::step::Step;
use crate::failure::Failure;
use crate::mysql::{LogPosition, ReadProgress, SourceError, TableDescription};
use crate::planning;
use crate::state::{Cursor, Evidence};
use crate::window::{ChangedKeys, HeldRecords, Window};
use crate::writer::Writer;

const REPEATED_ROWS_OBSTACLE: &str =
    "no record can withdraw its earlier rows. Fix: delete the topic, and run `rowcast snapshot`";

/// `reached` is how far the stream has come. Rows wait unless it `is_next` to publish.
pub(super) async fn step<'a>(
    reader: &mut TableReader<'a>,
    writer: &mut Writer<'a>,
    markers: &mut MarkerChoice<'a>,
    reached: LogPosition,
    is_next: bool,
) -> Result<Step, Failure> {
    // The next chunk is read while the one that has just come is published.
    if let Some(next) = reader.receive_chunk() {
        if let Some(Window::Keyed(keys)) = &mut writer.runtime(reader.table()).borrow_mut().window {
            keys.start_generation();
        }
        reader.read_chunk(writer, Some(next.progress), next.rows);
        writer.io.let_driver_run().await;
    }
    // The stream and the other tables go on while this table's topic and schemas are made.
    if let Some((description, rows)) = reader.due_answer(reached).and_then(Answer::rows)
        && !rows.is_empty()
        && !(writer.prepare_for_snapshot(description) && is_next)
    {
        return Ok(Step::Waiting);
    }
    let Some(answer) = reader.take_answer(reached) else { return Ok(Step::Waiting) };
    let mut publisher = Publisher { name: reader.table(), writer, markers };
    let (published, rows, ended) = match answer {
        Answer::Surveyed { rows, .. } => {
            begin_reading(reader, writer);
            return Ok(Step::Began { expected_rows: rows });
        }
        Answer::NeedsScan { has_key } => {
            return Ok(scan(reader, writer, has_key));
        }
        Answer::Read(chunk) => {
            let ended = chunk.next.is_none().then(|| chunk.description.clone());
            (publisher.chunk(&chunk).await?, chunk.rows.len(), ended)
        }
        Answer::Scanned { part, is_first } => {
            let ended = part.is_last.then(|| part.description.clone());
            (publisher.scan_part(&part, is_first).await?, part.rows.len(), ended)
        }
        Answer::ReadFailed(error) => return Ok(Step::Failed(error)),
        Answer::FilterFailed(error) => return Ok(Step::FilterFailed(error)),
        Answer::Failed(failure) => return Err(failure),
    };
    Ok(match (published, ended) {
        (Err(discarded), _) => Step::Discarded(discarded),
        (Ok(()), None) => Step::Advanced { rows },
        (Ok(()), Some(description)) => {
            Step::Done { rows, settles_flag: settles_flag(writer, &description).await? }
        }
    })
}

fn begin_reading<'a>(reader: &mut TableReader<'a>, writer: &mut Writer<'a>) {
    let name = reader.table();
    let snapshot = writer.tables.snapshot_of(name).cloned().unwrap_or_default();
    if snapshot.cursor.is_none() && snapshot.rows > 0 {
        writer.tables.edit_snapshot(name, |it| it.rows = 0);
    }
    writer.runtime(name).borrow_mut().window = Some(Window::Keyed(ChangedKeys::new(writer.io)));
    let progress =
        |Cursor { fingerprint, after, end, .. }| ReadProgress { fingerprint, cursor: after, end };
    reader.read_chunk(writer, snapshot.cursor.map(progress), FIRST_CHUNK_ROWS);
}

/// For a table that has no index to read it along.
fn scan<'a>(reader: &mut TableReader<'a>, writer: &mut Writer<'a>, has_key: bool) -> Step {
    if !has_key && reader.filter(writer).is_some() {
        let cause = "a part of a keyless table cannot be copied".into();
        return Step::FilterFailed(SourceError::Rejected(cause));
    }
    writer.runtime(reader.table()).borrow_mut().window = Some(match has_key {
        true => Window::Keyed(ChangedKeys::new(writer.io)),
        false => Window::Keyless(HeldRecords::new(writer.io)),
    });
    reader.scan(writer, !has_key);
    Step::Worked
}

/// Whether the snapshot that has just published its last row clears the table's flag.
///
/// A keyless table's snapshot replaces all that its topic held. Any other leaves stale keys on the
/// topic, which a person accepts by asking for a snapshot where a resync cannot delete them.
async fn settles_flag(
    writer: &mut Writer<'_>,
    description: &TableDescription,
) -> Result<bool, Failure> {
    let (name, rules) = (&description.table.name, &writer.settings.rules);
    let snapshot = writer.tables.snapshot_of(name).cloned().unwrap_or_default();
    let repeats_rows = std::mem::take(&mut writer.runtime(name).borrow_mut().repeats_rows);
    if !rules.format.publishes_rows(name) {
        return Ok(snapshot.requested);
    } else if repeats_rows && !snapshot.requested {
        let reason = "its rows were copied again, and its topic takes no op=t to say so";
        writer.tables.flag(name, reason, Evidence::Doubt);
        writer.tables.block_flag(name, REPEATED_ROWS_OBSTACLE);
        return Ok(false);
    } else if description.table.key.is_empty() {
        let repair = &mut writer.tables.edit(name).repair;
        (repair.keeps_rows, repair.shows_hidden_values) =
            (repair.keeps_rows && repeats_rows, repair.shows_hidden_values && repeats_rows);
        return Ok(true);
    }
    let is_whole_request = snapshot.requested && snapshot.filter.is_none();
    if !is_whole_request || !writer.tables.is_flagged(name) {
        return Ok(false);
    } else if !writer.tables.is_published(name) {
        return Ok(true);
    }
    let plan = writer.bind_for_snapshot(description).await?;
    let topic =
        planning::comparable_topic(writer.io, rules, &plan, &writer.tables.captured()).await?;
    let is_new_flag = writer.tables.is_invalidated(name);
    Ok(!is_new_flag && !topic.is_ok_and(|topic| !topic.is_shared))
}
