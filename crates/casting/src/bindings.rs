//! Table maps and the rows that refer to them.

use rowcast_decoder::{DecodeError, Reader, RowsEvent, TableMapEvent};

use crate::row::{Cell, Cutter};
use crate::{
    AsyncHandler, Change, Fault, LabelIndex, Origin, StreamError, Table, TableName, TableRegistry,
    Undescribed,
};

/// A server whose table cache is too small gives out new ids without end.
const MAX_BOUND: usize = 16_384;

struct Binding<P> {
    definition: Box<[u8]>,
    interest: Interest<P>,
}

/// Which of a table's rows the handler wants.
enum Interest<P> {
    Nothing,
    Captured(Readable<P>),
    /// Only the changes that may hide cascades.
    Watched(Readable<P>),
    WatchedButUnreadable(TableName),
}

struct Readable<P> {
    table: Table,
    cutter: Cutter,
    /// Made at the first rows: a statement also maps tables that it ends up not changing.
    plan: Option<P>,
    /// `None` once `table` is fully described.
    incomplete: Option<Box<Incomplete>>,
    /// The positions of the generated columns. `None` until the handler has described the table.
    generated: Option<Vec<usize>>,
}

struct Incomplete {
    /// The table as its map gives it.
    unnamed: Table,
    /// The labels that are not proved. `None` until the handler has described the table.
    unproved: Option<Vec<LabelIndex>>,
}

impl Incomplete {
    fn of(unnamed: &Table) -> Box<Self> {
        Self { unnamed: unnamed.clone(), unproved: None }.into()
    }
}

impl<P> Readable<P> {
    fn of(map: &TableMapEvent<'_>) -> Result<Self, StreamError> {
        let table = Table::as_logged(&map.table_map()?)?;
        let incomplete = table.needs_definition().then(|| Incomplete::of(&table));
        let cutter = Cutter::new(&table, &table);
        Ok(Self { cutter, table, plan: None, incomplete, generated: None })
    }

    /// For rows that lack columns: whether those may be generated ones. Only a definition can tell
    /// if they are, so the handler is then asked for one.
    fn expect_omissions(&mut self) -> bool {
        let may_omit = self.table.columns.iter().any(|it| it.flavor.may_omit_generated_columns());
        if may_omit && self.generated.is_none() {
            self.incomplete.get_or_insert_with(|| Incomplete::of(&self.table));
        }
        may_omit
    }

    /// The hidden columns after the table's own are generated too.
    fn lacks_only_generated_columns(&self, rows: &RowsEvent<'_>) -> bool {
        let is_generated = |index| self.generated.iter().any(|it| it.contains(&index));
        let is_right = |index| match rows.holds_column(index) {
            Some(is_held) => is_held || index >= self.table.columns.len() || is_generated(index),
            None => false,
        };
        (0..rows.column_count).all(is_right)
    }

    /// Has the handler describe the table, with every label that these rows use. Says whether it did.
    async fn complete<H: AsyncHandler>(
        &mut self,
        rows: &RowsEvent<'_>,
        origin: &Origin<'_>,
        handler: &mut H,
    ) -> Result<bool, H::Error> {
        let (mut asked_for, mut cells) = (Vec::new(), Default::default());
        while let Some(Incomplete { unnamed, unproved }) = self.incomplete.as_deref_mut() {
            let label = match unproved {
                None => None,
                Some(unproved) => {
                    match first_used(unproved, unnamed, &self.cutter, rows, &mut cells) {
                        None => break,
                        label => label,
                    }
                }
            };
            if asked_for.contains(&label) {
                return Err(StreamError::from(Fault::DefinitionUnknown)
                    .in_table(&unnamed.name)
                    .into());
            }
            asked_for.push(label);
            let wanted = Undescribed { table: unnamed, table_id: rows.table_id, label };
            let Some(described) = handler.describe(wanted, origin).await? else { return Ok(false) };
            let is_whole = described.unproved.is_empty();
            self.cutter = Cutter::new(unnamed, &described.table);
            (*unproved, self.table, self.plan) = (Some(described.unproved), described.table, None);
            self.generated = Some(described.generated);
            self.incomplete.take_if(|_| is_whole);
        }
        Ok(true)
    }
}

/// The first of the labels that one of the rows uses. A damaged row is left for the cast to refuse.
fn first_used(
    labels: &[LabelIndex],
    table: &Table,
    cutter: &Cutter,
    rows: &RowsEvent<'_>,
    cells: &mut [Vec<Cell>; 2],
) -> Option<LabelIndex> {
    let mut reader = Reader::new(rows.images);
    while !reader.is_empty() {
        let images = cutter.next_change(rows, &mut reader, cells).ok()?;
        let is_used = |&&LabelIndex { column, label }: &&LabelIndex| {
            let meta = table.columns.get(column).map(|it| it.meta);
            images
                .iter()
                .flatten()
                .any(|row| meta.is_some_and(|it| row.has_label(column, it, label)))
        };
        if let Some(label) = labels.iter().find(is_used) {
            return Some(*label);
        }
    }
    None
}

pub(crate) struct Bindings<P> {
    registry: TableRegistry<Binding<P>>,
    cells: [Vec<Cell>; 2],
}

impl<P> Bindings<P> {
    pub fn new() -> Self {
        Self { registry: TableRegistry::new(), cells: Default::default() }
    }

    pub fn invalidate(&mut self) {
        self.registry.invalidate();
    }

    /// Safe only between transactions, since each statement repeats its maps.
    pub fn shed_excess(&mut self) {
        if self.registry.len() > MAX_BOUND {
            self.invalidate();
        }
    }

    pub fn ignores(&self, rows: &RowsEvent<'_>) -> bool {
        self.registry.resolve(rows.table_id).is_ok_and(|binding| match binding.interest {
            Interest::Nothing => true,
            Interest::Captured(_) => false,
            Interest::Watched(_) | Interest::WatchedButUnreadable(_) => !rows.may_hide_cascades(),
        })
    }

    /// Equal bytes under one id are the same table, even with no names: all DDL gives a new id.
    #[inline]
    pub fn bind<H: AsyncHandler>(
        &mut self,
        map: &TableMapEvent<'_>,
        handler: &mut H,
    ) -> Result<(), StreamError> {
        if self.registry.resolve(map.table_id).is_ok_and(|old| *old.definition == *map.definition) {
            return Ok(());
        }
        let (database, name) = map.names()?;
        let interest = if handler.captures(database, name) {
            Interest::Captured(Readable::of(map)?)
        } else if handler.watches(database, name) {
            let unreadable = |_| Interest::WatchedButUnreadable(TableName::new(database, name));
            Readable::of(map).map_or_else(unreadable, Interest::Watched)
        } else {
            Interest::Nothing
        };
        self.registry.put(map.table_id, Binding { definition: map.definition.into(), interest });
        Ok(())
    }

    /// Hands over each row that is wanted, counting them in `origin`.
    #[inline]
    pub async fn deliver<H: AsyncHandler<Plan = P>>(
        &mut self,
        rows: &RowsEvent<'_>,
        origin: &mut Origin<'_>,
        handler: &mut H,
    ) -> Result<(), H::Error> {
        // A statement that changed no row can end in an empty event, under an id of no table.
        // But a minimal image of a row of defaults is empty too, and that must not pass unseen.
        if rows.images.is_empty()
            && (rows.has_full_images || self.registry.resolve(rows.table_id).is_err())
        {
            return Ok(());
        }
        let binding = self.registry.resolve_mut(rows.table_id).map_err(StreamError::from)?;
        let may_hide_cascades = rows.may_hide_cascades();
        let (readable, is_captured) = match &mut binding.interest {
            Interest::Captured(readable) => (readable, true),
            Interest::Nothing => return Ok(()),
            _ if !may_hide_cascades => return Ok(()),
            Interest::Watched(readable) => (readable, false),
            Interest::WatchedButUnreadable(name) => {
                handler.unreadable_changes(name);
                return Ok(());
            }
        };
        let in_table = |fault: Fault, table: &Table| StreamError::from(fault).in_table(&table.name);
        if rows.column_count != readable.cutter.column_count() {
            return Err(
                in_table(DecodeError::Invalid("column count").into(), &readable.table).into()
            );
        }
        let may_be_whole = rows.has_full_images || readable.expect_omissions();
        let is_described = !may_be_whole
            || readable.incomplete.is_none()
            || Box::pin(readable.complete(rows, origin, handler)).await?;
        let is_whole =
            rows.has_full_images || may_be_whole && readable.lacks_only_generated_columns(rows);
        if is_described && !is_whole && is_captured {
            return Err(in_table(Fault::PartialRowImage, &readable.table).into());
        } else if !is_described || !is_whole {
            if may_hide_cascades {
                handler.unreadable_changes(&readable.table.name);
            }
            return Ok(());
        }
        let Readable { table, cutter, plan, .. } = readable;
        let plan = match plan {
            Some(plan) => plan,
            None => plan.insert(Box::pin(handler.plan(table)).await?),
        };
        let mut reader = Reader::new(rows.images);
        while !reader.is_empty() {
            let images = cutter.next_change(rows, &mut reader, &mut self.cells);
            let [before, after] = images.map_err(|error| in_table(error.into(), table))?;
            handler.change(plan, origin, Change { before, after, may_hide_cascades }).await?;
            origin.row = origin.row.wrapping_add(1);
        }
        Ok(())
    }
}
