//! Debezium's `ByLogicalTableRouter`, which puts several tables on one topic with the same schema
//! names.

use super::pattern::Rewrite;
use super::step::{Stop, add_field, fail};
use crate::names::Adjustment;
use crate::template::node::Node;
use crate::template::record::RecordTemplate;

/// The settings of `ByLogicalTableRouter`.
pub struct Merge {
    pub topic: Rewrite,
    /// The name of the field that is added to the key to tell the tables apart.
    pub key_field: Option<String>,
    /// Rewrites the original topic's name into that field's value. With `None`, the value is the
    /// name.
    pub key_text: Option<Rewrite>,
    pub schema_names: Adjustment,
}

impl Merge {
    pub(super) fn apply(&self, template: &mut RecordTemplate) -> Result<(), Stop> {
        let Some(topic) = self.topic.apply(&template.topic).filter(|topic| !topic.is_empty())
        else {
            return Ok(());
        };
        let old_topic = std::mem::replace(&mut template.topic, topic);
        let rename = |node: &mut Node, name: &str| {
            let name = self.schema_names.namespace(&format!("{}.{name}", template.topic), true);
            node.as_struct_mut().into_iter().for_each(|record| record.name = Some(name.clone()));
        };
        let is_envelope = template.envelope().is_some();
        template.key.take_if(|key| key.is_null);
        if let Some(key) = &mut template.key {
            if key.as_struct().is_none() {
                return fail("its key is no struct");
            }
            rename(key, "Key");
            if let Some(name) = &self.key_field {
                let text = self.key_text.as_ref().and_then(|rewrite| rewrite.apply(&old_topic));
                add_field(key, name, Node::text(&text.unwrap_or(old_topic)))?;
            }
        }
        if let Some(envelope) = template.value.as_mut().filter(|_| is_envelope) {
            rename(envelope, "Envelope");
            for image in ["before", "after"] {
                envelope.field_mut(image).into_iter().for_each(|row| rename(row, "Value"));
            }
        }
        Ok(())
    }
}
