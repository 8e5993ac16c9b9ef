//! Requests about topics and groups. Each request copies its arguments, so they are freed at once.

use std::ffi::{CString, c_char};
use std::ptr::{self, NonNull};
use std::slice;
use std::time::Duration;

use foldhash::HashMap;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::{Watcher, millis, owned};
use crate::kafka::{Awaited, Waiting};

/// A request's successful result, which owns all that is read from it.
struct Reply(NonNull<c::rd_kafka_event_t>);

impl Drop for Reply {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and is freed only here.
        unsafe { c::rd_kafka_event_destroy(self.0.as_ptr()) };
    }
}

/// `send` gets the client, a name that lasts as long as the call, and the queue for the reply.
fn ask(
    (client, name, wait): (&Client<Watcher>, &str, Duration),
    send: impl FnOnce(*mut c::rd_kafka_t, *const c_char, *mut c::rd_kafka_queue_t),
) -> Result<Reply, Code> {
    let _waiting = Waiting::begin(Awaited::Kafka);
    let name = CString::new(name).map_err(|_| Code::InvalidArgument)?;
    // SAFETY: the client is alive. A request that is still under way has its own hold on the queue.
    unsafe {
        let queue = c::rd_kafka_queue_new(client.native_ptr());
        send(client.native_ptr(), name.as_ptr(), queue);
        let reply = NonNull::new(c::rd_kafka_queue_poll(queue, millis(wait))).map(Reply);
        c::rd_kafka_queue_destroy(queue);
        let reply = reply.ok_or(Code::OperationTimedOut)?;
        checked(c::rd_kafka_event_error(reply.0.as_ptr()).into()).map(|()| reply)
    }
}

fn checked(code: Code) -> Result<(), Code> {
    if code == Code::NoError { Ok(()) } else { Err(code) }
}

pub struct Description {
    pub id: String,
    pub partitions: usize,
    /// What this client may do with it, as `READ` or `DESCRIBE_CONFIGS`. Empty unless asked for.
    pub operations: Vec<String>,
}

/// It never creates the topic.
pub fn describe_topic(
    client: &Client<Watcher>,
    name: &str,
    asks_operations: bool,
    wait: Duration,
) -> Result<Description, Code> {
    let mut all = describe_topics(client, &[name], asks_operations, wait)?;
    all.remove(name).unwrap_or(Err(Code::BadMessage))
}

/// The same by name, for `names` that all differ.
pub fn describe_topics(
    client: &Client<Watcher>,
    names: &[&str],
    asks_operations: bool,
    wait: Duration,
) -> Result<HashMap<String, Result<Description, Code>>, Code> {
    let names: Result<Vec<_>, _> = names.iter().map(|&name| CString::new(name)).collect();
    let names = names.map_err(|_| Code::InvalidArgument)?;
    let mut names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: see `ask` and `Reply`. The result is of this request's kind, and each array has as many
    // elements as its count says.
    unsafe {
        let reply = ask((client, "", wait), |client, _, queue| {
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
            checked(c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(topic)).into())?;
            let (mut count, mut partitions) = (0, 0);
            c::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
            let id = c::rd_kafka_Uuid_base64str(c::rd_kafka_TopicDescription_topic_id(topic));
            let allowed = c::rd_kafka_TopicDescription_authorized_operations(topic, &mut count);
            let allowed = if count == 0 { &[] } else { slice::from_raw_parts(allowed, count) };
            let operations = allowed.iter().map(|&it| owned(c::rd_kafka_AclOperation_name(it)));
            Ok(Description { id: owned(id), partitions, operations: operations.collect() })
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
    client: &Client<Watcher>,
    places: &[(&str, i32)],
    wait: Duration,
) -> Result<Vec<Result<i64, Code>>, Code> {
    let _waiting = Waiting::begin(Awaited::Kafka);
    let mut list = TopicPartitionList::with_capacity(places.len());
    for &(topic, partition) in places {
        list.add_partition(topic, partition)
            .set_offset(Offset::End)
            .map_err(|_| Code::InvalidArgument)?;
    }
    // SAFETY: the client and the list are alive, and the list is written only during the call.
    let status =
        unsafe { c::rd_kafka_offsets_for_times(client.native_ptr(), list.ptr(), millis(wait)) };
    checked(status.into())?;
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

pub fn describe_settings(
    client: &Client<Watcher>,
    topic: &str,
    wait: Duration,
) -> Result<HashMap<String, String>, Code> {
    // SAFETY: as above, and `entries` has `count` elements.
    unsafe {
        let reply = ask((client, topic, wait), |client, name, queue| {
            let kind = c::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
            let resource = c::rd_kafka_ConfigResource_new(kind, name);
            c::rd_kafka_DescribeConfigs(client, [resource].as_mut_ptr(), 1, ptr::null(), queue);
            c::rd_kafka_ConfigResource_destroy(resource);
        })?;
        let mut count = 0;
        let resources = c::rd_kafka_DescribeConfigs_result_resources(reply.0.as_ptr(), &mut count);
        let resource = if count == 1 { *resources } else { return Err(Code::BadMessage) };
        checked(c::rd_kafka_ConfigResource_error(resource).into())?;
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

/// How many members a consumer group has, and whether they have all completed their joining.
pub fn describe_group(
    client: &Client<Watcher>,
    name: &str,
    wait: Duration,
) -> Result<(usize, bool), Code> {
    use c::rd_kafka_consumer_group_state_t::RD_KAFKA_CONSUMER_GROUP_STATE_STABLE as STABLE;
    // SAFETY: as for a topic.
    unsafe {
        let reply = ask((client, name, wait), |client, name, queue| {
            c::rd_kafka_DescribeConsumerGroups(client, [name].as_mut_ptr(), 1, ptr::null(), queue);
        })?;
        let mut count = 0;
        let groups = c::rd_kafka_DescribeConsumerGroups_result_groups(reply.0.as_ptr(), &mut count);
        let group = if count == 1 { *groups } else { return Err(Code::BadMessage) };
        checked(c::rd_kafka_error_code(c::rd_kafka_ConsumerGroupDescription_error(group)).into())?;
        let is_stable = c::rd_kafka_ConsumerGroupDescription_state(group) == STABLE;
        Ok((c::rd_kafka_ConsumerGroupDescription_member_count(group), is_stable))
    }
}

pub struct NewTopic<'a> {
    pub name: &'a str,
    pub partitions: i32,
    pub replicas: i32,
    pub settings: HashMap<&'a str, &'a str>,
}

/// A failure comes with the broker's reason, if a broker gave one.
pub fn create_topic(
    client: &Client<Watcher>,
    topic: &NewTopic<'_>,
    validates_only: bool,
    wait: Duration,
) -> Result<(), (Code, String)> {
    let invalid = |reason: String| (Code::InvalidRequest, reason);
    let text = |text: &str| CString::new(text).map_err(|error| invalid(error.to_string()));
    let pair = |(name, value): (&&str, &&str)| Ok([text(name)?, text(value)?]);
    let settings = topic.settings.iter().map(pair).collect::<Result<Vec<_>, _>>()?;
    let (name, mut cause) = (text(topic.name)?, [0; 256]);
    let (cause, room) = (cause.as_mut_ptr(), cause.len());
    // SAFETY: as for `describe_topic`. `cause` has `room` bytes, and always holds a C string.
    unsafe {
        let new =
            c::rd_kafka_NewTopic_new(name.as_ptr(), topic.partitions, topic.replicas, cause, room);
        if new.is_null() {
            return Err(invalid(owned(cause)));
        }
        for [name, value] in &settings {
            c::rd_kafka_NewTopic_set_config(new, name.as_ptr(), value.as_ptr());
        }
        let reply = ask((client, topic.name, wait), |client, _, queue| {
            let kind = c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_CREATETOPICS;
            let options = c::rd_kafka_AdminOptions_new(client, kind);
            c::rd_kafka_AdminOptions_set_validate_only(options, validates_only.into(), cause, room);
            c::rd_kafka_AdminOptions_set_request_timeout(options, millis(wait), cause, room);
            c::rd_kafka_AdminOptions_set_operation_timeout(options, millis(wait), cause, room);
            c::rd_kafka_CreateTopics(client, [new].as_mut_ptr(), 1, options, queue);
            c::rd_kafka_AdminOptions_destroy(options);
        });
        c::rd_kafka_NewTopic_destroy(new);
        let unanswered = |code| (code, "no broker gave a result".into());
        let (reply, mut count) = (reply.map_err(unanswered)?, 0);
        let results = c::rd_kafka_CreateTopics_result_topics(reply.0.as_ptr(), &mut count);
        let result = if count == 1 { *results } else { return Err(unanswered(Code::BadMessage)) };
        checked(c::rd_kafka_topic_result_error(result).into())
            .map_err(|code| (code, owned(c::rd_kafka_topic_result_error_string(result))))
    }
}
