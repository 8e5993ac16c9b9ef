//! Decides which records a table's change gives, and writes them.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rowcast_casting::{Row, RowImage, TableName};
use serde_json::Value as Json;

use super::compile;
use super::context::EncodeContext;
use super::encoder::{LazyEncoding, RecordEncoder, TemplateProvider, Transformed};
use super::event::{EventData, EventOrder};
use super::program::{Inputs, Program};
use super::published_row::PublishedRow;
use super::source_info::SourceInfo;
use super::stale_key::{self, StaleKey};
use crate::buffer::RecordBuffer;
use crate::error::{RecordError, UnfitKind};
use crate::format::{Converter, Format, Side};
use crate::schema::choice::{SchemaChoice, SchemaChooser};
use crate::schema::envelope::{self, RecordKind};
use crate::schema::lookup::SchemaLookup;
use crate::schema::{KeyHint, KnownSchema, KnownSchemas, Layout, SchemaVersion};
use crate::template::node::Node;
use crate::template::record::RecordTemplate;
use crate::template::source::Image;
use crate::topic::TopicUse;
use crate::transform::Route;

/// The buffers for comparing rows give back any memory beyond this.
const KEPT_CAPACITY: usize = 1 << 16;

/// Writes the records of one definition of a table.
///
/// Every method that writes may fail with a need, and adds nothing to the buffer when it fails.
pub struct Plan {
    pub layout: Layout,
    pub route: Route,
    /// What the keys mean on the topic that new rows go to.
    pub topic_use: TopicUse,
    pub(super) encoder: RecordEncoder,
    /// One for each [`RecordKind`].
    encodings: [LazyEncoding; RecordKind::COUNT],
    /// The same for derived changes, which most tables never have.
    derived_encodings: OnceCell<Box<[LazyEncoding; RecordKind::COUNT]>>,
    /// One for each [`ColumnSet`]. It writes bytes that are equal if the columns' values are.
    identities: [OnceCell<Program>; 3],
    /// Reused memory for the output of `identities`.
    compared: RefCell<[Vec<u8>; 2]>,
    /// The schemas of the records that [`Plan::compare`] has been given.
    pub(crate) compared_schemas: RefCell<SchemaLookup>,
}

/// The schema of the keys or the values of a table's new rows.
pub struct Schema {
    /// An Avro schema, or a Connect schema under any other converter.
    pub text: Json,
    pub subject: Option<String>,
    /// With Avro, the registry's id, or `None` if the schema is not registered yet. With another
    /// converter, a hash of the bytes that are the same in every record.
    pub id: Option<u32>,
    /// Whether its subject has versions, and none of them fits.
    pub is_change: bool,
    /// The columns whose types differ from those in earlier versions, each with both types.
    pub retyped: Vec<String>,
}

/// A key or a value as its converter will write it.
pub(crate) struct Fitted {
    pub node: Node,
    /// The schema that was chosen, if the converter is Avro.
    pub choice: Option<Rc<SchemaChoice>>,
}

/// A change that the binlog lacks, and that was found by comparing a row with its last record.
pub enum DerivedChange<'a, R> {
    Create(&'a R),
    Update(&'a PublishedRow<'a>, &'a R),
    KeyChange(&'a PublishedRow<'a>, &'a R),
    Delete(&'a PublishedRow<'a>),
}

const DELETE: [RecordKind; 2] = [RecordKind::Delete, RecordKind::Tombstone];
const KEY_CHANGE: [RecordKind; 3] =
    [RecordKind::KeyChangeDelete, RecordKind::KeyChangeTombstone, RecordKind::KeyChangeCreate];

/// The columns by which two rows are compared.
#[derive(Clone, Copy)]
enum ColumnSet {
    /// The records' key, before any transform.
    Key,
    /// The table's own key.
    Primary,
    /// The records' value, before any transform.
    Value,
}

/// Supplies the template of one kind of a plan's records.
struct RowTemplate<'a> {
    plan: &'a Plan,
    kind: RecordKind,
    is_derived: bool,
}

impl TemplateProvider for RowTemplate<'_> {
    fn template(&self) -> Result<RecordTemplate, RecordError> {
        let mut template = envelope::template(self.kind, &self.plan.layout, self.plan.format())?;
        // A derived change comes after its transaction's end, whose counts do not include it.
        let block = template.value.as_mut().and_then(|value| value.field_mut("transaction"));
        block.into_iter().for_each(|block| block.is_null |= self.is_derived);
        Ok(template)
    }

    fn after_transforms(&self, template: &mut RecordTemplate) -> Result<(), RecordError> {
        if self.kind == RecordKind::KeyOfRead {
            (template.value, template.headers) = Default::default();
        }
        if !self.kind.is_for_stale_key() {
            return Ok(());
        }
        stale_key::repeat_key(template, self.kind != RecordKind::KeylessStaleDelete);
        // The fields around the repeated row must be written as the chosen schema has them. If no
        // schema can be chosen, the key is deleted without its last row.
        let has_last_row =
            matches!(self.kind, RecordKind::StaleDelete | RecordKind::KeylessStaleDelete)
                && !stale_key::has_both_rows_in_one_struct(&template.value)
                && match self.plan.encoder.fit(template, Side::Value) {
                    Ok(_) => true,
                    Err(RecordError::Unfit(_) | RecordError::Unavailable(_)) => false,
                    Err(error) => return Err(error),
                };
        stale_key::replace_row(&mut template.value, has_last_row);
        Ok(())
    }

    fn is_skipped_if_compacted(&self) -> bool {
        self.kind == RecordKind::Truncate
    }
}

impl Plan {
    /// Fails if a transform cannot take the table's new rows. It raises no need.
    pub fn new(layout: Layout, format: &Arc<Format>, hint: KeyHint) -> Result<Self, RecordError> {
        let route = format.route(&layout.table).to_version(layout.topic_version);
        let is_routed = !matches!(route, Route::Own(_));
        let chooser = SchemaChooser::new(
            Some(layout.table.clone()),
            hint,
            format.modes.is_debezium,
            is_routed,
        );
        let primary = layout.primary.iter().map(|field| field.index).collect();
        let topic_version = layout.topic_version;
        let mut plan = Self {
            layout,
            route,
            topic_use: TopicUse::Events,
            encoder: RecordEncoder { format: format.clone(), chooser, primary, topic_version },
            encodings: Default::default(),
            derived_encodings: OnceCell::new(),
            identities: Default::default(),
            compared: RefCell::default(),
            compared_schemas: RefCell::default(),
        };
        if let Some(template) = plan.template(RecordKind::Create)? {
            plan.topic_use = plan.encoder.topic_use(&template);
        }
        Ok(plan)
    }

    pub fn table(&self) -> &TableName {
        &self.layout.table
    }

    /// Whether the table has a key of its own, whatever key its records have.
    pub fn is_keyed(&self) -> bool {
        !self.layout.primary.is_empty()
    }

    pub(crate) fn format(&self) -> &Format {
        &self.encoder.format
    }

    /// The template after the transforms. Returns `None` if they drop it, or if its topic depends
    /// on the row.
    pub(crate) fn template(&self, kind: RecordKind) -> Result<Option<RecordTemplate>, RecordError> {
        Ok(
            match self
                .encoder
                .transform(&RowTemplate { plan: self, kind, is_derived: false }, &[])?
            {
                Transformed::Template(template) => Some(*template),
                Transformed::Dropped | Transformed::RoutedBy(_) => None,
            },
        )
    }

    /// The key or the value of a new row's record, as its converter will write it.
    pub(crate) fn fitted(&self, side: Side) -> Result<Option<Fitted>, RecordError> {
        let Some(mut template) = self.template(RecordKind::Create)? else { return Ok(None) };
        let choice = self.encoder.fit(&mut template, side)?;
        Ok(template.side(side).take().map(|node| Fitted { node, choice }))
    }

    /// The schema of new rows' keys or values, or `None` if their records have no such side.
    /// It may need to read the registry, but it registers nothing.
    pub fn schema(&self, side: Side) -> Result<Option<Schema>, RecordError> {
        let Some(Fitted { node, choice }) = self.fitted(side)? else { return Ok(None) };
        let Some(choice) = choice else {
            let program = self.encoder.compile_part(&node, side, SchemaChoice::UNREGISTERED_ID)?;
            return Ok(Some(Schema {
                text: node.to_connect(),
                subject: None,
                id: program.map(|program| program.constant_hash()),
                is_change: false,
                retyped: Vec::new(),
            }));
        };
        Ok(Some(Schema {
            text: serde_json::from_str(&choice.text)
                .map_err(|_| RecordError::Internal("a chosen schema is not JSON"))?,
            subject: Some(choice.subject.clone()),
            id: choice.id.get(),
            is_change: choice.is_change,
            retyped: choice.retyped.clone(),
        }))
    }

    /// Lets the plan use these schemas without asking the registry. The caller vouches that the
    /// registry still has them.
    pub fn assume_schemas(&mut self, known: KnownSchemas) {
        self.encoder.chooser.known = known;
    }

    /// The Avro schemas of new rows, or `None` unless all of them are registered. With `registers`
    /// it registers those that are new.
    pub fn known_schemas(&self, registers: bool) -> Result<Option<KnownSchemas>, RecordError> {
        let mut known = KnownSchemas::new();
        for side in [Side::Key, Side::Value] {
            let Converter::Avro(options) = self.format().converter(side) else { continue };
            let Some(Fitted { node, choice: Some(choice) }) = self.fitted(side)? else { continue };
            let id = match choice.id.get() {
                Some(id) => id,
                None if registers => self.encoder.chooser.register(&choice, options)?,
                None => return Ok(None),
            };
            known.insert(choice.subject.clone(), KnownSchema::new(id, &node.to_avro().to_string()));
        }
        Ok(Some(known))
    }

    /// `None` unless new rows' values have an Avro schema that is registered.
    pub fn value_version(&self) -> Result<Option<SchemaVersion>, RecordError> {
        let choice = self.fitted(Side::Value)?.and_then(|fitted| fitted.choice);
        Ok(choice.and_then(|it| Some(SchemaVersion { id: it.id.get()?, version: it.version })))
    }

    /// The Avro schema that a subject with no versions would get. It does not need the registry.
    pub fn first_avro_schema(&self, side: Side) -> Option<Json> {
        let Converter::Avro(options) = self.format().converter(side) else { return None };
        // `new` has built this same template, so building it cannot fail here.
        let mut node = self.template(RecordKind::Create).ok()??.side(side).take()?;
        node.apply_avro_options(options);
        node.make_names_legal();
        Some(node.to_avro())
    }

    /// Raises the needs of a new row's record ahead of the first row: its topic and its schemas.
    pub fn prepare(&self) -> Result<(), RecordError> {
        let kind = RecordKind::Create;
        self.encoder.prepare(
            encoding_of(&self.encodings, kind)?,
            &RowTemplate { plan: self, kind, is_derived: false },
        )
    }

    #[inline]
    fn write<R: Row>(
        &self,
        kind: RecordKind,
        buffer: &mut RecordBuffer,
        inputs: &Inputs<'_, R>,
    ) -> Result<(), RecordError> {
        self.encoder
            .write(
                encoding_of(&self.encodings, kind)?,
                &RowTemplate { plan: self, kind, is_derived: false },
                inputs,
                buffer,
            )
            .map_err(|error| self.name_largest_column(error, inputs.rows))
    }

    /// Says which column has made a record too large, and leaves any other error as it is.
    #[cold]
    pub fn name_largest_column<R: Row>(
        &self,
        mut error: RecordError,
        rows: [Option<&R>; 2],
    ) -> RecordError {
        if let RecordError::Unfit(unfit) = &mut error
            && unfit.kind == UnfitKind::RecordTooLarge
            && let Some((column, bytes)) = self.layout.largest_column(rows)
        {
            unfit.cause += &format!(". Its largest column has {bytes} bytes");
            unfit.column = Some(column.into());
        }
        error
    }

    /// Adds the records of one change to the buffer, and counts its events in `order`.
    ///
    /// `row` is the change's index in its rows event. `rows` are the old row and the new row.
    #[inline]
    pub fn write_change<R: Row>(
        &self,
        context: &mut EncodeContext<'_>,
        row: u32,
        order: &mut EventOrder,
        rows: [Option<&R>; 2],
    ) -> Result<(), RecordError> {
        let mut event = EventData { row, order: *order, ..EventData::new(context.source) };
        context.buffer.all_or_nothing(|buffer| {
            for &kind in self.kinds(buffer, rows)? {
                if kind.is_event() {
                    event.order.total += 1;
                    event.order.table += 1;
                } else if !self.has_tombstones() {
                    continue;
                }
                self.write(kind, buffer, &Inputs::new(rows, event))?;
            }
            *order = event.order;
            Ok(())
        })
    }

    /// Adds the records of a derived change. `row` is the index of the change that caused it.
    pub fn write_derived<R: Row>(
        &self,
        context: &mut EncodeContext<'_>,
        row: u32,
        change: &DerivedChange<'_, R>,
    ) -> Result<(), RecordError> {
        let (operation, kinds, published, new): (_, &[_], _, _) = match *change {
            DerivedChange::Create(new) => ('c', &[RecordKind::Create], None, Some(new)),
            DerivedChange::Update(old, new) => ('u', &[RecordKind::Update], Some(old), Some(new)),
            DerivedChange::KeyChange(old, new) => ('u', &KEY_CHANGE, Some(old), Some(new)),
            DerivedChange::Delete(old) => ('d', &DELETE, Some(old), None),
        };
        let event = EventData { row, ..EventData::new(context.source) };
        let inputs = Inputs { published, ..Inputs::new([None, new], event) };
        let encodings = self.derived_encodings.get_or_init(Box::default);
        let is_written = |kind: &&RecordKind| {
            !self.format().skips(operation) && (kind.is_event() || self.has_tombstones())
        };
        context.buffer.all_or_nothing(|buffer| {
            kinds.iter().filter(is_written).try_for_each(|&kind| {
                let template = RowTemplate { plan: self, kind, is_derived: true };
                self.encoder.write(encoding_of(encodings, kind)?, &template, &inputs, buffer)
            })
        })
    }

    /// How many events a change counts as in its transaction. It adds no record to the buffer.
    pub fn events<R: Row>(
        &self,
        buffer: &mut RecordBuffer,
        rows: [Option<&R>; 2],
    ) -> Result<i64, RecordError> {
        Ok(self.kinds(buffer, rows)?.iter().filter(|kind| kind.is_event()).count() as i64)
    }

    /// The kinds of record that a change gives, in order.
    #[inline]
    fn kinds<R: Row>(
        &self,
        buffer: &mut RecordBuffer,
        rows: [Option<&R>; 2],
    ) -> Result<&'static [RecordKind], RecordError> {
        let format = self.format();
        Ok(match rows {
            [None, Some(_)] if !format.skips('c') => &[RecordKind::Create],
            [Some(_), None] if !format.skips('d') => &DELETE,
            [Some(old), Some(new)] if !format.skips('u') => {
                if !self.are_equal(ColumnSet::Key, buffer, old, new)? {
                    &KEY_CHANGE
                } else if format.skips_unchanged
                    && self.are_equal(ColumnSet::Value, buffer, old, new)?
                {
                    &[]
                } else {
                    &[RecordKind::Update]
                }
            }
            [None, None] => {
                return Err(RecordError::Internal("a change has neither an old nor a new row"));
            }
            _ => &[],
        })
    }

    /// Debezium sends a tombstone even for a record that has no key.
    pub(super) fn has_tombstones(&self) -> bool {
        let format = self.format();
        format.tombstones && (format.modes.is_debezium || !self.layout.key.is_empty())
    }

    /// Adds the `op=r` record of a row that a snapshot has read.
    #[inline]
    pub fn write_snapshot_row<R: Row>(
        &self,
        context: &mut EncodeContext<'_>,
        row: &R,
    ) -> Result<(), RecordError> {
        let inputs = Inputs::new([None, Some(row)], EventData::new(context.source));
        context.buffer.all_or_nothing(|buffer| self.write(RecordKind::Read, buffer, &inputs))
    }

    /// Adds a record with no value, whose key is the one that a snapshot gives the row.
    pub(crate) fn write_key<R: Row>(
        &self,
        context: &mut EncodeContext<'_>,
        row: &R,
    ) -> Result<(), RecordError> {
        let inputs = Inputs::new([None, Some(row)], EventData::new(context.source));
        context.buffer.all_or_nothing(|buffer| self.write(RecordKind::KeyOfRead, buffer, &inputs))
    }

    /// Adds an `op=t` record. Returns false if a transform drops it or its topic is compacted.
    pub fn write_truncation(&self, context: &mut EncodeContext<'_>) -> Result<bool, RecordError> {
        let mark = context.buffer.mark();
        let inputs = Inputs::<RowImage<'_>>::new([None; 2], EventData::new(context.source));
        context
            .buffer
            .all_or_nothing(|buffer| self.write(RecordKind::Truncate, buffer, &inputs))?;
        Ok(context.buffer.mark() > mark)
    }

    /// Adds the delete and the tombstone for a row that the table no longer has.
    pub fn write_stale_key(
        &self,
        context: &mut EncodeContext<'_>,
        stale: &StaleKey,
    ) -> Result<(), RecordError> {
        if self.format().skips('d') {
            return Ok(());
        }
        let mut inputs = Inputs::<RowImage<'_>>::new([None; 2], EventData::new(context.source));
        if let Some((preamble, row)) = &stale.last {
            (inputs.preamble, inputs.verbatim_row) = (Some(preamble.as_slice()), row);
        }
        inputs.verbatim_key = stale.key.as_deref().unwrap_or_default();
        let (kind, tombstone) = match (&stale.key, &stale.last) {
            (Some(_), Some(_)) => (RecordKind::StaleDelete, RecordKind::StaleTombstone),
            (Some(_), None) => (RecordKind::StaleDeleteWithoutRow, RecordKind::StaleTombstone),
            (None, Some(_)) if self.layout.key.is_empty() => {
                (RecordKind::KeylessStaleDelete, RecordKind::Tombstone)
            }
            (None, _) => return Err(RecordError::Internal("a delete would name no row")),
        };
        context.buffer.all_or_nothing(|buffer| {
            self.write(kind, buffer, &inputs)?;
            inputs.preamble = None;
            if self.has_tombstones() {
                self.write(tombstone, buffer, &inputs)?;
            }
            Ok(())
        })
    }

    /// Calls `each` with bytes that identify each row behind the records after `mark`.
    ///
    /// Those are the records' keys if each key is one row. Otherwise they are the table's own key
    /// of each of `rows`.
    #[inline]
    pub fn identify<R: Row, E: From<RecordError>>(
        &self,
        buffer: &mut RecordBuffer,
        mark: usize,
        rows: [Option<&R>; 2],
        mut each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let records = buffer.since(mark)?;
        if self.topic_use == TopicUse::Rows {
            return records.filter_map(|record| record.key).try_for_each(each);
        } else if records.is_empty() {
            return Ok(());
        }
        let [bytes, _] = &mut *self.compared.borrow_mut();
        for row in rows.into_iter().flatten() {
            self.write_identity(ColumnSet::Primary, buffer, row, bytes)?;
            each(bytes)?;
        }
        Ok(())
    }

    #[inline]
    fn are_equal<R: Row>(
        &self,
        columns: ColumnSet,
        buffer: &mut RecordBuffer,
        old: &R,
        new: &R,
    ) -> Result<bool, RecordError> {
        let [old_bytes, new_bytes] = &mut *self.compared.borrow_mut();
        self.write_identity(columns, buffer, old, old_bytes)?;
        self.write_identity(columns, buffer, new, new_bytes)?;
        Ok(old_bytes == new_bytes)
    }

    /// Replaces `out` with bytes that are equal for two rows if these columns' values are.
    #[inline]
    fn write_identity<R: Row>(
        &self,
        columns: ColumnSet,
        buffer: &mut RecordBuffer,
        row: &R,
        out: &mut Vec<u8>,
    ) -> Result<(), RecordError> {
        static NO_SOURCE: SourceInfo = SourceInfo::EMPTY;
        let (layout, [key, primary, value]) = (&self.layout, &self.identities);
        let (program, fields) = match columns {
            ColumnSet::Key => (key, &layout.key),
            ColumnSet::Primary => (primary, &layout.primary),
            ColumnSet::Value => (value, &layout.value),
        };
        let program = program
            .get_or_init(|| compile::identity(&envelope::row(layout, "", fields, Image::After)));
        out.clear();
        out.shrink_to(KEPT_CAPACITY);
        let inputs = Inputs::new([None, Some(row)], EventData::new(&NO_SOURCE));
        program.write(&inputs, None, &mut buffer.scratch, out).map(drop)
    }
}

#[inline]
fn encoding_of(
    encodings: &[LazyEncoding; RecordKind::COUNT],
    kind: RecordKind,
) -> Result<&LazyEncoding, RecordError> {
    match encodings.get(kind as usize) {
        Some(encoding) => Ok(encoding),
        None => Err(RecordError::Internal("a plan has no encoding for a kind of record")),
    }
}
