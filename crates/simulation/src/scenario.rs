//! What a seed decides before its run starts: the connector's settings, and a schedule of events.

use std::sync::Arc;
use std::time::Duration;

use rowcast_engine::connector::BufferLimits;
use rowcast_engine::settings::EngineSettings;
use rowcast_settings::Config;

use crate::flaw::Flaw;
use crate::mysql::server::GtidMode;
use crate::oracle::{Expectations, ValueRules};
use crate::random::Random;
use crate::tables;
use crate::workload::Action;

const AVRO: &str = "io.confluent.connect.avro.AvroConverter";
const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";

pub struct Scenario {
    /// The lines of the connector's file.
    pub properties: Vec<String>,
    pub limits: BufferLimits,
    pub expected: Expectations,
    /// The tables whose secret column the settings hide.
    pub hidden_tables: Vec<&'static str>,
    pub resyncs_automatically: bool,
    pub holds_tables: bool,
    pub has_audits: bool,
    /// Whether the topics lose their oldest records.
    pub has_retention: bool,
    pub has_foreign_keys: bool,
    /// Whether a process finds the indexes that an earlier one has left.
    pub keeps_indexes: bool,
    pub may_list_xa: bool,
    /// How the server logs at first.
    pub gtid_mode: GtidMode,
    pub logs_names: bool,
    pub default_partitions: usize,
    /// Each event with its time, in no order.
    pub schedule: Vec<(Duration, Event)>,
    /// How many times a process may be killed.
    pub crashes: usize,
    /// Whether Kafka is slow enough, and its time-out short enough, to split a large transaction.
    pub forces_splits: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Act(Action),
    /// Starts a process, unless one is alive.
    Supervise,
    /// Starts a process beside any that is alive.
    StartRival,
    Stop,
    Freeze(Duration),
    /// Sends a signal for one of the tables.
    Signal(Signal),
    /// Applies the fix of each held table.
    FixHolds,
    /// Removes the oldest records of one of the topics.
    Expire,
    /// Changes `binlog_row_metadata` to its other value.
    SwitchMetadata,
    /// Takes `gtid_mode` one step towards `ON`.
    StepGtidMode,
    /// Ends the faults and the application's writes.
    CalmDown,
    /// Looks whether the run has come to rest.
    CheckRest,
}

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Snapshot,
    FilteredSnapshot,
    Resync,
    /// One of Debezium's, by its type. It is sent only if the settings have a topic for those.
    Debezium(&'static str),
}

impl Scenario {
    pub fn draw(mut random: Random) -> Self {
        let forces_splits = random.percent(10);
        let (has_audits, has_retention) = (random.percent(20), random.percent(35));
        let mut schedule = draw_schedule(forces_splits, &mut random);
        schedule.retain(|(_, event)| match event {
            Event::Act(Action::UnloggedWrite) => has_audits,
            Event::Expire => has_retention,
            _ => true,
        });
        let mut scenario = Self {
            properties: Vec::new(),
            // A transaction of a few rows is sent before its commit, and a large one must be split.
            limits: BufferLimits {
                send_bytes: 2 << 10,
                gap_bytes: 4 << 10,
                oversized_bytes: 24 << 10,
            },
            expected: Expectations::default(),
            hidden_tables: Vec::new(),
            resyncs_automatically: random.percent(85),
            holds_tables: false,
            has_audits,
            has_retention,
            has_foreign_keys: random.percent(30),
            keeps_indexes: random.percent(40),
            may_list_xa: random.percent(70),
            gtid_mode: random.one_of(&[GtidMode::Off, GtidMode::On]),
            logs_names: random.percent(50),
            default_partitions: random.one_of(&[1, 3]),
            schedule,
            forces_splits,
            crashes: random.one_of(&[0, 1, 2, 4]),
        };
        scenario.draw_settings(&mut random);
        // Only where rows are declined can a cascade reach a row that its topic never had.
        scenario.has_foreign_keys |= scenario.expected.declines_rows && random.percent(35);
        let chance = if scenario.expected.declines_rows { 75 } else { 45 };
        if scenario.has_foreign_keys && !forces_splits && random.percent(chance) {
            scenario.favour_cascades(&mut random);
        } else if random.percent(25) {
            scenario.favour_holds(&mut random);
        }
        scenario
    }

    /// Invalid dates come early, so that much can happen to a table while it is held.
    fn favour_holds(&mut self, random: &mut Random) {
        let end = self.schedule.iter().map(|(time, _)| time.as_millis() as usize).max().unwrap();
        for _ in 0..random.within(1..=3) {
            self.schedule.push((random.millis(0..=end / 2), Event::Act(Action::InvalidWrite)));
        }
        self.schedule.extend(
            random.percent(60).then(|| (random.millis(end / 2..=end - 1), Event::FixHolds)),
        );
        self.properties.push("halt.scope=table".into());
        self.holds_tables = true;
    }

    /// DDL leads to resyncs, and those would repair whatever a cascade had missed. So this leaves
    /// only writes, and adds more of them once the indexes have had time to be built.
    fn favour_cascades(&mut self, random: &mut Random) {
        self.schedule.retain(|(_, event)| {
            !matches!(
                event,
                Event::CalmDown
                    | Event::Act(Action::Ddl | Action::RenameSecret | Action::InvalidWrite)
            )
        });
        let write = |_| (random.millis(3000..=5999), Event::Act(Action::Write));
        self.schedule.extend((0..40).map(write));
        self.schedule.push((Duration::from_secs(6), Event::CalmDown));
    }

    pub fn settings(&self) -> Arc<EngineSettings> {
        let config = Config::from_properties(&self.properties.join("\n"));
        config.unwrap_or_else(|failure| panic!("the settings are refused: {failure}")).engine
    }

    /// Whether a run of this scenario is likely to meet the flaw.
    pub fn invites(&self, flaw: Flaw) -> bool {
        match flaw {
            Flaw::FlagsUnserved => self.resyncs_automatically && !self.has_audits,
            Flaw::AuditsOff | Flaw::ChunksRefused => self.has_audits,
            Flaw::ArchivesUnlisted => !self.expected.archives.is_empty(),
            Flaw::DeclinedRowsForgotten => {
                self.has_audits && self.expected.declines_rows && self.crashes > 0
            }
            Flaw::ExpiryUnreported => self.has_audits && self.has_retention,
            Flaw::IndexFindsNothing => self.has_foreign_keys && !self.has_audits,
            Flaw::OwedCascadesForgotten => {
                self.has_foreign_keys && !self.has_audits && self.crashes > 0
            }
            _ => !self.has_foreign_keys && !self.holds_tables,
        }
    }

    /// Gives the engine other settings than those that the oracle expects, if the flaw is to do that.
    pub fn add_flaw(&mut self, flaw: Flaw) {
        self.properties.extend(match flaw {
            Flaw::FlagsUnserved => Some("resync.automatic=false".into()),
            Flaw::AuditsOff => Some("resync.interval.ms=0".into()),
            Flaw::ArchivesUnlisted => Some("resync.keep.removed.rows=shop[.]scratch".into()),
            _ => None,
        });
    }

    fn draw_settings(&mut self, random: &mut Random) {
        let mut set = |line: String| self.properties.push(line);
        let captured = Vec::from_iter(tables::captured().map(|table| format!("shop.{table}")));
        set("name=sim\ntopic.prefix=sim\nbootstrap.servers=broker.invalid:9092".into());
        set("database.hostname=mysql.invalid\ndatabase.user=cdc\ndatabase.server.id=5400".into());
        set(format!("table.include.list={}", captured.join(",")));
        let is_debezium = random.percent(40);
        if is_debezium {
            set("connector.class=io.debezium.connector.mysql.MySqlConnector".into());
        }
        let (uses_avro, has_schemas) = (random.percent(50), random.percent(10));
        for side in ["key", "value"] {
            set(format!("{side}.converter={}", if uses_avro { AVRO } else { JSON }));
            set(match uses_avro {
                true => format!("{side}.converter.schema.registry.url=http://registry.invalid"),
                false => format!("{side}.converter.schemas.enable={has_schemas}"),
            });
        }
        if has_schemas && !uses_avro {
            self.limits.oversized_bytes *= 3;
        }

        let mode = random.one_of(&["initial", "initial", "initial", "no_data", "always", "never"]);
        set(format!("snapshot.mode={mode}"));
        set(format!("snapshot.max.threads={}", random.within(1..=3)));
        set(format!("incremental.snapshot.chunk.size={}", random.one_of(&[1, 2, 3, 5, 100])));
        if !self.resyncs_automatically {
            set("resync.automatic=false".into());
        }
        if self.has_audits {
            set(format!("resync.interval.ms={}", random.one_of(&[1000, 2000])));
        }
        if self.keeps_indexes {
            set("cascades.index.dir=/indexes".into());
        }
        let publishes_truncations = random.percent(30);
        if publishes_truncations {
            set("skipped.operations=none".into());
        }
        let mut archives = Vec::from_iter(tables::captured().filter(|_| random.percent(60)));
        if random.percent(20) && !archives.is_empty() {
            set(format!("resync.keep.removed.rows=shop[.]({})", archives.join("|")));
        } else {
            archives =
                tables::captured().filter(|_| is_debezium && !publishes_truncations).collect();
        }
        let timeout = if self.forces_splits || random.percent(60) { 1000 } else { 60_000 };
        set(format!("producer.override.transaction.timeout.ms={timeout}"));

        let hiding = random.one_of(&["", "column.exclude.list", "column.mask.with.4.chars"]);
        if !hiding.is_empty() {
            self.hidden_tables = tables::all().filter(|_| random.percent(70)).collect();
            self.hidden_tables.extend(self.hidden_tables.is_empty().then_some("orders"));
            let names = self.hidden_tables.join("|");
            set(format!("{hiding}=shop[.]({names})[.]secret\nhiding.allow.unmatched=true"));
        }
        let has_tombstones = random.percent(80);
        set(format!("tombstones.on.delete={has_tombstones}"));
        for (line, chance) in [
            ("snapshot.locking.mode=none", 25),
            ("snapshot.max.rows.per.second=40", 10),
            ("provide.transaction.metadata=true", 15),
            ("heartbeat.interval.ms=700", 15),
            ("signal.enabled.channels=kafka", 25),
        ] {
            if random.percent(chance) {
                set(line.into());
            }
        }
        self.expected = Expectations {
            values: ValueRules { hides_secrets: !hiding.is_empty(), nulls_invalid_dates: false },
            has_tombstones,
            declines_rows: matches!(mode, "no_data" | "never"),
            archives,
        };
    }
}

/// Each kind of event is left out of many runs, so that no kind always hides another's effects.
fn draw_schedule(forces_splits: bool, random: &mut Random) -> Vec<(Duration, Event)> {
    let length = if forces_splits { 6000 } else { random.within(1000..=4000) };
    let mut schedule = vec![
        (random.millis(0..=length / 4), Event::Supervise),
        (Duration::from_millis(length as u64), Event::CalmDown),
    ];
    if forces_splits {
        schedule.push((random.millis(2000..=3000), Event::Act(Action::LargeWrite)));
    }
    // The event, the percentage of runs that have it, and how often it comes in those.
    for (event, chance, count) in [
        (Event::Act(Action::Write), 100, 5..=30),
        (Event::Act(Action::LargeWrite), 15, 1..=1),
        (Event::Act(Action::InvalidWrite), 12, 1..=2),
        (Event::Act(Action::XaPrepare), 40, 1..=5),
        (Event::Act(Action::XaEnd), 80, 1..=4),
        (Event::Act(Action::XaOnePhase), 15, 1..=2),
        (Event::Act(Action::UnloggedWrite), 90, 1..=4),
        (Event::Act(Action::Ddl), 75, 1..=8),
        (Event::Act(Action::RenameSecret), 15, 1..=2),
        (Event::Act(Action::Rotate), 40, 1..=3),
        (Event::Signal(Signal::Snapshot), 35, 1..=2),
        (Event::Signal(Signal::FilteredSnapshot), 20, 1..=2),
        (Event::Signal(Signal::Resync), 30, 1..=3),
        (Event::Signal(Signal::Debezium("execute-snapshot")), 80, 1..=3),
        (Event::Signal(Signal::Debezium("stop-snapshot")), 50, 1..=3),
        (Event::Signal(Signal::Debezium("pause-snapshot")), 50, 1..=2),
        (Event::Signal(Signal::Debezium("resume-snapshot")), 50, 1..=2),
        (Event::Expire, 100, 1..=4),
        (Event::SwitchMetadata, 25, 1..=3),
        (Event::StepGtidMode, 40, 2..=6),
        (Event::Stop, 20, 1..=2),
        (Event::StartRival, 20, 1..=2),
        (Event::Freeze(random.millis(100..=1500)), 15, 1..=1),
    ] {
        let count = if random.percent(chance) { random.within(count) } else { 0 };
        schedule.extend((0..count).map(|_| (random.millis(0..=length - 1), event)));
    }
    schedule
}
