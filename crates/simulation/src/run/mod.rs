//! Plays one seed: its schedule and its faults, and then a calm in which all must come to rest.

mod exits;
mod fixes;
mod logging;
mod rest;
mod signals;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rowcast_engine::settings::EngineSettings;

use crate::coverage::{Case, Coverage};
use crate::driver::process::Process;
use crate::flaw::Flaw;
use crate::mysql::server::Server;
use crate::mysql::table::KeyKind;
use crate::network::Network;
use crate::oracle::Oracle;
use crate::oracle::violation::Violation;
use crate::oracle::violation::ViolationKind::{Stuck, Unpaced};
use crate::random::Random;
use crate::scenario::{Event, Scenario};
use crate::servers::Servers;
use crate::tables::{self, TOPIC_PREFIX};
use crate::workload::{Action, Workload};

/// The wall clock at the start of every run: 2025-01-01.
const START_TIME: Duration = Duration::from_secs(1_735_689_600);
/// A run that has not come to rest by then never will.
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// The same for an engine that is busy while no time passes.
const STEP_LIMIT: usize = 500_000;
const REST_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// How many actions a run may aim at tables that are being read.
const AIMED_ACTIONS: usize = 20;

/// How a seed is run.
#[derive(Clone, Copy, Default)]
pub struct Options {
    pub flaw: Option<Flaw>,
    /// Whether [`Report::trace`] is filled. It does not change the run.
    pub traces: bool,
}

/// What came of a seed.
#[derive(Debug, PartialEq, Eq)]
pub struct Report {
    pub violation: Option<Violation>,
    pub coverage: Coverage,
    /// The settings, and a line for each thing that happened.
    pub trace: String,
}

/// Runs one seed. The same seed always gives the same run.
pub fn run(seed: u64, options: Options) -> Report {
    let mut random = Random::new(seed);
    let mut scenario = Scenario::draw(random.fork());
    while options.flaw.is_some_and(|flaw| !scenario.invites(flaw)) {
        scenario = Scenario::draw(random.fork());
    }
    run_scenario(scenario, random, options)
}

fn run_scenario(scenario: Scenario, random: Random, options: Options) -> Report {
    let mut run = Run::new(scenario, random, options);
    let violation = run.play().err();
    let trace = run.servers.trace;
    Report { violation, coverage: trace.coverage, trace: trace.text.unwrap_or_default() }
}

struct Run {
    scenario: Scenario,
    settings: Arc<EngineSettings>,
    servers: Servers,
    oracle: Oracle,
    workload: Workload,
    random: Random,
    /// By time, and then in the order in which they were scheduled.
    events: BTreeMap<(Duration, usize), Event>,
    scheduled_events: usize,
    /// Every process that has been started, by its id.
    processes: Vec<Process>,
    phase: Phase,
    aimed_actions: usize,
    /// How many more times a process may be killed in the middle of a split transaction.
    crashes_in_splits: usize,
}

enum Phase {
    Faults,
    Calm {
        since: Duration,
    },
    /// The run has been at rest, and a resync was then requested for each table that still differed.
    Resyncing,
    Finished,
}

impl Run {
    fn new(mut scenario: Scenario, mut random: Random, options: Options) -> Self {
        options.flaw.into_iter().for_each(|flaw| scenario.add_flaw(flaw));
        let settings = scenario.settings();
        let mut network = Network::unreliable(random.fork());
        if scenario.forces_splits {
            network.slow_down_sends();
        }
        let mut servers = Servers::new(Server::new(START_TIME), network, &settings);
        (servers.mysql.gtid_mode, servers.mysql.logs_names) =
            (scenario.gtid_mode, scenario.logs_names);
        servers.may_list_xa = scenario.may_list_xa;
        servers.has_retention = scenario.has_retention;
        servers.default_partitions = scenario.default_partitions;
        servers.flaw = options.flaw;
        servers.trace.text = options.traces.then(|| scenario.properties.join("\n") + "\n\n");
        let mut workload =
            Workload::new(random.fork(), scenario.hidden_tables.clone(), scenario.has_foreign_keys);
        workload.populate(&mut servers.mysql, &mut servers.trace);
        let events = scenario.schedule.iter().enumerate();
        Self {
            events: events.map(|(order, &(time, event))| ((time, order), event)).collect(),
            scheduled_events: scenario.schedule.len(),
            oracle: Oracle::new(scenario.expected.clone(), &settings.offsets_topic),
            scenario,
            settings,
            servers,
            workload,
            random,
            processes: Vec::new(),
            phase: Phase::Faults,
            aimed_actions: 0,
            crashes_in_splits: 2,
        }
    }

    fn play(&mut self) -> Result<(), Violation> {
        for _ in 0..STEP_LIMIT {
            if matches!(self.phase, Phase::Finished) {
                return Ok(());
            }
            let (&(event_time, _), _) =
                self.events.first_key_value().expect("a check is scheduled");
            let due = self.processes.iter().filter_map(|it| Some((it.next_due()?, it.id))).min();
            let due = due.filter(|(time, _)| *time < event_time);
            self.servers.advance_to(due.map_or(event_time, |(time, _)| time));
            if self.servers.broker.expire(self.servers.now) {
                self.servers.trace.reach(Case::TransactionTimedOut);
                self.servers.trace.note(|| "kafka's open transaction times out".into());
            }
            match due {
                Some((_, id)) => self.advance(id)?,
                None => {
                    let (_, event) = self.events.pop_first().unwrap();
                    self.handle(event)?;
                }
            }
            self.judge_transactions()?;
        }
        Stuck.because(format!("the engine is still busy after {STEP_LIMIT} steps"))
    }

    fn schedule(&mut self, delay: Duration, event: Event) {
        self.events.insert((self.servers.now + delay, self.scheduled_events), event);
        self.scheduled_events += 1;
    }

    fn judge_transactions(&mut self) -> Result<(), Violation> {
        let Servers { broker, mysql, registry, trace, .. } = &mut self.servers;
        for transaction in broker.take_ended() {
            let is_first = self.oracle.stored.checkpoint.is_none() && transaction.is_committed;
            let has_places =
                |oracle: &Oracle| oracle.stored.checkpoint.as_ref().map(|it| it.has_places);
            let had_places = has_places(&self.oracle) == Some(true);
            self.oracle.observe(&transaction, mysql, registry, trace)?;
            trace.reach_if(
                had_places && has_places(&self.oracle) == Some(false),
                Case::MovedToGtids,
            );
            if is_first && self.oracle.has_xa_from_before_start(mysql) {
                trace.reach(Case::XaBeforeFirstStart);
            }
        }
        Ok(())
    }

    fn advance(&mut self, id: usize) -> Result<(), Violation> {
        let process = &mut self.processes[id];
        let exit = process.advance(&mut self.servers, &mut |step| step());
        for cause in process.retry_causes.drain(..) {
            self.oracle.check_hidden(cause.as_bytes(), "a warning")?;
        }
        let compared_topic = process.compared_topic.take();
        if let Some(topic) = &compared_topic {
            self.servers.trace.note(|| format!("process {id} reads {topic}"));
            self.oracle
                .note_pass(topic.strip_prefix(TOPIC_PREFIX).unwrap(), (id, process.sessions))?;
        }
        match process.paced_reads() {
            0 => {}
            1 => self.servers.trace.reach(Case::PacedRead),
            // The driver makes an index's scan and a resync share one pace.
            2 if process.indexes.may_be_scanning() => {}
            reads => {
                return Unpaced.because(format!("automatic work reads {reads} tables at once"));
            }
        }
        let table_being_read = self.servers.table_being_read.take();
        if let Some(exit) = exit {
            self.restart_soon();
            return self.judge_exit(id, exit);
        }
        if matches!(self.phase, Phase::Faults) {
            // Retention can overtake a resync between noting where its topic starts and reading it.
            if let Some(topic) =
                compared_topic.filter(|_| self.scenario.has_retention && self.random.percent(25))
            {
                self.expire(
                    tables::captured()
                        .find(|table| topic.strip_prefix(TOPIC_PREFIX) == Some(table)),
                );
            }
            table_being_read.into_iter().for_each(|table| self.aim_at(&table));
            self.perhaps_kill(id);
        }
        Ok(())
    }

    /// Left to the schedule alone, few writes would fall within a read.
    fn aim_at(&mut self, table: &str) {
        if self.aimed_actions < AIMED_ACTIONS && self.random.percent(30) {
            self.aimed_actions += 1;
            let table = tables::all().find(|name| *name == table);
            match self.random.within(0..=99) {
                0..12 => self.act(Action::Ddl, table),
                12..18 if self.scenario.has_audits => self.act(Action::UnloggedWrite, table),
                18..30 if self.scenario.has_retention => self.expire(table),
                _ => self.act(Action::Write, table),
            }
        }
    }

    /// Removes some of the oldest records of the table's topic, or of any table's.
    fn expire(&mut self, focus: Option<&'static str>) {
        let Servers { broker, trace, .. } = &mut self.servers;
        let topic_of = |table: &str| format!("{TOPIC_PREFIX}{table}");
        let tables =
            tables::captured().filter(|table| broker.topics.contains_key(&topic_of(table)));
        let Some(table) =
            self.random.choose(tables.filter(|it| focus.is_none_or(|focus| focus == *it)))
        else {
            return;
        };
        for (partition, log) in
            broker.topics.get_mut(&topic_of(table)).unwrap().partitions.iter_mut().enumerate()
        {
            log.expire_before(self.random.within(0..=log.end as usize) as i64);
            if log.start > 0 {
                trace.note(|| {
                    format!("the records of {table} before {partition}/{} expire", log.start)
                });
                self.oracle.note_expiry(table, partition, log.start);
            }
        }
        trace.reach_if(self.oracle.stored.status(table).is_resyncing(), Case::ExpiryDuringResync);
    }

    fn start_process(&mut self) {
        let (id, settings) = (self.processes.len(), self.settings.clone());
        self.servers.trace.note(|| format!("process {id} starts"));
        let mut process = Process::start(id, settings, self.scenario.limits, &self.servers);
        // A connector that has moved between machines can find an older process's indexes.
        let ended = self.processes.iter_mut().filter(|it| !it.is_alive() && !it.indexes.is_empty());
        if let Some(earlier) = self.random.choose(ended.filter(|_| self.scenario.keeps_indexes)) {
            self.servers.trace.reach(Case::IndexKept);
            process.indexes = std::mem::take(&mut earlier.indexes);
        }
        self.processes.push(process);
    }

    fn restart_soon(&mut self) {
        let delay = self.random.millis(0..=300);
        self.schedule(delay, Event::Supervise);
    }

    fn handle(&mut self, event: Event) -> Result<(), Violation> {
        let now = self.servers.now;
        let newest = self.processes.iter_mut().rfind(|process| process.is_alive());
        match (event, newest) {
            (Event::Act(action), _) => self.act(action, None),
            (Event::Supervise, None) | (Event::StartRival, _) => self.start_process(),
            (Event::Stop, Some(process)) => {
                self.servers.trace.note(|| format!("process {} is asked to stop", process.id));
                process.stop();
            }
            (Event::Freeze(length), Some(process)) => {
                self.servers
                    .trace
                    .note(|| format!("process {} freezes for {length:?}", process.id));
                process.frozen_until = now + length;
            }
            (Event::Supervise, Some(_)) | (Event::Stop | Event::Freeze(_), None) => {}
            (Event::Signal(signal), _) => self.signal_any_table(signal),
            (Event::SwitchMetadata, _) => self.switch_metadata(),
            (Event::StepGtidMode, _) => self.step_gtid_mode(),
            (Event::Expire, _) => self.expire(None),
            (Event::FixHolds, _) => self.fix_holds()?,
            (Event::CalmDown, _) => {
                self.servers.trace.note(|| "the faults end".into());
                self.servers.network.calm_down();
                while !self.servers.mysql.prepared.is_empty() {
                    self.act(Action::XaEnd, None);
                }
                self.send_debezium_signal("resume-snapshot", None);
                self.phase = Phase::Calm { since: now };
                self.schedule(Duration::ZERO, Event::CheckRest);
            }
            (Event::CheckRest, _) => {
                self.schedule(REST_CHECK_INTERVAL, Event::CheckRest);
                self.fix_holds()?;
                match self.unrest() {
                    None => self.judge_rest()?,
                    Some(cause) if now > TIME_LIMIT => return Stuck.because(cause),
                    Some(_) => {}
                }
            }
        }
        Ok(())
    }

    fn act(&mut self, action: Action, focus: Option<&'static str>) {
        // Hiding can follow a rename only if the stream sees it.
        let hides = self.oracle.expected.values.hides_secrets;
        self.workload.may_rename = !hides || self.oracle.stored.checkpoint.is_some();
        let Servers { mysql, now, trace, .. } = &mut self.servers;
        if let Some((table, case)) = self.workload.act(action, focus, mysql, *now, trace) {
            let status = self.oracle.stored.status(table);
            let is_keyless = tables::key_of(table) == KeyKind::None;
            trace.reach_if(status.is_published, case);
            trace.reach_if(status.has_snapshot, Case::DdlDuringSnapshot);
            trace.reach_if(self.oracle.stored.holds.contains_key(table), Case::DdlWhileHeld);
            trace.reach_if(status.is_resyncing() && is_keyless, Case::KeylessDdlDuringResync);
        }
        self.processes.iter_mut().for_each(|process| process.notice_binlog(&mut self.servers));
    }
}
