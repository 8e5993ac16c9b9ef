//! The transient faults. Each function returns at its fault's end.

use std::ops::Range;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result};
use rand::Rng;
use rand::seq::IndexedRandom;
use rowcast_tests::relay::{Api, Intercepted};
use rowcast_tests::run::Running;
use rowcast_tests::servers::broker::Broker;
use rowcast_tests::wait;

use crate::registry_proxy::Behaviour;
use crate::seed_run::SeedRun;

/// A fault's name, and the function that causes it.
pub struct Fault {
    pub name: &'static str,
    pub inject: fn(&mut SeedRun<'_>) -> Result<()>,
}

/// Text that only a request with rows holds, and text that only a request with a checkpoint holds.
const ROWS: &str = ".journal";
const CHECKPOINT: &str = "gtid_set";

const fn fault(name: &'static str, inject: fn(&mut SeedRun<'_>) -> Result<()>) -> Fault {
    Fault { name, inject }
}

pub const ALL: [Fault; 22] = [
    fault("rowcast: killed", |run| {
        run.pause(0..500);
        run.replace()
    }),
    fault("rowcast: killed before fencing", killed_before_fencing),
    fault("rowcast: killed before the checkpoint", |run| {
        run.kill_at(&run.deployment.brokers.interceptor.request(Api::Produce, CHECKPOINT))
    }),
    fault("rowcast: killed before the commit", |run| {
        run.kill_at(&run.deployment.brokers.interceptor.request(Api::EndTxn, ""))
    }),
    fault("rowcast: killed after the commit", |run| {
        run.kill_at(&run.deployment.brokers.interceptor.reply(Api::EndTxn, ""))
    }),
    fault("rowcast: frozen", |run| {
        run.freeze_past_time_out()?;
        run.running.process.signal("CONT")
    }),
    fault("rowcast: frozen and replaced", frozen_and_replaced),
    fault("rowcast: two at once", two_at_once),
    fault("Kafka: leader killed", |run| {
        run.kill_brokers(&[run.deployment.brokers.leader(&run.topic("journal"))?])
    }),
    fault("Kafka: coordinator killed", |run| {
        run.kill_brokers(&[run.deployment.brokers.leader("__transaction_state")?])
    }),
    fault("Kafka: all brokers down", |run| {
        run.kill_brokers(&Vec::from_iter(&run.deployment.brokers.nodes))
    }),
    fault("Kafka: commit's reply lost", |run| {
        intercepted(&run.deployment.brokers.interceptor.reply(Api::EndTxn, "")).map(drop)
    }),
    fault("Kafka: commit arrives late", commit_arrives_late),
    fault("MySQL: killed", |run| {
        run.until_warned("MySQL", |run| run.deployment.mysql.primary().kill())?;
        run.pause(0..2_000);
        run.deployment.mysql.primary().restart()
    }),
    fault("MySQL: connection cut", |run| {
        run.until_warned("MySQL", |run| run.deployment.mysql.address.cut())
    }),
    fault("MySQL: connection silent", |run| {
        // A query can time out before the dump is found silent.
        run.until_warned("starting again", |run| run.deployment.mysql.address.silence())?;
        run.pause(0..2_000);
        run.deployment.mysql.address.end_silence();
        Ok(())
    }),
    fault("MySQL: failover", |run| {
        run.deployment.mysql.promote(|| run.deployment.mysql.move_address_to_replica())
    }),
    fault("MySQL: failover to a lagging replica", lagging_failover),
    fault("registry: down", |run| run.registry(Behaviour::Down, 0..8_000)),
    fault("registry: slow", |run| run.registry(Behaviour::Slow, 0..16_000)),
    fault("registry: 429", |run| run.registry(Behaviour::Answering(429), 0..8_000)),
    fault("registry: 5xx", |run| {
        let status = *[500, 502, 503, 504].choose(&mut run.rng).unwrap();
        run.registry(Behaviour::Answering(status), 0..8_000)
    }),
];

fn intercepted(rule: &Receiver<Intercepted>) -> Result<Intercepted> {
    rule.recv_timeout(wait::TIMEOUT).context("the request never came")
}

/// The dead process's request to fence others arrives all the same, once its successor runs.
fn killed_before_fencing(run: &mut SeedRun<'_>) -> Result<()> {
    run.kill()?;
    let rule = run.deployment.brokers.interceptor.request(Api::InitProducerId, "");
    run.start(&[]);
    let fence = intercepted(&rule)?;
    run.replace()?;
    run.await_stream()?;
    fence.pass();
    Ok(())
}

fn frozen_and_replaced(run: &mut SeedRun<'_>) -> Result<()> {
    run.freeze_past_time_out()?;
    let mut frozen = run.start(&[]);
    run.await_stream()?;
    frozen.process.signal("CONT")?;
    frozen.finish().exits(4);
    Ok(())
}

fn two_at_once(run: &mut SeedRun<'_>) -> Result<()> {
    run.replace()?;
    let mut rival = run.start(&[]);
    wait::until("one of the two to give way", || rival.has_ended() || run.running.has_ended());
    if run.running.has_ended() {
        mem::swap(&mut rival, &mut run.running);
    }
    rival.finish().exits(4);
    Ok(())
}

/// The client gives up on a commit and sends it again. The first one then arrives in the middle of
/// a later transaction, between its rows and its checkpoint.
fn commit_arrives_late(run: &mut SeedRun<'_>) -> Result<()> {
    let interceptor = &run.deployment.brokers.interceptor;
    let late = intercepted(&interceptor.request(Api::EndTxn, ""))?;
    let rows = interceptor.reply(Api::Produce, ROWS);
    late.hang_up();
    intercepted(&rows)?.pass();
    thread::sleep(Duration::from_millis(300));
    let checkpoint = intercepted(&interceptor.request(Api::Produce, CHECKPOINT))?;
    thread::sleep(Duration::from_millis(200));
    late.pass();
    thread::sleep(Duration::from_millis(300));
    checkpoint.pass();
    Ok(())
}

fn lagging_failover(run: &mut SeedRun<'_>) -> Result<()> {
    let word = run.deployment.mysql.replica().version.replica();
    let mut replica = run.deployment.mysql.replica().session();
    replica.run(&format!("STOP {word} SQL_THREAD"));
    run.recovery_time()?;
    run.until_warned("has yet to execute", |run| run.deployment.mysql.move_address_to_replica())?;
    replica.run(&format!("START {word} SQL_THREAD"));
    run.deployment.mysql.promote(|| {})
}

impl SeedRun<'_> {
    fn pause(&mut self, millis: Range<u64>) {
        thread::sleep(Duration::from_millis(self.rng.random_range(millis)));
    }

    /// Begins a fault, and lets it last until rowcast has warned of it in words that hold `word`.
    fn until_warned(&mut self, word: &str, begin: impl FnOnce(&Self)) -> Result<()> {
        let before = self.warnings(&[word]);
        begin(self);
        self.until(&format!("a warning with \"{word}\""), |run| run.warnings(&[word]) > before)
    }

    /// Starts a new process, and returns the one that ran before.
    fn start(&mut self, settings: &[(&str, &str)]) -> Running {
        mem::replace(&mut self.running, self.connector.with(settings).spawn("run", &[]))
    }

    fn await_stream(&mut self) -> Result<()> {
        self.until("the stream", |run| run.running.process.stderr().contains("streaming from"))
    }

    fn kill(&mut self) -> Result<()> {
        self.running.process.signal("KILL")
    }

    fn replace(&mut self) -> Result<()> {
        self.kill()?;
        self.start(&[]).finish();
        Ok(())
    }

    /// Kills rowcast when a message is intercepted. The message is lost with the process.
    fn kill_at(&mut self, rule: &Receiver<Intercepted>) -> Result<()> {
        let _lost = intercepted(rule)?;
        self.pause(0..50);
        self.replace()
    }

    /// Leaves a process frozen whose open transaction the broker has aborted.
    fn freeze_past_time_out(&mut self) -> Result<()> {
        self.kill()?;
        self.start(&[("producer.override.transaction.timeout.ms", "2000")]);
        self.await_stream()?;
        let reply = intercepted(&self.deployment.brokers.interceptor.reply(Api::Produce, ROWS))?;
        self.running.process.signal("STOP")?;
        reply.pass();
        let (topics, topic) = (self.connector.topics(), self.topic("journal"));
        let written = topics.high_watermark(&topic, 0);
        self.until("the broker to abort", |_| topics.stable_offset(&topic, 0) >= written)
    }

    /// Kills brokers and restarts them. It returns when they accept connections, before they have
    /// all their partitions.
    fn kill_brokers(&mut self, brokers: &[&Broker]) -> Result<()> {
        self.deployment.brokers.healthy_metadata()?;
        let (before, start) = (self.warnings(&["Kafka"]), Instant::now());
        brokers.iter().for_each(|broker| broker.daemon.kill());
        // Another broker may take over from a single one before rowcast has waited long enough to warn.
        let is_replaced = || brokers.len() == 1 && start.elapsed() > Duration::from_secs(8);
        self.until("a warning of Kafka", |run| run.warnings(&["Kafka"]) > before || is_replaced())?;
        self.pause(0..3_000);
        brokers.iter().try_for_each(|broker| broker.daemon.restart())?;
        brokers.iter().try_for_each(|broker| broker.await_listening())
    }

    /// rowcast needs the registry only for a new schema, so one is made.
    fn registry(&mut self, behaviour: Behaviour, millis: Range<u64>) -> Result<()> {
        let column = self.rng.random::<u32>();
        self.until_warned("registry", |run| {
            run.deployment.proxy.set(behaviour);
            run.session().run(&format!(
                "ALTER TABLE shapes ADD c{column} INT; UPDATE shapes SET c{column} = 1"
            ));
        })?;
        self.pause(millis);
        self.deployment.proxy.set(Behaviour::Healthy);
        Ok(())
    }
}
