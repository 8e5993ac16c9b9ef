//! Admin requests that create or change topics, each of which blocks until it is answered.

use std::ptr;
use std::time::Duration;

use foldhash::HashMap;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::admin::{ByTopic, Resources, c_string, elements, request};
use super::convert::{checked, millis, owned};
use crate::kafka::context::Context;
use crate::kafka::errors::ClientError;

/// A topic to create. For either count, -1 is the broker's default.
pub struct NewTopic<'a> {
    pub name: &'a str,
    pub partitions: i32,
    pub replicas: i32,
    pub settings: HashMap<&'a str, &'a str>,
}

/// Topics to create, as librdkafka takes them.
struct NewTopics(Vec<*mut c::rd_kafka_NewTopic_t>);

impl NewTopics {
    fn add(&mut self, topic: &NewTopic<'_>) -> Result<(), ClientError> {
        let (name, mut reason) = (c_string(topic.name)?, [0; 256]);
        let (reason, room) = (reason.as_mut_ptr(), reason.len());
        // SAFETY: the texts are copied. `reason` has `room` bytes, and always holds a C string.
        unsafe {
            let new = c::rd_kafka_NewTopic_new(
                name.as_ptr(),
                topic.partitions,
                topic.replicas,
                reason,
                room,
            );
            if new.is_null() {
                return Err(ClientError { code: Code::InvalidRequest, text: owned(reason) });
            }
            self.0.push(new);
            for (name, value) in &topic.settings {
                c::rd_kafka_NewTopic_set_config(
                    new,
                    c_string(name)?.as_ptr(),
                    c_string(value)?.as_ptr(),
                );
            }
        }
        Ok(())
    }
}

impl Drop for NewTopics {
    fn drop(&mut self) {
        // SAFETY: each topic is ours, and is freed only here.
        unsafe { c::rd_kafka_NewTopic_destroy_array(self.0.as_mut_ptr(), self.0.len()) };
    }
}

/// Calls `send` with the options of a request that changes topics.
///
/// # Safety
/// The client must be alive.
unsafe fn with_options(
    client: *mut c::rd_kafka_t,
    kind: c::rd_kafka_admin_op_t,
    (validates_only, wait): (bool, Duration),
    send: impl FnOnce(*const c::rd_kafka_AdminOptions_t),
) {
    let mut reason = [0; 256];
    let (reason, room) = (reason.as_mut_ptr(), reason.len());
    // SAFETY: `reason` has `room` bytes, and a request copies its options.
    unsafe {
        let options = c::rd_kafka_AdminOptions_new(client, kind);
        c::rd_kafka_AdminOptions_set_validate_only(options, validates_only.into(), reason, room);
        c::rd_kafka_AdminOptions_set_request_timeout(options, millis(wait), reason, room);
        c::rd_kafka_AdminOptions_set_operation_timeout(options, millis(wait), reason, room);
        send(options);
        c::rd_kafka_AdminOptions_destroy(options);
    }
}

/// The names must all differ. An error's text is the broker's reason, if a broker gave one.
pub fn create_topics(
    client: &Client<Context>,
    topics: &[NewTopic<'_>],
    validates_only: bool,
    wait: Duration,
) -> Result<ByTopic<(), ClientError>, ClientError> {
    let mut new = NewTopics(Vec::new());
    topics.iter().try_for_each(|topic| new.add(topic))?;
    // SAFETY: see `request`. The result is of this request's kind.
    unsafe {
        let reply = request(client, wait, |client, queue| {
            let kind = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_CREATETOPICS;
            with_options(client, kind, (validates_only, wait), |options| {
                c::rd_kafka_CreateTopics(client, new.0.as_mut_ptr(), new.0.len(), options, queue);
            });
        });
        let reply =
            reply.map_err(|code| ClientError { code, text: "no broker gave a result".into() })?;
        let outcome = |result| {
            let text = owned(c::rd_kafka_topic_result_error_string(result));
            checked(c::rd_kafka_topic_result_error(result))
                .map_err(|code| ClientError { code, text })
        };
        let results =
            elements(|count| c::rd_kafka_CreateTopics_result_topics(reply.event(), count));
        Ok(results
            .iter()
            .map(|&it| (owned(c::rd_kafka_topic_result_name(it)), outcome(it)))
            .collect())
    }
}

/// Gives one setting of each topic the value that the topic comes with. The topics must all differ.
pub fn set_setting(
    client: &Client<Context>,
    name: &str,
    values: &[(&str, &str)],
    wait: Duration,
) -> Result<ByTopic<(), Code>, Code> {
    let topics = Vec::from_iter(values.iter().map(|(topic, _)| *topic));
    let (name, mut resources) = (c_string(name)?, Resources::of(&topics)?);
    let set = c::rd_kafka_AlterConfigOpType_t::RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET;
    // SAFETY: as in `create_topics`. A resource copies the texts, and an error is ours to destroy.
    unsafe {
        for (&resource, (_, value)) in resources.0.iter().zip(values) {
            let value = c_string(value)?;
            let error = c::rd_kafka_ConfigResource_add_incremental_config(
                resource,
                name.as_ptr(),
                set,
                value.as_ptr(),
            );
            if !error.is_null() {
                c::rd_kafka_error_destroy(error);
                return Err(Code::InvalidArgument);
            }
        }
        let reply = request(client, wait, |client, queue| {
            let (list, count) = (resources.0.as_mut_ptr(), topics.len());
            c::rd_kafka_IncrementalAlterConfigs(client, list, count, ptr::null(), queue);
        })?;
        let outcome = |&it| {
            (
                owned(c::rd_kafka_ConfigResource_name(it)),
                checked(c::rd_kafka_ConfigResource_error(it)),
            )
        };
        let results = elements(|count| {
            c::rd_kafka_IncrementalAlterConfigs_result_resources(reply.event(), count)
        });
        Ok(results.iter().map(outcome).collect())
    }
}

/// Raises a topic's number of partitions to `total`.
pub fn create_partitions(
    client: &Client<Context>,
    topic: &str,
    total: usize,
    wait: Duration,
) -> Result<(), Code> {
    let (name, mut reason) = (c_string(topic)?, [0; 256]);
    let (reason, room) = (reason.as_mut_ptr(), reason.len());
    // SAFETY: as in `create_topics`. `reason` has `room` bytes.
    unsafe {
        let new = c::rd_kafka_NewPartitions_new(name.as_ptr(), total, reason, room);
        if new.is_null() {
            return Err(Code::InvalidArgument);
        }
        let reply = request(client, wait, |client, queue| {
            let kind = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_CREATEPARTITIONS;
            with_options(client, kind, (false, wait), |options| {
                c::rd_kafka_CreatePartitions(client, [new].as_mut_ptr(), 1, options, queue);
            });
        });
        c::rd_kafka_NewPartitions_destroy(new);
        let reply = reply?;
        let results =
            elements(|count| c::rd_kafka_CreatePartitions_result_topics(reply.event(), count));
        let &[result] = results else { return Err(Code::BadMessage) };
        checked(c::rd_kafka_topic_result_error(result))
    }
}
