//! One seed's run: a database, its writers, a connector and the auditor.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rowcast_tests::connector::{self, Connector};
use rowcast_tests::names::unique_name;
use rowcast_tests::oracle::{History, Oracle};
use rowcast_tests::process::last_lines;
use rowcast_tests::run::{Running, lines_with};
use rowcast_tests::servers::{Registry, Servers};
use rowcast_tests::sql::Session;
use rowcast_tests::wait;

use crate::auditor::Auditor;
use crate::brokers::Brokers;
use crate::mysql_pair::{MysqlPair, Setup};
use crate::registry_proxy::RegistryProxy;
use crate::workload::{self, AUDITED, COLD_ROWS, HELD, WRITERS, Writer};
use rowcast_tests::audit::JOURNAL;

/// The servers that all seeds share.
pub struct Deployment {
    pub brokers: Brokers,
    pub mysql: MysqlPair,
    pub proxy: RegistryProxy,
    registry: Arc<Registry>,
}

impl Deployment {
    pub fn start(setup: Setup) -> Result<Self> {
        let registry = Registry::start()?;
        let proxy = RegistryProxy::start(&registry);
        Ok(Self {
            mysql: MysqlPair::start(setup)?,
            brokers: Brokers::start()?,
            proxy,
            registry: registry.into(),
        })
    }

    fn servers(&self) -> Servers {
        let (mysql, kafka) = (self.mysql.primary().clone(), self.brokers.direct.clone());
        Servers { mysql, kafka, registry: self.registry.clone() }
    }
}

/// How hard the writers work, and how the records are judged.
pub struct Load {
    /// The pause between a writer's transactions.
    pub pause: Duration,
    /// Whether every record is also replayed and compared with `SELECT`, all in memory.
    pub is_replayed: bool,
}

/// A run that is under way. Faults act on it.
pub struct SeedRun<'a> {
    pub deployment: &'a Deployment,
    pub rng: StdRng,
    pub connector: Connector,
    pub running: Running,
    database: &'a str,
    auditor: &'a Auditor,
    /// How many snapshots of `accounts` there have been, with any that is under way.
    snapshots: usize,
    /// The limit on a record's size that the topic of [`HELD`] has.
    size_limit: usize,
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Runs `script` under load, and then prints the audit. It fails unless that is clean.
pub fn run(
    deployment: &Deployment,
    seed: u64,
    load: &Load,
    script: impl FnOnce(&mut SeedRun<'_>) -> Result<()>,
) -> Result<()> {
    let (database, auditor) = (&unique_name("chaos"), &Auditor::default());
    workload::create(&mut deployment.mysql.primary().session(), database);
    let (connector, stem) = (&connector(deployment, database), &format!("{database}.{database}."));
    for (table, partitions) in AUDITED {
        connector.topics().create(&format!("{stem}{table}"), partitions, &[]);
    }
    let (rng, running) = (StdRng::seed_from_u64(seed), connector.stream());
    let mut run = SeedRun {
        deployment,
        rng,
        connector: connector.clone(),
        running,
        database,
        auditor,
        snapshots: 1,
        size_limit: 1_048_588,
    };
    let [writing_is_over, is_over] = &[false, false].map(AtomicBool::new);
    let outcome = thread::scope(|scope| {
        let _even_on_panic = [writing_is_over, is_over].map(SetOnDrop);
        scope.spawn(|| auditor.follow(connector, stem, is_over).expect("the auditor's consumer"));
        let mut writer = |number| {
            let mut writer =
                Writer { number, database, pause: load.pause, rng: StdRng::from_rng(&mut run.rng) };
            scope.spawn(move || writer.run(&deployment.mysql, writing_is_over))
        };
        let writers: Vec<_> = (0..WRITERS).map(&mut writer).collect();
        script(&mut run)?;
        run.enter_streaming()?;
        writing_is_over.store(true, SeqCst);
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        run.finish_audit()
    });
    println!("seed {seed}: {}", auditor.audit());
    outcome.with_context(|| run.output_tail())?;
    ensure!(auditor.audit().is_clean(), "the audit of seed {seed} is not clean");
    run.running.stop_with("TERM").succeeds();
    if load.is_replayed {
        let connector = Connector::new(&deployment.servers(), database, database).with_snapshot();
        let mut oracle = Oracle::read(&connector, database);
        let (repaired, whole): (Vec<_>, Vec<_>) = oracle.tables().into_iter().partition(|table| {
            table == workload::TRUNCATED || workload::CASCADED.contains(&table.as_str())
        });
        whole.iter().try_for_each(|table| oracle.compare(table).map(drop))?;
        let mut oracle = oracle.with_history(History::Repaired);
        repaired.iter().try_for_each(|table| oracle.compare(table).map(drop))?;
    }
    connector.topic_names().iter().for_each(|topic| connector.topics().delete(topic));
    Ok(())
}

/// A connector with default settings, except that it holds tables, and has a slow snapshot and a
/// short read time-out.
fn connector(deployment: &Deployment, database: &str) -> Connector {
    let mut connector = Connector::released(&deployment.servers(), database, database).with(&[
        ("database.port", &deployment.mysql.address.port().to_string()),
        ("bootstrap.servers", &deployment.brokers.relayed_addresses()),
        ("schema.registry.url", &deployment.proxy.url),
        ("snapshot.max.rows.per.second", "400"),
        ("incremental.snapshot.chunk.size", "50"),
        ("database.read.timeout.ms", "4000"),
        ("halt.scope", "table"),
    ]);
    if cfg!(debug_assertions) {
        connector.binary = connector::binary("debug");
    }
    connector
}

impl SeedRun<'_> {
    pub fn topic(&self, table: &str) -> String {
        format!("{0}.{0}.{table}", self.database)
    }

    pub fn session(&self) -> Session {
        let mut session = self.deployment.mysql.primary().session();
        session.run(&format!("USE {}", self.database));
        session
    }

    fn cold_rows_left(&self) -> usize {
        (self.snapshots * COLD_ROWS).saturating_sub(self.auditor.cold_rows())
    }

    /// Returns with no snapshot under way.
    pub fn enter_streaming(&mut self) -> Result<()> {
        self.until("the snapshot to end", |run| run.cold_rows_left() == 0)
    }

    /// Returns with a snapshot under way that will last for some seconds more.
    pub fn enter_snapshot(&mut self) -> Result<()> {
        if self.cold_rows_left() < COLD_ROWS / 6 {
            self.enter_streaming()?;
            for table in ["accounts", "notes"] {
                self.connector.cli("snapshot", &[&format!("{}.{table}", self.database)]).succeeds();
            }
            self.snapshots += 1;
        }
        self.until("the snapshot to begin", |run| run.cold_rows_left() < COLD_ROWS)
    }

    /// Starts automatic resyncs, so that the next fault may fall during them.
    pub fn flag_tables(&mut self) {
        self.session().run(&workload::flagging_statements(&mut self.rng));
    }

    /// Returns once a table is held. No snapshot sees the large row, since one transaction also undoes it.
    pub fn hold_table(&mut self) -> Result<()> {
        let set = |bytes| {
            format!(
                "UPDATE {HELD} SET version = version + 1, body = REPEAT('x', {bytes}) WHERE id = 0"
            )
        };
        self.session().run(&format!("BEGIN; {}; {}; COMMIT", set(self.size_limit), set(0)));
        let name = format!("{}.{HELD}", self.database);
        self.until("the hold", |run| run.connector.offsets()["tables"][&name]["held"].is_object())
    }

    /// Removes the hold's cause, so that the next fault may fall while the table catches up.
    pub fn release_table(&mut self) {
        self.size_limit += 10_000;
        self.connector.topics().alter(
            &self.topic(HELD),
            "max.message.bytes",
            &self.size_limit.to_string(),
        );
    }

    /// How long it takes from now until the auditor sees a transaction that has yet to be written,
    /// and more of any snapshot.
    pub fn recovery_time(&mut self) -> Result<Duration> {
        let (start, left) = (Instant::now(), self.cold_rows_left());
        let written: i64 =
            self.session().value("SELECT version FROM journal WHERE id = 1").parse()?;
        self.until("records to flow", |run| {
            run.auditor.audit().version(JOURNAL, 1) > written && run.cold_rows_left() < left.max(1)
        })?;
        Ok(start.elapsed())
    }

    /// The lines of the running process's log that warn, and hold all of `words`.
    pub fn warnings(&self, words: &[&str]) -> usize {
        lines_with(&self.running.process.stderr(), &[&["WARN"], words].concat()).len()
    }

    /// Waits until `holds`, and fails if rowcast ends first.
    pub fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> Result<()> {
        wait::poll(what, wait::TIMEOUT, || match self.running.process.exit_status()? {
            Some(status) => bail!("rowcast ended with {status}, while waiting for {what}"),
            None => Ok(holds(self).then_some(())),
        })
    }

    fn output_tail(&self) -> String {
        format!("the end of rowcast's log:\n{}", last_lines(&self.running.process.stderr(), 25))
    }

    /// With the writers stopped, tells the audit what MySQL holds.
    fn finish_audit(&mut self) -> Result<()> {
        let end = self.deployment.mysql.primary().end();
        self.until("the last commit", |run| {
            let offsets = run.connector.offsets();
            offsets["tables"].as_object().into_iter().flatten().all(|(_, table)| {
                ["copy", "needs_resync", "held"].iter().all(|it| table[it].is_null())
            }) && offsets["checkpoint"]["owed_cascades"][0].is_null()
                && end.is_reached_by(&offsets["checkpoint"], &mut run.session())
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
                    workload::is_cold(table, id).then_some(self.snapshots),
                );
            }
        }
        audit.close();
        Ok(())
    }
}
