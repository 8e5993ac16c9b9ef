//! Checks the ACLs that a connector needs, and words the commands that would grant the missing ones.

use rowcast_engine::kafka::TopicSpec;
use rowcast_engine::printable::shell_word;
use rowcast_settings::Config;
use rowcast_sink::error::{AclResource, SinkError};
use rowcast_sink::kafka::{Cluster, Sasl, TopicAccess};

use super::findings::{Findings, KAFKA};

/// Checks the ACLs on the connector's consumer group and its transactional id, which have one name.
pub fn check_group_and_transactions(
    config: &Config,
    cluster: &Cluster,
    findings: &mut Findings,
) -> Result<(), SinkError> {
    let id = &config.store.transactional_id;
    let sees_group = cluster.may_see_group(id);
    if !sees_group {
        report_missing(config, AclResource::Group, id, &["Read"], findings);
    }
    // A running connector evidently has the ACL. It is not asked about, because on a broker with no
    // limit on transaction time-outs the question would fence that connector.
    let is_running = sees_group && config.store.seems_to_run(cluster)?;
    if !is_running && !cluster.may_use_transactional_id(id)? {
        report_missing(config, AclResource::TransactionalId, id, &["Write"], findings);
    }
    Ok(())
}

/// Checks the `needed` operations on a topic, and that a topic which is absent could be created from
/// `spec`. Returns whether the ACLs let the check go on to read the topic.
pub fn check_topic(
    config: &Config,
    cluster: &Cluster,
    topic: &str,
    spec: &TopicSpec,
    needed: &[&'static str],
    findings: &mut Findings,
) -> Result<bool, SinkError> {
    let (mut missing, may_be_absent) = match cluster.access_to_topic(topic, needed)? {
        TopicAccess::Lacks(missing) => (missing, false),
        TopicAccess::Absent => (Vec::new(), true),
        TopicAccess::Hidden => (vec!["Read", "Write"], true),
    };
    if may_be_absent {
        if needed.contains(&"DescribeConfigs") && !cluster.may_read_settings(topic) {
            missing.push("DescribeConfigs");
        }
        match cluster.validate_creation(topic, spec) {
            Ok(()) => {}
            Err(SinkError::MissingAcl { .. }) => missing.push("Create"),
            Err(error) => findings.failure(topic, error),
        }
    }
    if !missing.is_empty() {
        report_missing(config, AclResource::Topic, topic, &missing, findings);
    }
    Ok(missing.iter().all(|operation| ["Write", "Create"].contains(operation)))
}

fn report_missing(
    config: &Config,
    resource: AclResource,
    name: &str,
    operations: &[&str],
    findings: &mut Findings,
) {
    let principal = match &config.kafka.security.sasl {
        Some(Sasl::Password { user, .. }) => shell_word(&format!("User:{user}")),
        _ => "\"User:$PRINCIPAL\"".into(),
    };
    // One prefixed ACL serves all the tables' topics, and another serves the connector's own topics.
    let format = &config.engine.rules.format;
    let prefixes = [
        format!("{}{}", format.topic_prefix, format.topic_delimiter),
        format!("{}.", config.store.transactional_id),
    ];
    let prefix =
        prefixes.iter().find(|prefix| resource == AclResource::Topic && name.starts_with(*prefix));
    let (shown, pattern) = match prefix {
        Some(prefix) => {
            (format!("{prefix}*"), format!("{prefix} --resource-pattern-type prefixed"))
        }
        None => (name.into(), name.into()),
    };
    let flags: String =
        operations.iter().map(|operation| format!(" --operation {operation}")).collect();
    let fix = format!(
        "{} --add --allow-principal {principal}{flags} --{} {pattern}",
        config.kafka.tool("kafka-acls"),
        resource.flag()
    );
    let operations = operations.join(", ");
    findings
        .problem(KAFKA, format!("no ACL allows {operations} on {resource} {shown}. Fix: {fix}"));
}
