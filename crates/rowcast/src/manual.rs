//! Keeps the manual and the examples equal to the code that they describe.

use std::{env, fs};

use rowcast_casting::{Charset, Column, ColumnMeta, Table, TableName};
use rowcast_sink::Side;

use crate::config::Config;
use crate::planning;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Expects the page to end in a table of `rows` under `head`.
pub fn assert_ends_with(page: &str, head: &str, rows: &str) {
    assert_file(&format!("docs/{page}"), |text| {
        [text.split_once(head).unwrap().0, head, rows].concat()
    });
}

/// Expects the file to be what `rewrite` makes of it. With `UPDATE_DOCS=1` it makes it so.
fn assert_file(file: &str, rewrite: impl Fn(&str) -> String) {
    let path = format!("{ROOT}/{file}");
    let text = fs::read_to_string(&path).unwrap();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, rewrite(&text)).unwrap();
    } else {
        assert_eq!(text, rewrite(&text), "{file} is out of date: run this test with UPDATE_DOCS=1");
    }
}

#[test]
fn the_example_connectors_load() {
    for entry in fs::read_dir(format!("{ROOT}/deploy/connectors")).unwrap() {
        let text = fs::read_to_string(entry.as_ref().unwrap().path()).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text.replace("MYSQL_PASSWORD", "CARGO_PKG_NAME")).unwrap();
        assert_eq!(
            Config::load(file.path(), None).unwrap().mysql.password.0,
            "rowcast",
            "{entry:?}"
        );
    }
}

#[test]
fn the_example_envelope_is_what_a_table_gets() {
    let text = Charset::named("utf8mb4").unwrap();
    let mut columns = vec![
        Column::new("id", ColumnMeta::Integer { bytes: 8 }, Charset::binary()),
        Column::new("customer", ColumnMeta::VarChar { max_bytes: 160 }, text),
        Column::new("total", ColumnMeta::Decimal { precision: 12, scale: 2 }, Charset::binary()),
        Column::new("placed", ColumnMeta::DateTime { digits: 6 }, Charset::binary()),
    ];
    columns[1].nullable = true;
    let table = Table::new(TableName::new("shop", "orders"), columns, vec![0]);
    let config = Config::for_tests("topic.prefix=shop");
    let schema =
        planning::plan(&config, &table, None, None).unwrap().first_avro_schema(Side::Value);
    assert_file("schemas/example-envelope.avsc", |_| format!("{:#}\n", schema.as_ref().unwrap()));
}
