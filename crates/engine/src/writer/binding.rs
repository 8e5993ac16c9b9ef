//! Gives a table its plan, and does all that must come before that plan's first record: the topic
//! is opened, the schemas are registered, and the plan is judged against what the topic holds.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_records::encode::{Plan, SourceInfo};
use rowcast_records::error::UnfitKind;
use rowcast_records::format::Side;
use rowcast_records::transform::Route;

use super::plans::{DescribedBy, KeyOnTopic};
use super::table_writer::Writer;
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::kafka::TopicFacts;
use crate::mysql::TableDescription;
use crate::planning::Sources;
use crate::table_runtime::BoundTable;
use crate::tables::PublishedColumn;
use crate::{planning, topics};

impl Writer<'_> {
    /// Says whether [`bind_for_snapshot`](Self::bind_for_snapshot) should be called now. If not, the
    /// slow part of that work goes on beside the stream, and the question must be asked again.
    pub fn prepare_for_snapshot(&mut self, description: &Arc<TableDescription>) -> bool {
        if let Some(has_ended) = self.preparations.has_ended(description) {
            return has_ended;
        }
        let (table, name) = (&description.table, &description.table.name);
        let (columns, sources) = (self.note_definition(table, true), self.sources(name));
        let Some(state) = self.tables.get(name) else { return true };
        // The schemas on a shared topic depend on each other, so they are chosen one table at a time.
        let route = self.settings.rules.route(name, Some(state));
        if self.plans.current(table, DescribedBy::Catalogue, Some(state)).is_some()
            || route.topic().is_none_or(|topic| self.topics.is_shared(topic))
            || self.check_unmatched(name, &columns).is_err()
        {
            return true;
        }
        let topics = self.topics.creation_queue();
        self.preparations.begin(self.io, self.settings, (description, state), sources, topics);
        false
    }

    fn sources(&mut self, name: &TableName) -> Sources {
        let schemas = self.schema_memory.recall(name, &self.tables, self.io.now());
        Sources { schemas, catalogue: self.preparations.catalogue(self.io) }
    }

    pub fn advance_preparations(&mut self) {
        self.preparations.advance();
        self.topics.advance_creations();
    }

    pub fn cancel_preparation(&mut self, name: &TableName) {
        self.preparations.cancel(name);
    }

    /// For rows that were read from the table, once the stream has passed their view.
    pub async fn bind_for_snapshot(
        &mut self,
        description: &TableDescription,
    ) -> Result<Rc<Plan>, Failure> {
        Ok(self.bind(&description.table, Some(&description.definitions), true).await?.plan)
    }

    /// `definitions` are the catalogue's, one for each column. A table map gives none.
    /// `is_current` says that the table has this definition at the stream's position.
    pub async fn bind(
        &mut self,
        table: &Table,
        definitions: Option<&[Definition]>,
        is_current: bool,
    ) -> Result<BoundTable, Failure> {
        let (name, described_by) = (&table.name, DescribedBy::of(definitions));
        let columns = self.note_definition(table, is_current);
        let plan = match self.plans.current(table, described_by, self.tables.get(name)) {
            Some(plan) => plan,
            None => {
                self.check_unmatched(name, &columns)?;
                self.io.check_stop()?;
                self.notify(Occasion::SlowWork).await?;
                let plan = Rc::new(Box::pin(self.compile(table, definitions, is_current)).await?);
                self.plans.insert(table, described_by, self.tables.get(name), plan.clone());
                plan
            }
        };
        let describe = |(index, form): (usize, String)| {
            let column = table.columns.get(index)?;
            let listed = definitions.and_then(|definitions| definitions.get(index).cloned());
            let definition = listed.unwrap_or_else(|| Definition::of(column));
            Some(PublishedColumn { column: column.name.clone(), definition, form })
        };
        self.tables.learn_columns(name, plan.layout.columns().filter_map(describe).collect());
        columns.iter().for_each(|column| self.tables.note_if_excluded(name, column));
        let has_signals =
            self.settings.reads_signal_table && self.settings.rules.is_signal_table(name);
        let signal_table = has_signals.then(|| table.clone().into());
        Ok(BoundTable { plan, runtime: self.runtime(name), signal_table })
    }

    /// Brings the table's state up to date with a definition. Returns the names of its columns.
    fn note_definition(&mut self, table: &Table, is_current: bool) -> Vec<String> {
        let name = &table.name;
        if self.tables.get(name).is_none() {
            self.tables.add_existing(name);
        }
        // A held table's rows may be from before the stream saw it dropped.
        if !self.tables.is_held(name) {
            self.tables.revive(name);
        }
        let columns = Vec::from_iter(table.columns.iter().map(|column| column.name.clone()));
        self.tables.learn_hidden(name, &columns, is_current);
        columns
    }

    /// A plan with a new key is made twice, since the second knows the key that has been stored.
    async fn compile(
        &mut self,
        table: &Table,
        definitions: Option<&[Definition]>,
        is_current: bool,
    ) -> Result<Plan, Failure> {
        let (name, io, settings) = (&table.name, self.io, self.settings);
        loop {
            let (sources, state) = (self.sources(name), self.tables.get(name));
            // A definition that is ahead of the stream must not replace what the stream will need.
            let sets_history =
                is_current || state.is_none_or(|it| !it.published && it.fields.is_none());
            let plan = match (is_current, self.preparations.take(table, definitions, state)) {
                (true, Some(plan)) => plan,
                (true, None) => {
                    planning::plan_from(&sources, io, settings, table, definitions, state).await?
                }
                (false, _) => planning::plan_ahead(io, settings, table, definitions, state).await?,
            };
            let new_key = self.open_and_register(&plan).await?;
            if let Some(schemas) = io.with_registry(|| plan.known_schemas(false)).await? {
                self.schema_memory.learn(io, name, schemas, &mut self.tables).await;
            }
            self.tables.learn_meanings(name, plan.meanings()?);
            if sets_history {
                let history = io.with_registry(|| plan.history()).await?;
                let reinterpreted = io.with_registry(|| plan.reinterpreted_field()).await?;
                self.tables.learn_fields(name, history, reinterpreted);
                self.tables.learn_schema(name, io.with_registry(|| plan.value_version()).await?);
            }
            let Some(new_key) = new_key else {
                let key_text = Some(plan.layout.describe_key());
                if self.tables.get(name).is_some_and(|state| state.key_text != key_text) {
                    self.tables.edit(name).key_text = key_text;
                }
                return Ok(plan);
            };
            self.delete_old_keys(&plan, &new_key.topic).await?;
            new_key.store(self.tables.edit(name));
            self.tables.republish(name);
        }
    }

    /// Opens the topic and registers the schemas. If the topic holds records under another key, it
    /// returns the plan's key. Otherwise it stores that key.
    async fn open_and_register(&mut self, plan: &Plan) -> Result<Option<KeyOnTopic>, Failure> {
        let name = plan.table();
        let Some(topic) = plan.route.topic() else {
            planning::check_meanings(plan, self.tables.get(name), false)?;
            return Ok(None);
        };
        if matches!(plan.route, Route::Own(_)) {
            self.plans.topic_owners.claim(name, topic)?;
        }
        let facts = self.topics.open_for_table(plan, topic, &mut self.tables).await?;
        // The first check keeps a refused key out of the registry. Only the second knows the key's id.
        let mut replaces_keys = self.replaces_keys(plan, &facts).await?;
        planning::check_meanings(plan, self.tables.get(name), replaces_keys)?;
        self.encode(&SourceInfo::default(), |_| plan.prepare()).await?;
        replaces_keys = replaces_keys || self.replaces_keys(plan, &facts).await?;
        let key_schema = self.io.with_registry(|| plan.schema(Side::Key)).await?;
        let key = KeyOnTopic {
            topic: facts.name,
            topic_id: facts.id,
            schema_id: key_schema.and_then(|schema| schema.id),
            form: plan.key_form()?,
        };
        if replaces_keys {
            return Ok(Some(key));
        }
        if self.tables.get(name).and_then(KeyOnTopic::stored).as_ref() != Some(&key) {
            key.store(self.tables.edit(name));
        }
        Ok(None)
    }

    async fn replaces_keys(&self, plan: &Plan, facts: &TopicFacts) -> Result<bool, Failure> {
        let (state, captured) = (self.tables.get(plan.table()), || self.tables.captured());
        topics::replaces_keys(self.io, &self.settings.rules, plan, Some(facts), state, captured)
            .await
    }

    /// The start could not judge a mask or an exclusion by a table or a column that came later.
    fn check_unmatched(&self, name: &TableName, columns: &[String]) -> Result<(), Failure> {
        if self.unmatched.is_empty() {
            return Ok(());
        }
        let hidden = self.tables.hidden(name);
        let shown = columns.iter().filter(|it| !hidden.columns.contains_key(&it.to_lowercase()));
        let published = BTreeMap::from([(name, Vec::from_iter(shown.map(String::as_str)))]);
        for unmatched in &self.unmatched {
            if let Some(cause) = unmatched.miss(&published)
                && !unmatched.has_matched(self.tables.iter())
            {
                return Err(UnfitKind::MaskIneffective.at(name, None, cause).into());
            }
        }
        Ok(())
    }
}
