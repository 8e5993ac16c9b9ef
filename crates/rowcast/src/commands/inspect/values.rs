//! Prints a row's values as they are stored, also those that cannot be published.

use rowcast_casting::{Column, DateTime, Row, RowImage, Table, Value};

/// A longer text or byte string is cut.
const MAX_LENGTH: usize = 80;

/// The columns at `indexes`, each as `name=value`. Only those that are `visible` show their values.
pub fn of(row: &RowImage<'_>, table: &Table, indexes: &[usize], visible: &[usize]) -> String {
    let cell = |&index: &usize| {
        let column = table.columns.get(index)?;
        let text =
            if visible.contains(&index) { text(row, index, column) } else { "(hidden)".into() };
        Some(format!("{}={text}", column.name))
    };
    Vec::from_iter(indexes.iter().filter_map(cell)).join(", ")
}

fn text(row: &RowImage<'_>, index: usize, column: &Column) -> String {
    let mut raw = column.clone();
    raw.interpreted = false;
    let shown = [column, &raw]
        .into_iter()
        .find_map(|it| row.value(index, it, &mut Vec::new()).ok().map(show));
    shown.unwrap_or("(unreadable)".into())
}

fn show(value: Value<'_>) -> String {
    let rest = |bytes: usize, is_cut: bool| {
        if is_cut { format!("... ({bytes} bytes)") } else { String::new() }
    };
    match value {
        Value::Null => "NULL".into(),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) | Value::Bits(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        Value::Decimal(number) => number.to_string(),
        Value::Text(text) => {
            let start = String::from_iter(text.chars().take(MAX_LENGTH));
            format!("'{start}'{}", rest(text.len(), start.len() < text.len()))
        }
        Value::Bytes(bytes) | Value::Geometry { wkb: bytes, .. } => {
            let start = String::from_iter(
                bytes.iter().take(MAX_LENGTH / 2).map(|byte| format!("{byte:02x}")),
            );
            format!("x'{start}'{}", rest(bytes.len(), bytes.len() > MAX_LENGTH / 2))
        }
        Value::Date(date) => date.to_string(),
        Value::DateTime(time) => format!("{time:.6}"),
        Value::Timestamp(time) => format!(
            "{:.6} UTC",
            time.micros.and_then(DateTime::from_micros_since_epoch).unwrap_or_default()
        ),
        Value::Time(micros) => format!("{micros} microseconds"),
        _ => "(not shown)".into(),
    }
}
