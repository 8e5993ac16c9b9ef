//! Lets a plan write its records with no topic made and no schema registered.

use rowcast_casting::TableName;

use crate::{Desk, Destination, Outlets, SinkError, Stage, Staged, Stamp, Topic, TopicUse};

#[derive(Default)]
pub struct Rehearsal {
    stage: Stage,
    stamp: Stamp,
    topics: Names,
}

#[derive(Default)]
struct Names(Vec<String>);

impl Outlets for Names {
    fn is_live(&self) -> bool {
        false
    }

    fn open(
        &mut self,
        topic: &str,
        _: TopicUse,
        _: Option<&TableName>,
    ) -> Result<Destination, SinkError> {
        self.0.push(topic.into());
        let topic = Topic(self.0.len() as u32 - 1);
        Ok(Destination {
            topic,
            max_bytes: usize::MAX,
            is_compacted: false,
            partitions: i32::MAX,
            key_partitions: 1,
        })
    }
}

impl Rehearsal {
    /// The records that `write` stages, each with its topic. A plan that has been rehearsed with is
    /// of no use elsewhere.
    pub fn of(
        &mut self,
        write: impl FnOnce(&mut Desk<'_>) -> Result<(), SinkError>,
    ) -> Result<impl Iterator<Item = (&str, Staged<'_>)>, SinkError> {
        let Self { stage, stamp, topics } = self;
        stage.drop_since(0);
        write(&mut Desk { stage, outlets: topics, stamp })?;
        Ok(stage
            .since(0)
            .filter_map(|record| Some((topics.0.get(record.topic.0 as usize)?.as_str(), record))))
    }
}
