//! Debezium's `ReadToInsertEvent`, which makes a snapshot's rows look inserted.

use crate::template::node::Node;
use crate::template::record::RecordTemplate;

pub(super) fn apply(template: &mut RecordTemplate) {
    let is_envelope = template.envelope().is_some();
    let operation =
        template.value.as_mut().filter(|_| is_envelope).and_then(|it| it.field_mut("op"));
    if let Some(operation) = operation.filter(|it| it.as_text() == Some("r")) {
        *operation = Node::text("c");
    }
}
