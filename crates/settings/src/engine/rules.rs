//! Reads the settings that decide which changes are published.

use std::sync::Arc;

use rowcast_engine::settings::{Filter, Rules};
use rowcast_records::format::Format;

use super::columns;
use crate::declarations::connector::*;
use crate::values::Values;

pub fn read(values: &mut Values, format: Format) -> Option<Rules> {
    let sources = values.filter(GTID_SOURCE_INCLUDE, GTID_SOURCE_EXCLUDE);
    Some(Rules {
        format: Arc::new(format),
        columns: columns::read(values)?,
        sources: if values.is_on(GTID_SOURCE_FILTER) { sources } else { Filter::default() },
        accepts_server_filters: values.is_on(ACCEPT_SERVER_FILTERS),
        includes_query: values.is_on(INCLUDE_QUERY),
        databases: values.filter(DATABASE_INCLUDE, DATABASE_EXCLUDE),
        tables: values.filter(TABLE_INCLUDE, TABLE_EXCLUDE),
        table_include_text: values.text(TABLE_INCLUDE).into(),
        released: values.list(HIDING_RELEASE),
        allows_unmatched: values.is_on(HIDING_ALLOW_UNMATCHED),
        ignores_built_in: values.is_on(IGNORE_BUILT_IN),
        ignores_shadow_tables: values.is_on(IGNORE_SHADOW_TABLES),
        ignored_statements: values.list(IGNORE_STATEMENTS),
        accepted_keys: values.list(ACCEPT_KEY_CHANGES),
        signal_table: values.given(SIGNAL_TABLE).map(String::from),
        limits_ddl_to_tables: values.is_on(DDL_OF_CAPTURED_TABLES),
        limits_ddl_to_databases: values.is_on(DDL_OF_CAPTURED_DATABASES),
    })
}
