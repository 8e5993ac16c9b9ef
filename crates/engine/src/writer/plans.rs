//! The plans that a session has compiled, and the tables' runtimes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_records::encode::Plan;
use rowcast_records::schema::FieldHistory;
use rowcast_records::transform::Route;

use crate::planning::TopicOwners;
use crate::settings::Rules;
use crate::state::{Hiding, TableState};
use crate::table_runtime::TableRuntime;
use crate::tables::TableStates;

pub(super) struct Plans {
    runtimes: HashMap<TableName, Rc<RefCell<TableRuntime>>>,
    compiled: HashMap<(TableName, DescribedBy), Compiled>,
    pub topic_owners: TopicOwners,
}

/// A table map and the catalogue describe one table a little differently, so each has its own plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum DescribedBy {
    TableMap,
    Catalogue,
}

struct Compiled {
    table: Table,
    plan: Rc<Plan>,
    /// The plan must be made and judged anew once the table's state gives other inputs.
    inputs: StateInputs,
}

/// The parts of a table's state that its plan depends on.
#[derive(PartialEq)]
struct StateInputs {
    key: Option<KeyOnTopic>,
    meanings: BTreeMap<String, String>,
    fields: Option<FieldHistory>,
    hidden: BTreeMap<String, Hiding>,
}

/// What a table's state says of its topic and of the keys on that topic.
#[derive(PartialEq)]
pub(super) struct KeyOnTopic {
    pub topic: String,
    pub topic_id: String,
    pub schema_id: Option<u32>,
    pub form: String,
}

impl DescribedBy {
    pub fn of(definitions: Option<&[Definition]>) -> Self {
        definitions.map_or(Self::TableMap, |_| Self::Catalogue)
    }
}

impl StateInputs {
    fn of(state: Option<&TableState>) -> Self {
        Self {
            key: state.and_then(KeyOnTopic::stored),
            meanings: state.map(|it| it.meanings.clone()).unwrap_or_default(),
            fields: state.and_then(|it| it.fields.clone()),
            hidden: state.map(|it| it.hidden.columns.clone()).unwrap_or_default(),
        }
    }
}

impl KeyOnTopic {
    pub fn stored(state: &TableState) -> Option<Self> {
        Some(Self {
            topic: state.topic.clone()?,
            topic_id: state.topic_id.clone()?,
            schema_id: state.key_schema_id,
            form: state.key_form.clone()?,
        })
    }

    pub fn store(self, state: &mut TableState) {
        (state.topic, state.topic_id) = (Some(self.topic), Some(self.topic_id));
        (state.key_schema_id, state.key_form) = (self.schema_id, Some(self.form));
    }
}

impl Plans {
    pub fn new(rules: &Rules, tables: &TableStates) -> Self {
        let mut topic_owners = TopicOwners::default();
        for (name, state) in tables.iter() {
            if let (Some(topic), Route::Own(_)) = (&state.topic, rules.format.route(name)) {
                // A collision halts when the table is next bound.
                let _ = topic_owners.claim(name, topic);
            }
        }
        Self { runtimes: HashMap::default(), compiled: HashMap::default(), topic_owners }
    }

    pub fn runtime(&mut self, name: &TableName) -> Rc<RefCell<TableRuntime>> {
        let new = || RefCell::new(TableRuntime::new(name)).into();
        self.runtimes.entry(name.clone()).or_insert_with(new).clone()
    }

    pub fn forget(&mut self, name: &TableName) {
        for described_by in [DescribedBy::TableMap, DescribedBy::Catalogue] {
            self.compiled.remove(&(name.clone(), described_by));
        }
    }

    pub fn latest(&self, name: &TableName) -> Option<Rc<Plan>> {
        let of = |described_by| self.compiled.get(&(name.clone(), described_by));
        of(DescribedBy::TableMap).or(of(DescribedBy::Catalogue)).map(|found| found.plan.clone())
    }

    /// The plan of this definition, if it was compiled for a state like this one.
    pub fn current(
        &self,
        table: &Table,
        described_by: DescribedBy,
        state: Option<&TableState>,
    ) -> Option<Rc<Plan>> {
        let found = self.compiled.get(&(table.name.clone(), described_by))?;
        (found.table == *table && found.inputs == StateInputs::of(state))
            .then(|| found.plan.clone())
    }

    pub fn insert(
        &mut self,
        table: &Table,
        described_by: DescribedBy,
        state: Option<&TableState>,
        plan: Rc<Plan>,
    ) {
        let compiled = Compiled { table: table.clone(), plan, inputs: StateInputs::of(state) };
        self.compiled.insert((table.name.clone(), described_by), compiled);
    }
}
