//! The checks that come before a connector runs. They report every unmet prerequisite at once.

pub mod changed_settings;
pub mod grants;
pub mod hiding;
pub mod state_prefix;
pub mod unsupported;

use std::thread;

use rowcast_engine::catalogue;
use rowcast_engine::failure::Failure;
use rowcast_records::schema::{DecimalMode, TimeMode};
use rowcast_settings::Config;
use rowcast_sink::kafka::Cluster;
use rowcast_sink::registry::Registry;

use crate::connections::{BestEffortState, connect_mysql};
use crate::context::{Context, with_context};
use crate::tables::TableList;

/// Fails unless the connector can start. Returns its connection to Kafka.
pub fn check(config: &Config) -> Result<Cluster, Failure> {
    warn_of_lossy_modes(config);
    let cluster = check_servers(config)?;
    state_prefix::refuse_if_changed(config, &cluster)?;
    changed_settings::refuse_breaking(config)?;
    Ok(cluster)
}

fn warn_of_lossy_modes(config: &Config) {
    let modes = config.engine.rules.format.modes;
    if modes.decimal == DecimalMode::Double {
        tracing::warn!("decimal.handling.mode=double rounds each DECIMAL to about 16 digits");
    }
    if modes.time == TimeMode::Connect {
        tracing::warn!("time.precision.mode=connect drops the microseconds of TIME and DATETIME");
    }
}

/// Checks MySQL, the registry and Kafka side by side, so that their time-outs do not add up.
fn check_servers(config: &Config) -> Result<Cluster, Failure> {
    thread::scope(|scope| {
        let other_checks = [
            scope.spawn(|| with_context(config, check_mysql)),
            scope.spawn(|| Ok(config.registry.as_ref().map_or(Ok(()), Registry::check)?)),
        ];
        let cluster = Cluster::connect(&config.kafka);
        let failures = other_checks.into_iter().filter_map(|check| match check.join() {
            Ok(outcome) => outcome.err(),
            Err(panic) => std::panic::resume_unwind(panic),
        });
        let mut problems: Vec<_> = failures.map(|failure| failure.to_string()).collect();
        problems.extend(cluster.as_ref().err().map(ToString::to_string));
        cluster.ok().filter(|_| problems.is_empty()).ok_or(Failure::Refused(problems))
    })
}

async fn check_mysql(context: &Context<'_>) -> Result<(), Failure> {
    let mut mysql = connect_mysql(context.config)?;
    let TableList { captured, shadows } = TableList::read(context.rules, &mut mysql)?;
    if captured.is_empty() {
        tracing::warn!("no table that the account can see matches the filters");
    }
    for name in shadows {
        tracing::warn!(
            "{name} is named like a shadow table, so it is left out unless table.include.list spells its name out"
        );
    }
    for name in context.rules.overruled_tables() {
        tracing::warn!(
            "{name} is in table.include.list, but its database is left out, and so is the table"
        );
    }
    let stored = BestEffortState::new(context.config);
    let mut unmet = catalogue::unmet_prerequisites(&context.connection, &captured).await?;
    unmet.extend(hiding::problems(context.rules, &mut mysql, &captured, &stored)?);
    let mut of_tables = grants::problems(context, &mut mysql, &captured).await?;
    of_tables.extend(
        unsupported::problems(context.settings, &mut mysql, &captured)?
            .into_iter()
            .map(|(_, problem)| problem),
    );
    // After the first start, one such table must not stop the others. It is then held or its snapshot
    // is put off, and the status shows that.
    if !of_tables.is_empty() && stored.get().is_first_start() {
        unmet.extend(of_tables);
    } else {
        of_tables.iter().for_each(|problem| tracing::warn!("{problem}"));
    }
    if unmet.is_empty() { Ok(()) } else { Err(Failure::Refused(unmet)) }
}
