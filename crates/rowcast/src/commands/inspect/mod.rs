//! `rowcast inspect`: reads one transaction from the binlog, and says which of its rows cannot be published.

mod reader;
mod report;
mod values;

use rowcast_casting::TableName;
use rowcast_decoder::TransactionId;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::{ServerState, TransactionSet};
use rowcast_engine::state::{StoredDefinitions, StoredState};
use rowcast_settings::Config;

use self::reader::{Inspector, Shown};
use super::describer::Describer;
use super::output::print;
use crate::cli::InspectArgs;
use crate::connections::{Kafka, connect_mysql};
use crate::context::{Context, with_context};
use crate::tables;
use crate::target::TransactionName;

/// A transaction to read.
struct Wanted {
    /// The transaction, and then its XA prepare if that is known.
    ids: Vec<TransactionId>,
    /// The definitions right before it, if it is one that has halted.
    definitions: Option<StoredDefinitions>,
}

pub fn run(config: &Config, args: &InspectArgs) -> Result<(), Failure> {
    let stored = Kafka::connect(config)?.load_state(config)?;
    let captured = Vec::from_iter(tables::published(
        &config.engine.rules,
        &mut connect_mysql(config)?,
        &stored,
    )?);
    let mut halted = halted_transactions(&stored);
    if let Some(name) = args.position {
        let id = id_of(config, name)?;
        halted.retain(|it| it.ids.contains(&id));
        halted.truncate(1);
        halted.extend(halted.is_empty().then(|| Wanted { ids: vec![id], definitions: None }));
    } else if halted.is_empty() {
        let elsewhere = !stored.holds.is_empty() || stored.halt.is_some();
        return Err(Failure::refused(match elsewhere {
            true => {
                "the halt is in no transaction. Fix: `rowcast check --data` finds the rows that a snapshot halts on"
            }
            false => "the connector has not halted, and no table is held. Fix: name a transaction",
        }));
    }
    for wanted in halted {
        let text = with_context(config, async |context| {
            inspect(context, &stored, &captured, &wanted, args).await
        })?;
        print(text)?;
    }
    Ok(())
}

fn id_of(config: &Config, name: TransactionName) -> Result<TransactionId, Failure> {
    match name {
        TransactionName::Id(id) => Ok(id),
        TransactionName::Domain(gtid) => with_context(config, async |context| {
            let place = context.history(&context.server_state().await?).place_of(gtid).await?;
            let absent = || Failure::refused(format!("the server's binlog does not hold {gtid}"));
            place.map(TransactionId::Anonymous).ok_or_else(absent)
        }),
    }
}

fn halted_transactions(stored: &StoredState) -> Vec<Wanted> {
    let of_connector = stored.halt.iter().map(|halt| (halt, stored.definitions.clone()));
    let of_tables = stored.holds.iter().map(|(name, hold)| {
        let tables = hold.definition.iter().map(|it| (name.clone(), it.clone())).collect();
        (&hold.halt, StoredDefinitions { tables, ..StoredDefinitions::default() })
    });
    let mut all = Vec::<Wanted>::new();
    for (halt, definitions) in
        of_connector.chain(of_tables).filter(|(halt, _)| !halt.gtids.is_empty())
    {
        let ids = Vec::from_iter(halt.transactions());
        match all.iter_mut().find(|it| it.ids == ids).and_then(|it| it.definitions.as_mut()) {
            Some(known) => known.tables.extend(definitions.tables),
            None => all.push(Wanted { ids, definitions: Some(definitions) }),
        }
    }
    all
}

async fn inspect(
    context: &Context<'_>,
    stored: &StoredState,
    captured: &[TableName],
    wanted: &Wanted,
    args: &InspectArgs,
) -> Result<String, Failure> {
    let server = context.server_state().await?;
    let mut stream =
        context.open_binlog(&server, &all_but(context, &server, wanted).await?).await?;
    let describer = Describer::new(context, &server, wanted.definitions.as_ref());
    let shown = Shown {
        keys: args.show_keys,
        values: args.show_values,
        has_halted: wanted.definitions.is_some(),
    };
    let mut inspector =
        Inspector::new(context, stored, captured, describer, shown, wanted.ids.len());
    while !inspector.has_ended() {
        match stream.step(&mut inspector).await {
            Err(Failure::Halted(halt)) => inspector.end_with(*halt),
            outcome => outcome?,
        }
        inspector.report.transaction =
            stream.transaction().copied().or(inspector.report.transaction);
    }
    Ok(inspector.report.to_string())
}

/// The transactions to pass over, so that the wanted one comes first.
async fn all_but(
    context: &Context<'_>,
    server: &ServerState,
    wanted: &Wanted,
) -> Result<TransactionSet, Failure> {
    let history = context.history(server);
    if let ([TransactionId::Anonymous(place)], None) = (&wanted.ids[..], &wanted.definitions) {
        let start = history.preceding(*place).await?.done.first_gap().unwrap_or(*place);
        return match start < server.end {
            true => Ok(TransactionSet::before(start)),
            false => Err(Failure::refused(format!("the binlog has no transaction at {place} yet"))),
        };
    }
    let ids = TransactionSet::from_iter(wanted.ids.iter().copied());
    match server.logged().difference(&history.purged(&ids).await?).contains_all(&ids) {
        true => Ok(ids.lacks(&server.logged())),
        false => Err(Failure::refused(format!("the server's binlog does not hold {ids}"))),
    }
}
