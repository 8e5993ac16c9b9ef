//! The limit on nesting, and the fault for a document that exceeds a limit or is damaged.

use crate::Fault;

/// MySQL allows a document 100 levels.
pub(super) const MAX_DEPTH: usize = 128;
pub(super) const DAMAGED: Fault = Fault::ImpossibleValue("JSON structure");
