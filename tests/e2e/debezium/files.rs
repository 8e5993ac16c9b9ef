//! Connector files as people have them, from `tests/connectors`.

use std::fs;

use fancy_regex::Regex;
use rowcast_tests::connector::{Connector, workspace};
use rowcast_tests::run::{Run, Running};
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::mysql::USER;

use super::{JSON, on_debeziums_broker, scenario};

/// The files that must run, each with the topic that gets `shop.orders` or `shop.customers`.
const RUNNING: [(&str, &str); 5] = [
    ("all-tables-one-topic.properties", "changes"),
    ("avro-route-unwrap-key-columns.json", "cdc-mysql-1-shop-orders"),
    ("confluent-cloud-sasl-v1-names.json", "mysql-01-shop.shop.customers"),
    ("json-unwrap-rewrite-signal-table.json", "mysql.shop.orders"),
    ("msk-iam-tolerate-errors.json", "cdc-shop-orders"),
];

const REFUSED: [(&str, &str); 3] = [
    ("flat-file-provider-custom-converter.json", "com.example.connect.TimestampConverter"),
    ("outbox-third-party-transform.json", "com.example.connect.ExpandJSON$Value"),
    ("msk-connect-secrets-manager.json", "secretManager"),
];

/// The file with the test's addresses and login, as it is and as people also save it.
fn spellings(connector: &Connector, name: &str) -> Vec<String> {
    let (port, broker) =
        (connector.servers.mysql.port.to_string(), connector.servers.kafka.address());
    let text = fs::read_to_string(workspace().join("tests/connectors").join(name)).unwrap();
    let changes = [
        ("3306", &*port),
        ("127.0.0.1:9092", &broker),
        ("\"example\"", &format!("\"{PASSWORD}\"")),
        ("=example", &format!("={PASSWORD}")),
    ];
    let text = changes.iter().fold(text, |text, (old, new)| text.replace(old, new));
    let user = Regex::new(r#"(database\.user"?\s*[:=]\s*"?)cdc"#).unwrap();
    let text = user.replace(&text, format!("${{1}}{USER}"));
    let rewritten =
        |pattern, new: &str| Regex::new(pattern).unwrap().replace_all(&text, new).into_owned();
    vec![
        rewritten(r"\A", ""),
        rewritten(r"\A", "\u{feff}"),
        rewritten(r"\n", "\r\n"),
        rewritten(
            r#"(?m)^(?:([\w.]+)=(.*)$)|^(\s*")([\w.]+)("\s*:\s*")(.*)(?=",?$)"#,
            "$3 $1$4 $5 $2$6 ",
        ),
        rewritten(r#""(\d+|true|false)""#, "$1"),
        rewritten(r"(?m)^(.*database\.hostname.*\n)", "$1$1"),
    ]
}

#[test]
fn five_files_run_and_three_are_refused_however_they_are_saved() {
    let mut s = scenario(&[]);
    s.sql(
        "CREATE DATABASE shop; USE shop; CREATE TABLE customers (id INT PRIMARY KEY, name TEXT);
         CREATE TABLE orders (id INT PRIMARY KEY, total DECIMAL(9,2), placed DATETIME);
         CREATE TABLE order_lines (order_id INT NOT NULL, line INT NOT NULL)",
    );
    // The files name their own topics, so they need a broker that no earlier run has used.
    let connector = on_debeziums_broker(&s.connector);
    let worker = connector.write(
        "worker.properties",
        &format!(
            "bootstrap.servers={}\ngroup.id=connect\nkey.converter={JSON}\nvalue.converter={JSON}\n\
             value.converter.schema.registry.url={}\ndebezium.version=2.7\n",
            connector.servers.kafka.address(),
            connector.servers.registry.url()
        ),
    );
    let run = |command: &str, name: &str, text: &str, argument: &str| -> Run {
        let arguments = [argument, "--worker", worker.to_str().unwrap()];
        Running::spawn(&mut connector.command(command, &connector.write(name, text), &arguments))
            .finish()
    };
    for (id, (name, topic)) in RUNNING.into_iter().enumerate() {
        let (spellings, table) = (
            spellings(&connector, name),
            if name.contains("cloud") { "shop.customers" } else { "shop.orders" },
        );
        let schemas: Vec<_> = spellings
            .iter()
            .map(|text| run("schema", name, text, table).succeeds().json())
            .collect();
        assert!(
            schemas.iter().all(|schema| schema["topic"] == topic && *schema == schemas[0]),
            "{name}: {schemas:?}"
        );

        let catch_up = || run("run", name, &spellings[0], "--until-caught-up").succeeds();
        let log = catch_up();
        assert_eq!(log.stderr.matches("mean nothing here").count(), 1, "{log}");
        assert!(!log.logs(&["WARN", "errors.tolerance"]));
        assert_eq!(log.logs(&["WARN", "include.schema.comments"]), name.contains("signal"));
        s.sql(&format!("INSERT INTO customers VALUES ({id}, 'n{id}'); INSERT INTO orders VALUES ({id}, 1.5, NOW())"));
        catch_up();
        let printed = run("tail", name, &spellings[0], table).succeeds().stdout;
        assert!(printed.contains(&format!(r#"{{"id":{id},"#)), "{name}: {printed}");
    }
    for (name, lacking) in REFUSED {
        for text in spellings(&connector, name) {
            run("run", name, &text, "--until-caught-up").is_refused(&["lacks", lacking]);
        }
    }
}
