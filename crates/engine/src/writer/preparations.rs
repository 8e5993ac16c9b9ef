//! Makes the plans, topics and schemas of tables side by side, ahead of their first records.
//!
//! A preparation decides nothing and reports no failure. Binding the table then makes every check,
//! and finds the answers at hand. Whatever has failed here is repeated there, for that table alone.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_records::encode::Plan;

use crate::io::{Connection, Io, Task};
use crate::mysql::TableDescription;
use crate::planning::{self, Sources};
use crate::request::MAX_REGISTRY_REQUESTS;
use crate::settings::EngineSettings;
use crate::state::{Phase, TableState};
use crate::topics::{CreationQueue, NewTopic, compaction};

#[derive(Default)]
pub(super) struct Preparations<'a> {
    by_table: BTreeMap<TableName, Preparation<'a>>,
    turns: Turns,
    /// The connection that plans share. It is closed once none is being made.
    catalogue: Option<Rc<Connection>>,
}

/// What a table's plan is made from.
struct Inputs {
    description: Arc<TableDescription>,
    /// It has no phase, on which no plan depends.
    state: TableState,
}

struct Preparation<'a> {
    inputs: Rc<Inputs>,
    task: Option<Task<'a, Option<Plan>>>,
    plan: Option<Plan>,
}

/// Counts the tables that are using the registry.
#[derive(Clone, Default)]
struct Turns(Rc<Cell<usize>>);

struct Turn<'t>(&'t Turns);

impl<'a> Preparations<'a> {
    pub fn catalogue(&mut self, io: &Io) -> Rc<Connection> {
        self.catalogue.get_or_insert_with(|| Connection::new(io).into()).clone()
    }

    pub fn begin(
        &mut self,
        io: &'a Io,
        settings: &'a EngineSettings,
        (description, state): (&Arc<TableDescription>, &TableState),
        sources: Sources,
        topics: CreationQueue,
    ) {
        let inputs =
            Rc::new(Inputs { description: description.clone(), state: without_phase(state) });
        let task = prepare(io, settings, inputs.clone(), sources, topics, self.turns.clone());
        let preparation = Preparation { inputs, task: Some(Task::new(task)), plan: None };
        self.by_table.insert(description.table.name.clone(), preparation);
    }

    pub fn advance(&mut self) {
        for preparation in self.by_table.values_mut() {
            if let Some(plan) = preparation.task.as_mut().and_then(Task::poll) {
                (preparation.task, preparation.plan) = (None, plan);
            }
        }
        self.catalogue.take_if(|_| self.by_table.is_empty());
    }

    /// `None` unless a preparation of this very description has begun.
    pub fn has_ended(&self, description: &Arc<TableDescription>) -> Option<bool> {
        let preparation = self.by_table.get(&description.table.name)?;
        Arc::ptr_eq(&preparation.inputs.description, description)
            .then_some(preparation.task.is_none())
    }

    pub fn cancel(&mut self, name: &TableName) {
        self.by_table.remove(name);
    }

    /// Ends the table's preparation. It returns the plan if that is ready, and was made from these inputs.
    pub fn take(
        &mut self,
        table: &Table,
        definitions: Option<&[Definition]>,
        state: Option<&TableState>,
    ) -> Option<Plan> {
        let Preparation { inputs, plan, .. } = self.by_table.remove(&table.name)?;
        let TableDescription { table: prepared, definitions: listed, .. } = &*inputs.description;
        let is_same =
            prepared == table && listed == definitions? && inputs.state == without_phase(state?);
        plan.filter(|_| is_same)
    }
}

fn without_phase(state: &TableState) -> TableState {
    TableState { phase: Phase::default(), ..state.clone() }
}

/// Returns the plan only if all of its schemas are registered. Any other choice of a schema could be
/// outdated by the time that it is used.
async fn prepare(
    io: &Io,
    settings: &EngineSettings,
    inputs: Rc<Inputs>,
    sources: Sources,
    topics: CreationQueue,
    turns: Turns,
) -> Option<Plan> {
    let Inputs { description, state } = &*inputs;
    let (table, definitions) = (&description.table, Some(&description.definitions[..]));
    let turn = turns.take().await;
    let plan =
        planning::plan_from(&sources, io, settings, table, definitions, Some(state)).await.ok()?;
    io.with_registry(|| plan.known_schemas(false)).await.ok()?;
    drop(turn);
    let mut is_new = false;
    if let Some(name) = plan.route.topic().filter(|_| !state.published && state.topic.is_none()) {
        let spec = settings.new_topics.spec(name, compaction::topic_use(settings, &plan, false));
        let bytes = topics.wanted_bytes(&spec, plan.layout.can_be_large());
        is_new = topics.create(NewTopic { name: name.into(), spec, bytes }).await;
    }
    // With a new topic, no check can keep a schema out of the registry.
    let _turn = turns.take().await;
    let known = io.with_registry(|| plan.known_schemas(is_new)).await.ok()?;
    known.map(|_| plan)
}

impl Turns {
    async fn take(&self) -> Turn<'_> {
        poll_fn(
            |_| if self.0.get() < MAX_REGISTRY_REQUESTS { Poll::Ready(()) } else { Poll::Pending },
        )
        .await;
        self.0.update(|taken| taken + 1);
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.0.update(|taken| taken - 1);
    }
}
