//! The faults that halt the whole connector, whatever `halt.scope` says.

use rowcast_tests::run::Running;
use rowcast_tests::wait;

use super::operator::Operator;
use crate::debezium::with_lines;
use crate::scenario::Scenario;

const TABLE: &str =
    "CREATE TABLE t (id INT PRIMARY KEY, note TEXT); INSERT INTO t VALUES (1, '$secret')";
const WRITE: &str = "INSERT INTO t VALUES (2, '$secret')";
const MORE: &str = "INSERT INTO t (id) VALUES (9); DELETE FROM t WHERE id = 1";

fn provoke(s: Scenario, cause: &str) -> Operator {
    Operator::new(s, "table").provoke(TABLE, cause)
}

#[track_caller]
fn fix(mut operator: Operator, code: &str) {
    let run = operator.run().halts(code, &[]);
    operator.apply(&run);
    operator.ends_well(MORE);
}

#[test]
fn statement_format() {
    let cause = format!("SET binlog_format = STATEMENT; {WRITE}; SET binlog_format = ROW");
    fix(provoke(Scenario::new(), &cause), "statement_format");
}

/// The rows of a MyISAM table stay when their statement proves too large to log.
#[test]
fn incident() {
    let s = Scenario::on_own_server(&[
        "--binlog-stmt-cache-size=4096",
        "--max-binlog-stmt-cache-size=4096",
    ]);
    let mut operator = provoke(s, "ALTER TABLE t ENGINE = MyISAM");
    operator.run().succeeds();
    let write = format!("INSERT INTO {}.t VALUES (2, REPEAT('x', 60000))", operator.s.db);
    assert!(operator.s.connector.servers.mysql.session().try_run(&write).is_err());
    operator.s.sql("ALTER TABLE t COMMENT = 'after the incident'");
    fix(operator, "incident");
}

/// No command makes room on a disk, so this halt says its fix in a sentence.
#[test]
fn spool_failed() {
    let cause = "XA START '$db'; INSERT INTO t SELECT id + 1, REPEAT('x', 60000) FROM t;
        INSERT INTO t SELECT id + 10, note FROM t; INSERT INTO t SELECT id + 100, note FROM t;
        INSERT INTO t SELECT id + 1000, note FROM t; XA END '$db'; XA PREPARE '$db'; XA COMMIT '$db'";
    let operator = provoke(Scenario::new(), cause);
    let (connector, file) = (&operator.s.connector, operator.s.connector.file());
    let mut command = connector.command("run", &file, &["--until-caught-up"]);
    let running = Running::spawn(command.env("TMPDIR", file.with_extension("absent")));
    running.finish().halts("spool_failed", &["TMPDIR"]);
    operator.ends_well(MORE);
}

#[test]
fn foreign_writer() {
    let operator = provoke(Scenario::new(), WRITE);
    let s = &operator.s;
    s.connector.topics().send(&s.topic("t"), b"key", None);
    let mut operator = operator;
    let run = operator.run().halts("foreign_writer", &[]);
    operator.apply(&run);
    operator.ends_verified();
}

#[test]
fn missing_gtid() {
    let cause = format!(
        "SET GLOBAL gtid_mode = ON_PERMISSIVE; SET gtid_next = 'ANONYMOUS'; {WRITE};
         SET gtid_next = 'AUTOMATIC'; SET GLOBAL gtid_mode = ON"
    );
    fix(provoke(Scenario::on_own_server(&[]), &cause), "missing_gtid");
}

#[test]
fn position_purged() {
    let mut operator = provoke(Scenario::on_own_server(&[]), WRITE);
    operator.s.purge_binlogs();
    fix(operator, "position_purged");
}

#[test]
fn position_diverged() {
    let operator = provoke(Scenario::on_own_server(&[]), WRITE);
    operator.s.connector.servers.mysql.forget_binlog();
    fix(operator, "position_diverged");
}

#[test]
fn checkpoint_lost() {
    // The commit to the deleted topic fails only when its transaction times out.
    let mut operator =
        provoke(Scenario::new().with(&[("producer.override.transaction.timeout.ms", "5000")]), "");
    let mut running = operator.spawn(&[]);
    running.until_it_logs(&["streaming from"]);
    let connector = &operator.s.connector;
    connector.topics().delete(&format!("_rowcast.{}.offsets", connector.name));
    operator.s.sql(WRITE);
    operator.apply(&running.finish().halts("checkpoint_lost", &[]));
    operator.ends_well(MORE);
}

#[test]
fn duplicate_server_id() {
    let id = rand::random_range(2_000_000..3_000_000).to_string();
    let mut operator = provoke(Scenario::new().with(&[("database.server.id", &id)]), WRITE);
    let (rival, mut running) = (operator.s.connector.duplicate(&[]), operator.spawn(&[]));
    let mut rivalling = rival.spawn("run", &[]);
    let mut keep_rival_running = || {
        if rivalling.has_ended() {
            rivalling = rival.spawn("run", &[]);
        }
    };
    wait::until("the halt", || {
        keep_rival_running();
        running.has_ended()
    });
    operator.apply(&running.finish().halts("duplicate_server_id", &[]));
    keep_rival_running();
    operator.ends_well(MORE);
}

/// Kafka 4 refuses a timestamp that is more than an hour ahead.
#[test]
fn record_rejected() {
    let mut s = Scenario::new();
    s.connector = with_lines(
        &s.connector,
        "key.converter=org.apache.kafka.connect.storage.StringConverter
         transforms=o
         transforms.o.type=EventRouter
         transforms.o.route.topic.replacement=$p.events
         transforms.o.table.field.event.timestamp=at",
    );
    let mut operator = Operator::new(s, "table").provoke(
        "CREATE TABLE outbox (id INT PRIMARY KEY, aggregatetype TEXT, aggregateid TEXT, payload TEXT, at DATETIME)",
        "INSERT INTO outbox VALUES (1, 'a', 'key', 'event', '2200-01-01')",
    );
    let run = operator.run().halts("record_rejected", &[]);
    operator.apply(&run);
    operator.run().succeeds();
    assert_eq!(Vec::from_iter(operator.s.tail().iter().map(|it| it["value"].clone())), ["event"]);
}
