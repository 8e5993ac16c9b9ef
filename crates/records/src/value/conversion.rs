//! What transforms do to a single value, once it has its field's form.

use std::fmt;

use super::date_pattern::DatePattern;
use super::datum::Datum;
use super::java::Logical;
use super::text;

const DAY: i64 = 86_400_000;

/// One step from a value to another. A null stays null.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Conversion {
    /// From a value of this logical type.
    Cast(Logical, Scalar),
    /// From a time in this form to milliseconds since 1970.
    ReadTime(TimeForm),
    /// From milliseconds since 1970 to this form.
    WriteTime(TimeForm),
    /// From a count of units of this many nanoseconds to itself, if it is a time of day.
    WithinDay(i64),
    /// To this text, whatever the value is.
    Text(String),
    /// To these bytes, whatever the value is.
    Bytes(Vec<u8>),
    /// From a Point or a Geometry to its field of this name.
    Part(String),
}

/// One of Connect's types that a value can be cast to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    /// With its number of bits.
    Integer(u8),
    Float,
    Double,
    Boolean,
    Text,
}

/// A way in which Connect holds a time.
#[derive(Clone, Debug, PartialEq)]
pub enum TimeForm {
    Text(DatePattern),
    /// A count since 1970, of units of this many nanoseconds.
    Unix(i64),
    Date,
    Time,
    Timestamp,
}

/// Why a value cannot be converted. It never shows the value.
pub(crate) type Unconvertible = &'static str;

/// Applies the conversions in order. `buffers` holds their results.
pub(crate) fn apply<'a>(
    conversions: &'a [Conversion],
    datum: Datum<'a>,
    buffers: &'a mut Vec<Vec<u8>>,
) -> Result<Datum<'a>, Unconvertible> {
    buffers.resize_with(buffers.len().max(conversions.len()), Vec::new);
    conversions.iter().zip(buffers).try_fold(datum, |datum, (conversion, out)| {
        out.clear();
        conversion.apply(datum, out)
    })
}

impl Conversion {
    fn apply<'a>(
        &'a self,
        datum: Datum<'a>,
        out: &'a mut Vec<u8>,
    ) -> Result<Datum<'a>, Unconvertible> {
        match (self, datum) {
            (_, Datum::Null) => Ok(datum),
            (Self::Cast(logical, scalar), _) => cast(datum, *logical, *scalar, out),
            (Self::ReadTime(form), _) => form.read(datum).map(Datum::Long),
            (Self::WriteTime(form), Datum::Long(millis)) => form.write(millis, out),
            (Self::WithinDay(unit), Datum::Long(count)) => (0..DAY * 1_000_000 / unit)
                .contains(&count)
                .then_some(datum)
                .ok_or("its value is a TIME outside one day"),
            (Self::Text(text), _) => Ok(Datum::Text(text.as_bytes())),
            (Self::Bytes(bytes), _) => Ok(Datum::Bytes(bytes)),
            (Self::Part(name), Datum::Geometry { point, wkb, srid, .. }) => {
                Ok(match (name.as_str(), point) {
                    ("x", Some([x, _])) => Datum::Double(x),
                    ("y", Some([_, y])) => Datum::Double(y),
                    ("wkb", _) => Datum::Bytes(wkb),
                    _ => srid.map_or(Datum::Null, |srid| Datum::Long(srid.into())),
                })
            }
            _ => Err(WRONG_TYPE),
        }
    }
}

const WRONG_TYPE: Unconvertible = "its value has another type than the transform takes";

/// Java would wrap a number that is too large for its new type. Here that is an error.
fn cast<'a>(
    datum: Datum<'a>,
    logical: Logical,
    scalar: Scalar,
    out: &'a mut Vec<u8>,
) -> Result<Datum<'a>, Unconvertible> {
    const UNFIT: Unconvertible = "its value is no number of the type that it is cast to";
    let is_decimal = matches!(logical, Logical::Decimal(_));
    if scalar == Scalar::Text || is_decimal {
        text::in_header(out, datum, logical, false).ok_or(WRONG_TYPE)?;
    }
    let out: &'a [u8] = out;
    let text = match datum {
        _ if scalar == Scalar::Text => return Ok(Datum::Text(out)),
        Datum::Text(text) | Datum::Json(text) => str::from_utf8(text).ok(),
        _ => is_decimal.then(|| str::from_utf8(out).ok()).flatten(),
    };
    let double = || match datum {
        Datum::Boolean(truth) => Some(truth.into()),
        Datum::Long(number) => Some(number as f64),
        Datum::Float(number) => Some(number.into()),
        Datum::Double(number) => Some(number),
        _ => text?.trim().parse::<f64>().ok().filter(|it| it.is_finite()),
    };
    // A fraction is cut off. A decimal with an exponent is below a millionth.
    let whole = || match (datum, text) {
        (Datum::Long(number), _) => Some(i128::from(number)),
        (_, Some(text)) if is_decimal && text.contains('E') => Some(0),
        (_, Some(text)) if is_decimal => text.split('.').next()?.parse().ok(),
        (_, Some(text)) => text.parse().ok(),
        (_, None) => double().map(|number| number as i128),
    };
    let cast = match (scalar, datum, text) {
        (Scalar::Boolean, _, Some(text)) if !is_decimal => {
            Some(Datum::Boolean(text.eq_ignore_ascii_case("true")))
        }
        (Scalar::Boolean, ..) => whole().map(|number| Datum::Boolean(number != 0)),
        (Scalar::Integer(bits), ..) => {
            let limit = 1 << (bits - 1);
            whole()
                .filter(|number| (-limit..limit).contains(number))
                .map(|it| Datum::Long(it as i64))
        }
        // Going through a double would round twice.
        (Scalar::Float, Datum::Long(number), _) => Some(Datum::Float(number as f32)),
        (Scalar::Float, _, text) => {
            let float =
                text.map_or_else(|| double().map(|it| it as f32), |it| it.trim().parse().ok());
            float.filter(|it: &f32| it.is_finite()).map(Datum::Float)
        }
        _ => double().map(Datum::Double),
    };
    cast.ok_or(UNFIT)
}

const OUT_OF_RANGE: Unconvertible =
    "its value is too far from 1970 for the form that it is converted to";

impl TimeForm {
    fn read(&self, datum: Datum<'_>) -> Result<i64, Unconvertible> {
        match (self, datum) {
            (Self::Text(pattern), Datum::Text(text)) => (str::from_utf8(text).ok())
                .and_then(|text| pattern.parse(text))
                .ok_or("its text does not match the transform's date pattern"),
            (Self::Unix(unit), Datum::Long(count)) => rescaled(count, *unit, 1_000_000),
            (Self::Date, Datum::Long(days)) => days.checked_mul(DAY).ok_or(OUT_OF_RANGE),
            (Self::Time | Self::Timestamp, Datum::Long(millis)) => Ok(millis),
            _ => Err(WRONG_TYPE),
        }
    }

    fn write<'a>(&self, millis: i64, out: &'a mut Vec<u8>) -> Result<Datum<'a>, Unconvertible> {
        Ok(Datum::Long(match self {
            Self::Text(pattern) => {
                pattern.print(out, millis).ok_or(OUT_OF_RANGE)?;
                return Ok(Datum::Text(out));
            }
            Self::Unix(unit) => rescaled(millis, 1_000_000, *unit)?,
            Self::Date => i32::try_from(millis.div_euclid(DAY)).map_err(|_| OUT_OF_RANGE)?.into(),
            Self::Time => millis.rem_euclid(DAY),
            Self::Timestamp => millis,
        }))
    }
}

/// A count of one unit as a count of another, cut towards zero as Java's `TimeUnit` cuts it.
fn rescaled(count: i64, from: i64, to: i64) -> Result<i64, Unconvertible> {
    (i128::from(count) * i128::from(from) / i128::from(to)).try_into().map_err(|_| OUT_OF_RANGE)
}

/// These texts are stored with a table's state, so they must not change.
impl fmt::Display for Conversion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cast(_, scalar) => write!(out, "cast({scalar})"),
            Self::ReadTime(form) => write!(out, "from({form})"),
            Self::WriteTime(form) => write!(out, "to({form})"),
            Self::WithinDay(_) => Ok(()),
            Self::Text(text) => write!(out, "replace({text})"),
            Self::Bytes(bytes) => write!(out, "replace({})", hex::encode(bytes)),
            Self::Part(name) => write!(out, "part({name})"),
        }
    }
}

/// Connect's name for the type.
impl fmt::Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(bits) => write!(out, "int{bits}"),
            Self::Float => out.write_str("float32"),
            Self::Double => out.write_str("float64"),
            Self::Boolean => out.write_str("boolean"),
            Self::Text => out.write_str("string"),
        }
    }
}

impl fmt::Display for TimeForm {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(pattern) => write!(out, "string {}", pattern.text()),
            Self::Unix(unit) => write!(out, "unix {unit}"),
            Self::Date => out.write_str("date"),
            Self::Time => out.write_str("time"),
            Self::Timestamp => out.write_str("timestamp"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cast_gives_javas_value_or_an_error_where_java_would_wrap() {
        use Scalar::*;
        let (plain, cents) = (Logical::None, Logical::Decimal(2));
        for (datum, logical, scalar, expected) in [
            (Datum::Long(-128), plain, Integer(8), Some("-128")),
            (Datum::Long(128), plain, Integer(8), None),
            (Datum::Double(-2.9), plain, Integer(32), Some("-2")),
            (Datum::Double(1e19), plain, Integer(64), None),
            (Datum::Double(1e39), plain, Float, None),
            (Datum::Double(0.5), plain, Boolean, Some("false")),
            (Datum::Text(b"+7"), plain, Integer(16), Some("7")),
            (Datum::Text(b"7.5"), plain, Integer(16), None),
            (Datum::Text(b"TRUE"), plain, Boolean, Some("true")),
            (Datum::Bytes(&[0xfe, 0xd5]), cents, Integer(32), Some("-2")),
            (Datum::Bytes(&[0xfe, 0xd5]), cents, Double, Some("-2.99")),
            (Datum::Bytes(&[0xfe, 0xd5]), plain, Text, Some("/tU=")),
            (Datum::Long(1), Logical::Temporal(DAY), Text, Some("1970-01-02")),
            (Datum::Null, plain, Double, Some("null")),
        ] {
            let (cast, mut buffers, mut out) =
                ([Conversion::Cast(logical, scalar)], Vec::new(), Vec::new());
            let shown = apply(&cast, datum, &mut buffers).ok().map(|it| text::plain(&mut out, it));
            assert_eq!(shown.map(|()| str::from_utf8(&out).unwrap()), expected, "{scalar}");
        }
    }
}
