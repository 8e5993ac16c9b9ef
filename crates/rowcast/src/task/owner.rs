//! The one process that may write a connector's topics.

use rowcast_sink::{Claim, Cluster, HaltRecord, Isolation, Publisher, Reader, StateWriter, Stored};

use crate::config::Config;
use crate::failure::Failure;
use crate::halt::{Code, Halt};

pub struct Owner<'a> {
    pub config: &'a Config,
    pub cluster: &'a Cluster,
    claim: Claim,
}

impl<'a> Owner<'a> {
    /// From here on, any earlier owner exits as fenced when it next fails.
    pub fn claim(config: &'a Config, cluster: &'a Cluster) -> Result<Self, Failure> {
        config.store.create_topics(cluster, &config.new_topics.default)?;
        Ok(Self { config, cluster, claim: config.store.claim(cluster)? })
    }

    /// Fences every other producer, and only then reads what is stored.
    pub fn take_over(
        &self,
        reader: &Reader,
        batch_bytes: usize,
    ) -> Result<(Publisher, StateWriter, Stored), Failure> {
        let Config { store, producer, .. } = self.config;
        let (id, timeout) = (&store.transactional_id, producer.transaction_timeout);
        let mut publisher =
            Publisher::fence(self.cluster, id, timeout, batch_bytes, &producer.overrides)?;
        let (stored, _) = store.load_as_owner(self.cluster, reader)?;
        if !stored.has_owner() {
            let cause = format!(
                "the topic {} was deleted, and the checkpoint with it",
                store.offsets_topic
            );
            return Err(Failure::halted(Code::CheckpointLost, cause));
        }
        if !self.claim.is_latest_in(&stored) {
            return Err(Failure::Fenced);
        }
        let states = store.writer(&mut publisher)?;
        Ok((publisher, states, stored))
    }

    /// A successor and a time-out fence a producer alike. Only the last claim tells them apart.
    pub fn check_claim(&self) -> Result<(), Failure> {
        let reader = Reader::new(&self.config.kafka, Isolation::Uncommitted)?;
        let is_latest = self.config.store.is_latest(&self.claim, self.cluster, &reader)?;
        if is_latest { Ok(()) } else { Err(Failure::Fenced) }
    }

    pub fn record(&self, halt: &Halt) {
        if halt.code == Code::CheckpointLost {
            return;
        }
        let gtids = halt.gtids.iter().map(ToString::to_string).collect();
        let record = HaltRecord { code: halt.code.name().into(), gtids };
        if let Err(error) = self.config.store.record_halt(self.cluster, &record) {
            tracing::warn!("the halt could not be stored for `rowcast offsets skip`: {error}");
        }
    }
}
