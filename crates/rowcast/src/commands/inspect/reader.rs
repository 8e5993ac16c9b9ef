//! Encodes each row of a transaction as the connector would, and publishes none.

use std::cell::RefCell;

use rowcast_casting::{
    AsyncHandler, Change, Described, Origin, RowImage, Spool, Statement, Table, TableName,
    Transaction, Undescribed,
};
use rowcast_decoder::Event;
use rowcast_engine::binlog::XA_MEMORY_BYTES;
use rowcast_engine::failure::Failure;
use rowcast_engine::halt::Halt;
use rowcast_engine::state::StoredState;
use rowcast_engine::topics::reads;
use rowcast_records::decode::DryRun;
use rowcast_records::encode::{EventOrder, Plan};
use rowcast_records::error::RecordError;

use super::report::{ListedRow, Report};
use super::values;
use crate::commands::describer::Describer;
use crate::compatibility;
use crate::context::Context;

/// What may be printed of a row.
#[derive(Clone, Copy)]
pub struct Shown {
    pub keys: bool,
    pub values: bool,
    /// Whether the connector stands right before the transaction, and so knows what is hidden there.
    pub has_halted: bool,
}

pub struct Inspector<'a> {
    context: &'a Context<'a>,
    stored: &'a StoredState,
    captured: &'a [TableName],
    describer: Describer<'a>,
    shown: Shown,
    /// How many transactions are yet to end. An XA prepare counts as one.
    unread: usize,
    pub report: Report,
}

pub struct InspectedTable {
    table: Table,
    /// `None` if the table has no plan, so that its rows are only counted.
    plan: Option<Plan>,
    dry_run: RefCell<DryRun>,
    max_bytes: usize,
}

impl<'a> Inspector<'a> {
    pub fn new(
        context: &'a Context<'a>,
        stored: &'a StoredState,
        captured: &'a [TableName],
        describer: Describer<'a>,
        shown: Shown,
        unread: usize,
    ) -> Self {
        Self { context, stored, captured, describer, shown, unread, report: Report::default() }
    }

    pub fn has_ended(&self) -> bool {
        self.unread == 0
    }

    /// The rest of the transaction cannot be read.
    pub fn end_with(&mut self, halt: Halt) {
        self.report.faults.push(halt);
        self.unread = 0;
    }

    /// Keeps a halt for the report, and passes any other failure on.
    fn note<T>(&mut self, outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
        match outcome {
            Err(Failure::Halted(halt)) => self.report.faults.push(*halt),
            outcome => return outcome.map(Some),
        }
        Ok(None)
    }

    /// The halt of a change or of a single row, if it has one.
    fn try_rows(
        &self,
        table: &InspectedTable,
        plan: &Plan,
        rows: [Option<&RowImage<'_>>; 2],
    ) -> Result<Option<Halt>, Failure> {
        let mut dry_run = table.dry_run.borrow_mut();
        let written = self.context.with_registry(|| {
            dry_run
                .run(|context| plan.write_change(context, 0, &mut EventOrder::default(), rows))?;
            let overhead = self.context.rules.format.framing_overhead();
            let Some((topic, record)) =
                dry_run.records()?.find(|(_, it)| it.framed_size(overhead) > table.max_bytes)
            else {
                return Ok(());
            };
            let error = RecordError::too_large(
                Some(plan.table()),
                topic,
                record.framed_size(overhead),
                table.max_bytes,
            );
            Err(plan.name_largest_column(error, rows))
        });
        match written.map_err(Failure::from) {
            Err(Failure::Halted(halt)) => Ok(Some(*halt)),
            written => written.map(|()| None),
        }
    }

    /// The columns among `indexes` whose values may be printed.
    ///
    /// Hiding follows renames, and the stored state knows them only at the connector's own position. So
    /// elsewhere a column must also have been published whole, by a connector that has passed the row.
    fn visible(
        &self,
        table: &Table,
        plan: &Plan,
        origin: &Origin<'_>,
        mut indexes: Vec<usize>,
    ) -> Vec<usize> {
        let hides = self.context.rules.hides_columns()
            || self.context.rules.excludes_tables()
            || self.stored.tables.values().any(|it| !it.hidden.is_empty());
        let done = self.stored.checkpoint.as_ref().and_then(|it| it.done());
        let state = self
            .stored
            .tables
            .get(&table.name)
            .filter(|_| done.is_some_and(|it| it.contains(&origin.transaction.id())));
        let was_published = |index: usize| {
            let name = table.columns.get(index).map(|column| &column.name);
            state.zip(name).is_some_and(|(it, name)| {
                it.columns.contains_key(name) && !it.excluded.contains(name)
            })
        };
        indexes.retain(|&index| {
            plan.layout.shows_column(index)
                && (!hides || self.shown.has_halted || was_published(index))
        });
        indexes
    }

    fn list(
        &self,
        table: &Table,
        plan: &Plan,
        origin: &Origin<'_>,
        rows: [Option<&RowImage<'_>>; 2],
    ) -> Vec<(&'static str, String)> {
        let text = |row, indexes: Vec<usize>| {
            values::of(row, table, &indexes, &self.visible(table, plan, origin, indexes.clone()))
        };
        let key = rows.into_iter().flatten().last().filter(|_| self.shown.keys);
        let key = key.map(|row| ("key:", text(row, plan.layout.key_columns())));
        let images = ["before:", "after:"].into_iter().zip(rows).filter(|_| self.shown.values);
        let images = images.filter_map(|(label, row)| {
            Some((label, text(row?, (0..table.columns.len()).collect())))
        });
        key.into_iter().chain(images).collect()
    }
}

impl AsyncHandler for Inspector<'_> {
    type Plan = InspectedTable;
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        let (name, rules) = (TableName::new(database, table), self.context.rules);
        let is_captured =
            rules.captures(&name) && !rules.withholds(&name, self.stored.tables.get(&name));
        self.report.tables.entry(name).or_insert(is_captured.then(Default::default));
        is_captured
    }

    async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Described>, Failure> {
        self.describer.describe_or_halt(unnamed, origin).await
    }

    async fn plan(&mut self, table: &Table) -> Result<InspectedTable, Failure> {
        let (context, state) = (self.context, self.stored.tables.get(&table.name));
        let (mut plan, mut max_bytes) =
            (self.note(context.binlog_plan(table, state).await)?, usize::MAX);
        if let Some(topic) = plan.as_ref().and_then(|plan| plan.route.topic()) {
            let facts = reads::describe(context.io, topic).await?;
            max_bytes = facts.map_or(max_bytes, |facts| facts.max_bytes);
        }
        if let Some(judged) = &plan
            && self.note(compatibility::judge(context, judged, state, self.captured).await)?.is_none()
            // Every row would fail in the same way if no schema can be chosen.
            && context.with_registry(|| judged.schema(rowcast_records::format::Side::Value)).is_err()
        {
            plan = None;
        }
        Ok(InspectedTable { table: table.clone(), plan, dry_run: RefCell::default(), max_bytes })
    }

    async fn change(
        &mut self,
        table: &InspectedTable,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        let rows @ [before, after] = [change.before.as_ref(), change.after.as_ref()];
        let (operation, number) =
            self.report.count(&table.table.name, rows.map(|row| row.is_some()));
        let Some(plan) = &table.plan else { return Ok(()) };
        let fault = self.try_rows(table, plan, rows)?;
        let is_wanted = fault.is_some() || self.shown.keys || self.shown.values;
        if !self.report.has_room_for(fault.is_some()) || !is_wanted {
            return Ok(());
        }
        let fails = |row: Option<&RowImage<'_>>| {
            Ok::<_, Failure>(row.is_some() && self.try_rows(table, plan, [None, row])?.is_some())
        };
        let image = match (fault.is_some() && fails(before)?, fault.is_some() && fails(after)?) {
            (true, false) => "its before image",
            (false, true) => "its after image",
            _ if before.is_some() && after.is_some() => "both images",
            _ => "its image",
        };
        let details = self.list(&table.table, plan, origin, rows);
        let row = ListedRow {
            table: table.table.name.clone(),
            number,
            operation,
            fault: fault.map(|it| (it, image)),
            details,
        };
        self.report.add(row);
        Ok(())
    }

    async fn statement(&mut self, statement: &Statement, _: &Origin<'_>) -> Result<(), Failure> {
        self.describer.follow(statement);
        // The text can hold values.
        self.report.notes.push(match statement.is_dml() {
            true => "It has a write that was logged as SQL text, and so has no rows.",
            false => "It has DDL, or another statement that has no rows.",
        });
        Ok(())
    }

    fn observe(&mut self, _: &Event<'_>) {}

    async fn commit(&mut self, _: &Transaction) -> Result<(), Failure> {
        self.unread = 0;
        Ok(())
    }

    fn prepared(&mut self, _: &Transaction) {
        self.unread -= 1;
        self.report.notes.extend(
            (self.unread == 0)
                .then_some("It prepares an XA transaction, whose rows count only at its commit."),
        );
    }

    fn unknown_xa(&mut self, _: &str, _: bool) -> Result<(), Failure> {
        self.report
            .notes
            .push("It ends an XA transaction, whose rows are in an earlier transaction.");
        Ok(())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        self.context.io.temp_file(XA_MEMORY_BYTES)
    }
}
