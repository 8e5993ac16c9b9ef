//! Debezium's `ByLogicalTableRouter`: several tables on one topic, under one set of names.

use super::{Rewrite, Stop, add_field, fail};
use crate::Adjustment;
use crate::schema::node::{Message, Node};

pub struct Merge {
    pub topic: Rewrite,
    /// The key's field that tells the tables apart.
    pub key_field: Option<String>,
    /// What that field holds, if not the old topic as it is.
    pub key_text: Option<Rewrite>,
    pub schema_names: Adjustment,
}

impl Merge {
    pub(super) fn apply(&self, message: &mut Message) -> Result<(), Stop> {
        let Some(topic) = self.topic.apply(&message.topic).filter(|topic| !topic.is_empty()) else {
            return Ok(());
        };
        let old_topic = std::mem::replace(&mut message.topic, topic);
        let rename = |node: &mut Node, name: &str| {
            let name = self.schema_names.namespace(&format!("{}.{name}", message.topic), true);
            node.as_struct_mut().into_iter().for_each(|record| record.name = Some(name.clone()));
        };
        let is_envelope = message.envelope().is_some();
        message.key.take_if(|key| key.is_null);
        if let Some(key) = &mut message.key {
            if key.as_struct().is_none() {
                return fail("its key is no struct");
            }
            rename(key, "Key");
            if let Some(name) = &self.key_field {
                let text = self.key_text.as_ref().and_then(|rewrite| rewrite.apply(&old_topic));
                add_field(key, name, Node::text(&text.unwrap_or(old_topic)))?;
            }
        }
        if let Some(envelope) = message.value.as_mut().filter(|_| is_envelope) {
            rename(envelope, "Envelope");
            for image in ["before", "after"] {
                envelope.field_mut(image).into_iter().for_each(|row| rename(row, "Value"));
            }
        }
        Ok(())
    }
}
