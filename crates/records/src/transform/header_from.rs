//! Connect's `HeaderFrom`.

use super::convert::fields_of;
use super::step::{Stop, field};
use crate::template::record::RecordTemplate;
use crate::template::source::Side;

/// The settings of `HeaderFrom`, and of `HeaderToValue`, which does the reverse.
pub struct HeaderFields {
    /// Pairs of a field's name and a header's.
    pub pairs: Vec<(String, String)>,
    /// Whether the original is removed.
    pub moves: bool,
}

/// A tombstone, on which Connect would fail, stays as it is.
pub(super) fn apply(
    settings: &HeaderFields,
    side: Side,
    template: &mut RecordTemplate,
) -> Result<(), Stop> {
    let Some(node) = template.side(side).as_mut().filter(|node| !node.is_null) else {
        return Ok(());
    };
    let header = |(name, header): &(String, String)| Ok((header.clone(), field(node, name)?));
    let headers = settings.pairs.iter().map(header).collect::<Result<Vec<_>, Stop>>()?;
    if settings.moves {
        fields_of(node)?.retain(|(name, _)| settings.pairs.iter().all(|(moved, _)| moved != name));
        node.null_branch = None;
    }
    template.headers.extend(headers);
    Ok(())
}
