//! Works out what an action would do to each of its tables, and then stores its signals.

use rowcast_engine::failure::Failure;
use rowcast_engine::state::SignalMessage;
use rowcast_settings::Config;
use rowcast_sink::kafka::Cluster;
use rowcast_worker::api::{Action, PlannedAction, Refusal, TableReply, TableRequest};

use super::planner::Planner;
use super::selection::{Chosen, Selection, select};
use super::{cancel, migrate, reads};
use crate::connections::{Kafka, connect_mysql, load_latest_state};
use crate::context::with_context;

pub struct Plan {
    pub reply: TableReply,
    signals: Vec<SignalMessage>,
}

impl Plan {
    /// A refusal for a table that was named refuses the whole request.
    pub fn new(config: &Config, action: Action, request: &TableRequest) -> Result<Self, Refusal> {
        let is_one_name = request.tables.len() == 1 && !request.flagged;
        if request.filter.is_some() && action != Action::Snapshot {
            return Err(Failure::refused("only a snapshot takes a filter").into());
        }
        let mut mysql = connect_mysql(config)?;
        // The number of a table's next topic must come from what is committed.
        let stored = match action {
            Action::Migrate => Kafka::connect(config)?.load_state(config)?,
            _ => load_latest_state(config)?,
        };
        let Selection { tables, published } =
            select(&config.engine.rules, (&mut mysql, &stored), action, request)?;
        // Two tables that move at once could be given the same topic.
        if action == Action::Migrate && !(is_one_name && tables.len() == 1) {
            return Err(Failure::refused("only one table can be migrated at a time").into());
        }
        let mut plan = Self { reply: TableReply::default(), signals: Vec::new() };
        with_context(config, async |context| {
            for (name, &chosen) in &tables {
                let mut planner = Planner {
                    context,
                    mysql: &mut mysql,
                    stored: &stored,
                    published: &published,
                    name,
                    state: stored.tables.get(name).cloned().unwrap_or_default(),
                    planned: PlannedAction { table: name.to_string(), ..Default::default() },
                    is_gone: chosen == Chosen::Gone,
                };
                match plan_table(&mut planner, action, request).await {
                    Ok(signal) => {
                        plan.signals.extend(signal);
                        plan.reply.tables.push(planner.planned);
                    }
                    Err(Failure::Refused(problems)) if chosen == Chosen::Indirectly => {
                        plan.reply.refusals.extend(problems);
                    }
                    Err(Failure::Halted(halt)) if chosen == Chosen::Indirectly => {
                        plan.reply
                            .refusals
                            .push(halt.record().sentence(&format!("{name} would halt")));
                    }
                    Err(failure) => return Err(failure),
                }
            }
            Ok(())
        })?;
        Ok(plan)
    }

    /// Stores the signals. `may_empty_topics` says that a person has agreed to that.
    pub fn send(mut self, config: &Config, may_empty_topics: bool) -> Result<TableReply, Failure> {
        let emptied = self.reply.tables.iter().find(|it| it.empties_topic && !may_empty_topics);
        if let Some(PlannedAction { table, .. }) = emptied {
            return Err(Failure::refused(format!(
                "{table} no longer exists, so a resync would delete all of its rows from its topic. Fix: confirm that"
            )));
        }
        if !self.signals.is_empty() {
            let cluster = Cluster::connect(&config.kafka)?;
            config.store.create_topics(&cluster, &config.engine.new_topics.default)?;
            for signal in &self.signals {
                self.reply.signal = Some(config.store.send_signal(&cluster, signal)?);
            }
        }
        Ok(self.reply)
    }
}

async fn plan_table(
    planner: &mut Planner<'_>,
    action: Action,
    request: &TableRequest,
) -> Result<Option<SignalMessage>, Failure> {
    Ok(Some(match action {
        Action::Snapshot => SignalMessage::Request(reads::snapshot(planner, &request.filter)?),
        Action::Resync => SignalMessage::Request(reads::resync(planner).await?),
        Action::Migrate => SignalMessage::Request(migrate::plan(planner).await?),
        Action::Cancel => cancel::plan(planner)?,
        Action::Verify => return reads::verify(planner).map(|()| None),
    }))
}
