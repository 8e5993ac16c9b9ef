//! A connector's transforms and their predicates, applied in order.

use super::cast::Cast;
use super::changed_state::ChangedState;
use super::fields::{self, Replace};
use super::header_from::{self, HeaderFields};
use super::insert_field::{self, Insertion};
use super::insert_header::InsertHeader;
use super::mask_field::MaskField;
use super::merge::Merge;
use super::outbox::Outbox;
use super::partition_routing::PartitionRouting;
use super::pattern::{Pattern, Rewrite};
use super::step::{RoutingValues, Stop, fail};
use super::timestamp_converter::TimestampConverter;
use super::timestamp_router::TimestampRouter;
use super::unwrap::Unwrap;
use super::{flatten, header_to_value, read_to_insert};
use crate::template::node::Node;
use crate::template::record::RecordTemplate;
use crate::template::source::Side;
use crate::topic::TopicVersion;

/// One entry of a connector's `transforms`.
pub struct Transform {
    /// The transform's alias in the connector's settings.
    pub name: String,
    /// A predicate, and the result that it must have for the transform to apply.
    pub predicate: Option<(Predicate, bool)>,
    pub action: Action,
}

/// Connect's predicates: `TopicNameMatches`, `HasHeaderKey` and `RecordIsTombstone`.
#[derive(Clone)]
pub enum Predicate {
    TopicMatches(Pattern),
    HasHeader(String),
    IsTombstone,
}

/// What a transform does.
pub enum Action {
    /// Connect's `RegexRouter`.
    Route(Rewrite),
    Merge(Merge),
    Unwrap(Unwrap),
    Outbox(Box<Outbox>),
    Replace(Side, Replace),
    /// Connect's `ExtractField`, with the path to the field.
    Extract(Side, Vec<String>),
    /// Connect's `HoistField`, with the new field's name.
    Hoist(Side, String),
    ValueToKey(Vec<String>),
    Insert(Side, Vec<Insertion>),
    Cast(Side, Cast),
    ConvertTime(Side, TimestampConverter),
    RouteByTime(TimestampRouter),
    /// Connect's `Flatten`, with its delimiter.
    Flatten(Side, String),
    Mask(Side, MaskField),
    InsertHeader(InsertHeader),
    HeaderFrom(Side, HeaderFields),
    DropHeaders(Vec<String>),
    HeaderToValue(HeaderFields),
    ChangedState(ChangedState),
    Partition(PartitionRouting),
    ReadToInsert,
    /// Connect's `Filter`.
    Drop,
}

/// Where a table's new rows go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// The table's own topic.
    Own(String),
    /// A topic that a transform names, so other tables may share it.
    Routed(String),
    /// A topic that is meant for several tables, which may belong to other connectors.
    Merged(String),
    /// The topic depends on the row, or new rows are dropped.
    Varies,
}

impl Route {
    pub fn topic(&self) -> Option<&str> {
        match self {
            Self::Own(topic) | Self::Routed(topic) | Self::Merged(topic) => Some(topic),
            Self::Varies => None,
        }
    }

    /// The route to a later topic of the table.
    #[must_use]
    pub fn to_version(self, version: TopicVersion) -> Self {
        match self {
            Self::Own(topic) => Self::Own(version.append_to(topic)),
            Self::Routed(topic) => Self::Routed(version.append_to(topic)),
            Self::Merged(topic) => Self::Merged(version.append_to(topic)),
            Self::Varies => Self::Varies,
        }
    }
}

/// Applies the transforms in order. `routing_values` has the values of the columns that earlier
/// calls have stopped for.
pub(crate) fn apply(
    transforms: &[Transform],
    mut template: RecordTemplate,
    routing_values: &[Option<String>],
) -> Result<RecordTemplate, Stop> {
    // An error names the first topic, because a later one may be a row's value.
    let (mut routing_values, first_topic) = (routing_values.iter(), template.topic.clone());
    for transform in transforms {
        transform.apply(&mut template, &mut routing_values).map_err(|stop| match stop {
            Stop::Failed(cause) => Stop::Failed(format!(
                "the transform {} cannot take a record of {first_topic}: {cause}",
                transform.name
            )),
            stop => stop,
        })?;
    }
    Ok(template)
}

/// Finds the template's topic. Returns `None` if its rows are dropped or become an outbox's events.
/// The template may have no columns, so a transform that fails is ignored here.
pub(crate) fn route(transforms: &[Transform], mut template: RecordTemplate) -> Option<Route> {
    let (first, mut is_merged) = (template.topic.clone(), false);
    for transform in transforms {
        let is_by_value = match &transform.action {
            Action::Outbox(_) => template.envelope().is_some(),
            Action::Unwrap(unwrap) => unwrap.route_by.is_some() && template.envelope().is_some(),
            Action::RouteByTime(_) => true,
            _ => false,
        };
        let before = template.topic.clone();
        if is_by_value && transform.applies_to(&template).is_ok_and(|it| it) {
            return (!matches!(transform.action, Action::Outbox(_))).then_some(Route::Varies);
        }
        match (transform.apply(&mut template, &mut [].iter()), &transform.action) {
            (Err(Stop::Dropped), _) => return None,
            // A later predicate may ask for these headers.
            (Err(_), Action::HeaderFrom(_, HeaderFields { pairs, .. })) => {
                template
                    .headers
                    .extend(pairs.iter().map(|(_, name)| (name.clone(), Node::text(""))));
            }
            _ => {}
        }
        is_merged |= matches!(transform.action, Action::Merge(_)) && template.topic != before;
    }
    Some(match template.topic {
        topic if is_merged => Route::Merged(topic),
        topic if topic == first => Route::Own(topic),
        topic => Route::Routed(topic),
    })
}

impl Transform {
    fn applies_to(&self, template: &RecordTemplate) -> Result<bool, Stop> {
        let Some((predicate, wanted)) = &self.predicate else { return Ok(true) };
        let may_be_null = |value: &Node| value.as_cell().is_some_and(|cell| cell.field.nullable);
        let answer = match predicate {
            Predicate::TopicMatches(pattern) => pattern.matches(&template.topic),
            Predicate::HasHeader(name) => template.headers.iter().any(|(known, _)| known == name),
            Predicate::IsTombstone if template.is_tombstone() => true,
            Predicate::IsTombstone => {
                if template.null_if_blank.is_some()
                    || template.value.as_ref().is_some_and(may_be_null)
                {
                    return fail("whether it is a tombstone would depend on a column's value");
                }
                false
            }
        };
        Ok(answer == *wanted)
    }

    fn apply(
        &self,
        template: &mut RecordTemplate,
        routing_values: &mut RoutingValues<'_>,
    ) -> Result<(), Stop> {
        if !self.applies_to(template)? {
            return Ok(());
        }
        match &self.action {
            Action::Route(rewrite) => {
                rewrite.apply(&template.topic).into_iter().for_each(|topic| template.topic = topic);
                Ok(())
            }
            Action::Merge(merge) => merge.apply(template),
            Action::Unwrap(unwrap) => unwrap.apply(template, routing_values),
            Action::Outbox(outbox) => outbox.apply(template, routing_values),
            Action::Replace(side, replace) => replace.apply(template.side(*side)),
            Action::Extract(side, path) => fields::extract(template.side(*side), path),
            Action::Hoist(side, name) => fields::hoist(template.side(*side), name),
            Action::ValueToKey(names) => fields::value_to_key(template, names),
            Action::Insert(side, insertions) => insert_field::apply(insertions, *side, template),
            Action::Cast(side, cast) => cast.apply(template.side(*side)),
            Action::ConvertTime(side, converter) => converter.apply(template.side(*side)),
            Action::RouteByTime(router) => router.apply(template, routing_values),
            Action::Flatten(side, delimiter) => flatten::apply(template.side(*side), delimiter),
            Action::Mask(side, mask) => mask.apply(template.side(*side)),
            Action::InsertHeader(InsertHeader { name, value }) => {
                template.headers.push((name.clone(), value.clone()));
                Ok(())
            }
            Action::HeaderFrom(side, fields) => header_from::apply(fields, *side, template),
            Action::DropHeaders(names) => {
                template.headers.retain(|(name, _)| !names.contains(name));
                Ok(())
            }
            Action::HeaderToValue(fields) => header_to_value::apply(fields, template),
            Action::ChangedState(state) => state.apply(template),
            Action::Partition(routing) => routing.apply(template),
            Action::ReadToInsert => {
                read_to_insert::apply(template);
                Ok(())
            }
            Action::Drop => Err(Stop::Dropped),
        }
    }
}
