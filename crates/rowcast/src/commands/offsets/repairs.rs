//! Says how the tables whose changes a move leaves out are repaired afterwards, and what the
//! connector leaves to a person.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::request::MysqlRequest;
use rowcast_engine::settings::EngineSettings;
use rowcast_engine::state::{ResyncCause, TableState};
use rowcast_records::transform::Route;

use crate::context::Context;

/// How many tables a sentence names.
const MAX_NAMED: usize = 50;

/// Something that follows for a table. The sentences are printed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sequel {
    Resync,
    Snapshot,
    Repeat,
    Flag,
    Unrepairable,
    DeclinedRows,
    KeptRows,
}

impl Sequel {
    fn words(self) -> &'static str {
        match self {
            Self::Resync => "Resynced when the connector runs, which publishes only what differs",
            Self::Snapshot => "Given a snapshot when the connector runs, since never yet published",
            Self::Flag => {
                "Flagged as needs_resync until `rowcast resync`, since resync.automatic is off"
            }
            Self::Repeat => "Published again in full, since no resync can compare their topics",
            Self::Unrepairable => {
                "Flagged as needs_resync until `rowcast snapshot`, since no resync can compare their topics"
            }
            Self::DeclinedRows => {
                "Only `rowcast resync` publishes the inserted rows, since the snapshot settings leave rows out"
            }
            Self::KeptRows => {
                "Only `rowcast resync` deletes the deleted rows, since these topics keep removed rows"
            }
        }
    }
}

/// One sentence for each thing that follows for any of the tables. A table has no state if the
/// connector has yet to see it.
pub async fn describe<'a>(
    context: &Context<'_>,
    cause: ResyncCause,
    tables: impl IntoIterator<Item = (&'a TableName, Option<&'a TableState>)>,
) -> Vec<String> {
    let (mut names, unseen) = (BTreeMap::<_, Vec<_>>::new(), TableState::default());
    // A reset works without MySQL. It then goes by the settings alone.
    let has_server = context.server_state().await.is_ok();
    for (name, state) in tables {
        let state = state.unwrap_or(&unseen);
        let is_comparable = context.rules.format.route(name) != Route::Varies
            && (!has_server || is_comparable(context, name, state).await.unwrap_or(true));
        for sequel in sequels(context.settings, cause, name, state, is_comparable) {
            names.entry(sequel).or_default().push(name.to_string());
        }
    }
    let sentence = |(sequel, mut names): (Sequel, Vec<String>)| {
        let others = names.split_off(names.len().min(MAX_NAMED)).len();
        names.extend((others > 0).then(|| format!("and {others} more")));
        format!("{}: {}.", sequel.words(), names.join(", "))
    };
    names.into_iter().map(sentence).collect()
}

async fn is_comparable(
    context: &Context<'_>,
    name: &TableName,
    state: &TableState,
) -> Result<bool, Failure> {
    let request = |reply| MysqlRequest::Describe(name.clone(), reply);
    let plan = context.present_plan(&context.connection.ask(request).await?, Some(state)).await?;
    Ok(context.comparable_topic(&plan).await?.is_ok())
}

fn sequels(
    settings: &EngineSettings,
    cause: ResyncCause,
    name: &TableName,
    state: &TableState,
    is_comparable: bool,
) -> Vec<Sequel> {
    let (snapshots, rules) = (&settings.snapshots, &settings.rules);
    let gets_snapshots = snapshots.snapshots_unasked(name) && !rules.is_signal_table(name);
    let is_recovered = cause == ResyncCause::Recovery && gets_snapshots;
    let is_new = !state.published && !state.has_unread_rows;
    if is_new && gets_snapshots {
        return vec![Sequel::Snapshot];
    } else if !is_comparable && is_recovered && rules.format.publishes_rows(name) {
        return vec![Sequel::Repeat];
    } else if !is_comparable {
        return vec![Sequel::Unrepairable];
    } else if !snapshots.resyncs_automatically && !is_recovered {
        return vec![Sequel::Flag];
    }
    let keeps_rows = state.published && (state.repair.keeps_rows || snapshots.is_archive(name));
    let sequels = [
        Some(Sequel::Resync),
        (state.repair.declines_rows || is_new).then_some(Sequel::DeclinedRows),
        keeps_rows.then_some(Sequel::KeptRows),
    ];
    sequels.into_iter().flatten().collect()
}
