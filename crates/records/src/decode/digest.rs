//! Reduces rows to numbers that can be compared, whether they come from a topic or a table.
//!
//! Two rows have one digest when a reader with the table's present schema sees them alike. So a
//! column that the table no longer has is left out, and a null equals an absent field. A table's
//! row is first written as its record, so masks and transforms count.

use std::collections::hash_map::Entry::{Occupied, Vacant};

use foldhash::HashMap;
use rowcast_casting::Row;

use super::avro::{Reading, frame};
use super::place::RowPlace;
use super::{Rehearsal, foreign, json};
use crate::record::avro::{Cursor, header, split_header};
use crate::schema::node::Node;
use crate::{Converter, Plan, Side, SinkError};

/// One record of a topic.
#[derive(Default)]
pub struct Entry<'a> {
    pub before: Option<u64>,
    pub after: Option<u64>,
    /// What names or holds the schema, and the bytes of `after`, if a deletion can repeat them.
    pub last: Option<(&'a [u8], &'a [u8])>,
}

/// A key that its table no longer has.
pub struct Stale {
    pub key: Vec<u8>,
    /// As [`Entry::last`] gives it.
    pub last: Option<(Vec<u8>, Vec<u8>)>,
}

/// Digests one table's records.
pub struct Digests {
    converter: Converter,
    /// With none, a value counts as a whole.
    place: Option<RowPlace>,
    frame: Option<String>,
    /// Where values are hidden, an older row may show them. So only one with this preamble is repeated.
    safe_preamble: Option<Vec<u8>>,
    /// By schema id, each with whether it has that frame.
    readings: HashMap<u32, (Reading, bool)>,
}

/// Digests the rows of one definition of a table.
pub struct Digester {
    plan: Plan,
    digests: Digests,
    rehearsal: Rehearsal,
}

impl Digests {
    /// `plan` is the table's present one.
    pub fn new(plan: &Plan) -> Result<Self, SinkError> {
        let place = RowPlace::of(plan)?;
        let (converter, fitted) = (plan.format().value.clone(), plan.fitted(Side::Value)?);
        let frame = fitted.as_ref().zip(place.as_ref()).map(|((node, _), it)| frame(node, it));
        let safe_preamble =
            fitted.filter(|_| plan.layout.hides_values).map(|(node, choice)| match choice {
                Some(choice) => header(choice.id.get().unwrap_or(0)).into(),
                None => node.json_preamble().into(),
            });
        Ok(Self { converter, place, frame, safe_preamble, readings: HashMap::default() })
    }

    /// Whether an update's record also has the old row.
    pub fn sees_old_rows(&self) -> bool {
        self.place.as_ref().is_some_and(|place| place.before.is_some())
    }

    /// A value that the connector's converter did not write counts as a row that no table has, so
    /// that `verify` finds it and a resync deletes it.
    pub fn entry<'a>(&mut self, value: &'a [u8]) -> Result<Entry<'a>, SinkError> {
        let whole = || Entry { after: Some(json::hashed(value)), ..Entry::default() };
        let mut entry = self.read(value)?.unwrap_or_else(whole);
        entry.last.take_if(|(preamble, _)| {
            self.safe_preamble.as_ref().is_some_and(|safe| safe != preamble)
        });
        Ok(entry)
    }

    fn read<'a>(&mut self, value: &'a [u8]) -> Result<Option<Entry<'a>>, SinkError> {
        let text = || str::from_utf8(value).ok();
        let Some(place) = &self.place else {
            let is_json = matches!(self.converter, Converter::Json { .. });
            let is_null = is_json && (value == b"null" || value.ends_with(br#""payload":null}"#));
            return Ok(is_null.then(Entry::default));
        };
        let options = match &self.converter {
            Converter::Avro(options) => options,
            Converter::Json { has_schemas, .. } => {
                return Ok(text().and_then(|text| json::entry(text, place, *has_schemas)));
            }
            _ => return Ok(text().map(|text| json::string_entry(text, place))),
        };
        let Some((id, body)) = split_header(value) else { return Ok(None) };
        let (reading, has_frame) = match self.readings.entry(id) {
            Occupied(known) => known.into_mut(),
            Vacant(new) => {
                let node = Node::from_avro(&options.registry.schema(id)?);
                let read = |node| Some((Reading::of(&node, place)?, node));
                let Some((reading, node)) = node.and_then(read) else { return Ok(None) };
                new.insert((reading, Some(frame(&node, place)) == self.frame))
            }
        };
        let mut entry = Entry::default();
        if reading.read(&mut Cursor(body), &mut entry).is_none() {
            return Ok(None);
        }
        let preamble = Cursor(body).since(Cursor(value));
        entry.last = entry.last.filter(|_| *has_frame).map(|(_, row)| (preamble, row));
        Ok(Some(entry))
    }

    pub fn of_rows(&self, plan: Plan) -> Result<Digester, SinkError> {
        let (converter, place) = (self.converter.clone(), self.place.clone());
        let mut digests = Self {
            converter,
            place,
            frame: None,
            safe_preamble: None,
            readings: HashMap::default(),
        };
        // Its schema may not be registered, and then has the id 0.
        if let (Some((node, Some(choice))), Some(place)) = (plan.fitted(Side::Value)?, &self.place)
        {
            let reading = Reading::of(&node, place).ok_or_else(foreign)?;
            digests.readings.insert(choice.id.get().unwrap_or(0), (reading, false));
        }
        Ok(Digester { plan, digests, rehearsal: Rehearsal::default() })
    }
}

impl Digester {
    /// The row's key as it would be on the topic, which is empty if it has none, and its digest.
    /// `None` if it would not be on the topic.
    pub fn row<R: Row>(&mut self, row: &R) -> Result<Option<(&[u8], u64)>, SinkError> {
        let record = self.rehearsal.of(|desk| self.plan.write_copied(desk, row))?.next();
        let Some((_, record)) = record else { return Ok(None) };
        let entry = record.value.map(|value| self.digests.entry(value)).transpose()?;
        Ok(entry.and_then(|entry| Some((record.key.unwrap_or_default(), entry.after?))))
    }
}
