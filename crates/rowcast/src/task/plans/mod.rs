//! Makes a table ready to be written: its schemas registered, and its topic there and still ours.

mod topics;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use foldhash::HashMap;
use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_sink::{Cluster, Plan, Route, Side, TableState, TopicFacts, UnfitKind};

use super::outlet::Outlet;
use crate::config::Config;
use crate::copy::Window;
use crate::failure::Failure;
use crate::ledger::{Carried, Ledger};
use crate::planning::{self, TopicOwners};

/// What the stream and a copy share of one table, whatever its definition.
#[derive(Default)]
pub struct Lane {
    /// In the open MySQL transaction.
    pub changes: u64,
    /// How many of those are not to be published.
    pub changes_to_pass: u64,
    /// And how many records of the one after them.
    pub records_to_pass: usize,
    /// What its changes count as in the transaction's metadata.
    pub events: i64,
    /// Whether the copy under way repeats rows with no `op=t` before them.
    pub repeats_rows: bool,
    pub window: Option<Window>,
    topic: Option<(TopicFacts, Instant)>,
}

#[derive(Clone)]
pub struct Bound {
    pub plan: Rc<Plan>,
    pub lane: Rc<RefCell<Lane>>,
    /// Set if its new rows are signals.
    pub signals: Option<Rc<Table>>,
}

struct Compiled {
    table: Table,
    plan: Rc<Plan>,
    key_id: Option<u32>,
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
    compiled: HashMap<(TableName, Describer), Compiled>,
    topic_owners: TopicOwners,
}

impl<'a> Plans<'a> {
    pub fn new(config: &'a Config, cluster: &'a Cluster, ledger: &Ledger) -> Self {
        let mut topic_owners = TopicOwners::default();
        for (name, state) in ledger.iter() {
            if let (Some(topic), Route::Own(_)) = (&state.topic, config.rules.format.route(name)) {
                // A collision halts when the table is next bound.
                let _ = topic_owners.claim(name, topic);
            }
        }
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

    /// The one that the table's rows were last written with.
    pub fn latest(&self, name: &TableName) -> Option<Rc<Plan>> {
        let of = |describer| self.compiled.get(&(name.clone(), describer));
        of(Describer::Stream).or(of(Describer::Catalogue)).map(|found| found.plan.clone())
    }

    /// `definitions` are the catalogue's, one for each column. The stream has none.
    pub fn bind(
        &mut self,
        table: &Table,
        definitions: Option<&[Definition]>,
        ledger: &mut Ledger,
        outlet: &mut Outlet<'_>,
    ) -> Result<Bound, Failure> {
        let name = &table.name;
        if ledger.get(name).is_none() {
            ledger.meet(name);
        }
        let key = (name.clone(), definitions.map_or(Describer::Stream, |_| Describer::Catalogue));
        let is_current = |Compiled { table: known, plan, key_id }: &Compiled| {
            let is_as_stored = |it: &TableState| {
                it.topic.as_deref() == plan.route.topic() && it.key_schema_id == *key_id
            };
            known == table && ledger.get(name).is_some_and(is_as_stored)
        };
        let compiled = match self.compiled.remove(&key).filter(is_current) {
            Some(found) => found,
            None => {
                let plan = planning::plan(self.config, table, definitions, ledger.get(name))?;
                let key_id = self.make_ready(&plan, ledger, outlet)?;
                Compiled { table: table.clone(), plan: Rc::new(plan), key_id }
            }
        };
        let plan = compiled.plan.clone();
        let describe = |(index, spelling): (usize, String)| {
            let column = table.columns.get(index)?;
            let listed = definitions.and_then(|definitions| definitions.get(index).cloned());
            let definition = listed.unwrap_or_else(|| Definition::of(column));
            Some(Carried { column: column.name.clone(), definition, spelling })
        };
        ledger.learn_columns(name, plan.layout.columns().filter_map(describe).collect());
        table.columns.iter().for_each(|column| ledger.note_if_excluded(name, &column.name));
        self.compiled.insert(key, compiled);
        let has_signals =
            self.config.signals.reads_table && self.config.rules.is_signal_table(name);
        Ok(Bound {
            plan,
            lane: self.lane(name),
            signals: has_signals.then(|| table.clone().into()),
        })
    }

    /// Returns what tells its keys' schema from another.
    fn make_ready(
        &mut self,
        plan: &Plan,
        ledger: &mut Ledger,
        outlet: &mut Outlet<'_>,
    ) -> Result<Option<u32>, Failure> {
        let (name, is_own) = (plan.table(), matches!(plan.route, Route::Own(_)));
        let Some(topic) = plan.route.topic() else { return Ok(None) };
        if is_own {
            self.topic_owners.claim(name, topic)?;
        }
        // Unknown for a topic that was adopted, and then only the registry can tell.
        let old_key = ledger.get(name).filter(|state| state.published && state.topic.is_some());
        let old_key = old_key.map(|state| state.key_schema_id);
        let check_key = |is_new: bool| match is_new && !self.config.rules.accepts_new_key(name) {
            true => {
                Err(UnfitKind::KeySchemaChanged.at(name, None, "its key has a new schema".into()))
            }
            false => Ok(is_new),
        };
        let key = plan.schema(Side::Key)?;
        let is_change =
            key.as_ref().is_some_and(|key| key.is_change && (is_own || old_key.is_some()));
        let mut is_new_key =
            check_key(is_change || old_key.is_some_and(|id| id.is_some() != key.is_some()))?;
        let facts = self.open_topic(plan, topic, ledger, outlet)?;
        plan.prepare(outlet)?;
        let key_id = plan.schema(Side::Key)?.and_then(|key| key.id);
        is_new_key |= check_key(old_key.is_some_and(|id| id != key_id))?;
        if is_new_key {
            ledger.flag(
                name,
                "its key has a new schema, and its rows are on the topic under the old",
            );
        }
        let place = (Some(facts.name.clone()), Some(facts.id.clone()), key_id);
        if ledger.get(name).is_none_or(|it| {
            (&it.topic, &it.topic_id, it.key_schema_id) != (&place.0, &place.1, place.2)
        }) {
            let state = ledger.edit(name);
            (state.topic, state.topic_id, state.key_schema_id) = place;
        }
        self.lane(name).borrow_mut().topic = Some((facts, Instant::now()));
        Ok(key_id)
    }
}
