//! Fits a schema to a registered version, so that the readers of that version keep working.

use rowcast_casting::ColumnMeta;
use serde_json::Value as Json;

use crate::names::legal;
use crate::template::avro::{base, with_only};
use crate::template::node::{Node, Shape, Struct};
use crate::template::source::{Cell, Side, Source};
use crate::value::form::Form;

impl Node {
    /// Changes this node to be as close to `old` as its values allow.
    ///
    /// A field keeps its old type and default if that type still holds its values, and a field that
    /// was optional stays optional. A new column with no default becomes optional, so that old
    /// records can be read with the new schema.
    pub fn adopt(&mut self, old: &Self, side: Side) {
        let is_kept = match (&mut self.shape, &old.shape) {
            (Shape::Struct(record), Shape::Struct(Struct { avro_name, .. })) => {
                if *avro_name == legal(&record.avro_name) {
                    record.avro_name.clone_from(avro_name);
                }
                for (name, field) in &mut record.fields {
                    let old = old.field(name);
                    let needs_default =
                        old.is_none() && field.as_cell().is_some() && field.default.is_none();
                    if needs_default || old.is_some_and(|old| old.null_branch.is_some()) {
                        field.null_branch.get_or_insert(0);
                    }
                    old.into_iter().for_each(|old| field.adopt(old, side));
                }
                false
            }
            (Shape::List(item), Shape::List(old)) => return item.adopt(old, side),
            (Shape::Leaf(avro, source), Shape::Leaf(old, _)) => {
                let is_kept = match source {
                    Source::Cell(cell) => takes_type(cell, avro, old, side),
                    Source::Converted(..) => comparable(avro, side) == comparable(old, side),
                    _ => base(avro) == base(old),
                };
                if is_kept {
                    *avro = old.clone();
                }
                is_kept
            }
            _ => false,
        };
        if is_kept {
            self.default.clone_from(&old.default);
            // A default must be of the union's first branch.
            let branch = old.null_branch.unwrap_or(old.default.is_some().into());
            self.null_branch = self.null_branch.map(|_| branch);
        }
    }

    /// Makes null the default of each optional column. Connect's readers would take any other
    /// default for the value of a column that is null.
    pub fn default_to_null(&mut self) {
        if self.as_cell().is_some() && self.null_branch.is_some() && self.default.is_some() {
            self.set_default(None);
            self.null_branch = Some(0);
        }
        let fields = self.as_struct_mut().into_iter().flat_map(|record| &mut record.fields);
        fields.for_each(|(_, field)| field.default_to_null());
    }

    /// Whether the two nodes are written and read in the same way.
    pub fn is_like(&self, other: &Self) -> bool {
        self.null_branch == other.null_branch
            && match (&self.shape, &other.shape) {
                (Shape::Leaf(one, _), Shape::Leaf(other, _)) => one == other,
                (Shape::List(one), Shape::List(other)) => one.is_like(other),
                (Shape::Struct(one), Shape::Struct(other)) => {
                    let mut pairs = one.fields.iter().zip(&other.fields);
                    one.avro_name == other.avro_name
                        && one.fields.len() == other.fields.len()
                        && pairs.all(|(one, other)| one.0 == other.0 && one.1.is_like(&other.1))
                }
                _ => false,
            }
    }

    /// Calls `each` for every column whose type differs from its type in the newest of `olds` that
    /// has the column. It passes the old type and then the new type.
    pub fn retyped(&self, olds: &[&Self], each: &mut impl FnMut(&Cell, &Json, &Json)) {
        if let (Shape::Leaf(new, Source::Cell(cell)), Some(Shape::Leaf(old, _))) =
            (&self.shape, olds.last().map(|old| &old.shape))
            && old != new
        {
            each(cell, old, new);
        }
        for (name, field) in self.fields() {
            field.retyped(&Vec::from_iter(olds.iter().filter_map(|old| old.field(name))), each);
        }
    }
}

/// Whether the column can be written as the type `old`. If so, the cell gets the form for that
/// type.
fn takes_type(cell: &mut Cell, new: &Json, old: &Json, side: Side) -> bool {
    let (old, new) = (comparable(old, side), comparable(new, side));
    let number = |avro: &Json, name| avro.get(name).and_then(Json::as_u64);
    let is_narrow = new.get("connect.type").is_some();
    let is_tiny = cell.field.is_unaltered()
        && !cell.field.known_as.unsigned
        && cell.field.known_as.meta == ColumnMeta::Integer { bytes: 1 };
    match (old.as_str(), new.as_str()) {
        _ if old == new => true,
        (Some("long"), Some("int")) => true,
        (Some("long" | "int"), _) => is_narrow,
        // A TINYINT is an `int16` up to Debezium 3.6, and an `int8` after that.
        _ if is_narrow && is_tiny && old.get("connect.type").is_some() => {
            old.get("connect.parameters") == new.get("connect.parameters")
        }
        // The form comes before the conversions, so it no longer decides the type.
        _ if !cell.field.conversions.is_empty() && old.is_string() => false,
        (Some("double"), Some("float")) => {
            cell.form = Form::Double;
            true
        }
        // Debezium gives this type to a column that was declared as BOOLEAN. MySQL stores such a
        // column as a TINYINT, and forgets how it was declared.
        (Some("boolean"), _) if is_narrow && !cell.field.accepts_new_meaning => {
            cell.form = Form::ZeroOrOne;
            true
        }
        _ => {
            number(&new, "scale").is_some()
                && number(&old, "scale") == number(&new, "scale")
                && number(&old, "precision") > number(&new, "precision")
        }
    }
}

/// The type without its default and its documentation, which only DDL shows.
///
/// A key's type also loses its parameters, unless they give a length. The key then keeps its schema
/// id, and so its bytes, through a change such as a new ENUM label.
fn comparable(avro: &Json, side: Side) -> Json {
    let ignores_parameters =
        side == Side::Key && avro.pointer("/connect.parameters/length").is_none();
    with_only(avro, |name| match name {
        "connect.default" | "connect.doc" => false,
        "connect.parameters" => !ignores_parameters,
        _ => true,
    })
}

/// Whether Avro would silently read one type as the other, and so pass on a number in another unit
/// or scale. A change that Avro cannot read at all is left to the registry's compatibility rule.
pub(super) fn changes_meaning(old: &Json, new: &Json) -> bool {
    let is_number = |avro| matches!(base(avro), "int" | "long" | "float" | "double");
    let is_string = |avro| matches!(base(avro), "bytes" | "string");
    let differs = annotations(old) != annotations(new);
    match (base(old), base(new)) {
        ("long" | "float" | "double", "int") | ("float" | "double", "long") => false,
        _ if is_number(old) && is_number(new) => differs,
        (old_base, new_base) => {
            is_string(old) && is_string(new) && (differs || old_base != new_base)
        }
    }
}

/// The name, logical type and scale that tell a reader what a type's values mean.
pub(super) fn annotations(avro: &Json) -> (Option<&str>, Option<&Json>, Option<&Json>) {
    // JSON and labels are text like any other, and a year is a plain number.
    let is_plain =
        |name: &&str| [".Json", ".Year", ".Enum", ".EnumSet"].iter().any(|it| name.ends_with(it));
    let name = avro.get("connect.name").and_then(Json::as_str).filter(|name| !is_plain(name));
    (name, avro.get("logicalType"), avro.get("scale"))
}

/// A short name of the type, for messages.
pub(super) fn describe(avro: &Json) -> String {
    let name = avro.get("logicalType").or(avro.get("connect.name")).and_then(Json::as_str);
    match (avro.get("precision"), avro.get("scale")) {
        (Some(precision), Some(scale)) => format!("decimal({precision},{scale})"),
        _ => name.unwrap_or(base(avro)).into(),
    }
}
