//! Plans a table's move to a new topic.

use rowcast_engine::failure::Failure;
use rowcast_engine::planning;
use rowcast_engine::state::{Migration, Signal, TableState};

use super::planner::Planner;
use crate::compatibility;

pub async fn plan(planner: &mut Planner<'_>) -> Result<Signal, Failure> {
    let Planner { context, stored, name, .. } = *planner;
    if stored.is_first_start() {
        return Err(Failure::refused(
            "the connector has never run, so it has no topic to move from",
        ));
    }
    let (rules, captured) = (context.rules, Vec::from_iter(planner.published.iter().cloned()));
    if let Some(obstacle) = planning::obstacle_to_move(rules, name, &captured) {
        return Err(Failure::refused(format!(
            "{name} cannot move to a new topic, because {obstacle}. Fix: route it to another topic with a transform, \
             or give the connector a new topic.prefix"
        )));
    }
    let (state, unseen) = (planner.state.clone(), TableState::default());
    let new_tables = captured.iter().filter(|name| !stored.tables.contains_key(name));
    let all = stored.tables.iter().chain(new_tables.map(|name| (name, &unseen)));
    let version = planning::next_topic_version(rules, name, all);
    let mut is_forced = false;
    if let Some(description) = planner.describe()? {
        let planned = context.present_plan(&description, Some(&state)).await;
        match compatibility::breaking_change(context, planned, &state, &captured).await? {
            Some(halt) => planner.say(format!(
                "{name} cannot stay on its topic ({}): {}.",
                halt.code.name(),
                halt.cause
            )),
            None => is_forced = true,
        }
    }

    let [old, new] = [state.topic_version, version].map(|version| {
        rules.format.route(name).to_version(version).topic().unwrap_or_default().to_owned()
    });
    planner.say(format!(
        "{name} moves from {old} to {new}, with new schemas. {old} gets no further record, and is left as it is."
    ));
    planner.say(match !context.settings.snapshots.declines_rows(name) || state.wants_every_row() {
        true => format!("{new} gets a snapshot of the table, and every change from the one that halts."),
        false => format!(
            "{new} gets every change from the one that halts, and only the rows that the snapshot settings ask for."
        ),
    });
    planner.say(format!("Consumers must switch to {new}, and rebuild from it."));
    Ok(Signal { migration: Some(Migration { version, is_forced }), ..Signal::for_snapshot(name) })
}
