//! What the targets share: a way to cut one input into parts, events built around those parts,
//! and a handler that casts every value.

use std::hint::black_box;

use rowcast_casting::sql::Definition;
use rowcast_casting::{
    Assembler, Change, Column, Decimal, Definitions, Fault, Handler, Origin, Row, Statement,
    StreamError, Table, Transaction, Value,
};
use rowcast_decoder::Event;

/// Parts have no length in front, so a mutation that resizes one leaves the others whole.
/// `seeds.py` writes the same bytes.
const SEPARATOR: &[u8] = b"\xf5CUT";

pub const WRITE_ROWS: u8 = 30;
pub const PARTIAL_UPDATE_ROWS: u8 = 39;

/// The parts of an input. There is always at least one.
pub fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    std::iter::from_fn(move || {
        let all = rest.take()?;
        let Some(at) = find_separator(all) else { return Some(all) };
        rest = Some(&all[at + SEPARATOR.len()..]);
        Some(&all[..at])
    })
}

fn find_separator(bytes: &[u8]) -> Option<usize> {
    bytes.windows(SEPARATOR.len()).position(|window| window == SEPARATOR)
}

/// An event with no checksum.
fn event(event_type: u8, body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    let size = 19 + body.len() as u32;
    [&[0; 4][..], &[event_type], &[0; 4], &size.to_le_bytes(), &[0; 6], &body].concat()
}

/// The table map that binds `definition` to the id 0.
pub fn table_map(definition: &[u8]) -> Vec<u8> {
    event(19, &[&[0; 8], definition])
}

/// Runs a transaction of one rows event. `rows` is that event from its column count on.
pub fn transact<H: Handler<Error = StreamError>>(
    definition: &[u8],
    rows_type: u8,
    rows: &[u8],
    handler: &mut H,
) -> Result<(), StreamError> {
    let gtid = event(33, &[&[0; 17], &1u64.to_le_bytes(), &[0; 17]]);
    let begin = event(2, &[&[0; 14], b"BEGIN"]);
    let rows = event(rows_type, &[&[0; 8], &[2, 0], rows]);
    let mut assembler = Assembler::new();
    [gtid, begin, table_map(definition), rows, event(16, &[])]
        .iter()
        .try_for_each(|bytes| assembler.push(&Event::parse(bytes)?, handler))
}

/// Casts every column of every image, both interpreted and not, and goes on after a refusal.
pub struct CastAll {
    scratch: Vec<u8>,
    definitions: Definitions,
}

impl Default for CastAll {
    fn default() -> Self {
        Self { scratch: Vec::new(), definitions: Definitions::new(false) }
    }
}

impl Handler for CastAll {
    type Plan = Vec<(usize, Column)>;
    type Error = StreamError;

    fn captures(&mut self, _: &str, table: &str) -> bool {
        table != "b"
    }

    fn accepts_anonymous(&mut self) -> bool {
        true
    }

    fn describe(&mut self, unnamed: &Table) -> Result<Table, StreamError> {
        let defined = self.definitions.get(&unnamed.name).and_then(|it| it.describe(unnamed).ok());
        Ok(defined.unwrap_or_else(|| unnamed.clone()))
    }

    fn plan(&mut self, table: &Table) -> Result<Self::Plan, StreamError> {
        let both_ways = |(index, column): (usize, &Column)| {
            let mut other = column.clone();
            other.interpreted ^= true;
            [(index, column.clone()), (index, other)]
        };
        Ok(table.columns.iter().enumerate().flat_map(both_ways).collect())
    }

    fn change(&mut self, plan: &Self::Plan, _: &Origin, change: Change) -> Result<(), StreamError> {
        for row in [change.before, change.after].iter().flatten() {
            for (index, column) in plan {
                check_value(row.value(*index, column, &mut self.scratch));
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), StreamError> {
        black_box(statement.is_dml());
        self.definitions.apply(statement);
        Ok(())
    }

    fn commit(&mut self, transaction: &Transaction) -> Result<(), StreamError> {
        assert_eq!(transaction.id().to_string().parse().ok(), Some(transaction.id()));
        Ok(())
    }
}

/// Converts a value as a sink would, and checks that each conversion can be undone.
pub fn check_value(value: Result<Value<'_>, Fault>) {
    match value {
        Ok(Value::Decimal(number)) => {
            assert_eq!(Decimal::from_text(number.to_string().as_bytes()), Some(number));
            let mut buffer = [0; 40];
            let bytes = number.unscaled_bytes(&mut buffer);
            // Two's complement has no negative zero.
            if bytes != [0] {
                assert_eq!(Decimal::from_unscaled_bytes(bytes, number.scale()), Some(number));
            }
        }
        Ok(Value::Date(date)) => {
            if let Some(days) = date.days_since_epoch() {
                assert_eq!(rowcast_casting::Date::from_days_since_epoch(days.into()), Some(date));
            }
        }
        Ok(Value::DateTime(moment)) => {
            assert_eq!(moment.to_string().len(), "0000-00-00 00:00:00.000000".len());
            if let Some(micros) = moment.micros_since_epoch() {
                let back = rowcast_casting::DateTime::from_micros_since_epoch(micros);
                assert_eq!(back, Some(moment));
            }
        }
        Ok(Value::Vector(vector)) => drop(black_box(vector.elements().last())),
        other => drop(black_box(other)),
    }
}

/// A definition is stored as text, which must read back as the same type.
pub fn check_definition(definition: &Definition) {
    let back = Definition::parse(&definition.to_string());
    assert_eq!((back.shape(), back.is_nullable()), (definition.shape(), definition.is_nullable()));
}
