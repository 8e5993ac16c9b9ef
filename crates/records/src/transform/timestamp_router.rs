//! Connect's `TimestampRouter`.

use serde_json::json;

use super::convert::convert;
use super::step::{RoutingValues, Stop, fail, routing_value};
use crate::template::node::Node;
use crate::template::record::RecordTemplate;
use crate::template::source::{EventField, Source};
use crate::value::conversion::{Conversion, TimeForm};
use crate::value::date_pattern::DatePattern;

/// The settings of `TimestampRouter`.
pub struct TimestampRouter {
    /// The new topic, in which `${topic}` and `${timestamp}` are replaced.
    pub topic: String,
    pub pattern: DatePattern,
}

impl TimestampRouter {
    pub(super) fn apply(
        &self,
        template: &mut RecordTemplate,
        routing_values: &mut RoutingValues<'_>,
    ) -> Result<(), Stop> {
        // Only an outbox's events have a timestamp by now, and Connect fails on any other record.
        // The time of the commit gives a replay the same topic.
        let mut time = template
            .time()
            .unwrap_or(Node::leaf("long", Source::Event(EventField::Time(1_000_000))));
        convert(
            &mut time,
            json!("string"),
            vec![Conversion::WriteTime(TimeForm::Text(self.pattern.clone()))],
        );
        let Some(text) = routing_value(time.source().unwrap_or(&Source::Null), routing_values)?
        else {
            return fail("its timestamp is null");
        };
        template.topic =
            self.topic.replace("${topic}", &template.topic).replace("${timestamp}", &text);
        Ok(())
    }
}
