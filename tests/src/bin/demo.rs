//! Takes a table's rows and a few changes from a real MySQL, through rowcast and a real Kafka, to
//! decoded records, and then has rowcast prove that the topic equals the table.

use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, bail};
use rowcast_tests::connector::{self, Connector};
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::{Mysql, Servers, Tuning, free_port};
use rowcast_tests::sql::Session;
use serde_json::Value;

const TABLE: &str = "CREATE TABLE orders (
  id BIGINT UNSIGNED PRIMARY KEY, customer VARCHAR(40) NOT NULL, total DECIMAL(12,2) NOT NULL,
  state ENUM('new','paid') NOT NULL, placed DATETIME(6) NOT NULL, extras JSON)";

const OLD_ROWS: &[&str] = &[
    "INSERT INTO orders VALUES (1, 'Zoë', 19.90, 'new', '2024-02-29 08:15:00.000001', NULL)",
    "INSERT INTO orders VALUES (2, 'Ørjan', 0.05, 'paid', '2024-02-29 09:00:00', '[1, 2.50]')",
];

const CHANGES: &[&str] = &[
    r#"INSERT INTO orders VALUES (18446744073709551615, '山田', 9999999999.99, 'new', '2024-03-01 23:59:59.5', '{"gift": true}')"#,
    "UPDATE orders SET state = 'paid' WHERE id = 18446744073709551615",
    "DELETE FROM orders WHERE id = 1",
];

/// With `--keep`, these tables are added, and get a trickle of writes.
const MORE_TABLES: &str = "
    CREATE TABLE customers (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(40) NOT NULL);
    CREATE TABLE stock (product INT PRIMARY KEY, units INT NOT NULL);
    CREATE TABLE sessions (id INT AUTO_INCREMENT PRIMARY KEY, began DATETIME NOT NULL)";
const TRICKLE: &[&str] = &[
    "INSERT INTO sessions (began) VALUES (NOW())",
    "INSERT INTO stock VALUES (FLOOR(RAND() * 50), 1) ON DUPLICATE KEY UPDATE units = units + 1",
    "INSERT INTO customers (name) SELECT CONCAT('customer ', FLOOR(RAND() * 1000)) WHERE RAND() < 0.2",
    "DELETE FROM sessions WHERE began < NOW() - INTERVAL 20 SECOND",
];

fn main() -> Result<()> {
    let keep = match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => false,
        [flag] if flag == "--keep" => true,
        _ => bail!("usage: demo [--keep]"),
    };
    println!(
        "1. Starting a stock MySQL, Kafka and a schema registry. The first run downloads them."
    );
    let servers = Servers::start_with(Tuning::QuickStart, Mysql::start_stock)?;
    // Servers that are reused may have seen a demo before.
    let name = match env::var_os("ROWCAST_SERVERS") {
        Some(_) => unique_name("shop"),
        None => "shop".into(),
    };
    let mut session = servers.mysql.session();
    session.run(&format!("CREATE DATABASE {name}; USE {name}"));

    println!("\n2. A table that already holds rows:\n");
    perform(&mut session, &[&[TABLE], OLD_ROWS].concat());

    let url = format!("http://127.0.0.1:{}", free_port());
    let mut connector = Connector::released(&servers, &name, &name).with(&[("listeners", &url)]);
    connector.binary = connector::binary("demo");
    let file = connector.file();
    println!("\n3. rowcast run {}", file.display());
    println!("   It publishes a snapshot of those rows, and follows the binlog.");
    let mut running = connector.stream();
    let topic = format!("{name}.{name}.orders");
    running.until("the snapshot", |_| connector.records(&topic).len() == OLD_ROWS.len());

    println!("\n4. Changing rows in MySQL:\n");
    perform(&mut session, CHANGES);
    // A tombstone follows the delete.
    let records = OLD_ROWS.len() + CHANGES.len() + 1;
    running.until("the changes", |_| connector.records(&topic).len() == records);

    println!("\n5. rowcast tail decodes the Avro records in the topic {topic}:\n");
    for line in connector.cli("tail", &[]).succeeds().stdout.lines() {
        show(&serde_json::from_str(line)?);
    }

    println!("\n6. rowcast verify compares the topic with the table:\n");
    for line in connector.cli("verify", &[]).succeeds().stdout.lines() {
        println!("   {line}");
    }

    if !keep {
        running.stop_with("TERM").succeeds();
        println!(
            "\nStopping everything. To keep the servers up and try your own SQL: make demo KEEP=1"
        );
        return Ok(());
    }
    session.run(MORE_TABLES);
    println!("\nEverything stays up until Ctrl-C, and three more tables get a trickle of writes.");
    println!("\n   The status page is at {url}/ui/\n\nIn other terminals:\n");
    println!("   {} status {url} --tables", connector.binary.display());
    println!("   mysql --host=127.0.0.1 --port={} --user=root {name}", servers.mysql.port);
    println!("   {} tail {} -n 0 --follow", connector.binary.display(), file.display());
    println!("   {} verify {}", connector.binary.display(), file.display());
    println!(
        "\nKafka is at {}, and the registry at {}",
        servers.kafka.address(),
        servers.registry.url()
    );
    loop {
        // A person may have dropped or altered any of these tables.
        TRICKLE.iter().for_each(|statement| drop(session.try_run(statement)));
        thread::sleep(Duration::from_millis(400));
    }
}

fn perform(session: &mut Session, statements: &[&str]) {
    for statement in statements {
        println!("   {};", statement.replace('\n', "\n   "));
        session.run(statement);
    }
}

/// Prints one line of `tail`, without the source block and the times.
fn show(record: &Value) {
    let value = &record["value"];
    let operation = match value["op"].as_str() {
        Some("r") => "snapshot",
        Some("c") => "create",
        Some("u") => "update",
        Some("d") => "delete",
        Some(other) => other,
        None => "tombstone",
    };
    println!("   {operation:<9} key {}", record["key"]);
    for image in ["before", "after"].into_iter().filter(|image| !value[image].is_null()) {
        println!("   {image:>13} {}", value[image]);
    }
}
