//! The manual's least grants and ACLs are enough, and each of them is needed.

use std::fs;

use rowcast_tests::connector::{Connector, workspace};
use rowcast_tests::run::lines_with;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::kafka_tools;
use rowcast_tests::servers::secured_kafka::Acl;
use rowcast_tests::wait;

use super::{KAFKA, jaas, on_secured_kafka};
use crate::check::findings;
use crate::scenario::{KEYED, Scenario};

fn manual() -> String {
    fs::read_to_string(workspace().join("docs/guides/security.md")).unwrap()
}

fn least_grants() -> String {
    manual().split_once("GRANT ").unwrap().1.split_once(" ON *.*").unwrap().0.into()
}

fn least_acls(connector: &str) -> Vec<Acl> {
    let text = manual().replace("<name>", connector).replace("<topic.prefix>", connector);
    let rows = text.split_once("| Resource |").unwrap().1.lines().skip(2);
    let mut acls = Vec::new();
    for row in rows.take_while(|row| !row.is_empty()) {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        acls.extend(cells[4].split(", ").map(|operation| Acl {
            resource: cells[1].into(),
            name: cells[2].into(),
            is_prefix: cells[3] == "prefixed",
            operation: operation.into(),
        }));
    }
    acls
}

/// A connector with the least grants, and those of the least ACLs that it `is_given`.
fn limited(mut is_given: impl FnMut(&Acl) -> bool) -> (Scenario, Connector) {
    let mut s = on_secured_kafka().with_snapshot().with_table("t", KEYED, 3);
    s.own_account(&least_grants(), "");
    for acl in least_acls(&s.connector.name).iter().filter(|acl| is_given(acl)) {
        KAFKA.allow(acl).unwrap();
    }
    let connector = s.connector.with(&[
        ("bootstrap.servers", &format!("127.0.0.1:{}", KAFKA.sasl)),
        ("security.protocol", "SASL_PLAINTEXT"),
        ("sasl.mechanism", "PLAIN"),
        ("sasl.jaas.config", &jaas("Plain", "limited", PASSWORD)),
    ]);
    (s, connector)
}

#[test]
fn the_least_grants_and_acls_serve_every_command() {
    let (mut s, connector) = limited(|_| true);
    s.assert_exact_with(&connector);
    s.sql("UPDATE t SET version = 1; CREATE TABLE bare (id INT); INSERT INTO bare VALUES (1)");
    let run = s.assert_exact_with(&connector);
    // A broker that has just started can be slow.
    assert!(
        lines_with(&run.stderr, &["WARN"]).iter().all(|line| line.contains("still trying")),
        "{run}"
    );
    s.unlogged("DELETE FROM t WHERE id = 1");
    connector.cli("resync", &[&s.qualified("t")]).succeeds();
    connector.catch_up();
    connector.cli("offsets reset", &["--yes"]).succeeds();
    connector.catch_up();
    assert_eq!(connector.verify(&[])["equal"], true);
    assert!(!connector.cli("tail", &[]).succeeds().stdout.is_empty());
}

#[test]
fn each_missing_acl_is_named_with_its_resource_and_operation() {
    let count = least_acls("").len();
    assert!(count > 5);
    for omitted in 0..count {
        let mut indexes = 0..;
        let (s, connector) = limited(|_| indexes.next() != Some(omitted));
        let Acl { resource, name, operation, .. } = least_acls(&s.connector.name).remove(omitted);
        let words = format!("no ACL allows {operation} on {resource} {name}");
        if resource == "Group" {
            connector.stream().until_it_logs(&["WARN", &words]);
            continue;
        }
        match connector.run() {
            // Only `verify`, `tail` and a resync read the tables' topics.
            run if run.code == Some(0) => connector.cli("verify", &[]).is_refused(&[&words]),
            run => run.is_refused(&[&words]),
        };
    }
}

#[test]
fn check_names_every_missing_acl_and_its_commands_give_enough() {
    let (s, connector) = limited(|_| false);
    // On a topic that exists, `check` can tell for each operation whether it is allowed.
    s.connector.topics().create(&s.topic("t"), 1, &[]);
    let found = findings(&connector, &[]);
    assert_eq!(found.len(), 4, "{found:#?}");
    let login = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config={}",
        jaas("Plain", "cdc", PASSWORD)
    );
    for finding in found {
        kafka_tools::run_in_shell(finding["fix"].as_str().unwrap(), &login).unwrap();
    }
    wait::until("the ACLs", || findings(&connector, &[]).is_empty());
    s.assert_exact_with(&connector);

    let (s, connector) = limited(|acl| acl.operation != "Write" || acl.name.starts_with('_'));
    s.connector.topics().create(&s.topic("t"), 1, &[]);
    let found = findings(&connector, &[]);
    assert!(
        found.len() == 1 && found[0]["message"].to_string().contains("allows Write on Topic"),
        "{found:#?}"
    );
}
