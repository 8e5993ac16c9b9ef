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
    /// `None` once `table` has all that a full table map would give.
    incomplete: Option<Box<Incomplete>>,
}

struct Incomplete {
    /// The table as its minimal map gives it.
    unnamed: Table,
    /// The labels that are not proved. `None` until the handler has described the table.
    unproved: Option<Vec<LabelIndex>>,
}

impl<P> Readable<P> {
    fn of(map: &TableMapEvent<'_>) -> Result<Self, StreamError> {
        let map = map.table_map()?;
        let is_minimal = map.optional.column_names.is_empty();
        let table =
            if is_minimal { Table::from_minimal_map(&map)? } else { Table::from_map(&map)? };
        let incomplete =
            is_minimal.then(|| Incomplete { unnamed: table.clone(), unproved: None }.into());
        Ok(Self { cutter: Cutter::new(&table), table, plan: None, incomplete })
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
            (*unproved, self.table, self.plan) = (Some(described.unproved), described.table, None);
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
        let readable = match &mut binding.interest {
            Interest::Captured(readable) => readable,
            Interest::Nothing => return Ok(()),
            _ if !may_hide_cascades => return Ok(()),
            Interest::Watched(readable) if rows.has_full_images => readable,
            Interest::Watched(Readable { table: Table { name, .. }, .. })
            | Interest::WatchedButUnreadable(name) => {
                handler.unreadable_changes(name);
                return Ok(());
            }
        };
        let in_table = |fault: Fault, table: &Table| StreamError::from(fault).in_table(&table.name);
        if rows.column_count != readable.table.columns.len() {
            return Err(
                in_table(DecodeError::Invalid("column count").into(), &readable.table).into()
            );
        }
        if !rows.has_full_images {
            return Err(in_table(Fault::PartialRowImage, &readable.table).into());
        }
        if readable.incomplete.is_some()
            && !Box::pin(readable.complete(rows, origin, handler)).await?
        {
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
