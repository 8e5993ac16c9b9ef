//! The table `d.t`, and what a configuration makes of it.

use rowcast_casting::{Charset, Column, ColumnMeta, Table, TableName};
use rowcast_engine::settings::Rules;
use rowcast_engine::state::Hidden;
use rowcast_records::encode::Plan;
use rowcast_records::format::Format;
use rowcast_records::schema::KeyHint;

use crate::Config;

pub fn name() -> TableName {
    TableName::new("d", "t")
}

/// `d.t (id BIGINT PRIMARY KEY, a VARCHAR, b VARCHAR)`
pub fn table() -> Table {
    let utf8 = Charset::named("utf8mb4").unwrap();
    let text = |name| Column::new(name, ColumnMeta::VarChar { max_bytes: 40 }, utf8);
    let id = Column::new("id", ColumnMeta::Integer { bytes: 8 }, Charset::binary());
    Table::new(name(), vec![id, text("a"), text("b")], vec![0])
}

pub fn plan(config: &Config) -> Plan {
    let layout = rules(config).layout(&table(), &Hidden::default(), None, &[]).unwrap();
    Plan::new(layout, &rules(config).format, KeyHint::default()).unwrap()
}

pub fn rules(config: &Config) -> &Rules {
    &config.engine.rules
}

pub fn format(config: &Config) -> &Format {
    &rules(config).format
}

pub fn has_topic(config: &Config, topic: &str) -> bool {
    format(config).route(&name()).topic() == Some(topic)
}
