//! Questions to the cluster. Each request copies its arguments, so they are freed at once.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{self, NonNull};
use std::slice;
use std::time::Duration;

use foldhash::HashMap;
use rdkafka::bindings as c;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::{Watcher, millis};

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

/// # Safety
/// `text` must be null, or a live C string.
unsafe fn owned(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
    text.to_string_lossy().into_owned()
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
    // SAFETY: see `ask` and `Reply`. The result is of this request's kind, and has one element.
    // `allowed` has `count` elements.
    unsafe {
        let reply = ask((client, name, wait), |client, name, queue| {
            let names = c::rd_kafka_TopicCollection_of_topic_names([name].as_mut_ptr(), 1);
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
        let (mut count, mut partitions) = (0, 0);
        let topics = c::rd_kafka_DescribeTopics_result_topics(reply.0.as_ptr(), &mut count);
        let topic = if count == 1 { *topics } else { return Err(Code::BadMessage) };
        checked(c::rd_kafka_error_code(c::rd_kafka_TopicDescription_error(topic)).into())?;
        c::rd_kafka_TopicDescription_partitions(topic, &mut partitions);
        let id = c::rd_kafka_Uuid_base64str(c::rd_kafka_TopicDescription_topic_id(topic));
        let allowed = c::rd_kafka_TopicDescription_authorized_operations(topic, &mut count);
        let allowed = if count == 0 { &[] } else { slice::from_raw_parts(allowed, count) };
        let operations = allowed.iter().map(|&it| owned(c::rd_kafka_AclOperation_name(it)));
        Ok(Description { id: owned(id), partitions, operations: operations.collect() })
    }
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
