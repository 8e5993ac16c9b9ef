//! Table maps and the rows that refer to them.

use rowcast_decoder::{DecodeError, Reader, RowsEvent, RowsKind, TableMapEvent};

use crate::row::{Cell, Cutter};
use crate::{AsyncHandler, Change, Fault, Origin, RowImage, StreamError, Table, TableRegistry};

/// A server whose table cache is too small gives out new ids without end.
const MAX_BOUND: usize = 16_384;

struct Binding<P> {
    definition: Box<[u8]>,
    captured: Option<Captured<P>>,
}

struct Captured<P> {
    table: Table,
    cutter: Cutter,
    /// Made at the first rows: a statement also maps tables that it ends up not changing.
    plan: Option<P>,
}

pub(crate) struct Bindings<P> {
    registry: TableRegistry<Binding<P>>,
    before: Vec<Cell>,
    after: Vec<Cell>,
}

impl<P> Bindings<P> {
    pub fn new() -> Self {
        Self { registry: TableRegistry::new(), before: Vec::new(), after: Vec::new() }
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

    pub fn is_uncaptured(&self, table_id: u64) -> bool {
        self.registry.resolve(table_id).is_ok_and(|binding| binding.captured.is_none())
    }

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
        let captured = if handler.captures(database, name) {
            let table = Table::from_map(&map.table_map()?)?;
            Some(Captured { cutter: Cutter::new(&table), table, plan: None })
        } else {
            None
        };
        self.registry.put(map.table_id, Binding { definition: map.definition.into(), captured });
        Ok(())
    }

    /// Hands over each row of a captured table, counting them in `origin`.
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
        let Some(Captured { table, cutter, plan }) = &mut binding.captured else { return Ok(()) };
        let in_table = |fault: Fault| StreamError::from(fault).in_table(&table.name);
        if rows.column_count != table.columns.len() {
            return Err(in_table(DecodeError::Invalid("column count").into()).into());
        }
        if !rows.has_full_images {
            return Err(in_table(Fault::PartialRowImage).into());
        }
        let plan = match plan {
            Some(plan) => plan,
            None => plan.insert(Box::pin(handler.plan(table)).await?),
        };
        let (bytes, total) = (rows.images, rows.images.len());
        let mut reader = Reader::new(bytes);
        let (has_before, has_after) =
            (rows.kind != RowsKind::Insert, rows.kind != RowsKind::Delete);
        while !reader.is_empty() {
            let mut cut = || {
                if has_before {
                    cutter.cut(total, &mut reader, &mut self.before)?;
                }
                match rows.kind {
                    RowsKind::Delete => Ok(()),
                    RowsKind::PartialUpdate => {
                        cutter.cut_partial(total, &mut reader, &mut self.after)
                    }
                    _ => cutter.cut(total, &mut reader, &mut self.after),
                }
            };
            cut().map_err(|error| in_table(error.into()))?;
            let change = Change {
                before: has_before.then_some(RowImage { bytes, cells: &self.before, earlier: &[] }),
                after: has_after.then_some(RowImage {
                    bytes,
                    cells: &self.after,
                    earlier: &self.before,
                }),
            };
            handler.change(plan, origin, change).await?;
            origin.row = origin.row.wrapping_add(1);
        }
        Ok(())
    }
}
