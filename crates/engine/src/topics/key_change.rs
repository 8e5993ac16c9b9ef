//! Tells whether a topic holds records under another key than a plan would write.

use rowcast_casting::TableName;
use rowcast_records::decode::{Verdict, Writers};
use rowcast_records::encode::Plan;
use rowcast_records::format::Side;
use rowcast_records::transform::Route;

use super::reads;
use crate::failure::Failure;
use crate::io::Io;
use crate::kafka::TopicFacts;
use crate::planning;
use crate::request::KafkaRequest;
use crate::settings::Rules;
use crate::state::TableState;

/// Whether the topic's keys must be deleted before the plan's first record. It halts if they would
/// have to be and cannot. `topic` is `None` if the topic does not exist.
pub async fn replaces_keys(
    io: &Io,
    rules: &Rules,
    plan: &Plan,
    topic: Option<&TopicFacts>,
    state: Option<&TableState>,
    captured: impl FnOnce() -> Vec<TableName>,
) -> Result<bool, Failure> {
    let is_adopted = state.is_some_and(|state| state.published && state.topic.is_none());
    let has_new_key = planning::has_new_key(io, plan, state).await?
        || is_adopted && newest_key_differs(io, plan).await?;
    if !has_new_key {
        return Ok(false);
    }
    let captured = captured();
    // Where the table has no keys of its own yet, those of a shared topic are another table's.
    let has_own_keys = state.is_some_and(|state| state.published && state.topic.is_some());
    if !has_own_keys && planning::writers(rules, plan, &captured) == Writers::Any {
        return Ok(false);
    }
    let has_records = match topic {
        Some(facts) => reads::holds_records(io, &facts.name).await?,
        None => false,
    };
    planning::check_new_key(rules, plan, state, topic.filter(|_| has_records), &captured)?;
    Ok(has_records)
}

/// Nothing is stored of the keys on a topic that was adopted, so its newest record must tell.
async fn newest_key_differs(io: &Io, plan: &Plan) -> Result<bool, Failure> {
    let Route::Own(topic) = &plan.route else { return Ok(false) };
    let newest = io.kafka(|reply| KafkaRequest::NewestRecord(topic.clone(), reply)).await?;
    Ok(match &newest.key {
        Some(key) => {
            matches!(io.with_registry(|| plan.compare(Side::Key, key)).await?, Verdict::Differs(_))
        }
        None => newest.has_value && io.with_registry(|| plan.schema(Side::Key)).await?.is_some(),
    })
}
