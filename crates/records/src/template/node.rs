//! A Connect schema as a tree, whose leaves say where their values come from.

use std::cmp::Reverse;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::field::Field;
use super::source::{Cell, Image, Source};

/// A key, a value, a header, or a field within one of those.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub shape: Shape,
    /// If the node is optional, the index of null in its Avro union.
    pub null_branch: Option<u8>,
    pub default: Option<Json>,
    /// Whether the node is null in every record of this kind.
    pub is_null: bool,
}

/// What a node contains.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// A single value: its Avro type with no union around it, and where it comes from.
    Leaf(Arc<Json>, Source),
    Struct(Struct),
    /// An array that repeats this node for each item of a metadata event.
    List(Box<Node>),
}

/// A Connect struct, which is an Avro record.
#[derive(Clone, Debug, Default)]
pub(crate) struct Struct {
    /// The struct's name in Connect.
    pub name: Option<String>,
    pub version: Option<u64>,
    /// The record's full name in Avro. It is empty until the Avro options have been applied.
    pub avro_name: String,
    pub fields: Vec<(String, Node)>,
}

impl Node {
    pub fn new(shape: Shape) -> Self {
        let is_null = matches!(shape, Shape::Leaf(_, Source::Null));
        Self { shape, null_branch: None, default: None, is_null }
    }

    pub fn leaf(avro: &str, source: Source) -> Self {
        Self::new(Shape::Leaf(Arc::new(json!(avro)), source))
    }

    pub fn text(text: &str) -> Self {
        Self::leaf("string", Source::Text(text.into()))
    }

    pub fn cell(image: Image, field: &Arc<Field>) -> Self {
        let source = Source::Cell(Cell { image, field: field.clone(), form: field.form });
        let node = Self::new(Shape::Leaf(field.avro.clone(), source));
        if field.nullable { node.optional() } else { node }
    }

    pub fn structure(name: Option<String>, fields: Vec<(String, Self)>) -> Self {
        Self::new(Shape::Struct(Struct { name, fields, ..Struct::default() }))
    }

    pub fn optional(self) -> Self {
        Self { null_branch: self.null_branch.or(Some(0)), ..self }
    }

    pub fn as_struct(&self) -> Option<&Struct> {
        if let Shape::Struct(fields) = &self.shape { Some(fields) } else { None }
    }

    pub fn as_struct_mut(&mut self) -> Option<&mut Struct> {
        if let Shape::Struct(fields) = &mut self.shape { Some(fields) } else { None }
    }

    pub fn fields(&self) -> &[(String, Self)] {
        self.as_struct().map_or(&[], |it| &it.fields)
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.fields().iter().find(|(known, _)| known == name).map(|(_, node)| node)
    }

    pub fn field_mut(&mut self, name: &str) -> Option<&mut Self> {
        let fields = &mut self.as_struct_mut()?.fields;
        fields.iter_mut().find(|(known, _)| known == name).map(|(_, node)| node)
    }

    /// A copy of one field. A field of a null struct is null.
    pub fn extract(&self, name: &str) -> Option<Self> {
        let field = self.field(name)?;
        Some(Self { is_null: field.is_null || self.is_null, ..field.clone() })
    }

    /// Where the node's value comes from, if the node is a leaf.
    pub fn source(&self) -> Option<&Source> {
        match &self.shape {
            Shape::Leaf(..) if self.is_null => Some(&Source::Null),
            Shape::Leaf(_, source) => Some(source),
            _ => None,
        }
    }

    /// The column that the node holds, even if the node is null in this kind of record.
    pub fn as_cell(&self) -> Option<&Cell> {
        if let Shape::Leaf(_, Source::Cell(cell)) = &self.shape { Some(cell) } else { None }
    }

    /// The node's value, if it is a constant text.
    pub fn as_text(&self) -> Option<&str> {
        if let Source::Text(text) = self.source()? { Some(text) } else { None }
    }

    /// Whether part of the node repeats an earlier record's bytes. The whole node must then be
    /// written with that record's schema.
    pub fn has_verbatim(&self) -> bool {
        matches!(self.source(), Some(Source::Verbatim(_)))
            || self.fields().iter().any(|(_, field)| field.has_verbatim())
    }

    /// The columns whose values are written within the node.
    pub fn cells(&self) -> Vec<&Cell> {
        match self.source() {
            _ if self.is_null => Vec::new(),
            Some(source) => source.cells(),
            None => self.fields().iter().flat_map(|(_, field)| field.cells()).collect(),
        }
    }

    /// Whether the node is a column that has a value in this kind of record. A flattened envelope also
    /// has the columns of the row that is absent.
    pub fn is_column(&self) -> bool {
        self.as_cell().is_some() && !self.is_null
    }

    /// The first of the structs that have the most columns and are not null, and the names that lead to it.
    /// A transform can copy a column beside the row, or into a struct within it.
    pub fn find_row(&self) -> Option<(Vec<String>, &Self)> {
        if self.is_null {
            return None;
        }
        let columns =
            |node: &Self| node.fields().iter().filter(|(_, it)| it.as_cell().is_some()).count();
        let within = self.fields().iter().filter_map(|(name, field)| {
            let (path, row) = field.find_row()?;
            Some(([vec![name.clone()], path].concat(), row))
        });
        let own = (columns(self) > 0).then_some((Vec::new(), self));
        within.chain(own).min_by_key(|(_, row)| Reverse(columns(row)))
    }

    /// Gives a source to each leaf that `sources` names by its path, such as `source.db`. Every
    /// other leaf and struct stays null. Returns `None` if a path names no field.
    #[must_use]
    pub fn fill(&mut self, sources: &[(&str, Source)]) -> Option<()> {
        sources.iter().try_for_each(|(path, source)| self.fill_one(path, source))
    }

    fn fill_one(&mut self, path: &str, source: &Source) -> Option<()> {
        self.is_null = false;
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        match &mut self.shape {
            Shape::Leaf(_, own) => *own = source.clone(),
            Shape::List(item) => item.fill_one(path, source)?,
            Shape::Struct(_) => self.field_mut(name)?.fill_one(rest, source)?,
        }
        Some(())
    }
}
