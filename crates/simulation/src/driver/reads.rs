//! Reads chunks and scans from the model server, as `rowcast-source` does from a real one.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rowcast_casting::sql::Definition;
use rowcast_casting::{self as casting, Charset, ColumnMeta, Date, TableName};
use rowcast_engine::mysql::{
    Cell, Chunk, ChunkOutcome, Index, IndexPart, ReadProgress, ReadRequest, Rows, ScanPart,
    SourceError, TableDescription, ViewOpening,
};
use rowcast_engine::request::MysqlReply;
use rowcast_records::decode::KeyValue;

use super::answer::{Outcome, Transient, answer, answer_each, answer_late, succeed};
use crate::coverage::Case;
use crate::flaw::Flaw;
use crate::mysql::table::{ColumnKind, KeyKind, Row, TEXT_BYTES, Table, Value};
use crate::network::Fault;
use crate::servers::Servers;
use crate::tables::EVEN_IDS;

/// How long a scan looks for a moment at which no transaction is committing.
const SEARCH_TIME: Duration = Duration::from_millis(500);

pub fn describe(name: &TableName, table: &Table) -> TableDescription {
    let columns = table.columns.iter().map(|column| {
        let (meta, charset) = match column.kind {
            ColumnKind::BigInt | ColumnKind::Reference => {
                (ColumnMeta::Integer { bytes: 8 }, Charset::binary())
            }
            ColumnKind::Int { .. } => (ColumnMeta::Integer { bytes: 4 }, Charset::binary()),
            ColumnKind::Date => (ColumnMeta::Date, Charset::binary()),
            ColumnKind::Text | ColumnKind::Secret => {
                (ColumnMeta::VarChar { max_bytes: TEXT_BYTES }, Charset::named("utf8mb4").unwrap())
            }
        };
        let mut described = casting::Column::new(&column.name, meta, charset);
        described.nullable = column.kind.is_nullable();
        described
    });
    let key = if table.key == KeyKind::None { Vec::new() } else { vec![0] };
    let definitions = table.columns.iter().map(|it| Definition::parse(it.kind.definition()));
    let described = casting::Table::new(name.clone(), columns.collect(), key);
    let indexes = if table.key == KeyKind::Primary { 1 + table.added_indexes } else { 0 };
    let chunk_indexes = (0..indexes).map(unique_index).collect();
    TableDescription { chunk_indexes, ..TableDescription::new(described, definitions.collect()) }
}

/// Index 0 is the primary key, and each later one is on `id` and `version`.
fn unique_index(number: usize) -> Index {
    let part = |column| IndexPart {
        column,
        descending: false,
        collation: String::new(),
        declared: "bigint".into(),
    };
    match number {
        0 => Index { name: "PRIMARY".into(), parts: vec![part(0)] },
        _ => Index { name: format!("id_{number}"), parts: vec![part(0), part(1)] },
    }
}

pub fn no_such_table(name: &TableName) -> SourceError {
    SourceError::NoSuchTable(format!("{name} does not exist"))
}

/// Whether the server shows every transaction that the read must see.
pub fn is_ready(request: &ReadRequest, servers: &mut Servers) -> bool {
    let is_ready = servers.mysql.shown(servers.now, true).contains_all(&request.visible);
    if !is_ready {
        servers.trace.reach(Case::ReadAwaitsVisibility);
    }
    is_ready
}

/// Whether a scan that has waited for so long opens its view now.
pub fn may_open(opening: ViewOpening, waited: Duration, servers: &Servers) -> bool {
    let is_quiet = servers.mysql.last_executed(servers.now) == servers.mysql.last_logged();
    match opening {
        ViewOpening::AtOnce => true,
        ViewOpening::BetweenCommits => is_quiet || waited > SEARCH_TIME,
        // The lock is granted once the table's writers have finished.
        ViewOpening::BetweenCommitsOrLocked => is_quiet,
    }
}

pub fn chunk<R>(
    request: &ReadRequest,
    reply: MysqlReply<ChunkOutcome>,
    fault: Option<Fault>,
    servers: &mut Servers,
) -> Outcome<R> {
    let mut number = servers.mysql.last_visible(servers.now);
    if servers.flaw == Some(Flaw::ChunkOutsideWindow) {
        number = number.saturating_sub(3);
    }
    let name = request.table.table.clone();
    let Some(table) = servers.mysql.view(number).get(name.as_str()).cloned() else {
        return answer(reply, Err(no_such_table(&request.table)));
    };
    if table.key != KeyKind::Primary || fault.is_some() || servers.flaw == Some(Flaw::ChunksRefused)
    {
        let has_key = table.key != KeyKind::None;
        return succeed(reply, ChunkOutcome::NeedsScan { has_key }, fault);
    }
    let bound = |key: &[String]| key.first().map_or(0, |id| id.parse::<i64>().unwrap());
    let (after, end) = match &request.progress {
        Some(progress) => (bound(&progress.cursor), bound(&progress.end)),
        None => (0, table.rows.keys().next_back().copied().unwrap_or(0)),
    };
    let in_range = selected(&table, request).filter(|row| row.id() > after && row.id() <= end);
    let max_rows = request.max_rows * request.readers;
    let read = Vec::from_iter(in_range.take(max_rows).cloned());
    servers.trace.note(|| format!("mysql reads a chunk of {name} at {number}: {}", list(&read)));

    let description = Arc::new(describe(&request.table, &table));
    let (next_rows, mut parts) = (request.max_rows, Vec::from_iter(read.chunks(request.max_rows)));
    parts.resize(parts.len().max(1), &[]);
    let has_more =
        |id: i64| id != end && (read.len() == max_rows || read.iter().any(|it| it.id() > id));
    let parts = Vec::from_iter(parts.into_iter().map(|part| {
        let next = part.last().map(|row| row.id()).filter(|&id| has_more(id)).map(|id| {
            let (cursor, end) = (vec![id.to_string()], vec![end.to_string()]);
            ReadProgress { fingerprint: "id".into(), cursor, end }
        });
        (cells(part, &description, request), next)
    }));
    // The high watermark is read by a later query, so more may be logged before it.
    let finish = move |servers: &mut Servers| {
        let latest = servers.mysql.latest().get(name.as_str());
        let case = match latest.filter(|latest| latest.map_id == table.map_id) {
            Some(latest) => {
                let is_stale = |row: &Rc<Row>| latest.rows.get(&row.id()) != Some(row);
                read.iter().any(is_stale).then_some(Case::WindowDrop)
            }
            None => Some(Case::DdlDuringChunk),
        };
        case.into_iter().for_each(|case| servers.trace.reach(case));
        let high_watermark = servers.mysql.binlog.end();
        let chunks = parts.into_iter().map(|(rows, next)| {
            let (description, cursor_columns) = (description.clone(), vec![0]);
            Chunk { description, rows, next, cursor_columns, next_rows, high_watermark }
        });
        Ok(ChunkOutcome::Chunks(chunks.collect()))
    };
    match servers.network.random.percent(50) {
        true => answer_late(reply, finish),
        false => answer(reply, finish(servers)),
    }
}

pub fn scan<R>(
    request: &ReadRequest,
    reply: MysqlReply<ScanPart>,
    fault: Option<Fault>,
    servers: &mut Servers,
) -> Outcome<R> {
    let (server, name) = (&servers.mysql, request.table.table.as_str());
    let number = server.last_visible(servers.now);
    let Some(table) = server.view(number).get(name) else {
        return answer(reply, Err(no_such_table(&request.table)));
    };
    let read = Vec::from_iter(selected(table, request).cloned());
    servers.trace.note(|| format!("mysql scans {name} at {number}: {}", list(&read)));
    let committing = &server.transactions[server.last_executed(servers.now) + 1..];
    let mut doubtful = committing.iter().flat_map(|transaction| &transaction.changes);
    if table.key == KeyKind::None && doubtful.any(|change| change.table == name) {
        servers.trace.reach(Case::ViewInDoubt);
    }

    let description = Arc::new(describe(&request.table, table));
    let shown = Arc::new(server.shown(servers.now, request.visible.has_places()));
    let may_show = Some(Arc::new(server.shown(Duration::MAX, request.visible.has_places())));
    let (mut parts, mut rest, random) = (Vec::new(), read.as_slice(), &mut servers.network.random);
    while parts.is_empty() || !rest.is_empty() {
        let rows = rest.split_off(..random.within(1..=6).min(rest.len())).unwrap();
        parts.push(Ok(ScanPart {
            description: description.clone(),
            shown: shown.clone(),
            may_show: may_show.clone(),
            high_watermark: server.binlog.end(),
            rows: cells(rows, &description, request),
            is_last: rest.is_empty(),
        }));
    }
    if fault.is_some() {
        parts.truncate(random.within(0..=parts.len() - 1));
        parts.push(Err(SourceError::transient()));
    }
    answer_each(reply, parts)
}

/// The rows that meet the request's filter and lookup. Signals give only one filter, which the engine may
/// repeat.
fn selected<'t>(table: &'t Table, request: &ReadRequest) -> impl Iterator<Item = &'t Rc<Row>> {
    let meets: fn(&&Rc<Row>) -> bool = match request.filter.as_deref() {
        None => |_| true,
        Some("FALSE") => |_| false,
        Some(filter) if filter.contains(EVEN_IDS) => |row| row.id() % 2 == 0,
        Some(filter) => panic!("the model cannot evaluate the filter {filter}"),
    };
    let is_wanted = |row: &&Rc<Row>| {
        request.lookup.as_ref().is_none_or(|lookup| {
            let value = |column: &String| match row.0[table.index_of(column)] {
                Value::Number(number) => Some(KeyValue::Number(number.to_string())),
                _ => None,
            };
            let values = lookup.columns.iter().map(value).collect::<Option<Vec<_>>>();
            values.is_some_and(|values| lookup.values.contains(&values))
        })
    };
    table.rows.values().filter(meets).filter(is_wanted)
}

fn cells(read: &[Rc<Row>], description: &TableDescription, request: &ReadRequest) -> Rows {
    let table = &description.table;
    let is_read = |index| table.key.contains(&index) || (request.columns)(table, index);
    let are_read = Vec::from_iter((0..table.columns.len()).map(is_read));
    let mut rows = Rows::new(are_read.len());
    for row in read {
        let cells = row.0.iter().zip(&are_read).map(|(value, is_read)| match value {
            _ if !is_read => Cell::Null,
            Value::Null => Cell::Null,
            Value::Number(number) => Cell::Int(*number),
            Value::Text(text) => Cell::Bytes(text.as_bytes()),
            Value::Day(day) => Cell::DateTime(Date { year: 2024, month: 1, day: *day }, 0),
        });
        rows.push(cells).expect("a row has a value for each column");
    }
    rows
}

fn list(rows: &[Rc<Row>]) -> String {
    Vec::from_iter(rows.iter().map(|row| format!("{}v{}", row.id(), row.version()))).join(" ")
}
