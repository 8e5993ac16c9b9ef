//! A value that is ready to be written, whichever converter writes it.

use rowcast_casting::Vector;

/// A value in the form that its field declares.
#[derive(Clone, Copy)]
pub(crate) enum Datum<'a> {
    Null,
    Boolean(bool),
    Long(i64),
    Float(f32),
    Double(f64),
    /// UTF-8.
    Text(&'a [u8]),
    /// JSON text, which the JSON converter writes without quotes.
    Json(&'a [u8]),
    Bytes(&'a [u8]),
    Geometry {
        point: Option<[f64; 2]>,
        wkb: &'a [u8],
        srid: Option<i32>,
        has_extensions: bool,
    },
    Vector(Vector<'a>),
    /// A list of fields' names, each of which ends with a NUL.
    Names(&'a [u8]),
    /// A value as the converter wrote it into an earlier record, to be written again as it is.
    Encoded(&'a [u8]),
}

/// The names in a [`Datum::Names`].
pub(super) fn names(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split_inclusive(|&byte| byte == 0).filter_map(|name| name.strip_suffix(&[0]))
}

/// Why a value cannot take the form that its field declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FormError {
    InvalidDate,
    /// The text says what the form can hold.
    OutOfRange(&'static str),
    /// The value is not of the type that the form was chosen for.
    WrongKind,
}
