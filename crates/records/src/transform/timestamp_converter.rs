//! Connect's `TimestampConverter`.

use serde_json::{Value as Json, json};

use super::convert::{convert, fields_of, leaf_type};
use super::step::{Stop, fail};
use crate::template::avro::{base, logical_type};
use crate::template::node::Node;
use crate::value::conversion::{Conversion, TimeForm};
use crate::value::date_pattern::DatePattern;

/// The settings of `TimestampConverter`.
pub struct TimestampConverter {
    /// With `None`, the whole key or value is the time.
    pub field: Option<String>,
    pub target: TimeForm,
    /// How a field of text is read.
    pub pattern: Option<DatePattern>,
    /// The unit of a field that is a plain count, in nanoseconds.
    pub unit: i64,
}

impl TimestampConverter {
    pub(super) fn apply(&self, part: &mut Option<Node>) -> Result<(), Stop> {
        let Some(node) = part else { return Ok(()) };
        let Some(name) = &self.field else { return self.convert(node, "itself") };
        let found = fields_of(node)?.iter_mut().find(|(known, _)| known == name);
        found.map_or(Ok(()), |(_, field)| self.convert(field, name))
    }

    fn convert(&self, node: &mut Node, name: &str) -> Result<(), Stop> {
        let own = leaf_type(node, name)?;
        let form = self.form_of(own, name)?;
        // MySQL's TIME is a duration, which a time of day would wrap around.
        let is_duration =
            type_name(own).ends_with("MicroTime") || type_name(own).ends_with("NanoTime");
        let limit = (is_duration && !matches!(self.target, TimeForm::Unix(_)))
            .then_some(Conversion::WithinDay(self.unit));
        let avro = match self.target {
            TimeForm::Text(_) => json!("string"),
            TimeForm::Unix(_) => json!("long"),
            TimeForm::Date => logical_type("int", "Date", "date"),
            TimeForm::Time => logical_type("int", "Time", "time-millis"),
            TimeForm::Timestamp => logical_type("long", "Timestamp", "timestamp-millis"),
        };
        let steps = [Conversion::ReadTime(form), Conversion::WriteTime(self.target.clone())];
        convert(node, avro, limit.into_iter().chain(steps).collect());
        Ok(())
    }

    fn form_of(&self, avro: &Json, name: &str) -> Result<TimeForm, Stop> {
        // Connect takes any count to be of `unix.precision`, and so would publish a time that is far off.
        let (unit, precision) = match (type_name(avro), base(avro)) {
            ("org.apache.kafka.connect.data.Date", _) => return Ok(TimeForm::Date),
            ("org.apache.kafka.connect.data.Time", _) => return Ok(TimeForm::Time),
            ("org.apache.kafka.connect.data.Timestamp", _) => return Ok(TimeForm::Timestamp),
            (_, "string") => {
                let Some(pattern) = &self.pattern else {
                    return fail(format!(
                        "its field {name} is text, and the transform has no format"
                    ));
                };
                pattern.check_parsable().map_err(Stop::Failed)?;
                return Ok(TimeForm::Text(pattern.clone()));
            }
            ("io.debezium.time.Timestamp", _) => (1_000_000, "milliseconds"),
            (
                "io.debezium.time.MicroTimestamp"
                | "io.debezium.time.MicroTime"
                | "timestamp-micros",
                _,
            ) => (1000, "microseconds"),
            ("io.debezium.time.NanoTimestamp" | "io.debezium.time.NanoTime", _) => {
                (1, "nanoseconds")
            }
            (_, "long") => (self.unit, ""),
            _ => {
                return fail(format!(
                    "its field {name} has no type that Connect takes for a time. For a DATE, set time.precision.mode=connect"
                ));
            }
        };
        match unit == self.unit {
            true => Ok(TimeForm::Unix(self.unit)),
            false => fail(format!(
                "its field {name} counts {precision}, so unix.precision must be {precision}"
            )),
        }
    }
}

fn type_name(avro: &Json) -> &str {
    avro.get("connect.name").or(avro.get("logicalType")).and_then(Json::as_str).unwrap_or_default()
}
