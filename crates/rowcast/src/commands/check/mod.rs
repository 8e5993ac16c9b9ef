//! `rowcast check`: reports everything that would go wrong, and changes nothing.
//!
//! No failure ends the check. Each becomes a finding, and the servers that do answer are still checked.

mod acls;
mod cascades;
mod data;
mod findings;
mod mysql;
mod staging;
mod tables;
mod take_over;
mod topics;

use std::collections::BTreeSet;
use std::path::Path;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::state::StoredState;
use rowcast_settings::Config;
use rowcast_sink::registry::Registry;
use rowcast_source::Mysql;

use self::cascades::CascadeCheck;
pub use self::findings::Findings;
use self::findings::{KAFKA, MYSQL, REGISTRY, SETTINGS};
use self::topics::TopicChecker;
use crate::access::{self, Access};
use crate::address::Address;
use crate::cli::CheckArgs;
use crate::connections::{Kafka, connect_mysql};
use crate::context::{Context, with_context};

/// What is checked beyond the settings, the servers and the tables' definitions.
pub struct Scope<'a> {
    /// Whether a table's rows are read.
    pub reads_rows: &'a dyn Fn(&TableName) -> bool,
    pub takes_over: bool,
    /// The file with Debezium's offsets, for a take-over.
    pub offsets: Option<&'a Path>,
}

impl Scope<'_> {
    pub const USUAL: Self = Self { reads_rows: &|_| false, takes_over: false, offsets: None };
}

/// A configuration that cannot be loaded is a finding like any other.
pub fn run(args: &CheckArgs) -> Result<(), Failure> {
    let is_usual = !args.data && !args.take_over && args.schemas_from.is_none();
    if access::url_of(&args.connector).is_some_and(|_| is_usual)
        && let Access::Remote(remote) = Access::of(&args.connector)?
    {
        let findings: Findings = remote.post("check", &serde_json::json!({}))?;
        return findings.print(args.json, args.strict);
    }
    let load =
        || access::load(&args.connector, "a check with --data, --take-over or --schemas-from");
    let mut findings = Findings::default();
    let loaded = match args.take_over {
        true => take_over::with_release(load(), &args.connector, &mut findings),
        false => load(),
    };
    let config = findings.ok_or_report(SETTINGS, loaded);
    config.iter().for_each(|config| findings.use_settings(config));
    if let (Some(config), Some(Address { host, port })) = (&config, &args.schemas_from) {
        let mut staging = load()?;
        (staging.mysql.host, staging.mysql.port) = (host.clone(), *port);
        let outcome = staging::check(config, &staging, &mut findings);
        findings.ok_or_report("the comparison", outcome);
    } else if let Some(config) = config {
        let (takes_over, offsets) = (args.take_over, args.offsets.as_deref());
        findings
            .add_all(find(&config, &Scope { reads_rows: &|_| args.data, takes_over, offsets })?);
    }
    findings.print(args.json, args.strict)
}

pub fn find(config: &Config, scope: &Scope<'_>) -> Result<Findings, Failure> {
    let mut findings = Findings::default();
    findings.use_settings(config);
    with_context(config, async |context| {
        check_all(context, scope, &mut findings).await;
        Ok(findings)
    })
}

async fn check_all(context: &Context<'_>, scope: &Scope<'_>, findings: &mut Findings) {
    let config = context.config;
    let registry = config.registry.as_ref().map_or(Ok(()), Registry::check);
    let can_check_schemas = findings.ok_or_report(REGISTRY, registry).is_some();
    let kafka = findings.ok_or_report(KAFKA, Kafka::connect(config));
    let stored = kafka.as_ref().and_then(|kafka| {
        let stored = topics::check_state_topics(config, kafka, findings);
        findings.ok_or_report(KAFKA, stored).flatten()
    });

    let Some(mut mysql) = findings.ok_or_report(MYSQL, connect_mysql(config)) else { return };
    let captured = mysql::check(context, &mut mysql, stored.as_ref(), findings).await;
    let Some(captured) = findings.ok_or_report(MYSQL, captured) else { return };
    if !can_check_schemas {
        findings.note(REGISTRY, "schemas and data are checked once it answers");
    }

    let must_be_empty =
        stored.as_ref().is_some_and(StoredState::is_first_start) && !scope.takes_over;
    let stored = stored.unwrap_or_default();
    let mut topics =
        kafka.as_ref().map(|kafka| TopicChecker::new(context, &kafka.cluster, must_be_empty));
    tables::check_topic_names(context.rules, &captured, &stored, findings);
    let cascades = CascadeCheck::begin(context, &mut mysql, &captured, findings);
    let check = TableCheck {
        context,
        captured: &captured,
        stored: &stored,
        cascades: findings.ok_or_report(MYSQL, cascades),
        can_check_schemas,
        reads_rows: scope.reads_rows,
    };
    for name in &captured {
        check.run(name, &mut mysql, topics.as_mut(), findings).await;
    }
    if let Some(topics) = topics {
        topics.finish(findings).await;
    }

    if let Some(kafka) = kafka.as_ref().filter(|_| scope.takes_over && can_check_schemas) {
        let offsets = scope.offsets;
        let outcome =
            take_over::check(context, &mut mysql, kafka, &captured, &stored, offsets, findings);
        if let Err(failure) = outcome.await {
            findings.failure("the take-over", failure);
        }
    }
}

/// The checks that each captured table goes through.
struct TableCheck<'a> {
    context: &'a Context<'a>,
    captured: &'a BTreeSet<TableName>,
    stored: &'a StoredState,
    /// `None` if the foreign keys could not be read.
    cascades: Option<CascadeCheck<'a>>,
    /// False if the connector needs a registry that does not answer.
    can_check_schemas: bool,
    reads_rows: &'a dyn Fn(&TableName) -> bool,
}

impl TableCheck<'_> {
    /// `topics` is `None` if Kafka does not answer.
    async fn run(
        &self,
        name: &TableName,
        mysql: &mut Mysql,
        topics: Option<&mut TopicChecker<'_>>,
        findings: &mut Findings,
    ) {
        let (context, state) = (self.context, self.stored.tables.get(name));
        if context.rules.withholds(name, state) {
            return;
        }
        let Some(description) = tables::check_definition(mysql, name, findings) else { return };
        let plan = context.present_plan(&description, state).await;
        let Some(plan) = findings.ok_or_report(name, plan) else { return };
        let mut size_limit = None;
        if let Some(topics) = topics {
            size_limit = topics.check_table(&plan, state, findings).await;
            if self.can_check_schemas {
                findings.ok_or_report(name, topics.check_key(&plan, state, self.captured).await);
            }
        }
        let has_schemas =
            self.can_check_schemas && tables::check_schemas(context, &plan, state, findings).await;
        if has_schemas {
            let outcome = tables::check_repairs(context, &plan, findings).await;
            findings.ok_or_report(name, outcome);
        }
        if let Some(cascades) = self.cascades.as_ref().filter(|_| has_schemas) {
            let outcome = cascades.check_table(&plan, &description, findings).await;
            findings.ok_or_report(name, outcome);
        }
        if has_schemas && (self.reads_rows)(name) {
            let outcome = data::check(context, mysql, &description, &plan, size_limit, findings);
            findings.ok_or_report(name, outcome);
        }
    }
}
