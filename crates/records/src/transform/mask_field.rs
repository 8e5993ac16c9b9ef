//! Connect's `MaskField`.

use rowcast_casting::Decimal;

use super::convert::{convert, fields_of, leaf_type};
use super::step::{Stop, fail};
use crate::template::avro::base;
use crate::template::node::Node;
use crate::value::conversion::{self, Conversion, Scalar};
use crate::value::datum::Datum;
use crate::value::java::Logical;

/// The settings of `MaskField`.
pub struct MaskField {
    pub fields: Vec<String>,
    /// With `None`, each field gets its type's zero.
    pub replacement: Option<String>,
}

impl MaskField {
    pub(super) fn apply(&self, part: &mut Option<Node>) -> Result<(), Stop> {
        let Some(node) = part.as_mut().filter(|node| !node.is_null) else { return Ok(()) };
        let is_absent = |name: &&String| node.field(name).is_none();
        let absent = Vec::from_iter(self.fields.iter().filter(is_absent));
        for (name, field) in fields_of(node)? {
            if self.fields.contains(name) {
                self.mask(field, name)?;
                continue;
            }
            // Connect would pass over such a column in silence, and publish what was meant to be hidden.
            if let Some(cell) = field.as_cell().filter(|it| absent.contains(&&it.field.name)) {
                return fail(format!(
                    "the column {} is now the field {name}, which it does not list",
                    cell.field.name
                ));
            }
            let is_meant = |(column, inner): &&(String, Node)| {
                let spellings = [column.clone(), format!("{name}.{column}")];
                inner.as_cell().is_some() && spellings.iter().any(|it| self.fields.contains(it))
            };
            if let Some((column, _)) = field.fields().iter().find(is_meant) {
                return fail(format!(
                    "it masks only fields at the top, and the column {column} is inside {name}. Put \
                     ExtractNewRecordState before it, or use column.mask.with.N.chars"
                ));
            }
        }
        Ok(())
    }

    fn mask(&self, node: &mut Node, name: &str) -> Result<(), Stop> {
        let avro = leaf_type(node, name)?.clone();
        let number = self.replacement.as_deref().unwrap_or("0");
        let cast = |scalar| {
            Some(vec![Conversion::Text(number.into()), Conversion::Cast(Logical::None, scalar)])
        };
        let conversions = match (base(&avro), Logical::of(&avro)) {
            ("string", _) => {
                Some(vec![Conversion::Text(self.replacement.clone().unwrap_or_default())])
            }
            (_, Logical::Decimal(scale)) => Decimal::from_text(number.as_bytes())
                .and_then(|number| number.with_scale(scale))
                .map(|number| vec![Conversion::Bytes(number.unscaled_bytes(&mut [0; 40]).into())]),
            ("boolean", _) | (_, Logical::Temporal(_)) if self.replacement.is_some() => None,
            ("boolean", _) => cast(Scalar::Boolean),
            ("int", _) => match avro.get("connect.type").and_then(|it| it.as_str()) {
                Some("int8") => cast(Scalar::Integer(8)),
                Some(_) => cast(Scalar::Integer(16)),
                None => cast(Scalar::Integer(32)),
            },
            ("long", _) => cast(Scalar::Integer(64)),
            ("float", _) => cast(Scalar::Float),
            ("double", _) => cast(Scalar::Double),
            _ => None,
        };
        let works = |all: &Vec<_>| conversion::apply(all, Datum::Long(0), &mut Vec::new()).is_ok();
        match conversions.filter(works) {
            Some(conversions) => convert(node, avro, conversions),
            None => return fail(format!("the type of its field {name} cannot take this mask")),
        }
        Ok(())
    }
}
