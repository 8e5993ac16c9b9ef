//! Reads the settings of the transforms that change single fields, headers and partitions.

use rowcast_records::format::Side;
use rowcast_records::transform::{
    Action, Cast, ChangedState, DatePattern, HashFunction, HeaderFields, InsertHeader, Inserted,
    Insertion, MaskField, PartitionRouting, Scalar, TimeForm, TimestampConverter, TimestampRouter,
};

use crate::declarations::field_transforms::*;
use crate::declarations::setting::Setting;
use crate::values::Values;

/// `class` has no package and no side, and `part` has claimed its settings. With `None`, `part` has a
/// problem.
pub fn action(part: &mut Values, class: &str, side: Side) -> Option<Action> {
    let given = |part: &Values, setting| part.given(setting).map(String::from);
    Some(match class {
        "InsertField" => Action::Insert(side, insertions(part)?),
        "Cast" => Action::Cast(side, cast(part)?),
        "TimestampConverter" => Action::ConvertTime(side, timestamp_converter(part)?),
        "TimestampRouter" => Action::RouteByTime(TimestampRouter {
            topic: part.text(TIMED_TOPIC).into(),
            pattern: date_pattern(part, TOPIC_TIME_FORMAT)?,
        }),
        "Flatten" => Action::Flatten(side, part.text_or_blank(DELIMITER).into()),
        "MaskField" => {
            let replacement = given(part, MASK_REPLACEMENT);
            Action::Mask(side, MaskField { fields: part.items(MASKED_FIELDS), replacement })
        }
        "InsertHeader" => {
            let header = InsertHeader::new(part.text(NEW_HEADER), part.text(HEADER_LITERAL));
            Action::InsertHeader(part.accept(HEADER_LITERAL, header)?)
        }
        "HeaderFrom" => Action::HeaderFrom(side, header_fields(part)?),
        "HeaderToValue" => Action::HeaderToValue(header_fields(part)?),
        "DropHeaders" => Action::DropHeaders(part.items(DROPPED_HEADERS)),
        "ExtractChangedRecordState" => Action::ChangedState(ChangedState {
            changed: given(part, CHANGED_HEADER),
            unchanged: given(part, UNCHANGED_HEADER),
        }),
        "PartitionRouting" if part.has(PARTITION_NUMBER) => Action::Partition(PartitionRouting {
            fields: part.items(PARTITION_FIELDS),
            partitions: part.number(PARTITION_NUMBER),
            function: part.choice(PARTITION_HASH, [HashFunction::Java, HashFunction::Murmur])?,
        }),
        _ => {
            part.discard_unclaimed();
            return None;
        }
    })
}

fn date_pattern(part: &mut Values, setting: &Setting) -> Option<DatePattern> {
    part.accept(setting, DatePattern::new(part.text(setting)))
}

fn insertions(part: &mut Values) -> Option<Vec<Insertion>> {
    if part.has(STATIC_FIELD) && !part.is_blank(STATIC_VALUE) {
        part.require(STATIC_VALUE);
    }
    let all = [
        (TOPIC_FIELD, Inserted::Topic),
        (PARTITION_FIELD, Inserted::Partition),
        (TIMESTAMP_FIELD, Inserted::Timestamp),
        (STATIC_FIELD, Inserted::Text(part.text(STATIC_VALUE).into())),
    ];
    let insertion = |(setting, content)| {
        let name = part.given(setting)?;
        let is_optional = !name.ends_with('!');
        Some(Insertion {
            name: name.strip_suffix(['!', '?']).unwrap_or(name).into(),
            is_optional,
            content,
        })
    };
    let given =
        Some(Vec::from_iter(all.into_iter().filter_map(insertion))).filter(|it| !it.is_empty());
    part.accept(STATIC_FIELD, given.ok_or("it is required, unless another field is inserted"))
}

fn cast(part: &mut Values) -> Option<Cast> {
    use Scalar::{Boolean, Double, Float, Integer, Text};
    let scalar = |name: &str| {
        let all = [Integer(8), Integer(16), Integer(32), Integer(64), Float, Double, Boolean, Text];
        all.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(name.trim()))
    };
    let of_field = |item: &String| {
        let (field, name) = item.split_once(':')?;
        Some((field.trim().to_owned(), scalar(name)?))
    };
    let fields =
        || part.items(CAST_SPEC).iter().map(of_field).collect::<Option<_>>().map(Cast::Fields);
    let cast = scalar(part.text(CAST_SPEC)).map(Cast::Whole).or_else(fields);
    let advice = "each is field:type, with int8, int16, int32, int64, float32, float64, boolean or string as its type";
    part.accept(CAST_SPEC, cast.ok_or(advice))
}

fn timestamp_converter(part: &mut Values) -> Option<TimestampConverter> {
    let unit = part.choice(UNIX_PRECISION, [1_000_000_000, 1_000_000, 1000, 1])?;
    let pattern = if part.has(TIME_FORMAT) { Some(date_pattern(part, TIME_FORMAT)?) } else { None };
    let target = match part.given(TARGET_TYPE)? {
        "string" => {
            part.require(TIME_FORMAT);
            TimeForm::Text(pattern.clone()?)
        }
        "unix" => TimeForm::Unix(unit),
        "Date" => TimeForm::Date,
        "Time" => TimeForm::Time,
        _ => TimeForm::Timestamp,
    };
    Some(TimestampConverter {
        field: part.given(TIME_FIELD).map(String::from),
        target,
        pattern,
        unit,
    })
}

fn header_fields(part: &mut Values) -> Option<HeaderFields> {
    let (fields, headers) = (part.items(PAIRED_FIELDS), part.items(PAIRED_HEADERS));
    let pairs = (fields.len() == headers.len()).then(|| fields.into_iter().zip(headers).collect());
    let pairs =
        part.accept(PAIRED_HEADERS, pairs.ok_or("it must have one name for each of the fields"))?;
    Some(HeaderFields { pairs, moves: part.is(PAIRED_OPERATION, "move") })
}
