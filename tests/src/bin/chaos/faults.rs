//! The faults that may pass. Each function returns at its fault's end.

use std::ops::Range;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result};
use rand::Rng;
use rand::seq::IndexedRandom;
use rowcast_tests::relay::{Api, Caught};
use rowcast_tests::run::Running;
use rowcast_tests::servers::broker::Broker;
use rowcast_tests::wait;

use crate::registry_front::Mood;
use crate::trial::Trial;

pub struct Fault {
    pub name: &'static str,
    pub inject: fn(&mut Trial<'_>) -> Result<()>,
}

/// What only a request with rows holds, and what only one with a checkpoint does.
const ROWS: &str = ".journal";
const CHECKPOINT: &str = "gtid_set";

const fn fault(name: &'static str, inject: fn(&mut Trial<'_>) -> Result<()>) -> Fault {
    Fault { name, inject }
}

pub const ALL: [Fault; 22] = [
    fault("rowcast: killed", |t| {
        t.linger(0..500);
        t.replace()
    }),
    fault("rowcast: killed before fencing", killed_before_fencing),
    fault("rowcast: killed before the checkpoint", |t| {
        t.kill_at(&t.rig.brokers.traps.request(Api::Produce, CHECKPOINT))
    }),
    fault("rowcast: killed before the commit", |t| {
        t.kill_at(&t.rig.brokers.traps.request(Api::EndTxn, ""))
    }),
    fault("rowcast: killed after the commit", |t| {
        t.kill_at(&t.rig.brokers.traps.reply(Api::EndTxn, ""))
    }),
    fault("rowcast: frozen", |t| {
        t.freeze_past_time_out()?;
        t.running.process.signal("CONT")
    }),
    fault("rowcast: frozen and replaced", frozen_and_replaced),
    fault("rowcast: two at once", two_at_once),
    fault("Kafka: leader killed", |t| {
        t.kill_brokers(&[t.rig.brokers.leader(&t.topic("journal"))?])
    }),
    fault("Kafka: coordinator killed", |t| {
        t.kill_brokers(&[t.rig.brokers.leader("__transaction_state")?])
    }),
    fault("Kafka: all brokers down", |t| t.kill_brokers(&Vec::from_iter(&t.rig.brokers.nodes))),
    fault("Kafka: commit's reply lost", |t| {
        caught(&t.rig.brokers.traps.reply(Api::EndTxn, "")).map(drop)
    }),
    fault("Kafka: commit arrives late", commit_arrives_late),
    fault("MySQL: killed", |t| {
        t.visibly("MySQL", |t| t.rig.mysql.primary().kill())?;
        t.linger(0..2_000);
        t.rig.mysql.primary().restart()
    }),
    fault("MySQL: connection cut", |t| t.visibly("MySQL", |t| t.rig.mysql.address.cut())),
    fault("MySQL: connection silent", |t| {
        t.visibly("silent", |t| t.rig.mysql.address.silence())?;
        t.linger(0..2_000);
        t.rig.mysql.address.end_silence();
        Ok(())
    }),
    fault("MySQL: failover", |t| t.rig.mysql.promote(|| t.rig.mysql.move_address_to_replica())),
    fault("MySQL: failover to a lagging replica", lagging_failover),
    fault("registry: down", |t| t.registry(Mood::Down, 0..8_000)),
    fault("registry: slow", |t| t.registry(Mood::Slow, 0..16_000)),
    fault("registry: 429", |t| t.registry(Mood::Answering(429), 0..8_000)),
    fault("registry: 5xx", |t| {
        let status = *[500, 502, 503, 504].choose(&mut t.rng).unwrap();
        t.registry(Mood::Answering(status), 0..8_000)
    }),
];

fn caught(trap: &Receiver<Caught>) -> Result<Caught> {
    trap.recv_timeout(wait::PATIENCE).context("the request never came")
}

/// The dead process's fence arrives all the same, once its successor runs.
fn killed_before_fencing(t: &mut Trial<'_>) -> Result<()> {
    t.kill()?;
    let trap = t.rig.brokers.traps.request(Api::InitProducerId, "");
    t.start(&[]);
    let fence = caught(&trap)?;
    t.replace()?;
    t.await_stream()?;
    fence.pass();
    Ok(())
}

fn frozen_and_replaced(t: &mut Trial<'_>) -> Result<()> {
    t.freeze_past_time_out()?;
    let mut frozen = t.start(&[]);
    t.await_stream()?;
    frozen.process.signal("CONT")?;
    frozen.finish().exits(4);
    Ok(())
}

fn two_at_once(t: &mut Trial<'_>) -> Result<()> {
    t.replace()?;
    let mut rival = t.start(&[]);
    wait::until("one of the two to give way", || rival.has_ended() || t.running.has_ended());
    if t.running.has_ended() {
        mem::swap(&mut rival, &mut t.running);
    }
    rival.finish().exits(4);
    Ok(())
}

/// The client gives up on a commit and sends it again. The first one then arrives in the middle of
/// a later transaction, between its rows and its checkpoint.
fn commit_arrives_late(t: &mut Trial<'_>) -> Result<()> {
    let traps = &t.rig.brokers.traps;
    let late = caught(&traps.request(Api::EndTxn, ""))?;
    let rows = traps.reply(Api::Produce, ROWS);
    late.hang_up();
    caught(&rows)?.pass();
    thread::sleep(Duration::from_millis(300));
    let checkpoint = caught(&traps.request(Api::Produce, CHECKPOINT))?;
    thread::sleep(Duration::from_millis(200));
    late.pass();
    thread::sleep(Duration::from_millis(300));
    checkpoint.pass();
    Ok(())
}

fn lagging_failover(t: &mut Trial<'_>) -> Result<()> {
    let mut replica = t.rig.mysql.replica().session();
    replica.run("STOP REPLICA SQL_THREAD");
    t.time_to_flow()?;
    t.visibly("has yet to execute", |t| t.rig.mysql.move_address_to_replica())?;
    replica.run("START REPLICA SQL_THREAD");
    t.rig.mysql.promote(|| {})
}

impl Trial<'_> {
    fn linger(&mut self, millis: Range<u64>) {
        thread::sleep(Duration::from_millis(self.rng.random_range(millis)));
    }

    /// Begins a fault, and lets it last until rowcast has warned of it in words that hold `word`.
    fn visibly(&mut self, word: &str, begin: impl FnOnce(&Self)) -> Result<()> {
        let before = self.warnings(&[word]);
        begin(self);
        self.until(&format!("a warning with \"{word}\""), |trial| trial.warnings(&[word]) > before)
    }

    /// Returns the process that ran before.
    fn start(&mut self, settings: &[(&str, &str)]) -> Running {
        mem::replace(&mut self.running, self.connector.with(settings).spawn("run", &[]))
    }

    fn await_stream(&mut self) -> Result<()> {
        self.until("the stream", |trial| trial.running.process.stderr().contains("streaming from"))
    }

    fn kill(&mut self) -> Result<()> {
        self.running.process.signal("KILL")
    }

    fn replace(&mut self) -> Result<()> {
        self.kill()?;
        self.start(&[]).finish();
        Ok(())
    }

    /// What was caught is lost with the process.
    fn kill_at(&mut self, trap: &Receiver<Caught>) -> Result<()> {
        let _lost = caught(trap)?;
        self.linger(0..50);
        self.replace()
    }

    /// Leaves a process frozen whose open transaction the broker has aborted.
    fn freeze_past_time_out(&mut self) -> Result<()> {
        self.kill()?;
        self.start(&[("producer.override.transaction.timeout.ms", "2000")]);
        self.await_stream()?;
        let reply = caught(&self.rig.brokers.traps.reply(Api::Produce, ROWS))?;
        self.running.process.signal("STOP")?;
        reply.pass();
        let (topics, topic) = (self.connector.topics(), self.topic("journal"));
        let written = topics.high_watermark(&topic, 0);
        self.until("the broker to abort", |_| topics.stable_offset(&topic, 0) >= written)
    }

    /// It ends when they accept connections again, which is before they have all their partitions.
    fn kill_brokers(&mut self, brokers: &[&Broker]) -> Result<()> {
        self.rig.brokers.healthy_metadata()?;
        let (before, start) = (self.warnings(&["Kafka"]), Instant::now());
        brokers.iter().for_each(|broker| broker.daemon.kill());
        // Another broker may take over from a single one before rowcast has waited long enough to warn.
        let is_replaced = || brokers.len() == 1 && start.elapsed() > Duration::from_secs(8);
        self.until("a warning of Kafka", |trial| {
            trial.warnings(&["Kafka"]) > before || is_replaced()
        })?;
        self.linger(0..3_000);
        brokers.iter().try_for_each(|broker| broker.daemon.restart())?;
        brokers.iter().try_for_each(|broker| broker.await_listening())
    }

    /// rowcast needs the registry only for a new schema, so one is made.
    fn registry(&mut self, mood: Mood, millis: Range<u64>) -> Result<()> {
        let column = self.rng.random::<u32>();
        self.visibly("registry", |trial| {
            trial.rig.front.set(mood);
            trial.session().run(&format!(
                "ALTER TABLE shapes ADD c{column} INT; UPDATE shapes SET c{column} = 1"
            ));
        })?;
        self.linger(millis);
        self.rig.front.set(Mood::Well);
        Ok(())
    }
}
