//! Debezium's `PartitionRouting`.

use std::sync::Arc;

use serde_json::Value as Json;

use super::convert::leaf_type;
use super::step::{Stop, fail, field};
use crate::template::avro::base;
use crate::template::node::Node;
use crate::template::record::RecordTemplate;
use crate::template::source::{Partitioner, Source};
use crate::value::java::Logical;
use crate::value::java_hash::{HashFunction, JavaType};

/// The settings of `PartitionRouting`.
pub struct PartitionRouting {
    /// Paths in the envelope, in which `change` stands for a delete's `before`, and otherwise for `after`.
    pub fields: Vec<String>,
    pub partitions: i32,
    pub function: HashFunction,
}

impl PartitionRouting {
    /// A tombstone and a truncation keep their partition.
    pub(super) fn apply(&self, template: &mut RecordTemplate) -> Result<(), Stop> {
        let Some(envelope) = template.envelope() else { return Ok(()) };
        let change = match field(envelope, "op")?.as_text() {
            Some("t") => return Ok(()),
            Some("d") => "before",
            _ => "after",
        };
        let mut values = Vec::new();
        for path in &self.fields {
            let mut names =
                path.split('.').map(str::trim).map(|it| if it == "change" { change } else { it });
            // Like a null, a field that the table lacks is left out.
            if let Some(node) = names.try_fold(envelope.clone(), |node, name| node.extract(name)) {
                values.extend(node.source().cloned().zip(Some(java_type(&node, path)?)));
            }
        }
        let partitioner =
            Partitioner { values, partitions: self.partitions, function: self.function };
        template.partition = Some(Source::Partition(Arc::new(partitioner)));
        Ok(())
    }
}

fn java_type(node: &Node, path: &str) -> Result<JavaType, Stop> {
    let avro = leaf_type(node, path)?;
    // Java hashes the bytes of a BIT by their address.
    let is_bits =
        avro.get("connect.name").and_then(Json::as_str).is_some_and(|it| it.ends_with(".Bits"));
    match base(avro) {
        kind if is_bits || ["record", "array"].contains(&kind) => {
            fail(format!("its field {path} has a type that cannot choose a partition"))
        }
        kind => Ok(JavaType { logical: Logical::of(avro), is_long: kind == "long" }),
    }
}
