//! Writes records, in each converter's format.

mod compile;
mod computed;
mod context;
mod encoder;
mod event;
mod history;
mod meanings;
mod metadata;
mod operations;
mod plan;
mod program;
mod published_row;
mod source_info;
pub(crate) mod stale_key;
mod writer;

pub use self::context::EncodeContext;
pub use self::event::{EventOrder, MetadataEvent, MetadataItem};
pub use self::metadata::MetadataEncoder;
pub(crate) use self::plan::Fitted;
pub use self::plan::{DerivedChange, Plan, Schema};
pub use self::published_row::PublishedRow;
pub use self::source_info::{EventSource, SnapshotMarker, SourceInfo};
