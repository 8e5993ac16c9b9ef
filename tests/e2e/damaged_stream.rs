//! Halts on bytes that a healthy server never sends. A proxy alters a real stream to make them.

use rowcast_tests::connector::Connector;
use rowcast_tests::proxy::{Event, Proxy};
use rowcast_tests::secret;
use rowcast_tests::servers::mysql::GRANTS;

use crate::scenario::Scenario;

const IGNORABLE: u16 = 0x80;
const UNASSIGNED: u8 = 200;

/// The events of the one insert into `victim`, and the stream's format description.
struct Insert {
    format: Event,
    map: Event,
    rows: Event,
}

fn through(
    s: &Scenario,
    fault: impl FnMut(Event) -> Vec<Event> + Clone + Send + Sync + 'static,
) -> (Proxy, Connector) {
    let proxy = Proxy::start(s.connector.servers.mysql.port, fault);
    let port = proxy.port.to_string();
    (proxy, s.connector.with(&[("database.port", &port), ("database.ssl.mode", "disabled")]))
}

/// Inserts into `victim` between two inserts into `t`, with `damage` done to it on the way.
fn damaged(
    last_type: &str,
    value: &str,
    damage: fn(Insert) -> Vec<Event>,
) -> (Scenario, Proxy, Connector) {
    let mut s = Scenario::new().started(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY);
         CREATE TABLE victim (id INT PRIMARY KEY, note VARCHAR(20), culprit {last_type})"
    ));
    s.sql(&format!("INSERT INTO t VALUES (1); INSERT INTO victim VALUES (1, '$secret', {value}); INSERT INTO t VALUES (2)"));
    let name = format!("{}\0\x06victim", s.db);
    let (mut format, mut held_map) = (None, None);
    let (proxy, connector) = through(&s, move |event: Event| {
        if event.kind() == Event::FORMAT_DESCRIPTION {
            format = Some(event.clone());
        }
        if let Some(map) = held_map.take() {
            damage(Insert { format: format.clone().unwrap(), map, rows: event })
        } else if event.kind() == Event::TABLE_MAP && event.find(name.as_bytes()).is_some() {
            held_map = Some(event);
            Vec::new()
        } else {
            vec![event]
        }
    });
    (s, proxy, connector)
}

fn halts_on_column(
    last_type: &str,
    value: &str,
    code: &str,
    names: &[&str],
    damage: fn(Insert) -> Vec<Event>,
) {
    let (s, _proxy, connector) = damaged(last_type, value, damage);
    connector.halts(code, names);
    assert_eq!((s.ids("t"), s.ids("victim")), (vec![1], vec![]));
    // The checkpoint stands right before the damage, so a clean stream repairs it.
    s.assert_exact();
}

fn halts(code: &str, damage: fn(Insert) -> Vec<Event>) {
    halts_on_column("INT", "7", code, &[], damage);
}

fn with_ending(insert: Insert, ending: &[u8]) -> Vec<Event> {
    let rows = insert.rows.edited(|body| {
        body.truncate(body.len() - ending.len());
        body.extend(ending);
    });
    vec![insert.map, rows]
}

fn is_unsupported(last_type: &str, value: &str, damage: fn(Insert) -> Vec<Event>) {
    halts_on_column(last_type, value, "unsupported_column_type", &["victim", "culprit"], damage);
}

#[test]
fn a_flipped_bit() {
    halts("bad_checksum", |Insert { map, mut rows, .. }| {
        *rows.0.iter_mut().nth_back(5).unwrap() ^= 1;
        vec![map, rows]
    });
}

#[test]
fn an_incident() {
    halts("incident", |Insert { map, rows, .. }| {
        let body = [&[1, 0, secret::TEXT.len() as u8], secret::TEXT.as_bytes()].concat();
        vec![map.rebuilt(Event::INCIDENT, 0, &body), map, rows]
    });
}

#[test]
fn an_unknown_event() {
    halts("unknown_event", |Insert { map, rows, .. }| {
        vec![map, rows.rebuilt(UNASSIGNED, 0, rows.body())]
    });
}

#[test]
fn an_unknown_event_marked_ignorable_is_passed_over() {
    let (s, _proxy, connector) = damaged("INT", "7", |Insert { map, rows, .. }| {
        vec![map, rows.rebuilt(UNASSIGNED, IGNORABLE, rows.body()), rows]
    });
    s.assert_exact_with(&connector);
}

#[test]
fn rows_with_no_map() {
    halts("unmapped_table_id", |insert| vec![insert.rows]);
}

#[test]
fn rows_under_another_id_than_the_latest_map() {
    halts("unmapped_table_id", |Insert { map, rows, .. }| {
        vec![map, rows.edited(|body| body[4] = 0x7f)]
    });
}

#[test]
fn rows_whose_map_came_before_a_rotate() {
    halts("unmapped_table_id", |Insert { map, rows, .. }| {
        let rotate =
            map.rebuilt(Event::ROTATE, 0, &[&4u64.to_le_bytes()[..], b"binlog.000001"].concat());
        vec![map, rotate, rows]
    });
}

#[test]
fn rows_whose_map_came_before_a_format_description() {
    halts("unmapped_table_id", |Insert { format, map, rows }| vec![map, format, rows]);
}

#[test]
fn a_row_cut_short() {
    halts("malformed_event", |Insert { map, rows, .. }| {
        vec![map, rows.edited(|body| body.truncate(body.len() - 2))]
    });
}

#[test]
fn a_map_cut_short() {
    halts("malformed_event", |Insert { map, rows, .. }| {
        let types = map.find(b"victim\0").unwrap() + 8;
        vec![map.edited(|body| body.truncate(types + 1)), rows]
    });
}

#[test]
fn an_event_shorter_than_its_header() {
    halts("malformed_event", |Insert { map, mut rows, .. }| {
        rows.0.truncate(11);
        vec![map, rows]
    });
}

#[test]
fn an_unknown_wire_type() {
    halts_on_column(
        "INT",
        "7",
        "unsupported_column_type",
        &["victim"],
        |Insert { map, rows, .. }| {
            let types = map.find(b"victim\0").unwrap() + 8;
            vec![map.edited(|body| body[types + 2] = UNASSIGNED), rows]
        },
    );
}

#[test]
fn an_enum_index_past_its_labels() {
    is_unsupported("ENUM('a','b')", "'a'", |insert| with_ending(insert, &[3]));
}

#[test]
fn a_set_bit_past_its_labels() {
    is_unsupported("SET('a','b')", "'a'", |insert| with_ending(insert, &[0b101]));
}

#[test]
fn a_time_of_sixty_minutes() {
    is_unsupported("TIME", "'01:02:03'", |insert| with_ending(insert, &[0x1f, 0x00]));
}

#[test]
fn a_datetime_of_sixty_seconds() {
    is_unsupported("DATETIME", "'2020-01-01'", |insert| with_ending(insert, &[60]));
}

#[test]
fn a_fraction_of_a_whole_second() {
    is_unsupported("DATETIME(2)", "'2020-01-01'", |insert| with_ending(insert, &[100]));
}

#[test]
fn a_table_id_that_is_reused_resolves_to_its_latest_table() {
    let mut s = Scenario::new().started("CREATE TABLE a (id INT PRIMARY KEY, v INT)");
    s.sql(
        "INSERT INTO a VALUES (1, -1);
         CREATE TABLE b (id INT PRIMARY KEY, v INT UNSIGNED); INSERT INTO b VALUES (1, 4294967295);
         ALTER TABLE a ADD w TEXT FIRST; INSERT INTO a VALUES ('x', 2, -2); INSERT INTO b VALUES (2, 2)",
    );
    // A server reuses ids only after a restart or a wrap-around, so the proxy gives all maps one id.
    let db = s.db.clone();
    let mut ours = false;
    let (_proxy, connector) = through(&s, move |event: Event| {
        if event.kind() == Event::TABLE_MAP {
            ours = event.find(db.as_bytes()).is_some();
        }
        if ours && [Event::TABLE_MAP, Event::WRITE_ROWS].contains(&event.kind()) {
            return vec![event.edited(|body| body[..6].copy_from_slice(&[1, 0, 0, 0x7f, 0, 0]))];
        }
        vec![event]
    });
    s.assert_exact_with(&connector);
}

/// Rewrites the end of the statement that holds `from`.
fn rewriting(from: String, to: String) -> impl FnMut(Event) -> Vec<Event> + Clone {
    move |event| match event.find(from.as_bytes()) {
        Some(at) if event.kind() == Event::QUERY => {
            vec![event.edited(|body| drop(body.splice(at..at + from.len(), to.bytes())))]
        }
        _ => vec![event],
    }
}

#[test]
fn a_rollback_to_a_savepoint() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    s.sql("INSERT INTO t VALUES (1)");
    let gtid =
        s.transaction("INSERT INTO t VALUES (2); SAVEPOINT $db_$secret; INSERT INTO t VALUES (3)");
    let (_proxy, connector) =
        through(&s, rewriting(format!("SAVEPOINT `{}", s.db), "ROLLBACK TO `".into()));
    connector.halts("rollback_in_log", &[&gtid]);
    assert_eq!(s.ids("t"), [1]);
}

#[test]
fn a_commit_of_an_unknown_xid() {
    let mut s = Scenario::on_own_server(&[]);
    // With this grant, the connector knows that nothing was prepared before it started.
    s.own_account(&format!("{GRANTS}, XA_RECOVER_ADMIN"), "");
    s = s.started("CREATE TABLE t (id INT PRIMARY KEY)");
    s.sql("XA START '$secret'; INSERT INTO t VALUES (1); XA END '$secret'; XA PREPARE '$secret'; XA COMMIT '$secret'");
    let (_proxy, connector) =
        through(&s, rewriting("XA COMMIT X'".into(), "XA COMMIT X'00".into()));
    connector.halts("unknown_xa_commit", &[]);
    assert_eq!(s.ids("t"), [0; 0]);
    s.assert_exact();
}

#[test]
fn a_compressed_payload_that_does_not_inflate() {
    const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
    let mut s =
        Scenario::on_own_server(&[]).started("CREATE TABLE t (id INT PRIMARY KEY, note TEXT)");
    s.sql(
        "SET binlog_transaction_compression = ON; INSERT INTO t VALUES (1, REPEAT('$secret', 500))",
    );
    let damages: [fn(&mut Vec<u8>, usize); 2] =
        [|body, frame| body[frame] = 0, |body, frame| body.truncate(frame + 20)];
    for damage in damages {
        let (_proxy, connector) = through(&s, move |event: Event| match event.kind() {
            Event::TRANSACTION_PAYLOAD => {
                vec![event.edited(|body| damage(body, event.find(ZSTD_MAGIC).unwrap()))]
            }
            _ => vec![event],
        });
        connector.halts("malformed_event", &[]);
    }
    s.assert_exact();
}
