//! Three Kafka nodes. rowcast reaches them through relays, and everyone else directly.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::metadata::Metadata;
use rowcast_tests::relay::{Interceptor, Listener};
use rowcast_tests::servers::broker::{Broker, Setup};
use rowcast_tests::servers::{Kafka, Tuning, free_port};
use rowcast_tests::wait;

/// What the manual asks of brokers, and quicker failure detection than the default nine seconds.
const SETTINGS: &str = "default.replication.factor=3\nmin.insync.replicas=2\n\
    offsets.topic.replication.factor=3\ntransaction.state.log.replication.factor=3\n\
    transaction.state.log.min.isr=2\nbroker.session.timeout.ms=4000\nbroker.heartbeat.interval.ms=500\n\
    inter.broker.listener.name=DIRECT\n\
    listener.security.protocol.map=DIRECT:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT";

/// A cluster of three brokers, with a relay in front of each.
pub struct Brokers {
    /// The brokers, by node id.
    pub nodes: Vec<Broker>,
    pub direct: Arc<Kafka>,
    pub interceptor: Interceptor,
    relays: Vec<Listener>,
}

impl Brokers {
    pub fn start() -> Result<Self> {
        let (ports, interceptor) =
            ([(); 3].map(|()| [(); 4].map(|()| free_port())), Interceptor::default());
        let voters = ports
            .iter()
            .enumerate()
            .map(|(id, [controller, ..])| format!("{id}@127.0.0.1:{controller}"));
        let voters = voters.collect::<Vec<_>>().join(",");
        let launch = |id: usize| {
            let [controller, direct, relayed, relay] = ports[id];
            let common = format!("DIRECT://127.0.0.1:{direct},CONTROLLER://127.0.0.1:{controller}");
            let properties = format!(
                "{SETTINGS}\nnode.id={id}\ncontroller.quorum.voters={voters}\n\
                 listeners={common},RELAYED://127.0.0.1:{relayed}\n\
                 advertised.listeners={common},RELAYED://127.0.0.1:{relay}"
            );
            let tuning = Tuning::QuickStart;
            Broker::launch(&Setup {
                tuning,
                port: relayed,
                properties,
                format_flags: &[],
                jvm_flags: &[],
            })
        };
        let nodes: Vec<Broker> = thread::scope(|scope| {
            let launches = [0, 1, 2].map(|id| scope.spawn(move || launch(id)));
            launches.into_iter().map(|launch| launch.join().unwrap()).collect::<Result<_>>()
        })?;
        nodes.iter().try_for_each(Broker::await_listening)?;
        Ok(Self {
            nodes,
            direct: Kafka::ready_at(&ports.map(|[_, direct, ..]| direct))?.into(),
            relays: ports
                .map(|[.., relayed, relay]| interceptor.relay(relay, relayed, |request| request))
                .into(),
            interceptor,
        })
    }

    pub fn relayed_addresses(&self) -> String {
        self.relays.iter().map(|relay| relay.address.to_string()).collect::<Vec<_>>().join(",")
    }

    /// The leader of a topic's first partition.
    pub fn leader(&self, topic: &str) -> Result<&Broker> {
        let metadata = self.healthy_metadata()?;
        let found =
            metadata.topics().iter().find(|it| it.name() == topic).context("no such topic")?;
        Ok(&self.nodes[found.partitions()[0].leader() as usize])
    }

    /// Waits until every replica is in sync, so that a broker can be killed with no loss of
    /// service.
    pub fn healthy_metadata(&self) -> Result<Metadata> {
        let client: BaseConsumer = self.direct.client().create()?;
        let is_healthy = |metadata: &Metadata| {
            let mut partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
            partitions.all(|partition| partition.leader() >= 0 && partition.isr().len() == 3)
        };
        wait::poll("every replica to be in step", wait::TIMEOUT, || {
            Ok(client.fetch_metadata(None, Duration::from_secs(5)).ok().filter(is_healthy))
        })
    }
}
