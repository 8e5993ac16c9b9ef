//! Plans the actions that read a table: a snapshot, a resync and a verification.

use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::TableDescription;
use rowcast_engine::planning;
use rowcast_engine::state::{Hold, Signal};

use super::planner::Planner;

pub fn snapshot(planner: &mut Planner<'_>, filter: &Option<String>) -> Result<Signal, Failure> {
    let (name, topic) = (planner.name, planner.topic());
    let is_keyed = planner.describe()?.is_some_and(|it| !it.table.key.is_empty());
    planner.planned.expected_rows = Some(planner.mysql.estimate_rows(name)?);
    if let Some(filter) = filter {
        if !is_keyed {
            return Err(Failure::refused(format!(
                "{name} has no key, so readers could not tell which rows a partial snapshot replaces. Fix: leave out --where"
            )));
        }
        let refused = |error| Failure::refused(format!("the filter on {name} is refused: {error}"));
        planner.mysql.check_filter(name, filter).map_err(refused)?;
    }
    let rows = if filter.is_some() { "Each row that meets the filter" } else { "Every row" };
    planner.say(format!("{rows} of {name} is read from MySQL, and published to {topic} again."));
    planner.say(match is_keyed {
        true => "Its changes keep coming meanwhile, and nothing is deleted from the topic.",
        false => "The table has no key, so its changes wait meanwhile, and the snapshot cannot be cancelled.",
    });
    Ok(Signal { filter: filter.clone(), ..Signal::for_snapshot(name) })
}

pub async fn resync(planner: &mut Planner<'_>) -> Result<Signal, Failure> {
    let (name, description) = (planner.name, planner.describe()?);
    let topic = comparable_topic(planner, description.as_ref()).await?;
    let is_dropped = description.is_none();
    if is_dropped {
        planner.planned.empties_topic = true;
        planner
            .say(format!("{name} no longer exists, so all of its rows are deleted from {topic}."));
    } else {
        planner.planned.expected_rows = Some(planner.mysql.estimate_rows(name)?);
        planner.say(format!("{name} and {topic} are both read whole, and compared."));
        planner.say("Rows that are missing or different are published, and rows that the table lacks are deleted from the topic.");
        if planner.state.repair.keeps_rows {
            planner.warn(format!(
                "this also deletes any rows that {name} has lost and {topic} has kept"
            ));
        }
    }
    if planner.stored.holds.get(name).is_some_and(Hold::stops_changes) {
        planner.warn(format!(
            "{name} is held, so this gives up its changes since then, and repairs it from the present"
        ));
    }
    Ok(Signal { resync: true, is_dropped, ..Signal::for_snapshot(name) })
}

pub fn verify(planner: &mut Planner<'_>) -> Result<(), Failure> {
    let (name, topic) = (planner.name, planner.topic());
    // The result is kept in the table's status.
    if !planner.stored.tables.contains_key(name) {
        return Err(Failure::refused(format!(
            "the connector has not seen {name} yet. Fix: let it catch up, and verify again"
        )));
    }
    planner
        .say(format!("{name} and {topic} are both read whole, and compared. Neither is changed."));
    Ok(())
}

/// Returns the table's topic, if that can be compared with the table. A table that no longer exists
/// has no `description`.
async fn comparable_topic(
    planner: &mut Planner<'_>,
    description: Option<&TableDescription>,
) -> Result<String, Failure> {
    let (context, name, state) = (planner.context, planner.name, &planner.state);
    let plan = match description {
        Some(description) => context.present_plan(description, Some(state)).await?,
        None => planning::dropped_plan(context.io, context.settings, name, state).await?,
    };
    let refused = |reason| {
        let instead = ". `rowcast snapshot` publishes its rows again, and deletes nothing";
        let instead = description.map_or("", |_| instead);
        Failure::refused(format!("{name} cannot be resynced: {reason}{instead}"))
    };
    let topic = context.comparable_topic(&plan).await?.map_err(refused)?;
    match (plan.publishes_deletes()?, description) {
        (true, _) => {}
        (false, None) => return Err(refused("it is gone, and its deletes are not published")),
        (false, Some(_)) => {
            planner.warn(format!("the deletes of {name} are not published, so no row is deleted"));
        }
    }
    Ok(topic)
}
