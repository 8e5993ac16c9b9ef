//! `verify` and `resync`, through converters, masks and transforms.

use super::with_lines;
use crate::scenario::{KEYLESS, Scenario};

const JSON: &str = "key.converter=JsonConverter\nvalue.converter=JsonConverter";
const PLAIN: &str = "key.converter=JsonConverter\nvalue.converter=JsonConverter\nvalue.converter.schemas.enable=false";
const STRING: &str = "key.converter=StringConverter\nvalue.converter=StringConverter";
const UNWRAP: &str = "transforms=u\ntransforms.u.type=ExtractNewRecordState\ndebezium.version=3.6";
const REWRITE: &str =
    "transforms.u.delete.tombstone.handling.mode=rewrite\ntransforms.u.add.fields=op,source.ts_ms";
const ROUTE: &str = "transforms=r\ntransforms.r.type=RegexRouter\ntransforms.r.regex=(.*)\\.(.*)\ntransforms.r.replacement";
const MASK: &str =
    "column.mask.hash.v2.MD5.with.salt.s=$db.t.tag\ncolumn.truncate.to.7.chars=$db.t.body";

#[test]
fn differences_are_found_and_repaired_in_every_form() {
    let mut s = Scenario::new().with_snapshot().with_table("t", "PRIMARY KEY (id)", 9);
    let routed = format!("{ROUTE}=$1-$2");
    let forms: [&[&str]; 9] = [
        &[JSON, MASK],
        &[STRING],
        &[&routed, "message.key.columns=$db.t:version,id"],
        &[UNWRAP],
        &[UNWRAP, JSON],
        &[UNWRAP, REWRITE, MASK],
        &[UNWRAP, REWRITE, JSON],
        &[UNWRAP, REWRITE, PLAIN],
        &[UNWRAP, REWRITE, STRING],
    ];
    let connectors = forms.map(|lines| with_lines(&s.connector.duplicate(&[]), &lines.join("\n")));
    connectors.iter().for_each(|connector| drop(connector.catch_up()));
    s.sql("DELETE FROM t WHERE id = 1; UPDATE t SET body = 'x' WHERE id = 2; ALTER TABLE t ADD later INT");
    s.unlogged("DELETE FROM t WHERE id = 3; UPDATE t SET body = 'y' WHERE id = 4; INSERT INTO t (id) VALUES (10)");
    for (form, connector) in forms.iter().zip(&connectors) {
        connector.catch_up();
        let found = &connector.verify(&[])["tables"][0];
        assert_eq!(
            ["rows", "missing", "extra", "different"].map(|count| &found[count]),
            [8, 1, 1, 1],
            "{form:?}"
        );
        connector.cli("resync", &[&s.qualified("t")]).succeeds();
        connector.catch_up();
        assert_eq!(connector.verify(&[])["equal"], true, "{form:?}");
        let printed = connector.cli("tail", &[]).succeeds().stdout;
        let deletion =
            printed.lines().rfind(|line| line.contains(r#"op":"d""#) || line.contains("op=d"));
        let has_last_row =
            deletion.is_some_and(|it| it.contains(r#""id":3,"tag""#) || it.contains("id=3,tag"));
        assert_eq!(
            has_last_row,
            (!form.contains(&UNWRAP) || form.contains(&REWRITE)) && !form.contains(&MASK),
            "{form:?}: {deletion:?}"
        );
    }
}

#[test]
fn a_topic_that_cannot_equal_its_table_is_refused_and_loses_no_key() {
    let mut s = Scenario::new()
        .with_snapshot()
        .with_table("t", "PRIMARY KEY (id)", 3)
        .with_table("k", KEYLESS, 3);
    s = s.with_table("u", "PRIMARY KEY (id)", 5);
    let shared = format!("{PLAIN}\ntable.exclude.list=$db.k\n{ROUTE}=$1");
    for (lines, table, reason) in [
        (&*shared, "t", "shares its topic"),
        (
            "transforms=o\ntransforms.o.type=EventRouter\ntransforms.o.table.field.event.payload=body\n\
          transforms.o.table.field.event.key=id\ntransforms.o.route.by.field=tag",
            "t",
            "outbox",
        ),
        ("message.key.columns=$db.t:tag", "t", "unique"),
        (UNWRAP, "k", "no key"),
    ] {
        let connector = with_lines(&s.connector.duplicate(&[("snapshot.mode", "no_data")]), lines);
        connector.catch_up();
        for command in ["verify", "resync"] {
            connector.cli(command, &[&s.qualified(table)]).is_refused(&[reason]);
        }
    }
    let connector = with_lines(&s.connector.duplicate(&[("resync.automatic", "true")]), &shared);
    connector.catch_up();
    s.sql("TRUNCATE t");
    assert!(connector.catch_up().logs(&["WARN", "not deleted"]));
    assert_eq!(connector.cli("tail", &[]).succeeds().stdout.lines().count(), 8);
}

#[test]
fn only_a_resync_of_its_own_deletes_keys_from_a_topic_that_others_may_write() {
    let mut s = Scenario::new().with_snapshot().with_table("t", "PRIMARY KEY (id)", 2).with_table(
        "t_old",
        "PRIMARY KEY (id)",
        4,
    );
    let archive = "transforms=r\ntransforms.r.type=RegexRouter\ntransforms.r.regex=(.*)_old\ntransforms.r.replacement=$1";
    let joined = with_lines(&s.connector.duplicate(&[]), &format!("{PLAIN}\n{archive}"));
    joined.cli("resync", &[&s.qualified("t")]).is_refused(&["shares its topic"]);

    let routed = with_lines(&s.connector, &format!("table.include.list=$db.t\n{ROUTE}=$1-$2"));
    routed.catch_up();
    s.unlogged("DELETE FROM t WHERE id = 1");
    routed.cli("offsets reset", &["--yes"]).succeeds();
    for (command, extra, flags) in [("snapshot", 1, 1), ("resync", 0, 0)] {
        routed.cli(command, &[&s.qualified("t")]).succeeds();
        routed.catch_up();
        assert_eq!(routed.verify(&[])["tables"][0]["extra"], extra);
        assert_eq!(routed.flagged_tables().len(), flags);
    }
}

#[test]
fn a_keyless_snapshot_that_repeats_rows_unmarked_flags_its_table() {
    let mut s = Scenario::new().with(&[("snapshot.mode", "always")]).with_table("k", KEYLESS, 3);
    s.connector = with_lines(&s.connector, UNWRAP);
    for flags in [0, 1] {
        s.connector.catch_up();
        assert_eq!(s.connector.flagged_tables().len(), flags);
    }
}
