//! From a table's definition to its plan, and what that plan allows. Nothing here writes anywhere.

mod compatibility;
mod plan;
mod sharing;

pub use compatibility::{check_meanings, check_new_key, has_new_key};
pub(crate) use plan::stored_meanings;
pub use plan::{plan, present_plan};
pub use sharing::{TopicOwners, comparable_topic, other_table_on_topic};
