//! Makes a table ready to be written: its schemas registered, and its topic there and still ours.

mod topics;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_sink::{
    Cluster, Hiding, Isolation, Plan, Reader, Route, Side, TableState, TopicFacts, Verdict,
};

use super::outlet::Outlet;
use crate::config::Config;
use crate::copy::Window;
use crate::failure::Failure;
use crate::ledger::{Carried, Ledger};
use crate::planning::{self, TopicOwners};
use crate::samples;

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
    /// The plan must be made and judged anew once the table's state gives another.
    basis: Basis,
}

#[derive(PartialEq)]
struct Basis {
    key: Option<KeyOnTopic>,
    meanings: BTreeMap<String, String>,
    hidden: BTreeMap<String, Hiding>,
}

impl Basis {
    fn of(state: Option<&TableState>) -> Self {
        Self {
            key: state.and_then(KeyOnTopic::stored),
            meanings: state.map(|it| it.meanings.clone()).unwrap_or_default(),
            hidden: state.map(|it| it.hidden.columns.clone()).unwrap_or_default(),
        }
    }
}

pub enum Binding {
    Ready(Bound),
    /// The keys on the topic must be deleted first. Then store the new key, and bind again.
    NewKey(Rc<Plan>, KeyOnTopic),
}

/// What a table's state says of its topic and of the keys on it.
#[derive(PartialEq)]
pub struct KeyOnTopic {
    pub topic: String,
    topic_id: String,
    schema_id: Option<u32>,
    form: String,
}

impl KeyOnTopic {
    pub fn store(self, state: &mut TableState) {
        (state.topic, state.topic_id) = (Some(self.topic), Some(self.topic_id));
        (state.key_schema_id, state.key_form) = (self.schema_id, Some(self.form));
    }

    fn stored(state: &TableState) -> Option<Self> {
        Some(Self {
            topic: state.topic.clone()?,
            topic_id: state.topic_id.clone()?,
            schema_id: state.key_schema_id,
            form: state.key_form.clone()?,
        })
    }
}

/// The stream and the catalogue describe one table a little differently, so each keeps its own plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Describer {
    Stream,
    Catalogue,
}

impl Describer {
    fn of(definitions: Option<&[Definition]>) -> Self {
        definitions.map_or(Self::Stream, |_| Self::Catalogue)
    }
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

    /// Whether binding the table would ask nothing of any server.
    pub fn has(&self, table: &Table, definitions: Option<&[Definition]>, ledger: &Ledger) -> bool {
        let compiled = self.compiled.get(&(table.name.clone(), Describer::of(definitions)));
        compiled
            .is_some_and(|it| it.table == *table && it.basis == Basis::of(ledger.get(&table.name)))
    }

    /// `definitions` are the catalogue's, one for each column. The stream has none.
    pub fn bind(
        &mut self,
        table: &Table,
        definitions: Option<&[Definition]>,
        ledger: &mut Ledger,
        outlet: &mut Outlet<'_>,
    ) -> Result<Binding, Failure> {
        let (name, is_current) = (&table.name, self.has(table, definitions, ledger));
        let key = (name.clone(), Describer::of(definitions));
        let compiled = match self.compiled.remove(&key).filter(|_| is_current) {
            Some(found) => found,
            None => {
                let plan =
                    Rc::new(planning::plan(self.config, table, definitions, ledger.get(name))?);
                let new_key = self.make_ready(&plan, ledger, outlet)?;
                ledger.learn_meanings(name, plan.meanings()?);
                if let Some(new_key) = new_key {
                    return Ok(Binding::NewKey(plan, new_key));
                }
                Compiled { table: table.clone(), plan, basis: Basis::of(ledger.get(name)) }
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
        Ok(Binding::Ready(Bound {
            plan,
            lane: self.lane(name),
            signals: has_signals.then(|| table.clone().into()),
        }))
    }

    /// Opens the topic and registers the schemas. It returns the key if that is a new one, and
    /// otherwise stores it.
    fn make_ready(
        &mut self,
        plan: &Plan,
        ledger: &mut Ledger,
        outlet: &mut Outlet<'_>,
    ) -> Result<Option<KeyOnTopic>, Failure> {
        let name = plan.table();
        let Some(topic) = plan.route.topic() else {
            planning::check_meanings(plan, ledger.get(name), false)?;
            return Ok(None);
        };
        if matches!(plan.route, Route::Own(_)) {
            self.topic_owners.claim(name, topic)?;
        }
        let facts = self.open_topic(plan, topic, ledger, outlet)?;
        // The first look keeps a refused key out of the registry. Only the second knows its id.
        let mut replaces_keys = self.replaces_keys(plan, &facts, ledger)?;
        planning::check_meanings(plan, ledger.get(name), replaces_keys)?;
        plan.prepare(outlet)?;
        replaces_keys = replaces_keys || self.replaces_keys(plan, &facts, ledger)?;
        let key = KeyOnTopic {
            topic: facts.name.clone(),
            topic_id: facts.id.clone(),
            schema_id: plan.schema(Side::Key)?.and_then(|key| key.id),
            form: plan.key_form()?,
        };
        if replaces_keys {
            return Ok(Some(key));
        }
        if ledger.get(name).and_then(KeyOnTopic::stored).as_ref() != Some(&key) {
            key.store(ledger.edit(name));
        }
        Ok(None)
    }

    /// Whether the topic holds records under another key than the plan's. It halts if those cannot be replaced.
    fn replaces_keys(
        &self,
        plan: &Plan,
        facts: &TopicFacts,
        ledger: &Ledger,
    ) -> Result<bool, Failure> {
        let state = ledger.get(plan.table());
        let is_adopted = state.is_some_and(|state| state.published && state.topic.is_none());
        if !(planning::has_new_key(plan, state)? || is_adopted && self.has_other_keys(plan)?) {
            return Ok(false);
        }
        let has_records = self.cluster.holds_records(&facts.name, &self.config.kafka)?;
        planning::check_new_key(
            self.config,
            plan,
            has_records.then_some(facts),
            &ledger.captured(),
        )?;
        Ok(has_records)
    }

    /// Nothing is stored of the keys on a topic that was adopted, so its newest record must tell.
    fn has_other_keys(&self, plan: &Plan) -> Result<bool, Failure> {
        let Route::Own(topic) = &plan.route else { return Ok(false) };
        let reader = Reader::new(&self.config.kafka, Isolation::Committed)?;
        let ends = samples::ends((self.cluster, &reader), topic, 1)?;
        Ok(match (&ends.key, &ends.value) {
            (Some(key), _) => matches!(plan.compare(Side::Key, key)?, Verdict::Differs(_)),
            (None, value) => value.is_some() && plan.schema(Side::Key)?.is_some(),
        })
    }
}
