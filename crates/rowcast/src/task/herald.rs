//! The records that are no row changes: transactions' ends, schema changes and heartbeats.

use rowcast_casting::sql::{Ddl, Subject};
use rowcast_casting::{Origin, TableName, Transaction};
use rowcast_sink::{Item, Notice, NoticeKind, Notices, Stamp};

use super::output::Output;
use crate::config::Rules;
use crate::failure::Failure;
use crate::ledger::Ledger;

pub struct Herald<'a> {
    rules: &'a Rules,
    notices: Notices,
    stamp: Stamp,
    pub tells_transactions: bool,
    has_begun: bool,
    /// Whether the open transaction has had a statement.
    is_definition: bool,
}

impl<'a> Herald<'a> {
    pub fn new(rules: &'a Rules) -> Result<Self, Failure> {
        Ok(Self {
            notices: Notices::new(&rules.format)?,
            tells_transactions: rules.format.sends(NoticeKind::Begin),
            rules,
            stamp: Stamp::default(),
            has_begun: false,
            is_definition: false,
        })
    }

    fn write(
        &self,
        kind: NoticeKind,
        notice: &Notice,
        output: &mut Output<'_>,
    ) -> Result<(), Failure> {
        Ok(self.notices.write(kind, &mut output.desk(&self.stamp), notice)?)
    }

    pub fn heartbeat(&mut self, output: &mut Output<'_>) -> Result<(), Failure> {
        self.stamp.set_copied("", 0, "false");
        self.write(NoticeKind::Heartbeat, &Notice::default(), output)
    }

    /// Call it before each of a transaction's first changes to a table.
    pub fn begin(
        &mut self,
        transaction: &Transaction,
        output: &mut Output<'_>,
    ) -> Result<(), Failure> {
        if !self.tells_transactions || std::mem::replace(&mut self.has_begun, true) {
            return Ok(());
        }
        self.stamp.set_transaction(transaction, "", 0);
        if output.position.is_split(&transaction.gtid) {
            return Ok(());
        }
        self.write(NoticeKind::Begin, &Notice::default(), output)
    }

    /// `counts` are the events of each table. As in Debezium, DDL alone is no transaction.
    pub fn end<'t>(
        &mut self,
        transaction: &Transaction,
        counts: impl Iterator<Item = (&'t TableName, i64)>,
        output: &mut Output<'_>,
    ) -> Result<(), Failure> {
        if std::mem::take(&mut self.is_definition) && !self.has_begun {
            return Ok(());
        }
        self.begin(transaction, output)?;
        self.has_begun = false;
        let item =
            |(name, count): (&TableName, i64)| Item { kind: "", name: name.to_string(), count };
        let items = counts.filter(|&(_, count)| count > 0).map(item).collect();
        self.write(NoticeKind::End, &Notice { items, ..Notice::default() }, output)
    }

    pub fn statement(
        &mut self,
        ddl: Option<&Ddl>,
        origin: &Origin<'_>,
        (output, ledger): (&mut Output<'_>, &Ledger),
    ) -> Result<(), Failure> {
        self.is_definition = true;
        let Some(Ddl { text, subjects }) = ddl else { return Ok(()) };
        self.stamp.set_statement(origin);
        let mut told = subjects
            .iter()
            .filter(|subject| self.rules.tells_of(subject, |it| ledger.has_captured_in(it)));
        told.try_for_each(|subject| {
            self.write(NoticeKind::SchemaChange, &notice(subject, text), output)
        })
    }
}

fn notice(subject: &Subject, text: &str) -> Notice {
    let quoted = |name: &TableName, quote: &str| {
        let parts = [&name.database, &name.table].map(|it| it.replace(quote, &quote.repeat(2)));
        parts.map(|it| format!("{quote}{it}{quote}")).join(".")
    };
    let (kind, name, statement) = match subject {
        Subject::Database(database) | Subject::Index { session_database: database, .. } => {
            let tables = matches!(subject, Subject::Index { .. }).then(String::new);
            return Notice {
                database: database.clone(),
                tables,
                statement: text.into(),
                items: Vec::new(),
            };
        }
        Subject::Created(name) => ("CREATE", name, text.into()),
        Subject::Altered(name) | Subject::Renamed { to: name, .. } => ("ALTER", name, text.into()),
        // One statement can drop several, and each gets a notice of its own.
        Subject::Dropped(name) => {
            let guard = if text.starts_with("DROP TABLE IF EXISTS") { "IF EXISTS " } else { "" };
            ("DROP", name, format!("DROP TABLE {guard}{}", quoted(name, "`")))
        }
    };
    let items = vec![Item { kind, name: quoted(name, "\""), count: 0 }];
    Notice { database: name.database.clone(), tables: Some(name.table.clone()), statement, items }
}
