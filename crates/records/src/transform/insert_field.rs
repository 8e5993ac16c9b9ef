//! Connect's `InsertField`.

use serde_json::json;

use super::convert::convert;
use super::step::{Stop, add_field, fail};
use crate::template::avro::logical_type;
use crate::template::node::Node;
use crate::template::record::RecordTemplate;
use crate::template::source::{Side, Source};

/// One field that `InsertField` adds.
pub struct Insertion {
    pub name: String,
    pub is_optional: bool,
    pub content: Inserted,
}

pub enum Inserted {
    Topic,
    /// The partition and the timestamp are null, unless an earlier transform has set them.
    Partition,
    Timestamp,
    Text(String),
}

pub(super) fn apply(
    insertions: &[Insertion],
    side: Side,
    template: &mut RecordTemplate,
) -> Result<(), Stop> {
    for Insertion { name, is_optional, content } in insertions {
        let field = match content {
            Inserted::Topic => constant(&template.topic),
            Inserted::Text(text) => constant(text),
            Inserted::Partition => {
                Node::leaf("int", template.partition.clone().unwrap_or(Source::Null))
            }
            Inserted::Timestamp => {
                let mut time = template.time().unwrap_or(Node::leaf("long", Source::Null));
                convert(
                    &mut time,
                    logical_type("long", "Timestamp", "timestamp-millis"),
                    Vec::new(),
                );
                time
            }
        };
        let Some(node) = template.side(side).as_mut().filter(|node| !node.is_null) else { break };
        if !is_optional && field.source().is_none_or(Source::may_be_null) {
            return fail(format!(
                "its field {name} is required, and the record may have no value for it"
            ));
        }
        add_field(node, name, if *is_optional { field.optional() } else { field })?;
        node.null_branch = None;
    }
    Ok(())
}

/// It counts as converted, so that a key's stored form has it and another text is noticed.
fn constant(text: &str) -> Node {
    let mut node = Node::text(text);
    convert(&mut node, json!("string"), Vec::new());
    node
}
