//! Connect's `InsertHeader`.

use super::convert::{convert, scalar_type};
use crate::template::node::Node;
use crate::template::source::Source;
use crate::value::conversion::{Conversion, Scalar};
use crate::value::java::Logical;

/// A header with a constant value.
pub struct InsertHeader {
    pub(super) name: String,
    pub(super) value: Node,
}

impl InsertHeader {
    /// Connect guesses the literal's type, and prints it again. So `007` and `7.0` both become `7`.
    pub fn new(name: &str, literal: &str) -> Result<Self, &'static str> {
        let is_numeral = literal.bytes().all(|it| it.is_ascii_digit() || b"+-.eE".contains(&it));
        let (text, scalar) = match (literal, literal.parse::<f64>().ok().filter(|_| is_numeral)) {
            ("null", _) => {
                return Ok(Self {
                    name: name.into(),
                    value: Node::leaf("string", Source::Null).optional(),
                });
            }
            ("true" | "false", _) => (literal, Scalar::Boolean),
            (_, Some(number)) if number.fract() != 0.0 => (literal, Scalar::Float),
            (_, Some(_)) => {
                let whole =
                    literal.split_once('.').filter(|(_, zeros)| zeros.bytes().all(|it| it == b'0'));
                let whole = whole.map_or(literal, |(whole, _)| whole);
                let number: i64 =
                    whole.parse().map_err(|_| "Connect would print this number in another form")?;
                let fits = |bits: &u8| (number >> (bits - 1)) == (number >> 63);
                (whole, Scalar::Integer([8, 16, 32].into_iter().find(fits).unwrap_or(64)))
            }
            _ if literal.starts_with(['[', '{', '"']) => {
                return Err(
                    "Connect would parse a list, a map or a quoted text, and print it in another form",
                );
            }
            _ => (literal, Scalar::Text),
        };
        let mut value = Node::text(text);
        convert(&mut value, scalar_type(scalar), vec![Conversion::Cast(Logical::None, scalar)]);
        Ok(Self { name: name.into(), value })
    }
}
