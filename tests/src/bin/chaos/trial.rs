//! One seed's run: a database, its writers, a connector and the auditor.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rowcast_tests::connector::{self, Connector, unique_name};
use rowcast_tests::oracle::Oracle;
use rowcast_tests::process::last_lines;
use rowcast_tests::run::{Running, lines_with};
use rowcast_tests::servers::{Registry, Servers};
use rowcast_tests::sql::Session;
use rowcast_tests::wait;

use crate::auditor::Auditor;
use crate::brokers::Brokers;
use crate::mysql_pair::MysqlPair;
use crate::registry_front::RegistryFront;
use crate::workload::{self, AUDITED, COLD_ROWS, WRITERS, Writer};
use rowcast_tests::audit::JOURNAL;

pub struct Rig {
    pub brokers: Brokers,
    pub mysql: MysqlPair,
    pub front: RegistryFront,
    registry: Arc<Registry>,
}

impl Rig {
    pub fn start() -> Result<Self> {
        let registry = Registry::start()?;
        let front = RegistryFront::start(&registry);
        Ok(Self {
            mysql: MysqlPair::start()?,
            brokers: Brokers::start()?,
            front,
            registry: registry.into(),
        })
    }

    fn servers(&self) -> Servers {
        let (mysql, kafka) = (self.mysql.primary().clone(), self.brokers.direct.clone());
        Servers { mysql, kafka, registry: self.registry.clone() }
    }
}

pub struct Load {
    /// Between a writer's transactions.
    pub pause: Duration,
    /// Whether every record is also replayed and compared with `SELECT`, all in memory.
    pub is_replayed: bool,
}

pub struct Trial<'a> {
    pub rig: &'a Rig,
    pub rng: StdRng,
    pub connector: Connector,
    pub running: Running,
    database: &'a str,
    auditor: &'a Auditor,
    /// How many copies of `accounts` there have been, with any that is under way.
    copies: usize,
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Runs `script` under load, and then prints the audit. It fails unless that is clean.
pub fn run(
    rig: &Rig,
    seed: u64,
    load: &Load,
    script: impl FnOnce(&mut Trial<'_>) -> Result<()>,
) -> Result<()> {
    let (database, auditor) = (&unique_name("chaos"), &Auditor::default());
    workload::create(&mut rig.mysql.primary().session(), database);
    let (connector, stem) = (&connector(rig, database), &format!("{database}.{database}."));
    for (table, partitions) in AUDITED {
        connector.topics().create(&format!("{stem}{table}"), partitions, &[]);
    }
    let (rng, running) = (StdRng::seed_from_u64(seed), connector.stream());
    let mut trial =
        Trial { rig, rng, connector: connector.clone(), running, database, auditor, copies: 1 };
    let [writing_is_over, is_over] = &[false, false].map(AtomicBool::new);
    let outcome = thread::scope(|scope| {
        let _even_on_panic = [writing_is_over, is_over].map(SetOnDrop);
        scope.spawn(|| auditor.follow(connector, stem, is_over).expect("the auditor's consumer"));
        let mut writer = |number| {
            let mut writer = Writer {
                number,
                database,
                pause: load.pause,
                rng: StdRng::from_rng(&mut trial.rng),
            };
            scope.spawn(move || writer.run(&rig.mysql, writing_is_over))
        };
        let writers: Vec<_> = (0..WRITERS).map(&mut writer).collect();
        script(&mut trial)?;
        trial.be_streaming()?;
        writing_is_over.store(true, SeqCst);
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        trial.conclude()
    });
    println!("seed {seed}: {}", auditor.audit());
    outcome.with_context(|| trial.last_words())?;
    ensure!(auditor.audit().is_clean(), "the audit of seed {seed} is not clean");
    trial.running.stop_with("TERM").succeeds();
    if load.is_replayed {
        let connector = Connector::new(&rig.servers(), database, database).copying();
        let mut oracle = Oracle::read(&connector, database);
        oracle.tables().iter().try_for_each(|table| oracle.compare(table).map(drop))?;
    }
    connector.topic_names().iter().for_each(|topic| connector.topics().delete(topic));
    Ok(())
}

/// Its settings are the defaults, but for a slow copy and a short silence.
fn connector(rig: &Rig, database: &str) -> Connector {
    let mut connector = Connector::released(&rig.servers(), database, database).with(&[
        ("database.port", &rig.mysql.address.port().to_string()),
        ("bootstrap.servers", &rig.brokers.relayed_addresses()),
        ("schema.registry.url", &rig.front.url),
        ("snapshot.max.rows.per.second", "400"),
        ("incremental.snapshot.chunk.size", "50"),
        ("database.read.timeout.ms", "4000"),
    ]);
    if cfg!(debug_assertions) {
        connector.binary = connector::binary("debug");
    }
    connector
}

impl Trial<'_> {
    pub fn topic(&self, table: &str) -> String {
        format!("{0}.{0}.{table}", self.database)
    }

    pub fn session(&self) -> Session {
        let mut session = self.rig.mysql.primary().session();
        session.run(&format!("USE {}", self.database));
        session
    }

    fn cold_rows_left(&self) -> usize {
        (self.copies * COLD_ROWS).saturating_sub(self.auditor.cold_rows())
    }

    /// Returns with no copy under way.
    pub fn be_streaming(&mut self) -> Result<()> {
        self.until("the copy to end", |trial| trial.cold_rows_left() == 0)
    }

    /// Returns with a copy under way that will last for some seconds more.
    pub fn be_copying(&mut self) -> Result<()> {
        if self.cold_rows_left() < COLD_ROWS / 6 {
            self.be_streaming()?;
            for table in ["accounts", "notes"] {
                self.connector.cli("snapshot", &[&format!("{}.{table}", self.database)]).succeeds();
            }
            self.copies += 1;
        }
        self.until("the copy to begin", |trial| trial.cold_rows_left() < COLD_ROWS)
    }

    /// How long it takes from now until the auditor sees a transaction that has yet to be written,
    /// and more of any copy.
    pub fn time_to_flow(&mut self) -> Result<Duration> {
        let (start, left) = (Instant::now(), self.cold_rows_left());
        let written: i64 =
            self.session().value("SELECT version FROM journal WHERE id = 1").parse()?;
        self.until("records to flow", |trial| {
            trial.auditor.audit().version(JOURNAL, 1) > written
                && trial.cold_rows_left() < left.max(1)
        })?;
        Ok(start.elapsed())
    }

    /// The lines of the running process's log that warn, and hold all of `words`.
    pub fn warnings(&self, words: &[&str]) -> usize {
        lines_with(&self.running.process.stderr(), &[&["WARN"], words].concat()).len()
    }

    /// Fails if the process ends first.
    pub fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> Result<()> {
        wait::poll(what, wait::PATIENCE, || match self.running.process.exit_status()? {
            Some(status) => bail!("rowcast ended with {status}, while waiting for {what}"),
            None => Ok(holds(self).then_some(())),
        })
    }

    fn last_words(&self) -> String {
        format!("the end of rowcast's log:\n{}", last_lines(&self.running.process.stderr(), 25))
    }

    /// With the writers stopped, tells the audit what MySQL holds.
    fn conclude(&mut self) -> Result<()> {
        let executed = self.session().value("SELECT @@gtid_executed");
        self.until("the last commit", |trial| {
            let offsets = trial.connector.offsets();
            let done = offsets["checkpoint"]["gtid_set"].as_str().unwrap_or_default();
            offsets["tables"]
                .as_object()
                .into_iter()
                .flatten()
                .all(|(_, table)| table["copy"].is_null())
                && trial.session().value(&format!("SELECT GTID_SUBSET('{executed}', '{done}')"))
                    == "1"
        })?;
        let mut heard = usize::MAX;
        while std::mem::replace(&mut heard, self.auditor.audit().records) != heard {
            thread::sleep(Duration::from_secs(2));
        }
        let mut audit = self.auditor.audit();
        for (table, _) in AUDITED {
            for row in self.session().rows(&format!("SELECT id, version FROM {table}")) {
                let (id, version) = (row[0].parse()?, row[1].parse()?);
                audit.expect(
                    table,
                    id,
                    version,
                    workload::is_cold(table, id).then_some(self.copies),
                );
            }
        }
        audit.close();
        Ok(())
    }
}
