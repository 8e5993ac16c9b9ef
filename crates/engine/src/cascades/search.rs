//! Finds what some cascades have done to one table: it names the rows by the index, reads them
//! from MySQL, and sets each row's last record against the row as it is now.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use rowcast_casting::{Row, Table};
use rowcast_records::decode::KeyValue;

use super::error::JobError;
use super::index::{Content, TableIndex};
use super::references;
use crate::catalogue;
use crate::io::Connection;
use crate::mysql::{
    Chunk, ChunkOutcome, LogPosition, Lookup, ReadProgress, ReadRequest, SnapshotRow,
    TransactionSet,
};
use crate::position::{OwedCascade, Resume};
use crate::request::{IndexRequest, MysqlRequest, RowSearch};
use crate::settings::EngineSettings;

/// The most rows, and about the most bytes, that one search names.
const MAX_ROWS: usize = 4000;
const MAX_BYTES: usize = 2 << 20;
/// With many more keys in one statement, MySQL gives up its ranges and scans the table.
pub(super) const KEYS_PER_READ: usize = 1000;

/// Reads a table's rows, as of the stream's position at its making or later.
#[derive(Clone)]
pub(super) struct Reader<'a> {
    pub settings: &'a EngineSettings,
    pub mysql: Rc<Connection>,
    pub server_uuid: String,
    pub visible: TransactionSet,
}

#[derive(Default)]
pub(super) struct Findings {
    pub chunks: Vec<Chunk>,
    pub rows: Vec<FoundRow>,
    /// How far each cascade has come, by its id. `None` if its search has ended.
    pub progress: BTreeMap<u64, Option<Resume>>,
}

/// A row that a cascade may have changed. If it has both parts, they may have different keys.
pub(super) struct FoundRow {
    /// The row's key in the index, and its content there.
    pub old: Option<(Vec<u8>, Content)>,
    /// The row's place among the rows of all the chunks.
    pub new: Option<usize>,
    pub has_new_key: bool,
    /// Whether a cascade has moved another row to the key.
    pub is_replaced: bool,
    /// The places, among the cascades of the search, of those that named the row.
    pub causes: Vec<usize>,
}

impl Reader<'_> {
    /// Without a `lookup`, the read is paced.
    pub async fn read(
        &self,
        table: &Table,
        lookup: Option<Arc<Lookup>>,
        progress: Option<ReadProgress>,
        max_rows: usize,
    ) -> Result<Chunk, JobError> {
        let (server_uuid, visible) = (self.server_uuid.clone(), self.visible.clone());
        let first =
            catalogue::first_rows(self.settings, &table.name, server_uuid, visible, max_rows);
        let max_bytes = first.max_bytes.min(MAX_BYTES);
        let (is_paced, chunk_bytes) = (lookup.is_none(), usize::MAX);
        let request = ReadRequest { is_paced, lookup, progress, max_bytes, chunk_bytes, ..first };
        let ask = |reply| MysqlRequest::ReadChunk {
            request: request.clone(),
            may_store: Arc::new(|_, _| true),
            reply,
        };
        let ChunkOutcome::Chunks(chunks) = self.mysql.ask_or_reconnect(ask).await? else {
            return Err(JobError::Outdated);
        };
        let first = chunks.into_iter().next();
        first.filter(|chunk| chunk.description.table == *table).ok_or(JobError::Outdated)
    }
}

impl Findings {
    /// Every change that the rows reflect lies before this position.
    pub fn high_watermark(&self) -> Option<LogPosition> {
        self.chunks.last().map(|chunk| chunk.high_watermark)
    }
}

/// The rows that [`FoundRow::new`] counts.
pub(super) fn rows_of(chunks: &[Chunk]) -> Vec<SnapshotRow<'_>> {
    chunks.iter().flat_map(|chunk| chunk.rows.iter()).collect()
}

/// Returns `None` if any of the values is NULL or cannot be a key.
pub(super) fn values_in(
    row: &SnapshotRow<'_>,
    table: &Table,
    columns: &[usize],
) -> Option<Vec<KeyValue>> {
    let mut scratch = Vec::new();
    let value = |&index: &usize| {
        KeyValue::of(row.value(index, table.columns.get(index)?, &mut scratch).ok()?)
    };
    columns.iter().map(value).collect()
}

/// Either all of the cascades have old values, or they all have the same constraint and progress.
pub(super) async fn search(
    index: &TableIndex,
    cascades: &[OwedCascade],
    reader: &Reader<'_>,
) -> Result<Findings, JobError> {
    let mut findings = Findings::default();
    match cascades.first() {
        None => return Ok(findings),
        // Where no key moves, the old values have named every row.
        Some(first) if first.cascade.old.is_none() && !index.shape.moves_keys => {
            findings.progress.extend(cascades.iter().map(|owed| (owed.id, None)));
        }
        Some(first) if first.cascade.old.is_none() => {
            read_by_new_values(index, cascades, reader, &mut findings).await?
        }
        Some(_) => {
            name_candidates(index, cascades, reader, &mut findings).await?;
            read_candidates(index, cascades, reader, &mut findings).await?;
        }
    }
    match_rows(index, cascades, &mut findings).await?;
    if index.shape.moves_keys {
        find_replaced_rows(index, &mut findings).await?;
    }
    Ok(findings)
}

async fn name_candidates(
    index: &TableIndex,
    cascades: &[OwedCascade],
    reader: &Reader<'_>,
    findings: &mut Findings,
) -> Result<(), JobError> {
    let reference = |OwedCascade { cascade, .. }: &OwedCascade| {
        Some((index.shape.served(&cascade.constraint)?.0, cascade.old.clone()?))
    };
    let values: Vec<_> =
        cascades.iter().map(reference).collect::<Option<_>>().ok_or(JobError::Outdated)?;
    let references = references::encode(&values, &index.shape, &reader.mysql, false).await?;
    let starts = cascades.iter().map(|owed| match &owed.resume {
        Resume::InIndex(key) => key.clone(),
        _ => Vec::new(),
    });
    let references = references.into_iter().zip(starts).collect();
    let search = RowSearch { references, max_rows: MAX_ROWS, max_bytes: MAX_BYTES };
    let found = index.io.index(|reply| IndexRequest::Find(index.id, search, reply)).await?;

    findings.progress.extend(cascades.iter().take(found.finished).map(|owed| (owed.id, None)));
    if let Some((at, key, _)) = found.rows.last().filter(|(at, ..)| *at >= found.finished) {
        findings
            .progress
            .extend(cascades.get(*at).map(|it| (it.id, Some(Resume::InIndex(key.clone())))));
    }
    let mut candidates = BTreeMap::<_, (_, Vec<_>)>::new();
    for (cause, key, content) in found.rows {
        candidates.entry(key).or_insert((content, Vec::new())).1.push(cause);
    }
    findings.rows.extend(candidates.into_iter().map(|(key, (content, causes))| FoundRow {
        old: Some((key, Content(content))),
        new: None,
        has_new_key: false,
        is_replaced: false,
        causes,
    }));
    Ok(())
}

/// The table's own key of a candidate, and then the keys that its cascades would have moved it to.
fn keys_of(
    row: &FoundRow,
    index: &TableIndex,
    cascades: &[OwedCascade],
) -> Option<Vec<Vec<KeyValue>>> {
    let key_columns = &index.shape.table.key;
    let mut keys = vec![index.format.values(row.old.as_ref()?.1.row(), key_columns)?];
    for OwedCascade { cascade, .. } in row.causes.iter().filter_map(|&at| cascades.get(at)) {
        let (mut key, (_, served)) =
            (keys.last()?.clone(), index.shape.served(&cascade.constraint)?);
        for (column, new) in served.columns.iter().zip(cascade.new.iter().flatten()) {
            let place = key_columns.iter().zip(&mut key).find(|(it, _)| *it == column);
            place.into_iter().for_each(|(_, value)| *value = new.clone());
        }
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    Some(keys)
}

async fn read_candidates(
    index: &TableIndex,
    cascades: &[OwedCascade],
    reader: &Reader<'_>,
    findings: &mut Findings,
) -> Result<(), JobError> {
    let mut keys = BTreeSet::new();
    for row in &findings.rows {
        let unreadable =
            || JobError::Obstacle("a record has a key that MySQL cannot look up".into());
        keys.extend(keys_of(row, index, cascades).ok_or_else(unreadable)?);
    }
    let table = &index.shape.table;
    let columns =
        table.key.iter().filter_map(|&index| Some(table.columns.get(index)?.name.clone()));
    for values in Vec::from_iter(keys).chunks(KEYS_PER_READ) {
        let lookup = Arc::new(Lookup { columns: columns.clone().collect(), values: values.into() });
        let mut progress = None;
        loop {
            let chunk =
                reader.read(table, Some(lookup.clone()), progress, KEYS_PER_READ + 1).await?;
            progress = chunk.next.clone();
            findings.chunks.push(chunk);
            if progress.is_none() {
                break;
            }
        }
    }
    Ok(())
}

/// A row whose key has changed more than once is found only by its present values.
async fn read_by_new_values(
    index: &TableIndex,
    cascades: &[OwedCascade],
    reader: &Reader<'_>,
    findings: &mut Findings,
) -> Result<(), JobError> {
    let first = cascades.first().ok_or(JobError::Outdated)?;
    let (_, served) = index.shape.served(&first.cascade.constraint).ok_or(JobError::Outdated)?;
    let values = cascades.iter().filter_map(|owed| owed.cascade.new.clone()).collect();
    let lookup = Lookup { columns: served.key.columns.clone(), values };
    let progress =
        if let Resume::InTable(progress) = &first.resume { Some(progress.clone()) } else { None };
    let chunk = reader.read(&index.shape.table, Some(lookup.into()), progress, MAX_ROWS).await?;
    findings
        .progress
        .extend(cascades.iter().map(|it| (it.id, chunk.next.clone().map(Resume::InTable))));
    findings.chunks.push(chunk);
    Ok(())
}

/// Gives each row that was read to the candidate that it was, or else makes it a finding of its own.
async fn match_rows(
    index: &TableIndex,
    cascades: &[OwedCascade],
    Findings { chunks, rows: found, .. }: &mut Findings,
) -> Result<(), JobError> {
    let table = &index.shape.table;
    let rows = rows_of(chunks);
    let mut others = BTreeMap::new();
    for (at, row) in rows.iter().enumerate() {
        let key = || {
            let mut dry_run = index.dry_run.borrow_mut();
            Ok(index.format.sortable_key(dry_run.key(&index.plan, row)?.unwrap_or_default()))
        };
        others.insert(index.io.with_registry(key).await?, at);
    }
    for candidate in found.iter_mut() {
        candidate.new = candidate.old.as_ref().and_then(|(key, _)| others.remove(key));
    }
    if others.is_empty() {
        return Ok(());
    }

    let keys = others.keys().cloned().collect();
    let contents = index.io.index(|reply| IndexRequest::Get(index.id, keys, reply)).await?;
    let (mut unpublished, mut rest) = (BTreeMap::new(), Vec::new());
    for ((key, at), content) in others.into_iter().zip(contents) {
        match (content, rows.get(at).and_then(|row| values_in(row, table, &table.key))) {
            (None, Some(own_key)) => _ = unpublished.insert(own_key, at),
            (content, _) => rest.push((content.map(|it| (key, Content(it))), at)),
        }
    }
    for candidate in found.iter_mut().filter(|it| it.new.is_none()) {
        let keys = keys_of(candidate, index, cascades).unwrap_or_default();
        candidate.new = keys.iter().rev().find_map(|key| unpublished.remove(key));
        candidate.has_new_key = candidate.new.is_some();
    }
    let mut by_new_values = BTreeMap::<_, Vec<_>>::new();
    for (at, OwedCascade { cascade, .. }) in cascades.iter().enumerate() {
        by_new_values
            .entry((cascade.constraint.as_str(), cascade.new.clone()))
            .or_default()
            .push(at);
    }
    for (old, at) in rest.into_iter().chain(unpublished.into_values().map(|at| (None, at))) {
        let causes = index.shape.served.iter().filter_map(|served| {
            let values = values_in(rows.get(at)?, table, &served.columns)?;
            by_new_values.get(&(served.key.name.as_str(), Some(values)))
        });
        found.push(FoundRow {
            old,
            new: Some(at),
            has_new_key: false,
            is_replaced: false,
            causes: causes.flatten().copied().collect(),
        });
    }
    Ok(())
}

/// A row that has moved to a key refers to the same parents as the row that had the key before.
async fn find_replaced_rows(
    index: &TableIndex,
    Findings { chunks, rows: found, .. }: &mut Findings,
) -> Result<(), JobError> {
    let rows = rows_of(chunks);
    for found in found.iter_mut().filter(|it| !it.has_new_key) {
        if let (Some((_, old)), Some(new)) = (&found.old, found.new.and_then(|at| rows.get(at))) {
            let new = index.extract(new).await?.and_then(|it| it.row);
            found.is_replaced = !new.is_some_and(|it| index.format.is_same_row(&it, old.row()));
        }
    }
    Ok(())
}
