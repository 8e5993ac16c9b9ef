//! Gives a table its plan, and does what must come before that plan's first record.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_sink::{Digests, Plan, Stamp, UnfitKind};
use rowcast_source::Described;

use super::Pipeline;
use crate::copy::Sweep;
use crate::failure::Failure;
use crate::ledger::MIXED_KEYS;
use crate::planning;
use crate::task::plans::{Binding, Bound};

impl Pipeline<'_> {
    /// For rows that were read from the table, once the stream has passed their view.
    pub fn bind_copied(&mut self, described: &Described) -> Result<Rc<Plan>, Failure> {
        Ok(self.bind(&described.table, Some(&described.definitions), true)?.plan)
    }

    /// `is_current` says that the table has this definition at the stream's position.
    pub(super) fn bind(
        &mut self,
        table: &Table,
        definitions: Option<&[Definition]>,
        is_current: bool,
    ) -> Result<Bound, Failure> {
        let name = &table.name;
        if self.ledger.get(name).is_none() {
            self.ledger.meet(name);
        }
        let columns = Vec::from_iter(table.columns.iter().map(|column| column.name.clone()));
        self.ledger.learn_hidden(name, &columns, is_current);
        if !self.plans.has(table, definitions, &self.ledger) {
            self.check_unmatched(name, &columns)?;
            self.commit_before_slow_work()?;
        }
        loop {
            match self.plans.bind(table, definitions, &mut self.ledger, &mut self.output.outlet)? {
                Binding::Ready(bound) => return Ok(bound),
                Binding::NewKey(plan, key) => {
                    self.retire_keys(&plan, &key.topic)?;
                    key.store(self.ledger.edit(name));
                    self.ledger.republish(name);
                }
            }
        }
    }

    /// At a start.
    pub(super) fn migrate_meanings(&mut self) {
        for name in self.ledger.names() {
            let stored =
                self.ledger.get(&name).map(|it| planning::stored_meanings(self.config, &name, it));
            self.ledger.learn_meanings(&name, stored.unwrap_or_default());
        }
    }

    /// Slow work within an open Kafka transaction could outlast it, and would do so again after
    /// each restart.
    fn commit_before_slow_work(&mut self) -> Result<(), Failure> {
        self.stop.check()?;
        match self.oversized.is_none() && self.output.outlet.publisher.open_since().is_some() {
            true => self.output.commit(),
            false => self.commit_if_due(false).map(drop),
        }
    }

    /// The start could not judge an expression by a table or column that came later.
    fn check_unmatched(&mut self, name: &TableName, columns: &[String]) -> Result<(), Failure> {
        if self.unmatched.is_empty() {
            return Ok(());
        }
        let hidden = self.ledger.hidden(name);
        let shown = columns.iter().filter(|it| !hidden.columns.contains_key(&it.to_lowercase()));
        let published = BTreeMap::from([(name, Vec::from_iter(shown.map(String::as_str)))]);
        for unmatched in &self.unmatched {
            if let Some(cause) = unmatched.miss(&published)
                && !unmatched.has_matched(self.ledger.iter())
            {
                return Err(UnfitKind::MaskIneffective.at(name, None, cause).into());
            }
        }
        Ok(())
    }

    /// Deletes every key on the topic, ahead of the first record under a new key. The stored key
    /// changes only afterwards, so a restart comes here again and deletes what is left.
    fn retire_keys(&mut self, plan: &Plan, topic: &str) -> Result<(), Failure> {
        tracing::warn!(
            "{} has a new key, so its old keys are deleted and its rows are published again",
            plan.table()
        );
        match self.oversized {
            Some(gtid) => self.split(&gtid)?,
            None => self.output.commit()?,
        }
        // What is still staged belongs to the open MySQL transaction, and must wait for its end.
        let open = std::mem::take(&mut self.output.stage);
        let deleted = self.delete_keys(plan, topic);
        self.output.stage = open;
        deleted
    }

    fn delete_keys(&mut self, plan: &Plan, topic: &str) -> Result<(), Failure> {
        let (name, output, mut stamp) = (plan.table(), &mut self.output, Stamp::default());
        stamp.set_copied(&output.position.file, output.position.offset, "incremental");
        let mut state = self.ledger.get(name).cloned().unwrap_or_default();
        let was_keyless = state.topic.is_some() && state.key_schema_id.is_none();
        // No delete can name a record that has no key. Only `op=t` tells readers to drop those.
        let is_unknown = state.topic.is_none() || state.key_form.as_deref() == Some(MIXED_KEYS);
        let is_truncated =
            (was_keyless || is_unknown) && plan.write_truncation(&mut output.desk(&stamp))?;
        if was_keyless && !is_truncated {
            let cause = "its earlier records have no key, and its topic takes no op=t to withdraw them, so \
                         schema.change.accept.keys cannot accept its new key";
            return Err(UnfitKind::KeySchemaChanged.at(name, None, cause.into()).into());
        }
        if state.topic.is_none() {
            // What showed that the key is new may not show it after a restart.
            (state.topic, state.key_form) = (Some(topic.into()), Some(MIXED_KEYS.into()));
            (state.published, state.key_schema_id) = (true, Some(0));
            output.states.table(&mut output.stage, name, Some(&state));
        }
        let spans = self.cluster.spans(topic)?;
        let sweep = Sweep {
            kafka: self.config.kafka.clone(),
            digests: Digests::new(plan)?,
            topic: topic.into(),
            marks: spans.iter().map(|span| span.end).collect(),
            spans,
        };
        let (progress, stop) = (RefCell::new((output, Ok(()))), self.stop);
        let swept = sweep.run(|batch| {
            let (output, outcome) = &mut *progress.borrow_mut();
            *outcome = stop.check().and_then(|()| {
                batch
                    .iter()
                    .try_for_each(|stale| plan.write_swept(&mut output.desk(&stamp), stale))?;
                output.stage.settle();
                output.pace.note(true);
                output.commit()
            });
            outcome.is_ok()
        });
        progress.into_inner().1.and(swept)
    }
}
