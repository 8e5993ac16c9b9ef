//! Plans the cancellation of a table's snapshot or resync.

use rowcast_engine::failure::Failure;
use rowcast_engine::state::SignalMessage;

use super::planner::Planner;

/// The signal is sent even for a table with no work, since a request may be waiting to be read.
pub fn plan(planner: &mut Planner<'_>) -> Result<SignalMessage, Failure> {
    let (name, topic, phase) = (planner.name, planner.topic(), &planner.state.phase);
    let sentence = match phase.snapshot() {
        None => format!(
            "{name} has no snapshot or resync under way. A verification is stopped, and so is a request that still waits."
        ),
        Some(read) if read.required => {
            return Err(Failure::refused(format!(
                "the snapshot of {name} cannot be cancelled, since {topic} would be wrong without it. Fix: to stop \
                 publishing the table, add it to table.exclude.list"
            )));
        }
        Some(read) if read.is_initial() && !read.is_repeat => format!(
            "The first snapshot of {name} is stopped. Its changes are still published, but {topic} lacks the other \
             rows until you ask for a snapshot or a resync."
        ),
        Some(read) if read.cause.or(read.next_resync).is_none() => {
            format!("The snapshot of {name} is stopped. What it has published stays on {topic}.")
        }
        Some(_) => format!(
            "The resync of {name} is stopped. Unless it is an audit that has found nothing, the table then stays \
             flagged until you ask for a resync."
        ),
    };
    planner.say(sentence);
    Ok(SignalMessage::cancellation(name))
}
