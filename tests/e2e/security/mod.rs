//! Each secured connection works against a real server, and is refused when it should be.
//!
//! Every password holds the secret, so a message that shows one fails its test.

mod acls;
mod kafka;
mod logins;
mod mysql;
mod registry;
mod replacement;

use std::sync::LazyLock;

use rowcast_tests::connector::Connector;
use rowcast_tests::run::Running;
use rowcast_tests::servers::Servers;
use rowcast_tests::servers::secured_kafka::SecuredKafka;

use crate::scenario::Scenario;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT)";
const WRONG: &str = "wrong-Zq7Secret";

static KAFKA: LazyLock<SecuredKafka> = LazyLock::new(|| SecuredKafka::start().unwrap());

fn on_secured_kafka() -> Scenario {
    Scenario::on(&Servers { kafka: KAFKA.admin.clone(), ..Servers::shared().clone() })
}

fn jaas(module: &str, user: &str, password: &str) -> String {
    let class = format!("org.apache.kafka.common.security.{}.{module}", module.to_lowercase());
    format!(r#"{class}LoginModule required username="{user}" password="{password}";"#)
}

/// Expects `connector` to publish one more row.
#[track_caller]
fn publishes(s: &Scenario, connector: &Connector) {
    s.new_session().run("INSERT INTO t VALUES ()");
    s.assert_exact_with(connector);
}

/// Expects a refusal, and no record of the row that waits.
#[track_caller]
fn is_refused(s: &Scenario, connector: &Connector, names: &[&str]) {
    let before = s.ids("t");
    s.new_session().run("INSERT INTO t VALUES ()");
    connector.with(&[("connect.timeout.ms", "3000")]).run().is_refused(names);
    assert_eq!(s.ids("t"), before);
}

#[track_caller]
fn streams_a_row(s: &Scenario, running: &mut Running) {
    let before = s.ids("t").len();
    s.new_session().run("INSERT INTO t VALUES ()");
    running.until("the row", |_| s.ids("t").len() > before);
}
