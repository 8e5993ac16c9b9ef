//! Keeps the example of a value's Avro schema equal to the schema that default settings give.

use std::{env, fs};

use rowcast_casting::{Charset, Column, ColumnMeta, Table, TableName};
use rowcast_records::format::Side;
use rowcast_settings::Config;

use crate::context::with_context;

const EXAMPLE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../records/schemas/example-envelope.avsc");

const SETTINGS: &str = "
name=shop
topic.prefix=shop
bootstrap.servers=localhost:9092
database.hostname=localhost
database.user=cdc
schema.registry.url=http://localhost:8081
";

/// With `UPDATE_DOCS=1` it rewrites the example.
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
    let config = Config::from_properties(SETTINGS).unwrap();
    let plan = with_context(&config, async |context| context.binlog_plan(&table, None).await);
    let schema = format!("{:#}\n", plan.unwrap().first_avro_schema(Side::Value).unwrap());
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(EXAMPLE, &schema).unwrap();
    }
    let example = fs::read_to_string(EXAMPLE).unwrap();
    assert_eq!(example, schema, "the example is out of date: run this test with UPDATE_DOCS=1");
}
