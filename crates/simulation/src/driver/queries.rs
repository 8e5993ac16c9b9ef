//! Answers the engine's MySQL queries from the model server.
//!
//! The server is a healthy primary with no filters, views or triggers. It purges no binlog, logs
//! no cascades, and the account may read everything.

use std::collections::BTreeSet;
use std::time::Duration;

use rowcast_casting::{Charset, TableName};
use rowcast_decoder::Flavor;
use rowcast_decoder::GtidSet;
use rowcast_engine::mysql::ServerKind;
use rowcast_engine::mysql::{
    ForeignKey, ForeignKeyAction, Listed, LogPosition, ServerFilters, ServerState, Triggers,
};
use rowcast_engine::request::MysqlRequest;

use super::answer::{Outcome, POLL_INTERVAL, answer, succeed};
use super::reads;
use crate::mysql::foreign_keys::ReferentialAction;
use crate::mysql::server::{GtidMode, SERVER_UUID};
use crate::mysql::table::{DATABASE, Table, View};
use crate::network::Fault;
use crate::servers::Servers;

/// `waited` is how long the request has been blocked so far.
pub fn carry_out(
    request: MysqlRequest,
    fault: Option<Fault>,
    waited: Duration,
    servers: &mut Servers,
) -> Outcome<MysqlRequest> {
    use MysqlRequest::*;
    let (server, now) = (&servers.mysql, servers.now);
    let (binlog, view) = (&server.binlog, server.view(server.last_visible(now)));
    let table = |name: &TableName| view.get(name.table.as_str());
    let file = |name: &str| binlog.files.iter().find(|it| it.name == name).expect("it was listed");
    match request {
        Connect(reply) | Execute(_, reply) | CheckIdentity(_, reply) => succeed(reply, (), fault),
        State(reply) => {
            let executed = server.executed(now);
            let state = ServerState {
                kind: ServerKind { flavor: Flavor::Mysql, version: (8, 4, 0) },
                uuid: SERVER_UUID.into(),
                domains: None,
                has_gtids: server.gtid_mode == GtidMode::On,
                file: binlog.files.last().expect("a file is open").name.clone(),
                end: binlog.end(),
                owned: binlog.logged.difference(&executed),
                executed,
                purged: GtidSet::new(),
                folds_names: false,
                now_seconds: (server.start_time + now).as_secs() as u32,
            };
            succeed(reply, state, fault)
        }
        UnmetPrerequisites(_, reply) => succeed(reply, Vec::new(), fault),
        Columns(_, reply) => succeed(reply, Vec::new(), fault),
        Filters { reply, .. } => succeed(reply, ServerFilters::default(), fault),
        IsReplica(reply) | IsStoredFunction(_, reply) | IsDenied(_, reply) => {
            succeed(reply, false, fault)
        }
        ReadsEverything(reply) | ReadsAllOf(_, reply) => succeed(reply, true, fault),
        DomainsAt { reply, .. } => succeed(reply, None, fault),
        LoadingConnection(reply) => succeed(reply, None, fault),
        PreparedXids(reply) => {
            succeed(reply, servers.may_list_xa.then(|| server.prepared_xids(now)), fault)
        }

        LogEnd(reply) => succeed(reply, binlog.end(), fault),
        HasExecuted(set, reply) => match server.shown(now, true).contains_all(&set) {
            false if waited < Duration::from_secs(3) => {
                Outcome::Blocked(HasExecuted(set, reply), POLL_INTERVAL)
            }
            has_executed => succeed(reply, has_executed, fault),
        },
        BinlogFiles(reply) => {
            succeed(reply, binlog.files.iter().map(|file| file.name.clone()).collect(), fault)
        }
        LoggedBefore(name, reply) => succeed(reply, file(&name).previous.clone(), fault),
        StartsAnonymous(name, reply) => {
            let start = LogPosition::new(&name, 0);
            let first = server.transactions.iter().find(|it| it.start.with_offset(0) == start);
            succeed(reply, first.is_some_and(|it| !it.has_gtid), fault)
        }
        NeverLogged(_, reply) => succeed(reply, GtidSet::new(), fault),
        FileCreated { file: name, reply, .. } => succeed(reply, file(&name).created, fault),
        Retention(reply) => succeed(reply, None, fault),

        Tables(reply) => succeed(reply, view.keys().map(|it| full_name(it)).collect(), fault),
        ColumnsByTable(reply) => {
            let columns = |table: &Table| table.columns.iter().map(|it| it.name.clone()).collect();
            let all = view.iter().map(|(name, table)| (full_name(name), columns(table)));
            succeed(reply, all.collect(), fault)
        }
        Describe(name, reply) => match table(&name) {
            Some(table) => succeed(reply, reads::describe(&name, table), fault),
            None => answer(reply, Err(reads::no_such_table(&name))),
        },
        Definitions(names, reply) => {
            let listed = |name| match table(name) {
                Some(table) => Listed::Table(table.create_statement("t").parse().unwrap()),
                None => Listed::Absent,
            };
            succeed(reply, names.iter().map(listed).collect(), fault)
        }
        DatabaseCharsets(reply) => {
            succeed(reply, [(DATABASE.into(), Charset::named("utf8mb4").unwrap())].into(), fault)
        }
        Label(..) => unreachable!("no column has labels"),
        IsView(name, reply) => succeed(reply, table(&name).map(|_| false), fault),
        ViewNames(reply) => succeed(reply, BTreeSet::new(), fault),
        MysqlRequest::Triggers { reply, .. } => succeed(reply, no_triggers(), fault),
        LogsCascades(reply) => succeed(reply, false, fault),
        ForeignKeys(reply) => succeed(reply, foreign_keys(view), fault),
        CollationKeys { .. } => unreachable!("no foreign key has a text column"),

        EstimateRows(name, reply) => {
            succeed(reply, table(&name).map_or(0, |table| table.rows.len() as u64), fault)
        }
        FirstWithRows { tables, reply, .. } => {
            let has_rows = |name: &&_| table(name).is_some_and(|table| !table.rows.is_empty());
            succeed(reply, tables.iter().find(has_rows).cloned(), fault)
        }
        ReadChunk { request, may_store, reply } => match reads::is_ready(&request, servers) {
            true => reads::chunk(&request, reply, fault, servers),
            false => Outcome::Blocked(ReadChunk { request, may_store, reply }, POLL_INTERVAL),
        },
        Scan { request, opening, reply } => {
            match reads::is_ready(&request, servers) && reads::may_open(opening, waited, servers) {
                true => reads::scan(&request, reply, fault, servers),
                false => Outcome::Blocked(Scan { request, opening, reply }, POLL_INTERVAL),
            }
        }
    }
}

fn full_name(table: &str) -> TableName {
    TableName::new(DATABASE, table)
}

fn foreign_keys(view: &View) -> Vec<ForeignKey> {
    let action = |action| match action {
        ReferentialAction::Cascade => Some(ForeignKeyAction::Cascade),
        ReferentialAction::SetNull => Some(ForeignKeyAction::SetNull),
        ReferentialAction::Restrict => None,
    };
    let keys = view.iter().flat_map(|(child, table)| {
        table.foreign_keys.iter().map(|key| ForeignKey {
            name: key.name.clone(),
            child: full_name(child),
            columns: vec![key.column.into()],
            collations: vec![None],
            parent: full_name(key.parent),
            parent_columns: vec!["id".into()],
            on_delete: action(key.on_delete),
            on_update: action(key.on_update),
        })
    });
    keys.filter(|key| key.on_delete.or(key.on_update).is_some()).collect()
}

fn no_triggers() -> Triggers {
    Triggers { found: Vec::new(), are_all: true }
}
