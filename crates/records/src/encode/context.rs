//! The arguments that every call to write a record shares.

use super::source_info::SourceInfo;
use crate::buffer::RecordBuffer;

/// The buffer that records are written to, and the source that they are said to come from.
pub struct EncodeContext<'a> {
    pub buffer: &'a mut RecordBuffer,
    pub source: &'a SourceInfo,
}
