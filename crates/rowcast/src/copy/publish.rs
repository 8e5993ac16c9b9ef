//! Stages what a worker has read. Each function leaves the ledger's copy in step with the stage,
//! so that the rows and the place after them are committed together.

use std::io::BufRead;

use rowcast_casting::TableName;
use rowcast_sink::{CopyState, Cursor, Plan, Stale, Stamp};
use rowcast_source::{Chunk, Described, Progress, Rows, Scanned};

use super::Window;
use super::markers::Markers;
use crate::failure::Failure;
use crate::task::Pipeline;
use crate::vitals::Operation;

/// Why rows that were read cannot be published.
pub enum Void {
    /// The table's copy has changed, and the copier is about to hear of it.
    Disturbed,
    TooBusy,
    /// A change to a keyless table came while its view was opened.
    Unplaced,
}

type Staged = Result<Result<(), Void>, Failure>;

pub fn chunk(pipeline: &mut Pipeline<'_>, name: &TableName, chunk: &Chunk) -> Staged {
    if let Err(void) =
        rows(pipeline, name, &chunk.described, &chunk.rows, (false, chunk.next.is_none()))?
    {
        return Ok(Err(void));
    }
    let mut cursor = None;
    if let Some(Progress { fingerprint, cursor: after, end }) = chunk.next.clone() {
        let plan = pipeline.bind_copied(&chunk.described)?;
        let is_hidden = !chunk.cursor_columns.iter().all(|&index| plan.layout.shows_column(index));
        cursor = Some(Cursor { fingerprint, after, end, is_hidden });
    }
    edit_copy(pipeline, name, |copy| copy.cursor = cursor);
    Ok(Ok(()))
}

/// `is_first` says that no part of this scan has been published.
pub fn part(
    pipeline: &mut Pipeline<'_>,
    name: &TableName,
    part: &Scanned,
    is_first: bool,
) -> Staged {
    let lane = pipeline.plans.lane(name);
    let is_keyless = part.described.table.key.is_empty();
    match &mut lane.borrow_mut().window {
        Some(Window::Held(held)) if is_keyless => {
            if !held.place(part) {
                return Ok(Err(Void::Unplaced));
            }
        }
        Some(Window::Keys(_)) if !is_keyless => {}
        _ => return Ok(Err(Void::TooBusy)),
    }
    if is_first {
        edit_copy(pipeline, name, |copy| (copy.rows, copy.cursor) = (0, None));
    }
    if is_keyless {
        pipeline.ledger.bind_whole_copy(name);
    }
    if let Err(void) =
        rows(pipeline, name, &part.described, &part.rows, (is_first && is_keyless, part.is_last))?
    {
        return Ok(Err(void));
    }
    let window = lane.borrow_mut().window.take_if(|_| part.is_last);
    if let Some(Window::Held(held)) = window
        && !held.is_empty()
    {
        pipeline.ledger.edit(name).published = true;
        let mut records = held.release().map_err(Failure::spool)?;
        while !records.fill_buf().map_err(Failure::spool)?.is_empty() {
            pipeline.output.stage.restore(&mut records).map_err(Failure::spool)?;
            pipeline.settle()?;
            pipeline.commit_if_due(false)?;
        }
    }
    Ok(Ok(()))
}

fn rows(
    pipeline: &mut Pipeline<'_>,
    name: &TableName,
    described: &Described,
    rows: &Rows,
    (replaces_all, ends_table): (bool, bool),
) -> Staged {
    let was_published = pipeline.ledger.get(name).is_some_and(|state| state.published);
    let lane = pipeline.plans.lane(name);
    if lane.borrow().window.is_none() {
        return Ok(Err(Void::TooBusy));
    }
    // An empty table gets no topic until it has a row.
    if rows.is_empty() && !was_published {
        return Ok(Ok(()));
    }
    let plan = pipeline.bind_copied(described)?;
    if pipeline.ledger.is_disturbed(name) {
        return Ok(Err(Void::Disturbed));
    }
    let mut lane = lane.borrow_mut();
    let markers = Markers::new(pipeline, name, ends_table);
    let (mut stamp, output) = (stamp(pipeline, markers.usual), &mut pipeline.output);
    if replaces_all && was_published {
        lane.repeats_rows = !plan.write_truncation(&mut output.desk(&stamp))?;
    }
    stamp.set_snapshot(markers.first);
    let (mut last, mut published, content) = (None, 0, output.stage.content_size());
    for row in rows.iter() {
        let mark = output.stage.mark();
        plan.write_copied(&mut output.desk(&stamp), &row)?;
        if lane
            .window
            .as_ref()
            .map_or(Ok(false), |it| it.has_seen_row(&plan, &row, (&mut output.stage, mark)))?
        {
            output.stage.drop_since(mark);
            continue;
        }
        published += u64::from(output.stage.mark() > mark);
        if last.is_none() {
            last = Some((row, mark, markers.first));
            stamp.set_snapshot(markers.usual);
        } else {
            last = Some((row, mark, markers.usual));
        }
    }
    if let Some((row, mark, marker)) =
        last.and_then(|(row, mark, had)| Some((row, mark, markers.last(had)?)))
    {
        output.stage.drop_since(mark);
        stamp.set_snapshot(marker);
        plan.write_copied(&mut output.desk(&stamp), &row)?;
    }
    output.gauge.open.count(Operation::Read, published, output.stage.content_size() - content);
    pipeline.ledger.edit(name).published = true;
    edit_copy(pipeline, name, |copy| copy.rows += rows.len() as u64);
    Ok(Ok(()))
}

pub fn deletions(pipeline: &mut Pipeline<'_>, plan: &Plan, stale: &[Stale]) -> Staged {
    let lane = pipeline.plans.lane(plan.table());
    let Some(window) = &lane.borrow().window else { return Ok(Err(Void::TooBusy)) };
    let marker = Markers::new(pipeline, plan.table(), false).usual;
    let stamp = stamp(pipeline, marker);
    for stale in stale {
        if !window.has_seen(&stale.key)? {
            let output = &mut pipeline.output;
            let content = output.stage.content_size();
            plan.write_swept(&mut output.desk(&stamp), stale)?;
            let bytes = output.stage.content_size() - content;
            output.gauge.open.count(Operation::Delete, (bytes > 0).into(), bytes);
        }
    }
    Ok(Ok(()))
}

pub fn edit_copy(pipeline: &mut Pipeline<'_>, name: &TableName, edit: impl FnOnce(&mut CopyState)) {
    pipeline.ledger.edit(name).copy.as_mut().map(edit);
}

fn stamp(pipeline: &Pipeline<'_>, marker: &'static str) -> Stamp {
    let (mut stamp, position) = (Stamp::default(), &pipeline.output.position);
    stamp.set_copied(&position.file, position.offset, marker);
    stamp
}
