//! Knows which tables are the parents of captured tables, as statements change the foreign keys.
//!
//! The catalogue shows the foreign keys of the present, and the stream may be behind it. A key that
//! came later only names too many rows. A key that has gone since, or a parent that had another
//! name, is not seen at all. But the statement that changed it is still to come, and it flags the
//! children. See `a_key_that_came_and_went_while_the_connector_was_down_leaves_the_child_right`.

use std::collections::BTreeSet;
use std::rc::Rc;

use rowcast_casting::sql::{Alteration, Effect};
use rowcast_casting::{Origin, Statement, TableName};
use rowcast_decoder::{GtidSet, RowsEvent};
use rowcast_records::encode::EventSource;

use super::flags;
use crate::catalogue;
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::foreign_keys::{Action, ForeignKeys};
use crate::io::Connection;
use crate::mysql::{ForeignKey, LogPosition, TransactionSet};
use crate::position::OwedCascades;
use crate::request::MysqlRequest;
use crate::writer::Writer;

const NOT_FOLLOWED: &str =
    "foreign keys may have changed its rows while cascades were not followed";
const KEYS_CHANGED: &str = "a foreign key that has since been changed may have cascaded to it";

pub(crate) struct Parents<'a> {
    mysql: &'a Connection,
    folds_names: bool,
    is_following: bool,
    keys: Rc<ForeignKeys>,
    /// `None` while the server logs its cascades.
    read: Option<CatalogueTime>,
    /// Whether a change that may have cascaded has come since the keys were last known to be right.
    has_seen_changes: bool,
    /// Whether tables have been planned with earlier keys.
    has_new_keys: bool,
    /// The tables whose definitions or foreign keys have changed.
    altered: BTreeSet<TableName>,
    /// The rows event that cascaded last.
    pub(super) source: Option<Rc<EventSource>>,
    /// How many times a transaction has begun to delete or to update a parent's rows.
    pub(super) statements: u64,
}

/// When the keys were read.
struct CatalogueTime {
    /// The keys show every one of these transactions. Of one with no GTID, that is never known.
    shown: GtidSet,
    /// They show none from after this position.
    end: LogPosition,
}

impl<'a> Parents<'a> {
    pub async fn load(
        mysql: &'a Connection,
        folds_names: bool,
        writer: &mut Writer<'_>,
    ) -> Result<Self, Failure> {
        let is_following = writer.settings.follows_cascades;
        let mut parents = Self {
            mysql,
            folds_names,
            is_following,
            keys: Rc::default(),
            read: None,
            has_seen_changes: false,
            has_new_keys: false,
            altered: BTreeSet::new(),
            source: None,
            statements: 0,
        };
        let owed = &mut writer.committer.position_mut().cascades;
        if !is_following {
            *owed = OwedCascades::default();
        }
        let (are_complete, is_owed) = (owed.are_complete, !owed.is_empty());
        if is_owed || !mysql.ask(MysqlRequest::LogsCascades).await? {
            parents.read_keys(writer).await?;
            parents.has_seen_changes = true;
        }
        if !are_complete {
            parents.flag_published_children(writer);
        }
        parents.note_complete(writer);
        writer.notify(Occasion::Boundary).await?;
        Ok(parents)
    }

    pub fn keys(&self) -> &Rc<ForeignKeys> {
        &self.keys
    }

    pub(super) fn take_altered(&mut self) -> BTreeSet<TableName> {
        std::mem::take(&mut self.altered)
    }

    #[inline]
    pub fn take_new_keys(&mut self) -> bool {
        std::mem::take(&mut self.has_new_keys)
    }

    pub fn has(&self, table: &TableName) -> bool {
        self.is_following && !self.keys.of_parent(table).is_empty()
    }

    #[inline]
    pub fn observe(&mut self, rows: &RowsEvent<'_>) {
        self.has_seen_changes |= rows.may_hide_cascades() && !rows.images.is_empty();
    }

    /// Whether the server logs its cascades now, but did not for a change that the stream has read.
    #[inline]
    pub fn has_missed_keys(&self) -> bool {
        self.has_seen_changes && self.read.is_none()
    }

    pub async fn load_missed_keys(&mut self, writer: &mut Writer<'_>) -> Result<(), Failure> {
        writer.notify(Occasion::SlowWork).await?;
        self.read_keys(writer).await?;
        for name in self.keys.children().filter(|_| self.is_following) {
            flags::doubt(name, NOT_FOLLOWED, writer);
        }
        self.note_complete(writer);
        Ok(())
    }

    fn flag_published_children(&self, writer: &mut Writer<'_>) {
        for name in self.keys.children().filter(|_| self.is_following) {
            if writer.tables.is_published(name) {
                flags::doubt(name, NOT_FOLLOWED, writer);
            }
        }
    }

    /// The checkpoint of a connector with no foreign keys says nothing of cascades.
    fn note_complete(&self, writer: &mut Writer<'_>) {
        let owed = &mut writer.committer.position_mut().cascades;
        owed.are_complete = self.is_following && !self.keys.is_empty();
    }

    async fn read_keys(&mut self, writer: &mut Writer<'_>) -> Result<(), Failure> {
        let shown = self.mysql.ask_or_reconnect(MysqlRequest::State).await?.executed;
        let keys = self.mysql.ask(MysqlRequest::ForeignKeys).await?;
        self.read = Some(CatalogueTime { shown, end: self.mysql.ask(MysqlRequest::LogEnd).await? });
        let keys = ForeignKeys::new(keys, |name| writer.settings.rules.captures(name));
        let old = std::mem::replace(&mut self.keys, keys.into());
        let lacking = |keys: &ForeignKeys, other: &ForeignKeys| {
            let is_lacking =
                |key: &&Rc<ForeignKey>| other.named(&key.child, &key.name) != Some(key);
            Vec::from_iter(keys.iter().filter(is_lacking).cloned())
        };
        let (removed, added) = (lacking(&old, &self.keys), lacking(&self.keys, &old));
        // A cascade that is still owed may have gone through such a key.
        if writer.committer.position().cascades.count() > 0 {
            flags::flag_from(removed.iter().flat_map(Action::all_of), KEYS_CHANGED, &old, writer);
        }
        for key in removed.iter().chain(&added) {
            self.altered.extend([key.child.clone(), key.parent.clone()]);
            self.has_new_keys = true;
        }
        Ok(())
    }

    /// Call it once the tables' states have taken the statement.
    pub async fn follow_statement(
        &mut self,
        statement: &Statement,
        origin: &Origin<'_>,
        writer: &mut Writer<'_>,
    ) -> Result<(), Failure> {
        let Some(CatalogueTime { shown, end }) = &self.read else { return Ok(()) };
        let is_behind = origin.place() < *end;
        let may_have_missed = self.is_following && is_behind && self.has_seen_changes;
        let (is_shown, mut may_change_keys) = (shown.contains(&origin.transaction.gtid), false);
        for effect in &statement.effects {
            may_change_keys |= matches!(
                effect,
                Effect::ForeignKeyAdded(_) | Effect::Granted | Effect::DatabaseDropped(_)
            );
            for name in tables_of(effect) {
                let name = writer.tables.canonical_name(name, self.folds_names);
                if effect.is_dml() {
                    self.note_unknown_changes(&name, writer);
                    continue;
                }
                if matches!(effect, Effect::ForeignKeyAdded(_)) {
                    // What is owed came before the key, so it may be no cause of what is found.
                    writer.committer.position_mut().cascades.retain(&name, |owed| {
                        owed.cascade.source = None;
                        true
                    });
                }
                if may_have_missed && can_hide_cascades(effect) {
                    if matches!(effect, Effect::ForeignKeyDropped(_)) {
                        flags::doubt(&name, KEYS_CHANGED, writer);
                    }
                    for action in self.keys.below(&name) {
                        flags::doubt(&action.key.child, KEYS_CHANGED, writer);
                    }
                }
                let is_related = !(self.keys.of_child(&name).is_empty()
                    && self.keys.of_parent(&name).is_empty());
                // A table that is renamed to a captured name brings its foreign keys along.
                may_change_keys |= is_related && can_hide_cascades(effect)
                    || matches!(effect, Effect::Renamed { .. }) && writer.tables.captures(&name);
                self.altered.extend(is_related.then_some(name));
            }
        }
        if may_change_keys && !is_shown {
            let visible = TransactionSet::from_iter([origin.transaction.id()]);
            writer.notify(Occasion::SlowWork).await?;
            catalogue::await_visible(self.mysql, &visible).await?;
            self.read_keys(writer).await?;
            self.note_complete(writer);
            self.has_seen_changes &= is_behind;
        }
        Ok(())
    }

    /// The table has had changes that cannot be read.
    pub fn note_unknown_changes(&self, table: &TableName, writer: &mut Writer<'_>) {
        let owed = &mut writer.committer.position_mut().cascades;
        let keys = self.keys.of_parent(table).iter().filter(|_| self.is_following);
        for Action { key, change } in keys.flat_map(Action::all_of) {
            owed.add_unknown(&key.child, &key.name, change);
        }
    }
}

fn tables_of(effect: &Effect) -> Vec<&TableName> {
    match effect {
        Effect::Renamed { from, to } | Effect::Exchanged(from, to) => vec![from, to],
        Effect::Dml { target: Some(table) }
        | Effect::Created { table, .. }
        | Effect::Dropped(table)
        | Effect::LostRows(table, _)
        | Effect::GainedRows(table, _)
        | Effect::MayHaveLostRows(table, _)
        | Effect::MayHaveChangedRows(table, _)
        | Effect::MayHaveCopiedRows(table)
        | Effect::Altered(table, _)
        | Effect::ForeignKeyAdded(table)
        | Effect::ForeignKeyDropped(table) => vec![table],
        Effect::Dml { target: None }
        | Effect::DatabaseDropped(_)
        | Effect::CreatedLike { .. }
        | Effect::TriggerCreated { .. }
        | Effect::TriggerDropped(_)
        | Effect::Temporary { .. }
        | Effect::Granted => Vec::new(),
    }
}

/// Whether the foreign keys after the effect can fail to show what cascaded before it.
fn can_hide_cascades(effect: &Effect) -> bool {
    matches!(
        effect,
        Effect::ForeignKeyDropped(_)
            | Effect::Dropped(_)
            | Effect::Renamed { .. }
            | Effect::MayHaveChangedRows(..)
            | Effect::Altered(_, Alteration::Change { .. })
    )
}
