//! A connector's transforms and their predicates, applied in order.

use super::fields::{self, Replace};
use super::merge::Merge;
use super::outbox::Outbox;
use super::pattern::{Pattern, Rewrite};
use super::step::{RoutingValues, Stop, fail};
use super::unwrap::Unwrap;
use crate::template::node::Node;
use crate::template::record::RecordTemplate;
use crate::template::source::Side;

pub struct Transform {
    /// Its alias in the connector's file.
    pub name: String,
    /// With the answer for which the transform applies.
    pub predicate: Option<(Predicate, bool)>,
    pub action: Action,
}

#[derive(Clone)]
pub enum Predicate {
    TopicMatches(Pattern),
    HasHeader(String),
    IsTombstone,
}

pub enum Action {
    Route(Rewrite),
    Merge(Merge),
    Unwrap(Unwrap),
    Outbox(Box<Outbox>),
    Replace(Side, Replace),
    /// With the path to the field.
    Extract(Side, Vec<String>),
    Hoist(Side, String),
    ValueToKey(Vec<String>),
    Drop,
}

/// Where a table's new rows go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Own(String),
    /// A transform names it, so other tables may have it too.
    Routed(String),
    /// It is meant for several tables, which other connectors may read.
    Merged(String),
    /// It depends on the row, or they are dropped.
    Varies,
}

impl Route {
    pub fn topic(&self) -> Option<&str> {
        match self {
            Self::Own(topic) | Self::Routed(topic) | Self::Merged(topic) => Some(topic),
            Self::Varies => None,
        }
    }
}

pub(crate) fn apply(
    transforms: &[Transform],
    mut template: RecordTemplate,
    routing_values: &[Option<String>],
) -> Result<RecordTemplate, Stop> {
    // A later topic may be a row's value.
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

/// `template` need have no columns, so what fails for lack of one is passed over.
pub(crate) fn route(transforms: &[Transform], mut template: RecordTemplate) -> Route {
    let (first, mut is_merged) = (template.topic.clone(), false);
    for transform in transforms {
        let is_by_value = match &transform.action {
            Action::Outbox(_) => true,
            Action::Unwrap(unwrap) => unwrap.route_by.is_some(),
            _ => false,
        };
        let before = template.topic.clone();
        if is_by_value
            && template.envelope().is_some()
            && transform.concerns(&template).is_ok_and(|it| it)
            || matches!(transform.apply(&mut template, &mut [].iter()), Err(Stop::Dropped))
        {
            return Route::Varies;
        }
        is_merged |= matches!(transform.action, Action::Merge(_)) && template.topic != before;
    }
    match template.topic {
        topic if is_merged => Route::Merged(topic),
        topic if topic == first => Route::Own(topic),
        topic => Route::Routed(topic),
    }
}

impl Transform {
    fn concerns(&self, template: &RecordTemplate) -> Result<bool, Stop> {
        let Some((predicate, wanted)) = &self.predicate else { return Ok(true) };
        let may_be_null = |value: &Node| value.as_cell().is_some_and(|cell| cell.field.nullable);
        let answer = match predicate {
            Predicate::TopicMatches(pattern) => pattern.matches(&template.topic),
            Predicate::HasHeader(name) => template.headers.iter().any(|(known, _)| known == name),
            Predicate::IsTombstone if template.is_tombstone() => true,
            Predicate::IsTombstone => {
                if template.unless_blank.is_some()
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
        if !self.concerns(template)? {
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
            Action::Drop => Err(Stop::Dropped),
        }
    }
}
