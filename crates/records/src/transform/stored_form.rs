//! Describes what a transform does to a row in a record's value, so that a later change is noticed.

use super::cast::Cast;
use super::chain::{Action, Predicate, Transform};
use super::fields::Replace;
use crate::template::source::Side::{Key, Value};

impl Transform {
    /// `None` if the value's columns stay as they are. A new key or topic is noticed by other means. The
    /// text is stored, so its words must not change.
    pub fn stored_form(&self) -> Option<String> {
        let action = self.action.stored_form()?;
        let changes_values =
            matches!(self.action, Action::Mask(..) | Action::Cast(..) | Action::ConvertTime(..));
        Some(match self.predicate.as_ref().filter(|_| changes_values) {
            None => action,
            Some((Predicate::TopicMatches(it), wanted)) => {
                format!("if topic({}) is {wanted}, {action}", it.text())
            }
            Some((Predicate::HasHeader(name), wanted)) => {
                format!("if header({name}) is {wanted}, {action}")
            }
            Some((Predicate::IsTombstone, wanted)) => format!("if tombstone is {wanted}, {action}"),
        })
    }
}

impl Action {
    fn stored_form(&self) -> Option<String> {
        let listed = |items: &mut dyn Iterator<Item = String>| Vec::from_iter(items).join(",");
        Some(match self {
            Self::Unwrap(_) => "unwrap".into(),
            Self::Extract(Value, path) => format!("extract({})", path.join(".")),
            Self::Hoist(Value, field) => format!("hoist({field})"),
            Self::Replace(Value, Replace { include, exclude, renames }) => {
                let renames = listed(&mut renames.iter().map(|(old, new)| format!("{old}:{new}")));
                format!("replace({} {} {renames})", include.join(","), exclude.join(","))
            }
            Self::Cast(Value, Cast::Whole(scalar)) => format!("cast({scalar})"),
            Self::Cast(Value, Cast::Fields(casts)) => {
                format!(
                    "cast({})",
                    listed(&mut casts.iter().map(|(name, scalar)| format!("{name}:{scalar}")))
                )
            }
            Self::ConvertTime(Value, it) => {
                let pattern = it.pattern.as_ref().map_or("", |pattern| pattern.text());
                format!(
                    "time({} {} {} {pattern})",
                    it.field.as_deref().unwrap_or_default(),
                    it.target,
                    it.unit
                )
            }
            Self::Flatten(Value, delimiter) => format!("flatten({delimiter})"),
            Self::Mask(Value, it) => {
                format!(
                    "mask({} {})",
                    it.fields.join(","),
                    it.replacement.as_deref().unwrap_or_default()
                )
            }
            Self::HeaderFrom(Value, it) if it.moves => {
                format!("move({})", listed(&mut it.pairs.iter().map(|(field, _)| field.clone())))
            }
            Self::Extract(Key, _)
            | Self::Hoist(Key, _)
            | Self::Replace(Key, _)
            | Self::Cast(Key, _)
            | Self::ConvertTime(Key, _)
            | Self::Flatten(Key, _)
            | Self::Mask(Key, _)
            | Self::HeaderFrom(..)
            | Self::Insert(..)
            | Self::InsertHeader(_)
            | Self::DropHeaders(_)
            | Self::HeaderToValue(_)
            | Self::ChangedState(_)
            | Self::ReadToInsert
            | Self::ValueToKey(_)
            | Self::Route(_)
            | Self::RouteByTime(_)
            | Self::Partition(_)
            | Self::Merge(_)
            | Self::Outbox(_)
            | Self::Drop => return None,
        })
    }
}
