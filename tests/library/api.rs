//! A program against the documented API of `rowcast-decoder` and `rowcast-casting`.
//!
//! It names every documented item with its type, so it stops compiling when one is removed or
//! changed. Add to it when the API grows. A change that needs an edit here breaks users' programs.

use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::{Cursor, ErrorKind};
use std::str::FromStr;

use rowcast_casting::{
    Assembler, Change, Charset, Column, ColumnMeta, Date, DateTime, Decimal, Definitions, Fault,
    Handler, InvalidDefinition, Origin, Row, RowImage, Spool, Statement, StreamError, Table,
    TableDefinition, TableName, TableRegistry, Timestamp, Transaction, Value, Vector, cast,
    cast_string, parse_col_meta,
};
use rowcast_decoder::{
    Body, Collations, DecodeError, Decoder, DomainGtid, DomainPosition, Event, Flavor, Gtid,
    GtidEvent, GtidSet, GtidSource, Header, Inflater, InvalidDomainGtid, InvalidGtid,
    InvalidPosition, LogPosition, MAX_EVENT_SIZE, OptionalMetadata, Payload, PayloadEvents, Query,
    RowsEvent, RowsKind, Session, TableMap, TableMapEvent, TransactionId, split_file,
};

const BINLOG: &[u8] = include_bytes!("../golden/transactions/binlog.000001");

/// Collects the first column of each new row. It has only the methods that a handler must have.
#[derive(Default)]
struct NewIds {
    pending: Vec<i64>,
    committed: Vec<i64>,
}

impl Handler for NewIds {
    type Plan = Table;
    type Error = StreamError;

    fn plan(&mut self, table: &Table) -> Result<Table, StreamError> {
        Ok(table.clone())
    }

    fn change(&mut self, table: &Table, _: &Origin, change: Change) -> Result<(), StreamError> {
        if let (None, Some(row)) = (change.before, change.after)
            && let Value::Int(id) = row.value(0, &table.columns[0], &mut Vec::new())?
        {
            self.pending.push(id);
        }
        Ok(())
    }

    fn commit(&mut self, _: &Transaction) -> Result<(), StreamError> {
        self.committed.append(&mut self.pending);
        Ok(())
    }
}

/// The same for the table `t` alone, with every method that a handler may have.
#[derive(Default)]
struct NewIdsOfOneTable {
    ids: NewIds,
    statements: usize,
}

impl Handler for NewIdsOfOneTable {
    type Plan = Table;
    type Error = Box<dyn Error>;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        (database, table) == ("shop", "t")
    }

    fn plan(&mut self, table: &Table) -> Result<Table, Self::Error> {
        Ok(self.ids.plan(table)?)
    }

    fn change(
        &mut self,
        table: &Table,
        origin: &Origin,
        change: Change,
    ) -> Result<(), Self::Error> {
        Ok(self.ids.change(table, origin, change)?)
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Self::Error> {
        self.statements += usize::from(!statement.is_dml());
        Ok(())
    }

    fn commit(&mut self, transaction: &Transaction) -> Result<(), Self::Error> {
        Ok(self.ids.commit(transaction)?)
    }

    fn unknown_xa(&mut self, xid: &str, committed: bool) -> Result<(), Self::Error> {
        Err(format!("{xid} is unknown, and committed is {committed}").into())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        Box::new(Cursor::new(Vec::new()))
    }
}

fn read_binlog<H: Handler<Error: Debug>>(handler: &mut H) {
    let (mut decoder, mut assembler) = (Decoder::new(), Assembler::<H::Plan>::new());
    for bytes in split_file(BINLOG).unwrap() {
        assembler.push(&decoder.decode(bytes.unwrap()).unwrap(), handler).unwrap();
    }
    let (open, (_file, _offset)): (Option<&Transaction>, (&str, u64)) =
        (assembler.transaction(), assembler.position());
    let prepared: Vec<&Gtid> = assembler.prepared().collect();
    assert!(open.is_none() && prepared.is_empty());
}

#[test]
fn handlers_get_the_committed_rows() {
    let (mut all, mut one) = (NewIds::default(), NewIdsOfOneTable::default());
    read_binlog(&mut all);
    read_binlog(&mut one);
    assert_eq!(all.committed, [1, 1, 3, 4, 7, 6, 8, 3, 4]);
    assert_eq!((one.ids.committed, one.statements), (vec![1, 3, 4, 7, 6, 8], 2));
}

#[test]
fn rows_can_be_cast_with_no_assembler() -> Result<(), Box<dyn Error>> {
    let (mut decoder, mut tables): (Decoder, TableRegistry) = Default::default();
    for bytes in split_file(BINLOG)? {
        match decoder.decode(bytes?)?.body {
            Body::TableMap(map) => tables.put(map.table_id, Table::from_map(&map.table_map()?)?),
            Body::Rows(rows) => {
                // One byte of null bits precedes the cells.
                let (columns, mut scratch) = (&tables.resolve(rows.table_id)?.columns, Vec::new());
                let (id, rest) = cast(&columns[0], &rows.images[1..], &mut scratch)?;
                assert_eq!(id, Value::Int(1));
                assert_eq!(cast(&columns[1], rest, &mut scratch)?.0, Value::Text("kept"));
                tables.invalidate();
                assert_eq!(
                    tables.resolve(rows.table_id),
                    Err(Fault::UnmappedTableId(rows.table_id))
                );
                return Ok(());
            }
            _ => {}
        }
    }
    Err("the binlog has no rows".into())
}

/// Compiles only if each expression has its type.
macro_rules! has_types {
    ($($expression:expr => $type:ty),* $(,)?) => {{ $(let _: $type = $expression;)* }};
}

/// Compiles only if each type has its traits.
macro_rules! has_traits {
    ($($($type:ty),+ => [$($bounds:tt)+];)*) => {$({
        fn check<T: $($bounds)+>() {}
        $(check::<$type>();)+
    })*};
}

#[test]
fn types_keep_their_traits() {
    has_traits! {
        DecodeError, InvalidGtid, Fault => [Error + Copy + Eq + Send + Sync];
        StreamError => [Error + Clone + Eq + Send + Sync + From<Fault> + From<DecodeError>];
        Fault => [From<DecodeError>];
        Flavor => [Copy + Debug + Default + Eq];
        DomainGtid => [Copy + Debug + Display + Eq + FromStr<Err = InvalidDomainGtid>];
        DomainPosition => [Clone + Debug + Default + Display + Eq + FromStr<Err = InvalidDomainGtid>];
        InvalidDefinition, InvalidDomainGtid, InvalidPosition => [Error + Copy + Eq + Send + Sync];
        LogPosition => [Copy + Debug + Default + Display + Ord + Hash + FromStr<Err = InvalidPosition>];
        TransactionId => [Copy + Debug + Display + Eq + Hash + FromStr<Err = InvalidPosition>];
        TableDefinition => [Clone + Debug + Display + PartialEq + FromStr<Err = InvalidDefinition>];
        Definitions => [Clone + Debug + Default];
        Header, GtidEvent, RowsKind, Transaction, Charset, ColumnMeta, Timestamp => [Copy + Debug + Eq];
        Payload, Query, RowsEvent, Change, RowImage => [Copy];
        TableMapEvent, Origin => [Copy + Debug];
        TableMap, Column, Table => [Clone + Debug + Eq];
        Session, OptionalMetadata, Collations => [Clone + Debug + Default + Eq];
        Decoder, TableRegistry, TableRegistry<u8> => [Debug + Default];
        Inflater, Assembler<()> => [Default];
        GtidSource => [Copy + Debug + Display + Ord + Hash];
        Gtid => [Copy + Debug + Display + Eq + Hash + FromStr<Err = InvalidGtid>];
        GtidSet => [Clone + Debug + Default + Display + Eq + FromIterator<Gtid> + FromStr<Err = InvalidGtid>];
        TableName => [Clone + Debug + Display + Ord + Hash];
        Decimal => [Copy + Debug + Display + Eq + From<u64>];
        Date, DateTime => [Copy + Debug + Default + Display + Eq];
        Value, Vector => [Copy + Debug + PartialEq];
        Statement => [Clone + Debug + PartialEq];
        RowImage => [Row];
        std::fs::File => [Spool];
    }
}

#[expect(dead_code, reason = "it only has to compile")]
fn events(event: Event<'_>, inflater: &mut Inflater) -> Result<(), DecodeError> {
    let Event { header, body, bytes, .. } = event;
    let Header { timestamp, event_type, server_id, size, end_position, flags, .. } = header;
    has_types! {
        [timestamp, server_id, size, end_position] => [u32; 4],
        (event_type, flags, MAX_EVENT_SIZE) => (u8, u16, usize),
        Event::parse(bytes) => Result<Event<'_>, DecodeError>,
        Inflater::new() => Inflater,
    }
    match body {
        Body::FormatDescription | Body::Heartbeat | Body::AnonymousGtid => {}
        Body::Xid | Body::Incident | Body::Other => {}
        Body::Rotate { file, position } => has_types!((file, position) => (&str, u64)),
        Body::XaPrepare { one_phase } => has_types!(one_phase => bool),
        Body::Gtid(GtidEvent { gtid, original_commit_micros, .. }) => {
            has_types!((gtid, original_commit_micros) => (Gtid, Option<u64>));
        }
        Body::Query(query @ Query { thread_id, text, .. }) => {
            let session: Session<'_> = query.session()?;
            has_types! {
                (thread_id, text) => (u32, &[u8]),
                (session.database, session.sql_mode) => (&str, u64),
                session.client_collation => Option<u16>,
                session.updated_databases => Option<Vec<&str>>,
                session.implicit_timestamp_defaults => bool,
                session.time_zone => Option<&[u8]>,
            }
        }
        Body::TableMap(event @ TableMapEvent { table_id, definition, .. }) => {
            let map: TableMap<'_> = event.table_map()?;
            let optional: OptionalMetadata<'_> = map.optional;
            has_types! {
                (table_id, event.names()?) => (u64, (&str, &str)),
                [map.database, map.table] => [&str; 2],
                [definition, map.column_types, map.column_metadata, map.nullable] => [&[u8]; 4],
                parse_col_meta(map.column_types, map.column_metadata) => Result<Vec<ColumnMeta>, (usize, Fault)>,
                (optional.signedness, optional.column_names) => (&[u8], Vec<&str>),
                optional.collations.get(0_usize) => Option<u64>,
                [optional.collations, optional.label_collations] => [Collations; 2],
                [optional.enum_labels, optional.set_labels] => [Vec<Vec<&[u8]>>; 2],
                [optional.geometry_types, optional.key] => [Vec<u64>; 2],
            }
        }
        Body::Rows(rows) => has_types! {
            (rows.table_id, rows.flags, rows.column_count) => (u64, u16, usize),
            (rows.has_full_images, rows.images) => (bool, &[u8]),
            [rows.kind, RowsKind::Insert, RowsKind::Update, RowsKind::PartialUpdate, RowsKind::Delete] => [RowsKind; 5],
        },
        Body::Payload(payload) => {
            let mut events: PayloadEvents<'_> = inflater.open(payload)?;
            has_types!(events.next_event()? => Option<Event<'_>>);
        }
        _ => {}
    }
    Ok(())
}

#[expect(dead_code, reason = "it only has to compile")]
fn gtids(gtid: Gtid, other: &GtidSet) {
    let (mut set, source): (GtidSet, &GtidSource) = (GtidSet::new(), gtid.source());
    set.insert(&gtid);
    set.insert_all(other);
    set.remove(&gtid);
    has_types! {
        (source.tag(), gtid.number()) => (&str, u64),
        [set.is_empty(), set.contains(&gtid), set.contains_all(other)] => [bool; 3],
        set.difference(other) => GtidSet,
        set.range_ends().next() => Option<Gtid>,
        set.encode() => Vec<u8>,
    }
}

#[expect(dead_code, reason = "it only has to compile")]
fn errors(error: StreamError, table: &TableName) {
    has_types! {
        [DecodeError::BadChecksum, DecodeError::UnknownEvent(0_u8), DecodeError::Truncated] => [DecodeError; 3],
        [DecodeError::Invalid(""), DecodeError::TooLarge(0_usize)] => [DecodeError; 2],
        [Fault::Decode(DecodeError::Truncated), Fault::UnmappedTableId(0_u64), Fault::UnknownWireType(0_u8)] => [Fault; 3],
        [Fault::ImpossibleValue(""), Fault::UnmappableText(""), Fault::Spool(ErrorKind::Other)] => [Fault; 3],
        [Fault::MissingRowMetadata, Fault::PartialRowImage, Fault::StatementFormat] => [Fault; 3],
        [Fault::RollbackInLog, Fault::Incident, Fault::MissingGtid, Fault::UnknownXaCommit] => [Fault; 4],
        error.fault.code() => &'static str,
        (&error.table, &error.column) => (&Option<Box<TableName>>, &Option<Box<str>>),
        error.in_table(table).in_column("") => StreamError,
    }
}

#[expect(dead_code, reason = "it only has to compile")]
fn changes(origin: Origin<'_>, change: Change<'_>) {
    let transaction: &Transaction = origin.transaction;
    has_types! {
        (origin.file, origin.position, origin.row) => (&str, u64, u32),
        (transaction.gtid, transaction.prepare) => (Gtid, Option<Gtid>),
        (transaction.original_commit_micros, transaction.is_view_change) => (Option<u64>, bool),
        [transaction.timestamp, transaction.server_id, transaction.thread_id] => [u32; 3],
        [change.before, change.after] => [Option<RowImage<'_>>; 2],
    }
}

#[expect(dead_code, reason = "it only has to compile")]
fn servers_that_log_less<H: Handler>(
    (event, map, origin): (Event<'_>, TableMap<'_>, Origin<'_>),
    (session, statement, table): (Session<'_>, Statement, Table),
    (handler, assembler, definition): (&mut H, Assembler<()>, TableDefinition),
) {
    let (transaction, mut definitions) = (origin.transaction, Definitions::new(false));
    let place = LogPosition::new("", 0_u64);
    definitions.insert(&table.name, Some(definition.clone()));
    definitions.set_charset("", Some(Charset::binary()));
    definitions.apply(&statement);
    has_types! {
        (Gtid::ANONYMOUS.is_anonymous(), handler.accepts_anonymous()) => (bool, bool),
        event.transaction_start() => Result<Option<GtidEvent>, DecodeError>,
        [session.connection_collation, session.server_collation] => [Option<u16>; 2],
        (place.offset(), place.file_name("")) => (u64, String),
        [place.with_offset(0), origin.place(), transaction.start, transaction.end] => [LogPosition; 4],
        [TransactionId::new(transaction.gtid, place), transaction.id()] => [TransactionId; 2],
        [TransactionId::Gtid(transaction.gtid), TransactionId::Anonymous(place)] => [TransactionId; 2],
        (transaction.prepare_start, transaction.prepare_id()) => (Option<LogPosition>, Option<TransactionId>),
        assembler.prepared_transactions().next() => Option<&Transaction>,
        (definitions.get(&table.name), definitions.charset("")) => (Option<&TableDefinition>, Option<Charset>),
        [Table::from_minimal_map(&map), definition.describe(&table), definitions.describe(&table)] => [Result<Table, StreamError>; 3],
        handler.describe(&table) => Result<Table, H::Error>,
        Fault::DefinitionUnknown => Fault,
    }
}

#[expect(dead_code, reason = "it only has to compile")]
fn other_servers(
    (event, start, query, session): (Event<'_>, GtidEvent, Query<'_>, Session<'_>),
    (map, column, transaction): (TableMap<'_>, Column, Transaction),
    (gtid, mut position): (DomainGtid, DomainPosition),
) {
    position.set(gtid);
    let flavor: Flavor = event.flavor;
    has_types! {
        [Flavor::Mysql, Flavor::Mysql57, Flavor::MariaDb, query.flavor, map.flavor, column.flavor] => [Flavor; 6],
        [flavor.logs_undone_rows(), flavor.logs_commit_micros(), flavor.logs_whole_types()] => [bool; 3],
        [flavor.collates_geometry(), start.stands_for_begin, session.is_without_effect, position.is_empty()] => [bool; 4],
        flavor.may_omit_generated_columns() => bool,
        Fault::OmittedGeneratedColumn => Fault,
        (gtid.domain, gtid.server_id, gtid.sequence, query.error_code) => (u32, u32, u64, u16),
        [start.domain_gtid, transaction.domain_gtid, position.get(0_u32), position.iter().next()] => [Option<DomainGtid>; 4],
        Event::parse_as(event.bytes, flavor) => Result<Event<'_>, DecodeError>,
        event.rows_query() => Option<&[u8]>,
        TableDefinition::parse_as("", flavor) => Result<TableDefinition, InvalidDefinition>,
        [ColumnMeta::Uuid, ColumnMeta::Inet4, ColumnMeta::Inet6] => [ColumnMeta; 3],
    }
}

#[expect(dead_code, reason = "it only has to compile")]
fn tables(meta: ColumnMeta, bytes: &[u8], scratch: &mut Vec<u8>) {
    let (charset, name) = (Charset::of_collation(0_u64), TableName::new("", String::new()));
    let table = Table::new(name, vec![Column::new("", meta, Charset::binary())], vec![0_usize]);
    let column: &Column = &table.columns[0];
    has_types! {
        TableName { database: table.name.database, table: table.name.table } => TableName,
        table.key => Vec<usize>,
        TableRegistry::new() => TableRegistry<Table>,
        (&column.name, column.meta, column.charset, &column.labels) => (&String, ColumnMeta, Charset, &Vec<Vec<u8>>),
        [column.nullable, column.unsigned, column.is_point, column.interpreted] => [bool; 4],
        Charset::named("") => Option<Charset>,
        (charset.name(), charset.is_binary(), charset.max_bytes()) => (&'static str, bool, u8),
        charset.decode(bytes, scratch) => Result<&str, Fault>,
        cast_string(column, bytes, scratch) => Result<Value<'_>, Fault>,
    }
    use ColumnMeta::*;
    match meta {
        Year | Float | Double | Date => {}
        Integer { bytes } | Enum { bytes } | Set { bytes } | Bit { bits: bytes } => {
            has_types!(bytes => u8)
        }
        Decimal { precision, scale } => has_types!([precision, scale] => [u8; 2]),
        Time { digits } | DateTime { digits } | Timestamp { digits } => has_types!(digits => u8),
        Char { max_bytes } | VarChar { max_bytes } => has_types!(max_bytes => u16),
        Blob { length_bytes } | Json { length_bytes } => has_types!(length_bytes => u8),
        Geometry { length_bytes } | Vector { length_bytes } => has_types!(length_bytes => u8),
        _ => {}
    }
}

#[expect(dead_code, reason = "it only has to compile")]
fn values(value: Value<'_>, buffer: &mut [u8; 40]) {
    match value {
        Value::Null => {}
        Value::Int(number) | Value::Time(number) => has_types!(number => i64),
        Value::UInt(number) | Value::Bits(number) => has_types!(number => u64),
        Value::Float(number) => has_types!(number => f32),
        Value::Double(number) => has_types!(number => f64),
        Value::Text(text) => has_types!(text => &str),
        Value::Bytes(bytes) => has_types!(bytes => &[u8]),
        Value::Geometry { srid, wkb } => has_types!((srid, wkb) => (u32, &[u8])),
        Value::Vector(vector) => {
            has_types!((vector.elements().len(), vector.elements().next()) => (usize, Option<f32>));
        }
        Value::Decimal(decimal) => has_types! {
            (decimal.scale(), decimal.unscaled_bytes(buffer)) => (u8, &[u8]),
            [Decimal::from_text(b"1"), Decimal::from_unscaled_bytes(&[1], 0_u8)] => [Option<Decimal>; 2],
        },
        Value::Date(date @ Date { year, month, day }) => has_types! {
            (year, month, day, date.days_since_epoch()) => (u16, u8, u8, Option<i32>),
            Date::from_days_since_epoch(0_i64) => Option<Date>,
        },
        Value::DateTime(moment @ DateTime { date, micros }) => has_types! {
            (date, micros, moment.micros_since_epoch()) => (Date, i64, Option<i64>),
            DateTime::from_micros_since_epoch(0_i64) => Option<DateTime>,
        },
        Value::Timestamp(Timestamp { micros }) => has_types!(micros => Option<i64>),
        _ => {}
    }
}
