//! A table's definition, from its names on. A second part is cast as a value of each column.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, cast, cast_string};
use rowcast_decoder::{Body, Event};
use rowcast_fuzz::{check_definition, check_value, parts, table_map};

fuzz_target!(|input: &[u8]| {
    let mut parts = parts(input);
    let event = table_map(parts.next().unwrap());
    let Body::TableMap(event) = Event::parse(&event).unwrap().body else { unreachable!() };
    let names = event.names();
    let Ok(map) = event.table_map() else { return };
    assert_eq!(names, Ok((map.database, map.table)));
    let Ok(table) = Table::from_map(&map) else { return };
    assert_eq!(table.columns.len(), map.column_types.len());
    assert!(table.key.iter().all(|&index| index < table.columns.len()));

    let (stored, mut scratch) = (parts.next().unwrap_or_default(), Vec::new());
    for column in &table.columns {
        check_definition(&Definition::of(column));
        check_value(cast(column, stored, &mut scratch).map(|(value, _)| value));
        check_value(cast_string(column, stored, &mut scratch));
    }
});
