//! Admin requests about topics and groups, each of which blocks until it is answered.
//!
//! librdkafka copies a request's arguments, so they are freed as soon as the request is sent.

use std::ffi::CString;
use std::ptr::{self, NonNull};
use std::slice;
use std::time::Duration;

use foldhash::HashMap;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::convert::{checked, millis, owned};
use crate::kafka::context::Context;
use crate::kafka::errors::ClientError;
use crate::waits::{Awaited, Waiting};

/// A request's successful result, which owns all that is read from it.
struct Reply(NonNull<c::rd_kafka_event_t>);

impl Drop for Reply {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is freed only here.
        unsafe { c::rd_kafka_event_destroy(self.0.as_ptr()) };
    }
}

/// Sends a request and waits for its reply. `send` gets the client and the queue for the reply.
fn request(
    client: &Client<Context>,
    wait: Duration,
    send: impl FnOnce(*mut c::rd_kafka_t, *mut c::rd_kafka_queue_t),
) -> Result<Reply, Code> {
    let _waiting = Waiting::begin(Awaited::Kafka);
    // SAFETY: the client is alive. A request that is still under way has its own hold on the queue.
    unsafe {
        let queue = c::rd_kafka_queue_new(client.native_ptr());
        send(client.native_ptr(), queue);
        let reply = NonNull::new(c::rd_kafka_queue_poll(queue, millis(wait))).map(Reply);
        c::rd_kafka_queue_destroy(queue);
        let reply = reply.ok_or(Code::OperationTimedOut)?;
        checked(c::rd_kafka_event_error(reply.0.as_ptr())).map(|()| reply)
    }
}

fn c_string(text: &str) -> Result<CString, Code> {
    CString::new(text).map_err(|_| Code::InvalidArgument)
}

/// What the brokers' metadata says of a topic.
pub struct TopicDescription {
    pub id: String,
    pub partitions: usize,
    /// What this client may do with the topic, such as `DESCRIBE_CONFIGS`. Empty unless asked for.
    pub operations: Vec<String>,
}

/// Unlike a request for metadata, this never creates the topic.
pub fn describe_topic(
    client: &Client<Context>,
    name: &str,
    asks_operations: bool,
    wait: Duration,
) -> Result<TopicDescription, Code> {
    let mut all = describe_topics(client, &[name], asks_operations, wait)?;
    all.remove(name).unwrap_or(Err(Code::BadMessage))
}

/// Describes many topics in one request. `names` must all differ.
pub fn describe_topics(
    client: &Client<Context>,
    names: &[&str],
    asks_operations: bool,
    wait: Duration,
) -> Result<HashMap<String, Result<TopicDescription, Code>>, Code> {
    let names = names.iter().map(|name| c_string(name)).collect::<Result<Vec<_>, _>>()?;
    let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: see `request` and `Reply`. The result is of this request's kind, and each array has
    // as many elements as its count says.
    unsafe {
        let reply = request(client, wait, |client, queue| {
            let names = c::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
            let kind = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS;
            let options = c::rd_kafka_AdminOptions_new(client, kind);
            c::rd_kafka_AdminOptions_set_include_authorized_operations(
                options,
                asks_operations.into(),
            );
            c::rd_kafka_DescribeTopics(client, names, options, queue);
            c::rd_kafka_AdminOptions_destroy(options);
            c::rd_kafka_TopicCollection_destroy(names);
        })?;
        let describe = |topic| {
            checked(c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(topic)))?;
            let (mut count, mut partitions) = (0, 0);
            c::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
            let id = c::rd_kafka_Uuid_base64str(c::rd_kafka_TopicDescription_topic_id(topic));
            let allowed = c::rd_kafka_TopicDescription_authorized_operations(topic, &mut count);
            let allowed = if count == 0 { &[] } else { slice::from_raw_parts(allowed, count) };
            let operations = allowed.iter().map(|&it| owned(c::rd_kafka_AclOperation_name(it)));
            Ok(TopicDescription { id: owned(id), partitions, operations: operations.collect() })
        };
        let mut count = 0;
        let topics = c::rd_kafka_DescribeTopics_result_topics(reply.0.as_ptr(), &mut count);
        let topics = if count == 0 { &[] } else { slice::from_raw_parts(topics, count) };
        Ok(topics
            .iter()
            .map(|&it| (owned(c::rd_kafka_TopicDescription_name(it)), describe(it)))
            .collect())
    }
}

/// Where each of these partitions ends, with one request to each leader.
pub fn list_ends(
    client: &Client<Context>,
    partitions: &[(&str, i32)],
    wait: Duration,
) -> Result<Vec<Result<i64, Code>>, Code> {
    let _waiting = Waiting::begin(Awaited::Kafka);
    let mut list = TopicPartitionList::with_capacity(partitions.len());
    for &(topic, partition) in partitions {
        list.add_partition(topic, partition)
            .set_offset(Offset::End)
            .map_err(|_| Code::InvalidArgument)?;
    }
    // SAFETY: the client and the list are alive, and the list is written only during the call.
    let status =
        unsafe { c::rd_kafka_offsets_for_times(client.native_ptr(), list.ptr(), millis(wait)) };
    checked(status)?;
    let elements = list.elements();
    let ends = elements.iter().map(|it| match (it.error(), it.offset()) {
        (Ok(()), Offset::Offset(end)) => Ok(end),
        (error, _) => Err(error
            .err()
            .and_then(|it| it.rdkafka_error_code())
            .unwrap_or(Code::LeaderNotAvailable)),
    });
    Ok(ends.collect())
}

/// All of a topic's settings by name, defaults included.
pub fn describe_settings(
    client: &Client<Context>,
    topic: &str,
    wait: Duration,
) -> Result<HashMap<String, String>, Code> {
    let name = c_string(topic)?;
    // SAFETY: as in `describe_topics`.
    unsafe {
        let reply = request(client, wait, |client, queue| {
            let kind = c::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
            let resource = c::rd_kafka_ConfigResource_new(kind, name.as_ptr());
            c::rd_kafka_DescribeConfigs(client, [resource].as_mut_ptr(), 1, ptr::null(), queue);
            c::rd_kafka_ConfigResource_destroy(resource);
        })?;
        let mut count = 0;
        let resources = c::rd_kafka_DescribeConfigs_result_resources(reply.0.as_ptr(), &mut count);
        let resource = if count == 1 { *resources } else { return Err(Code::BadMessage) };
        checked(c::rd_kafka_ConfigResource_error(resource))?;
        let entries = c::rd_kafka_ConfigResource_configs(resource, &mut count);
        let entries = if count == 0 { &[] } else { slice::from_raw_parts(entries, count) };
        let pair = |&entry| {
            (
                owned(c::rd_kafka_ConfigEntry_name(entry)),
                owned(c::rd_kafka_ConfigEntry_value(entry)),
            )
        };
        Ok(entries.iter().map(pair).collect())
    }
}

/// The state of a consumer group.
pub struct GroupDescription {
    pub members: usize,
    /// Whether all members have completed their joining.
    pub is_stable: bool,
}

pub fn describe_group(
    client: &Client<Context>,
    name: &str,
    wait: Duration,
) -> Result<GroupDescription, Code> {
    use c::rd_kafka_consumer_group_state_t::RD_KAFKA_CONSUMER_GROUP_STATE_STABLE as STABLE;
    let name = c_string(name)?;
    // SAFETY: as in `describe_topics`.
    unsafe {
        let reply = request(client, wait, |client, queue| {
            let mut names = [name.as_ptr()];
            c::rd_kafka_DescribeConsumerGroups(client, names.as_mut_ptr(), 1, ptr::null(), queue);
        })?;
        let mut count = 0;
        let groups = c::rd_kafka_DescribeConsumerGroups_result_groups(reply.0.as_ptr(), &mut count);
        let group = if count == 1 { *groups } else { return Err(Code::BadMessage) };
        checked(c::rd_kafka_error_code(c::rd_kafka_ConsumerGroupDescription_error(group)))?;
        Ok(GroupDescription {
            members: c::rd_kafka_ConsumerGroupDescription_member_count(group),
            is_stable: c::rd_kafka_ConsumerGroupDescription_state(group) == STABLE,
        })
    }
}

/// A topic to create. For either count, -1 is the broker's default.
pub struct NewTopic<'a> {
    pub name: &'a str,
    pub partitions: i32,
    pub replicas: i32,
    pub settings: HashMap<&'a str, &'a str>,
}

/// An error's text is the broker's reason, if a broker gave one.
pub fn create_topic(
    client: &Client<Context>,
    topic: &NewTopic<'_>,
    validates_only: bool,
    wait: Duration,
) -> Result<(), ClientError> {
    let invalid = |text: String| ClientError { code: Code::InvalidRequest, text };
    let c_string = |text: &str| CString::new(text).map_err(|error| invalid(error.to_string()));
    let mut settings = Vec::new();
    for (name, value) in &topic.settings {
        settings.push((c_string(name)?, c_string(value)?));
    }
    let (name, mut reason) = (c_string(topic.name)?, [0; 256]);
    let (reason, room) = (reason.as_mut_ptr(), reason.len());
    // SAFETY: as in `describe_topics`. `reason` has `room` bytes, and always holds a C string.
    unsafe {
        let new =
            c::rd_kafka_NewTopic_new(name.as_ptr(), topic.partitions, topic.replicas, reason, room);
        if new.is_null() {
            return Err(invalid(owned(reason)));
        }
        for (name, value) in &settings {
            c::rd_kafka_NewTopic_set_config(new, name.as_ptr(), value.as_ptr());
        }
        let reply = request(client, wait, |client, queue| {
            let kind = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_CREATETOPICS;
            let options = c::rd_kafka_AdminOptions_new(client, kind);
            c::rd_kafka_AdminOptions_set_validate_only(
                options,
                validates_only.into(),
                reason,
                room,
            );
            c::rd_kafka_AdminOptions_set_request_timeout(options, millis(wait), reason, room);
            c::rd_kafka_AdminOptions_set_operation_timeout(options, millis(wait), reason, room);
            c::rd_kafka_CreateTopics(client, [new].as_mut_ptr(), 1, options, queue);
            c::rd_kafka_AdminOptions_destroy(options);
        });
        c::rd_kafka_NewTopic_destroy(new);
        let unanswered = |code| ClientError { code, text: "no broker gave a result".into() };
        let (reply, mut count) = (reply.map_err(unanswered)?, 0);
        let results = c::rd_kafka_CreateTopics_result_topics(reply.0.as_ptr(), &mut count);
        let result = if count == 1 { *results } else { return Err(unanswered(Code::BadMessage)) };
        checked(c::rd_kafka_topic_result_error(result)).map_err(|code| ClientError {
            code,
            text: owned(c::rd_kafka_topic_result_error_string(result)),
        })
    }
}

/// Gives one of a topic's settings a value, and leaves the others as they are.
pub fn set_setting(
    client: &Client<Context>,
    topic: &str,
    [name, value]: [&str; 2],
    wait: Duration,
) -> Result<(), Code> {
    let (topic, name, value) = (c_string(topic)?, c_string(name)?, c_string(value)?);
    // SAFETY: as in `describe_topics`. The resource copies the texts, and an error is ours to destroy.
    unsafe {
        let kind = c::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        let resource = c::rd_kafka_ConfigResource_new(kind, topic.as_ptr());
        if resource.is_null() {
            return Err(Code::InvalidArgument);
        }
        let set = c::rd_kafka_AlterConfigOpType_t::RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET;
        let error = c::rd_kafka_ConfigResource_add_incremental_config(
            resource,
            name.as_ptr(),
            set,
            value.as_ptr(),
        );
        let reply = if error.is_null() {
            request(client, wait, |client, queue| {
                c::rd_kafka_IncrementalAlterConfigs(
                    client,
                    [resource].as_mut_ptr(),
                    1,
                    ptr::null(),
                    queue,
                );
            })
        } else {
            c::rd_kafka_error_destroy(error);
            Err(Code::InvalidArgument)
        };
        c::rd_kafka_ConfigResource_destroy(resource);
        let (reply, mut count) = (reply?, 0);
        let results =
            c::rd_kafka_IncrementalAlterConfigs_result_resources(reply.0.as_ptr(), &mut count);
        let result = if count == 1 { *results } else { return Err(Code::BadMessage) };
        checked(c::rd_kafka_ConfigResource_error(result))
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
    // SAFETY: as in `describe_topics`. `reason` has `room` bytes.
    unsafe {
        let new = c::rd_kafka_NewPartitions_new(name.as_ptr(), total, reason, room);
        if new.is_null() {
            return Err(Code::InvalidArgument);
        }
        let reply = request(client, wait, |client, queue| {
            let kind = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_CREATEPARTITIONS;
            let options = c::rd_kafka_AdminOptions_new(client, kind);
            c::rd_kafka_AdminOptions_set_request_timeout(options, millis(wait), reason, room);
            c::rd_kafka_AdminOptions_set_operation_timeout(options, millis(wait), reason, room);
            c::rd_kafka_CreatePartitions(client, [new].as_mut_ptr(), 1, options, queue);
            c::rd_kafka_AdminOptions_destroy(options);
        });
        c::rd_kafka_NewPartitions_destroy(new);
        let (reply, mut count) = (reply?, 0);
        let results = c::rd_kafka_CreatePartitions_result_topics(reply.0.as_ptr(), &mut count);
        let result = if count == 1 { *results } else { return Err(Code::BadMessage) };
        checked(c::rd_kafka_topic_result_error(result))
    }
}
