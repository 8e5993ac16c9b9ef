//! Compiles a key, a value or a header into the program that writes it as its converter would.

use serde_json::Value as Json;

use super::program::{Program, Step, Style};
use crate::format::Converter;
use crate::template::avro::base;
use crate::template::node::{Node, Shape};
use crate::template::source::Source;
use crate::value::java::Logical;
use crate::value::{avro, json};

/// `Ok(None)` means that the key or value is always null. An error says what the converter cannot
/// write.
pub(super) type Compiled = Result<Option<Program>, String>;

/// The steps of a program that is being compiled.
#[derive(Default)]
struct Steps(Vec<Step>);

/// Compiles a key or a value. Only Avro uses `schema_id`.
pub(super) fn part(node: &Node, converter: &Converter, schema_id: u32) -> Compiled {
    let (mut steps, mut preamble) = (Steps::default(), Vec::new());
    let leaf =
        if let Shape::Leaf(avro, source) = &node.shape { Some((avro, source)) } else { None };
    match (converter, leaf) {
        (_, Some((_, source @ Source::Verbatim(_)))) => {
            steps.value(source, Style::Plain(Logical::None))
        }
        (&Converter::Json { has_schemas, has_numeric_decimals }, _) => {
            if has_schemas {
                preamble = node.json_preamble().into();
            }
            steps.json(node, &|avro| {
                Style::Json(if has_numeric_decimals { Logical::of(avro) } else { Logical::None })
            });
            steps.literal(if has_schemas { b"}" } else { b"" });
            return Ok(Some(Program {
                preamble,
                has_verbatim: node.has_verbatim(),
                steps: steps.finish(),
                nullable_source: None,
            }));
        }
        _ if node.is_null => return Ok(None),
        (Converter::Avro(_), _) => {
            preamble = avro::header(schema_id).into();
            match leaf.filter(|(avro, _)| base(avro) == "bytes" && node.null_branch.is_none()) {
                Some((_, source)) => steps.value(source, Style::Plain(Logical::None)),
                None => steps.avro(node),
            }
        }
        (Converter::String, Some((avro, source))) => {
            steps.value(source, Style::Plain(printable(node, avro)?))
        }
        (Converter::String, None) => steps.structure(node)?,
        (Converter::ByteArray, Some((avro, source)))
            if base(avro) == "bytes" && avro.get("scale").is_none() =>
        {
            steps.value(source, Style::Plain(Logical::None));
        }
        (Converter::ByteArray, _) => {
            return Err("ByteArrayConverter takes one binary column alone".into());
        }
    }
    Ok(Some(Program {
        preamble,
        has_verbatim: node.has_verbatim(),
        steps: steps.finish(),
        nullable_source: source_if_optional(node),
    }))
}

/// Compiles a header's value, or returns `None` if it is always null. With `is_connect_style`, a
/// struct is written as Connect's header converter writes it, which is not always valid JSON.
pub(super) fn header(node: &Node, is_connect_style: bool) -> Option<Program> {
    let mut steps = Steps::default();
    let style =
        |avro: &Json, is_embedded| Style::Header { logical: Logical::of(avro), is_embedded };
    match &node.shape {
        _ if node.is_null => return None,
        Shape::Leaf(avro, source) => steps.value(source, style(avro, false)),
        _ if is_connect_style => steps.json(node, &|avro| style(avro, true)),
        _ => steps.json(node, &|_| Style::Json(Logical::None)),
    }
    Some(Program {
        steps: steps.finish(),
        nullable_source: source_if_optional(node),
        ..Program::default()
    })
}

/// A program whose output is equal for two rows exactly when the node's values are.
pub(super) fn identity(node: &Node) -> Program {
    let mut steps = Steps::default();
    steps.avro(node);
    Program { steps: steps.finish(), ..Program::default() }
}

fn source_if_optional(node: &Node) -> Option<Source> {
    node.source().filter(|_| node.null_branch.is_some()).cloned()
}

/// Fails for the types that have no stable text under the String converter: Java prints bytes as an
/// address, and dates in the worker's time zone.
fn printable(node: &Node, avro: &Json) -> Result<Logical, String> {
    match (Logical::of(avro), base(avro)) {
        (Logical::Temporal(_), _) | (Logical::None, "bytes" | "record" | "array") => {
            let column = node.as_cell().map_or("", |cell| &cell.field.column.name);
            Err(format!("StringConverter has no text for the type of the column {column}"))
        }
        (logical, _) => Ok(logical),
    }
}

impl Steps {
    fn literal(&mut self, bytes: &[u8]) {
        match self.0.last_mut() {
            _ if bytes.is_empty() => {}
            Some(Step::Literal(last)) => last.extend_from_slice(bytes),
            _ => self.0.push(Step::Literal(bytes.into())),
        }
    }

    /// Adds the step for one value. A constant is written now, and becomes a literal.
    fn value(&mut self, source: &Source, style: Style) {
        let mut bytes = Vec::new();
        if source.read_constant(|datum| style.write(&mut bytes, datum).is_ok()) == Some(true) {
            return self.literal(&bytes);
        }
        self.0.push(match (source, style) {
            (Source::Verbatim(_), _) => Step::Value(source.clone(), Style::Plain(Logical::None)),
            (Source::Cell(cell), Style::Avro { null_branch }) => {
                Step::AvroCell(cell.clone(), null_branch)
            }
            (Source::Cell(cell), Style::Json(Logical::None | Logical::Temporal(_))) => {
                Step::JsonCell(cell.clone())
            }
            (_, style) => Step::Value(source.clone(), style),
        });
    }

    /// Adds steps that are repeated for each item of a metadata event.
    fn each(&mut self, write: impl FnOnce(&mut Self)) {
        let mut item = Self::default();
        write(&mut item);
        self.0.push(Step::Each(item.0));
    }

    fn avro(&mut self, node: &Node) {
        let style = Style::Avro { null_branch: node.null_branch };
        if let Some(source) = node.source().or(node.is_null.then_some(&Source::Null)) {
            return self.value(source, style);
        }
        self.literal(node.null_branch.map(|null| avro::branch(1 - null)).as_slice());
        node.fields().iter().for_each(|(_, field)| self.avro(field));
        if let Shape::List(item) = &node.shape {
            // Each item is a block of its own, and an empty block ends the array.
            self.each(|steps| {
                steps.literal(&[avro::branch(1)]);
                steps.avro(item);
            });
            self.literal(&[0]);
        }
    }

    fn json(&mut self, node: &Node, style: &impl Fn(&Json) -> Style) {
        match &node.shape {
            _ if node.is_null => self.literal(b"null"),
            Shape::Leaf(avro, source) => self.value(source, style(avro)),
            Shape::List(item) => {
                self.literal(b"[");
                self.each(|steps| {
                    steps.json(item, style);
                    steps.literal(b",");
                });
                self.0.push(Step::Close(b']'));
            }
            Shape::Struct(record) => {
                self.literal(b"{");
                for (index, (name, field)) in record.fields.iter().enumerate() {
                    let mut label = Vec::from_iter((index > 0).then_some(b','));
                    if !matches!(field.source(), Some(Source::Verbatim(_))) {
                        json::label(&mut label, name);
                    }
                    self.literal(&label);
                    self.json(field, style);
                }
                self.literal(b"}");
            }
        }
    }

    /// Adds the steps for Connect's `Struct.toString`, which leaves out null fields.
    fn structure(&mut self, node: &Node) -> Result<(), String> {
        self.literal(b"Struct{");
        for (name, field) in node.fields().iter().filter(|(_, field)| !field.is_null) {
            let label = format!("{name}=");
            match &field.shape {
                Shape::Leaf(_, source @ Source::Verbatim(_)) => {
                    self.value(source, Style::Plain(Logical::None))
                }
                Shape::Leaf(avro, source) => {
                    self.value(source, Style::Member(label, printable(field, avro)?));
                    continue;
                }
                Shape::Struct(_) => {
                    self.literal(label.as_bytes());
                    self.structure(field)?;
                }
                Shape::List(item) => {
                    self.literal(format!("{label}[").as_bytes());
                    let mut steps = Self::default();
                    steps.structure(item)?;
                    steps.literal(b",");
                    self.0.extend([Step::Each(steps.0), Step::Close(b']')]);
                }
            }
            self.literal(b",");
        }
        self.0.push(Step::Close(b'}'));
        Ok(())
    }

    /// Groups each run of steps that depends only on the `SourceInfo`, so that its bytes can be
    /// reused for the following rows.
    fn finish(self) -> Vec<Step> {
        let is_shared = |step: &Step| matches!(step, Step::Value(Source::Event(event_field), _) if event_field.is_shared());
        let mut finished = Vec::new();
        for step in self.0 {
            match finished.last_mut() {
                Some(Step::Shared(run, _))
                    if is_shared(&step) || matches!(step, Step::Literal(_)) =>
                {
                    run.push(step);
                }
                _ if is_shared(&step) => {
                    finished.push(Step::Shared(vec![step], (u64::MAX, Vec::new()).into()))
                }
                _ => finished.push(step),
            }
        }
        finished
    }
}
