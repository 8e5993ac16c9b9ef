//! Keeps the history of each table's fields up to date, through statements and new plans.

use rowcast_casting::sql::Effect;
use rowcast_casting::{Statement, TableName};
use rowcast_records::schema::FieldHistory;

use super::table_states::TableStates;
use crate::state::Evidence;

impl TableStates {
    /// Stores the history that a new plan leaves. `reinterpreted` is a field whose earlier records
    /// read differently under the plan's schema.
    pub fn learn_fields(
        &mut self,
        name: &TableName,
        history: FieldHistory,
        reinterpreted: Option<String>,
    ) {
        if let Some(field) = reinterpreted.filter(|_| self.is_published(name)) {
            let reason = format!("its schema gives the field {field} another type or default");
            self.flag(name, &reason, Evidence::Doubt);
        }
        self.store_fields(name, history);
    }

    /// Only a statement tells a renamed column from another column that has become the key.
    ///
    /// Call it before the statement changes the stored columns, from which a history may be assumed.
    /// A held table's history is followed only when it is `replayed`.
    pub fn follow_key_columns(
        &mut self,
        statement: &Statement,
        folds_names: bool,
        replayed: Option<&TableName>,
    ) {
        let (tables, alterations): (Vec<_>, Vec<_>) = statement
            .effects
            .iter()
            .filter_map(|effect| match effect {
                Effect::Altered(table, alteration) => Some((table, alteration)),
                _ => None,
            })
            .unzip();
        let Some(name) = tables.first().map(|it| self.canonical_name(it, folds_names)) else {
            return;
        };
        if replayed != self.is_held(&name).then_some(&name) {
            return;
        }
        let Some(state) = self.get(&name).filter(|it| it.published || it.fields.is_some()) else {
            return;
        };
        let mut history = state.field_history();
        history.follow(&alterations, &Vec::from_iter(state.columns.keys().map(String::as_str)));
        self.store_fields(&name, history);
    }

    fn store_fields(&mut self, name: &TableName, history: FieldHistory) {
        if self.get(name).is_none_or(|state| state.fields.as_ref() != Some(&history)) {
            self.edit(name).fields = Some(history);
        }
    }
}
