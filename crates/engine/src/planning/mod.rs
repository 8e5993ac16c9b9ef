//! From a table's definition to its plan, and what that plan allows. Nothing here writes anywhere.

mod compatibility;
mod moves;
mod plan;
mod sharing;

pub use compatibility::{check_meanings, check_new_key, has_new_key};
pub use moves::{next_topic_version, obstacle_to_move};
pub(crate) use plan::{Sources, plan_ahead, plan_from, stored_meanings};
pub use plan::{dropped_plan, plan, present_plan};
pub use sharing::{
    ComparableTopic, TopicOwners, comparable_topic, digests, other_table_on_topic, writers,
};
