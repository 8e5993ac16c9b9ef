//! Reduces rows to numbers that can be compared, whether they come from a topic or a table.
//!
//! Two rows have the same digest if a reader with the table's present schema sees them alike. So a
//! column that the table no longer has is left out, and an absent field equals its default, which is
//! mostly null. A table's row is first written as its record, so that masks and transforms apply to
//! it. The one exception is a record that may show a value which is now hidden. It equals no row, so
//! that it is replaced.

use std::collections::hash_map::Entry::{Occupied, Vacant};

use foldhash::HashMap;
use rowcast_casting::Row;

use super::avro::{RowReader, outer_structure};
use super::dry_run::DryRun;
use super::entry::Entry;
use super::json;
use super::place::RowPlace;
use super::provenance::{Marks, Provenance, Writers};
use crate::encode::{Fitted, Plan};
use crate::error::RecordError;
use crate::format::{Converter, Side};
use crate::framing::Framing;
use crate::schema::lookup::SchemaLookup;
use crate::template::node::Node;
use crate::value::avro::{Cursor, header, split_header};

/// Digests the records on one table's topic. It can be sent to another thread.
pub struct Digests {
    pub key_framing: Framing,
    converter: Converter,
    /// `None` if the values have no struct of columns. Each value is then digested as a whole.
    place: Option<RowPlace>,
    /// The [`outer_structure`] of the table's present values.
    outer_structure: Option<String>,
    /// The preamble of the present schema, if the table has hidden values. A row under an older
    /// schema may still show those values, so a delete must not repeat it.
    safe_preamble: Option<Vec<u8>>,
    /// Whether records may show values that have since been hidden, even under the present schema.
    may_show_hidden: bool,
    /// `None` on the table's own topic, where every record is the table's.
    marks: Option<Marks>,
    /// By schema id.
    schemas: HashMap<u32, KnownSchema>,
    lookup: SchemaLookup,
}

/// An Avro schema that records on the topic have.
#[derive(Clone)]
struct KnownSchema {
    reader: RowReader,
    /// Whether a delete that is written now can repeat a row of this schema.
    is_repeatable: bool,
}

/// Digests the rows of one definition of a table, for comparison with its topic's records.
pub struct Digester {
    plan: Plan,
    digests: Digests,
    dry_run: DryRun,
    is_prepared: bool,
    has_every_column: bool,
}

impl Clone for Digests {
    /// The clone asks the registry its own questions.
    fn clone(&self) -> Self {
        Self {
            outer_structure: self.outer_structure.clone(),
            safe_preamble: self.safe_preamble.clone(),
            key_framing: self.key_framing,
            may_show_hidden: self.may_show_hidden,
            marks: self.marks.clone(),
            schemas: self.schemas.clone(),
            ..Self::at(self.converter.clone(), self.place.clone())
        }
    }
}

impl Digests {
    /// `plan` is the plan of the table's present definition. `may_show_hidden` says that a column
    /// has been hidden since some records were written. It may need to read the registry.
    pub fn new(plan: &Plan, writers: Writers, may_show_hidden: bool) -> Result<Self, RecordError> {
        let mut digests = Self::at(plan.format().value.clone(), RowPlace::of(plan)?);
        digests.may_show_hidden = may_show_hidden;
        digests.key_framing = plan.key_framing();
        if writers == Writers::Any {
            digests.marks = Some(Marks::of(plan)?);
        }
        if let Some(Fitted { node, choice }) = plan.fitted(Side::Value)? {
            digests.outer_structure = digests.place.as_ref().map(|it| outer_structure(&node, it));
            // A hidden column may have been dropped, so that the plan hides nothing.
            let hides_values = plan.layout.hides_values || may_show_hidden;
            digests.safe_preamble = hides_values.then(|| match choice {
                Some(choice) => header(choice.dry_run_id()).into(),
                None => node.json_preamble().into(),
            });
        }
        Ok(digests)
    }

    fn at(converter: Converter, place: Option<RowPlace>) -> Self {
        let (outer_structure, safe_preamble, may_show_hidden, marks, schemas, lookup) =
            Default::default();
        Self {
            key_framing: Framing::default(),
            converter,
            place,
            outer_structure,
            safe_preamble,
            may_show_hidden,
            marks,
            schemas,
            lookup,
        }
    }

    /// Whether an update's record also has the old row.
    pub fn sees_old_rows(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.before.is_some())
    }

    /// Digests one record's value. It may need the value's schema from the registry.
    ///
    /// A value that the connector's converter did not write counts as a row that no table has, so
    /// that `verify` finds it and a resync deletes it.
    pub fn entry<'a>(&mut self, value: &'a [u8]) -> Result<Entry<'a>, RecordError> {
        let whole = || Entry { after: Some(json::hashed(value)), ..Entry::default() };
        let mut entry = self.read(value)?.unwrap_or_else(whole);
        let Some(safe) = &self.safe_preamble else { return Ok(entry) };
        entry.last.take_if(|(preamble, _)| safe != preamble);
        if self.may_show_hidden {
            // An old row can show a hidden value that the new row does not, unless it was written
            // under today's schema. With no schema in the records, that cannot be told.
            let has_present_schema = entry.last.take().is_some() && !safe.is_empty();
            if entry.has_other_columns || entry.before.is_some() && !has_present_schema {
                entry.after = entry.after.map(json::hashed);
            }
        }
        Ok(entry)
    }

    /// Where a record came from. It may need the record's schemas from the registry.
    #[inline]
    pub fn provenance(
        &mut self,
        key: Option<&[u8]>,
        value: &[u8],
    ) -> Result<Provenance, RecordError> {
        self.marks.as_mut().map_or(Ok(Provenance::Own), |marks| marks.provenance(key, value))
    }

    /// Returns `None` if no row can be found in the value.
    fn read<'a>(&mut self, value: &'a [u8]) -> Result<Option<Entry<'a>>, RecordError> {
        let text = || str::from_utf8(value).ok();
        let Some(place) = &self.place else {
            let is_json = matches!(self.converter, Converter::Json { .. });
            let is_null = is_json && (value == b"null" || value.ends_with(br#""payload":null}"#));
            return Ok(is_null.then(Entry::default));
        };
        match &self.converter {
            Converter::Avro(_) => {}
            Converter::Json { has_schemas, .. } => {
                return Ok(text().and_then(|text| json::entry(text, place, *has_schemas)));
            }
            _ => return Ok(text().map(|text| json::string_entry(text, place))),
        }
        let Some((id, body)) = split_header(value) else { return Ok(None) };
        let schema = match self.schemas.entry(id) {
            Occupied(known) => known.into_mut(),
            Vacant(new) => {
                let Some(node) = Node::from_avro(self.lookup.get(id)?) else { return Ok(None) };
                let Some(reader) = RowReader::of(&node, place) else { return Ok(None) };
                self.lookup.forget(id);
                let is_repeatable = Some(outer_structure(&node, place)) == self.outer_structure;
                new.insert(KnownSchema { reader, is_repeatable })
            }
        };
        let mut entry = Entry::default();
        if schema.reader.read(&mut Cursor(body), &mut entry).is_none() {
            return Ok(None);
        }
        let preamble = Cursor(body)
            .since(Cursor(value))
            .ok_or(RecordError::Internal("a value is shorter than its body"))?;
        entry.last = entry.last.filter(|_| schema.is_repeatable).map(|(_, row)| (preamble, row));
        Ok(Some(entry))
    }

    /// A digester for the rows that `plan` writes, whose digests can be compared with these.
    pub fn of_rows(&self, plan: Plan) -> Digester {
        let digests = Self::at(self.converter.clone(), self.place.clone());
        Digester {
            plan,
            digests,
            dry_run: DryRun::default(),
            is_prepared: false,
            has_every_column: false,
        }
    }
}

impl Digester {
    /// Chooses the schemas of the rows' keys and values ahead of the first row. It may need to read
    /// the registry.
    pub fn prepare(&mut self) -> Result<(), RecordError> {
        if self.is_prepared {
            return Ok(());
        }
        self.plan.fitted(Side::Key)?;
        // The schema may not be registered, so it cannot be looked up by its id later.
        if let Some(Fitted { node, choice: Some(choice) }) = self.plan.fitted(Side::Value)?
            && let Some(place) = &self.digests.place
        {
            let reader = RowReader::of(&node, place).ok_or_else(RecordError::foreign_record)?;
            let schema = KnownSchema { reader, is_repeatable: false };
            self.digests.schemas.insert(choice.dry_run_id(), schema);
        }
        let own = RowPlace::of(&self.plan)?.map(|place| place.columns).unwrap_or_default();
        let mut compared = self.digests.place.iter().flat_map(|place| &place.columns);
        (self.has_every_column, self.is_prepared) = (compared.all(|it| own.contains(it)), true);
        Ok(())
    }

    /// Whether the rows have each column that the topic's digests cover. Call [`Self::prepare`] first.
    pub fn has_every_column(&self) -> bool {
        self.has_every_column
    }

    /// The key that the row would have on the topic, which it has even if its other columns cannot
    /// be published. Returns `None` if the row would not be on the topic, or would have no key.
    pub fn key<R: Row>(&mut self, row: &R) -> Result<Option<&[u8]>, RecordError> {
        self.dry_run.key(&self.plan, row)
    }

    pub fn key_framing(&self) -> Framing {
        self.plan.key_framing()
    }

    /// The key that the row would have on the topic, and the row's digest. The key is empty if the
    /// record has none. Returns `None` if the row would not be on the topic.
    pub fn row<R: Row>(&mut self, row: &R) -> Result<Option<(&[u8], u64)>, RecordError> {
        self.prepare()?;
        let Some(record) = self.dry_run.snapshot_record(&self.plan, row)? else { return Ok(None) };
        let entry = record.value.map(|value| self.digests.entry(value)).transpose()?;
        Ok(entry.and_then(|entry| Some((record.key.unwrap_or_default(), entry.after?))))
    }
}
