//! Connect's `ReplaceField`, `ExtractField`, `HoistField` and `ValueToKey`.

use super::step::{Stop, add_field, fail, field};
use crate::template::node::Node;
use crate::template::record::RecordTemplate;

/// The settings of `ReplaceField`.
pub struct Replace {
    /// The fields to keep. An empty list keeps all of them.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// Pairs of an old name and a new name.
    pub renames: Vec<(String, String)>,
}

impl Replace {
    pub(super) fn apply(&self, part: &mut Option<Node>) -> Result<(), Stop> {
        let Some(node) = part.as_mut().filter(|node| !node.is_null) else { return Ok(()) };
        let Some(record) = node.as_struct_mut() else { return fail("it is no struct") };
        for (name, field) in std::mem::take(&mut record.fields) {
            let is_included = self.include.is_empty() || self.include.contains(&name);
            if is_included && !self.exclude.contains(&name) {
                let rename = self.renames.iter().rfind(|(old, _)| *old == name);
                add_field(node, rename.map_or(&name, |(_, new)| new), field)?;
            }
        }
        node.null_branch = None;
        Ok(())
    }
}

pub(super) fn extract(part: &mut Option<Node>, path: &[String]) -> Result<(), Stop> {
    let Some(node) = part else { return Ok(()) };
    path.iter().try_for_each(|name| field(node, name).map(|inner| *node = inner))
}

pub(super) fn hoist(part: &mut Option<Node>, name: &str) -> Result<(), Stop> {
    let Some(node) = part.take() else { return fail("it is null, and has no schema") };
    *part = Some(Node::structure(None, vec![(name.into(), node)]));
    Ok(())
}

pub(super) fn value_to_key(template: &mut RecordTemplate, names: &[String]) -> Result<(), Stop> {
    let Some(value) = template.value.as_ref().filter(|value| !value.is_null) else {
        return fail("it is a tombstone");
    };
    let mut key = Node::structure(None, Vec::new());
    names.iter().try_for_each(|name| add_field(&mut key, name, field(value, name)?))?;
    template.key = Some(key);
    Ok(())
}
