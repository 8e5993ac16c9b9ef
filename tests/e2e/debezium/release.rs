//! `check --take-over` reads from Debezium's records what its file does not say.

use rowcast_tests::wait;

use super::{CONNECT, on_debeziums_broker, scenario, start_debezium, with_lines};

#[test]
fn the_check_finds_the_release_and_the_framing() {
    let mut s = scenario(&[]).with(&[("debezium.version", "")]);
    s.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    let unwrap = "transforms=u\ntransforms.u.type=io.debezium.transforms.ExtractNewRecordState";
    let with = |lines: &str| on_debeziums_broker(&with_lines(&s.connector.duplicate(&[]), lines));
    let [named, unwrapped, apicurio] =
        [&format!("{unwrap}\ninclude.schema.changes=true"), unwrap, "$apicurio\ndebezium.version="]
            .map(with);
    for connector in [&named, &unwrapped, &apicurio] {
        connector.cli("check", &[]).exits(2);
        start_debezium(connector);
    }
    let report = |connector: &rowcast_tests::connector::Connector| {
        let topic = format!("{}.{}.t", connector.name, s.db);
        let topics = connector.topics();
        wait::until(&topic, || {
            (0..topics.partitions(&topic)).any(|it| topics.high_watermark(&topic, it) > 0)
        });
        CONNECT.stop(&connector.name).unwrap();
        connector.cli("check", &["--take-over"]).exits(2).stdout
    };
    for (connector, evidence, fix) in [
        (&named, "Debezium 3.7 has written", "version=3.7"),
        (&unwrapped, "headers are those", "version=3.6"),
    ] {
        let report = report(connector);
        let expected = [evidence, fix, "schema is the same"];
        assert!(expected.iter().all(|it| report.contains(it)), "{report}");
        connector.with(&[("debezium.version", "3.7")]).cli("check", &["--take-over"]).succeeds();
    }
    // This Connect has an older converter than Debezium's own images of that release have.
    let told = report(&apicurio);
    assert!(told.contains("headers.enabled=true and use-id=globalId"), "{told}");
    let fix =
        "$both.apicurio.registry.headers.enabled=true\n$both.apicurio.registry.use-id=globalId";
    with_lines(&apicurio, fix).cli("check", &["--take-over"]).succeeds();

    let later =
        named.with(&[("debezium.version", "4.2")]).cli("check", &["--take-over"]).succeeds();
    assert!(later.logs(&["WARN", "Debezium 4.2 is newer", "3.7"]), "{later}");
}
