//! Admin requests that ask about topics and groups, each of which blocks until it is answered.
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
use crate::waits::{Awaited, Waiting};

/// A request's successful result, which owns all that is read from it.
pub(super) struct Reply(NonNull<c::rd_kafka_event_t>);

/// Topics, as the requests about settings take them.
pub(super) struct Resources(pub Vec<*mut c::rd_kafka_ConfigResource_t>);

/// What a request gave for each topic that it named.
pub type ByTopic<T, E> = HashMap<String, Result<T, E>>;

/// A topic's settings by name.
pub type Settings = HashMap<String, String>;

impl Reply {
    pub fn event(&self) -> *mut c::rd_kafka_event_t {
        self.0.as_ptr()
    }
}

impl Resources {
    pub fn of(topics: &[&str]) -> Result<Self, Code> {
        let mut resources = Self(Vec::new());
        for topic in topics {
            let (kind, name) =
                (c::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC, c_string(topic)?);
            // SAFETY: the name is copied.
            let resource =
                NonNull::new(unsafe { c::rd_kafka_ConfigResource_new(kind, name.as_ptr()) });
            resources.0.push(resource.ok_or(Code::InvalidArgument)?.as_ptr());
        }
        Ok(resources)
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        // SAFETY: each resource is ours, and is freed only here.
        unsafe { c::rd_kafka_ConfigResource_destroy_array(self.0.as_mut_ptr(), self.0.len()) };
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is freed only here.
        unsafe { c::rd_kafka_event_destroy(self.0.as_ptr()) };
    }
}

/// Sends a request and waits for its reply. `send` gets the client and the queue for the reply.
pub(super) fn request(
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

/// The elements of the array that `get` returns. It writes their number to its argument.
///
/// # Safety
/// The array must have that many elements, and must outlive the slice.
pub(super) unsafe fn elements<'a, T>(get: impl FnOnce(*mut usize) -> *mut T) -> &'a [T] {
    let mut count = 0;
    let start = get(&mut count);
    // SAFETY: see above. An empty array may be null.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count) } }
}

pub(super) fn c_string(text: &str) -> Result<CString, Code> {
    CString::new(text).map_err(|_| Code::InvalidArgument)
}

/// A failure of the whole request counts for each of its topics.
pub fn outcome_for<T: Clone, E: Clone + From<Code>>(
    topic: &str,
    outcomes: &Result<ByTopic<T, E>, E>,
) -> Result<T, E> {
    let outcome = outcomes.as_ref().map_err(E::clone)?.get(topic).cloned();
    outcome.unwrap_or_else(|| Err(Code::BadMessage.into()))
}

/// What the brokers' metadata says of a topic.
#[derive(Clone)]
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
    outcome_for(name, &describe_topics(client, &[name], asks_operations, wait))
}

/// Describes many topics in one request. `names` must all differ.
pub fn describe_topics(
    client: &Client<Context>,
    names: &[&str],
    asks_operations: bool,
    wait: Duration,
) -> Result<ByTopic<TopicDescription, Code>, Code> {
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
            let mut partitions = 0;
            c::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
            let id = c::rd_kafka_Uuid_base64str(c::rd_kafka_TopicDescription_topic_id(topic));
            let allowed = elements(|count| {
                c::rd_kafka_TopicDescription_authorized_operations(topic, count).cast_mut()
            });
            let operations = allowed.iter().map(|&it| owned(c::rd_kafka_AclOperation_name(it)));
            Ok(TopicDescription { id: owned(id), partitions, operations: operations.collect() })
        };
        let topics =
            elements(|count| c::rd_kafka_DescribeTopics_result_topics(reply.event(), count));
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

/// The settings of each topic by name, defaults included. `topics` must all differ.
pub fn describe_settings(
    client: &Client<Context>,
    topics: &[&str],
    wait: Duration,
) -> Result<ByTopic<Settings, Code>, Code> {
    let mut resources = Resources::of(topics)?;
    // SAFETY: as in `describe_topics`.
    unsafe {
        let reply = request(client, wait, |client, queue| {
            let (list, count) = (resources.0.as_mut_ptr(), topics.len());
            c::rd_kafka_DescribeConfigs(client, list, count, ptr::null(), queue);
        })?;
        let settings = |resource| {
            checked(c::rd_kafka_ConfigResource_error(resource))?;
            let entries = elements(|count| c::rd_kafka_ConfigResource_configs(resource, count));
            let pair = |&it| {
                (owned(c::rd_kafka_ConfigEntry_name(it)), owned(c::rd_kafka_ConfigEntry_value(it)))
            };
            Ok(entries.iter().map(pair).collect())
        };
        let results =
            elements(|count| c::rd_kafka_DescribeConfigs_result_resources(reply.event(), count));
        Ok(results
            .iter()
            .map(|&it| (owned(c::rd_kafka_ConfigResource_name(it)), settings(it)))
            .collect())
    }
}

/// Like [`describe_settings`], for one topic.
pub fn settings_of(
    client: &Client<Context>,
    topic: &str,
    wait: Duration,
) -> Result<Settings, Code> {
    outcome_for(topic, &describe_settings(client, &[topic], wait))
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
        let groups = elements(|count| {
            c::rd_kafka_DescribeConsumerGroups_result_groups(reply.event(), count)
        });
        let &[group] = groups else { return Err(Code::BadMessage) };
        checked(c::rd_kafka_error_code(c::rd_kafka_ConsumerGroupDescription_error(group)))?;
        Ok(GroupDescription {
            members: c::rd_kafka_ConsumerGroupDescription_member_count(group),
            is_stable: c::rd_kafka_ConsumerGroupDescription_state(group) == STABLE,
        })
    }
}
