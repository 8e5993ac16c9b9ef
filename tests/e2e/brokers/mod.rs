//! Brokers and registries that behave differently from the ones that the tests start.

mod distance;
mod elections;
mod managed;
mod registries;
mod rejections;
mod state_topics;

use rowcast_tests::connector::Connector;
use rowcast_tests::relay::KafkaProxy;
use rowcast_tests::run::{Run, lines_with};
use rowcast_tests::servers::kafka_tools;

use crate::scenario::Scenario;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, body MEDIUMTEXT)";

fn behind(s: &Scenario, proxy: &KafkaProxy) -> Connector {
    s.connector.with(&[("bootstrap.servers", &proxy.address)])
}

fn offsets_topic(s: &Scenario) -> String {
    format!("_rowcast.{}.offsets", s.connector.name)
}

/// Runs each command that a refusal gives as its fix.
#[track_caller]
fn run_fixes(run: &Run) {
    let lines = lines_with(&run.stderr, &["Fix: kafka-configs.sh"]);
    assert!(!lines.is_empty(), "no command in {run}");
    for line in lines {
        kafka_tools::run_in_shell(line.split_once("Fix: ").unwrap().1, "").unwrap();
    }
}
