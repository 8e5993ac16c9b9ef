//! A column's type as DDL would declare it, as far as a table map shows that.

use rowcast_casting::{Column, ColumnMeta};
use rowcast_decoder::Flavor;

/// A type such as `DECIMAL(10,2)`, in its three parts.
pub(super) struct DeclaredType {
    pub name: String,
    pub length: Option<usize>,
    pub scale: Option<u8>,
}

impl DeclaredType {
    /// `labels` is the number of labels of an ENUM or a SET.
    pub fn of(column: &Column, labels: usize) -> Self {
        use ColumnMeta::*;
        let either = |text: &str, binary: &str| {
            if column.charset.is_binary() { binary.to_owned() } else { text.to_owned() }
        };
        let characters =
            |bytes: u16| Some(usize::from(bytes / u16::from(column.charset.max_bytes().max(1))));
        let fraction = |digits: u8| (digits > 0).then_some(digits.into());
        let (name, length) = match column.meta {
            Integer { bytes } => {
                let size = match bytes {
                    1 => "TINY",
                    2 => "SMALL",
                    3 => "MEDIUM",
                    4 => "",
                    _ => "BIG",
                };
                (format!("{size}INT{}", if column.unsigned { " UNSIGNED" } else { "" }), None)
            }
            Decimal { precision, .. } => ("DECIMAL".into(), Some(precision.into())),
            Bit { bits } => ("BIT".into(), Some(bits.into())),
            Time { digits } => ("TIME".into(), fraction(digits)),
            DateTime { digits } => ("DATETIME".into(), fraction(digits)),
            Timestamp { digits } => ("TIMESTAMP".into(), fraction(digits)),
            Char { max_bytes } => (either("CHAR", "BINARY"), characters(max_bytes)),
            VarChar { max_bytes } => (either("VARCHAR", "VARBINARY"), characters(max_bytes)),
            Blob { length_bytes } => {
                let size = match length_bytes {
                    1 => "TINY",
                    3 => "MEDIUM",
                    4 => "LONG",
                    _ => "",
                };
                (format!("{size}{}", either("TEXT", "BLOB")), None)
            }
            // These are the lengths that Debezium gives, as if each label were one letter.
            Enum { .. } => ("ENUM".into(), Some(1)),
            Set { .. } => ("SET".into(), Some((labels * 2).saturating_sub(1))),
            Geometry { .. } if column.is_point => ("POINT".into(), None),
            Geometry { .. } => ("GEOMETRY".into(), None),
            Json { .. } if column.flavor == Flavor::MariaDb => ("LONGTEXT".into(), None),
            Json { .. } => ("JSON".into(), None),
            Vector { .. } => ("VECTOR".into(), None),
            Uuid => ("UUID".into(), None),
            Inet4 => ("INET4".into(), None),
            Inet6 => ("INET6".into(), None),
            Year => ("YEAR".into(), None),
            Float => ("FLOAT".into(), None),
            Double => ("DOUBLE".into(), None),
            // `types::of` has refused every type that is not named here, apart from DATE.
            _ => ("DATE".into(), None),
        };
        let scale = if let Decimal { scale, .. } = column.meta { Some(scale) } else { None };
        Self { name, length, scale }
    }

    /// The schema parameters in which Debezium shows a column's declared type.
    pub fn parameters(&self, column: &str) -> impl Iterator<Item = (String, String)> {
        let values = [
            ("type", Some(self.name.clone())),
            ("length", self.length.map(|length| length.to_string())),
            ("scale", self.scale.map(|scale| scale.to_string())),
            ("name", Some(column.into())),
        ];
        let named = |(name, value): (_, Option<_>)| {
            Some((format!("__debezium.source.column.{name}"), value?))
        };
        values.into_iter().filter_map(named)
    }
}
