//! Makes a table ready to be written: its schemas registered, and its topic there and still ours.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_sink::{Chosen, Cluster, Layout, Plan, Publisher, TableState, TopicFacts, UnfitKind};

use crate::config::Config;
use crate::copy::Window;
use crate::failure::Failure;
use crate::ledger::{Carried, Ledger};

/// How old the last look at a topic's id may be at a write. It grows with the number of topics, to
/// keep the looks few.
const TOPIC_TRUST: Duration = Duration::from_secs(5);
const TOPIC_TRUST_EACH: Duration = Duration::from_millis(100);

/// What the stream and a copy share of one table, whatever its definition.
#[derive(Default)]
pub struct Lane {
    /// In the open MySQL transaction.
    pub changes: u64,
    /// How many of those are not to be published.
    pub changes_to_pass: u64,
    pub window: Option<Window>,
    topic: Option<(TopicFacts, Instant)>,
}

#[derive(Clone)]
pub struct Bound {
    pub plan: Rc<Plan>,
    pub lane: Rc<RefCell<Lane>>,
}

/// The stream and the catalogue describe one table a little differently, so each keeps its own plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Describer {
    Stream,
    Catalogue,
}

pub struct Plans<'a> {
    config: &'a Config,
    cluster: &'a Cluster,
    lanes: HashMap<TableName, Rc<RefCell<Lane>>>,
    compiled: HashMap<(TableName, Describer), (Table, Layout, Rc<Plan>)>,
    /// By the spelling in which Kafka tells topics apart.
    topic_owners: HashMap<String, TableName>,
}

fn spelling(topic: &str) -> String {
    topic.replace('.', "_")
}

impl<'a> Plans<'a> {
    pub fn new(config: &'a Config, cluster: &'a Cluster, ledger: &Ledger) -> Self {
        let owner = |(name, state): (&TableName, &TableState)| {
            Some((spelling(state.topic.as_ref()?), name.clone()))
        };
        let topic_owners = ledger.iter().filter_map(owner).collect();
        Self {
            config,
            cluster,
            lanes: HashMap::default(),
            compiled: HashMap::default(),
            topic_owners,
        }
    }

    pub fn lane(&mut self, name: &TableName) -> Rc<RefCell<Lane>> {
        self.lanes.entry(name.clone()).or_default().clone()
    }

    /// `definitions` are the catalogue's, one for each column. The stream has none.
    pub fn bind(
        &mut self,
        table: &Table,
        definitions: Option<&[Definition]>,
        ledger: &mut Ledger,
        publisher: &mut Publisher,
    ) -> Result<Bound, Failure> {
        let name = &table.name;
        if ledger.get(name).is_none() {
            ledger.meet(name);
        }
        let key = (name.clone(), definitions.map_or(Describer::Stream, |_| Describer::Catalogue));
        let key_schema_id =
            ledger.get(name).filter(|it| it.topic.is_some()).map(|it| it.key_schema_id);
        let (known, layout, plan) = match self.compiled.remove(&key) {
            Some(found) if found.0 == *table && Some(found.2.key_schema_id()) == key_schema_id => {
                found
            }
            _ => {
                let layout = self.config.rules.layout(table)?;
                let plan = self.compile(layout.clone(), ledger, publisher)?;
                (table.clone(), layout, Rc::new(plan))
            }
        };
        let describe = |(index, spelling): (usize, String)| {
            let column = table.columns.get(index)?;
            let listed = definitions.and_then(|definitions| definitions.get(index).cloned());
            let definition = listed.unwrap_or_else(|| Definition::of(column));
            Some(Carried { column: column.name.clone(), definition, spelling })
        };
        ledger.learn_columns(name, layout.columns().filter_map(describe).collect());
        table.columns.iter().for_each(|column| ledger.note_if_excluded(name, &column.name));
        self.compiled.insert(key, (known, layout, plan.clone()));
        Ok(Bound { plan, lane: self.lane(name) })
    }

    fn compile(
        &mut self,
        layout: Layout,
        ledger: &mut Ledger,
        publisher: &mut Publisher,
    ) -> Result<Plan, Failure> {
        let (name, is_keyed) = (layout.table.clone(), layout.is_keyed());
        self.claim_topic_name(&layout)?;
        let chosen = Chosen::new(layout, &self.config.registry)?;
        // Unknown for a topic that was adopted, and then only the registry can tell.
        let old_key = ledger.get(&name).filter(|state| state.published && state.topic.is_some());
        let old_key = old_key.map(|state| state.key_schema_id);
        let check_key = |is_new: bool| match is_new && !self.config.rules.accepts_new_key(&name) {
            true => {
                Err(UnfitKind::KeySchemaChanged.at(&name, None, "its key has a new schema".into()))
            }
            false => Ok(is_new),
        };
        let mut is_new_key =
            check_key(chosen.has_new_key || old_key.is_some_and(|id| id.is_some() != is_keyed))?;
        let facts = self.topic(&chosen.layout, ledger)?;
        if facts.is_compacted && !is_keyed {
            let cause = format!("the table has no key, and its topic {} is compacted", facts.name);
            return Err(UnfitKind::KeylessTopicCompacted.at(&name, None, cause).into());
        }
        let destination = publisher.destination(&facts, is_keyed)?;
        let ids = chosen.register(&self.config.registry)?;
        is_new_key |= check_key(old_key.is_some_and(|id| id != ids.key()))?;
        if is_new_key {
            ledger.flag(
                &name,
                "its key has a new schema, and its rows are on the topic under the old",
            );
        }
        let place = (Some(facts.name.clone()), Some(facts.id.clone()), ids.key());
        let state = ledger.get(&name);
        if state.is_none_or(|it| {
            (&it.topic, &it.topic_id, it.key_schema_id) != (&place.0, &place.1, place.2)
        }) {
            let state = ledger.edit(&name);
            (state.topic, state.topic_id, state.key_schema_id) = place;
        }
        self.lane(&name).borrow_mut().topic = Some((facts, Instant::now()));
        Ok(Plan::new(chosen.layout, ids, destination, &self.config.rules.format))
    }

    fn claim_topic_name(&mut self, layout: &Layout) -> Result<(), Failure> {
        let (name, topic) = (&layout.table, &layout.topic);
        let owner = self.topic_owners.entry(spelling(topic)).or_insert_with(|| name.clone());
        if owner != name {
            let cause = format!(
                "the tables {owner} and {name} both get the topic {topic}, as Kafka spells it"
            );
            return Err(UnfitKind::NameCollision.at(name, None, cause).into());
        }
        Ok(())
    }

    fn topic(&self, layout: &Layout, ledger: &mut Ledger) -> Result<TopicFacts, Failure> {
        let (name, topic) = (&layout.table, &layout.topic);
        let written = ledger
            .get(name)
            .filter(|state| state.published)
            .and_then(|state| state.topic_id.as_ref());
        let found = self.cluster.find_topic(topic)?.map(|(id, _)| id);
        if written.is_some() && written != found.as_ref() {
            let Some(copy) = ledger.copy_of(name).filter(|copy| copy.resync) else {
                let cause =
                    format!("its topic {topic} was deleted, and the records on it are lost");
                return Err(UnfitKind::TopicMissing.at(name, None, cause).into());
            };
            // Whatever the resync had copied has gone with the topic.
            ledger.resync(name, copy.requested);
        }
        let is_untouched = ledger.get(name).is_none_or(|it| !it.published && it.topic.is_none());
        if is_untouched
            && found.is_some()
            && self.cluster.holds_records(topic, &self.config.kafka)?
        {
            ledger.adopt(name);
        }
        let create = || {
            self.cluster.ensure_topic(topic, &self.config.new_topics.for_table(layout.is_keyed()))
        };
        Ok(self.cluster.topic_facts(topic, found.map_or_else(create, Ok)?)?)
    }

    /// A producer writes on unawares to a topic that was deleted and created again.
    #[inline]
    pub fn check_topic(&self, lane: &mut Lane, now: Instant) -> Result<(), Failure> {
        let trust = TOPIC_TRUST.max(TOPIC_TRUST_EACH * self.lanes.len() as u32);
        let Some((facts, checked)) =
            lane.topic.as_mut().filter(|(_, checked)| *checked + trust < now)
        else {
            return Ok(());
        };
        *checked = now;
        match self.cluster.find_topic(&facts.name)? {
            Some((id, _)) if id == facts.id => Ok(()),
            _ => Err(Failure::Passing(format!(
                "the topic {} is no longer the one that it was",
                facts.name
            ))),
        }
    }
}
