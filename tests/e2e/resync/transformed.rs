//! `verify` and resyncs work through each transform that changes fields or headers, or say why not.

use serde_json::{Value, json};

use super::fixture::{DEBEZIUM, Fixture, HIDDEN_CHANGES, KEYED, PLAIN_JSON};

const UNWRAP: (&str, &str) =
    ("ExtractNewRecordState", "delete.tombstone.handling.mode=rewrite add.headers=op");

/// Each table, with its transforms.
const CHAINS: &[(&str, &[(&str, &str)])] = &[
    (
        "inserted",
        &[
            ("InsertField$Value", "topic.field=topic"),
            ("InsertField$Key", "static.field=s static.value=v"),
        ],
    ),
    ("inserted_flat", &[UNWRAP, ("InsertField$Value", "static.field=s static.value=v")]),
    (
        "casts",
        &[
            UNWRAP,
            ("Cast$Value", "spec=id:float64,__deleted:boolean"),
            ("Cast$Key", "spec=id:string"),
        ],
    ),
    (
        "timed",
        &[
            UNWRAP,
            ("Cast$Value", "spec=id:int64"),
            ("TimestampConverter$Value", "field=id target.type=string format=s.S"),
        ],
    ),
    ("flattened", &[("Flatten$Value", "delimiter=_")]),
    ("masked", &[UNWRAP, ("MaskField$Value", "fields=tag replacement=hidden")]),
    (
        "headed",
        &[
            UNWRAP,
            ("HeaderFrom$Value", "fields=body headers=body operation=copy"),
            ("InsertHeader", "header=app value.literal=shop"),
            ("HeaderToValue", "headers=__op,app fields=op,app operation=copy"),
            ("DropHeaders", "headers=__op"),
        ],
    ),
    ("moved", &[UNWRAP, ("HeaderFrom$Value", "fields=tag headers=tag operation=move")]),
    (
        "changed",
        &[
            ("ExtractChangedRecordState", "header.changed.name=c"),
            UNWRAP,
            ("HeaderToValue", "headers=c fields=changed operation=move"),
        ],
    ),
    (
        "copied",
        &[
            ("HeaderFrom$Key", "fields=id headers=id operation=copy"),
            ("HeaderToValue", "headers=id fields=row operation=move"),
        ],
    ),
    ("created", &[("ReadToInsertEvent", "")]),
    ("merged", &[("ToLogicalTopicRouter", "topic.regex=(.*) topic.replacement=$1_all")]),
];

/// Each table's missing, extra and different rows.
fn differences(f: &Fixture) -> Value {
    let report = f.s.connector.verify(&[]);
    let tables = report["tables"].as_array().unwrap().iter();
    let counts = tables.map(|it| {
        (it["table"].as_str().unwrap(), json!([it["missing"], it["extra"], it["different"]]))
    });
    counts.collect()
}

fn with_every_chain(settings: &[&str]) -> (Fixture, Vec<&'static str>) {
    let tables = Vec::from_iter(CHAINS.iter().map(|(table, _)| *table));
    let steps =
        CHAINS.iter().flat_map(|(table, chain)| chain.iter().map(move |step| (table, step)));
    let f = steps
        .fold(Fixture::new(settings), |f, (table, (class, it))| f.with_transform(table, class, it));
    (f.with_tables(KEYED, &tables), tables)
}

fn finds_and_repairs_through_each_transform(settings: &[&str]) {
    let (mut f, tables) = with_every_chain(settings);
    let of_each = |f: &Fixture, count: u8| {
        Value::from_iter(tables.iter().map(|it| (f.s.qualified(it), json!([count, count, count]))))
    };
    let sorted = |mut all: Value| {
        all.sort_all_objects();
        all.to_string()
    };
    f.s.connector.catch_up();
    f.run_on(
        &tables,
        &["UPDATE $t SET body = NULL WHERE id = 1; UPDATE $t SET id = 40 WHERE id = 4"],
    );
    f.s.connector.catch_up();
    assert_eq!(sorted(differences(&f)), sorted(of_each(&f, 0)));

    f.run_on(&tables, &[HIDDEN_CHANGES]);
    assert_eq!(sorted(differences(&f)), sorted(of_each(&f, 1)));
    for counts in ["1 missing, 1 different and 1 extra", "0 missing, 0 different and 0 extra"] {
        f.request("resync", &tables);
        let run = f.s.connector.catch_up();
        for table in &tables {
            assert!(
                run.logs(&[&format!("resynced {}:", f.s.qualified(table)), counts]),
                "{table}: {run}"
            );
        }
        assert_eq!(sorted(differences(&f)), sorted(of_each(&f, 0)));
    }
}

#[test]
fn a_cascade_is_published_through_each_transform() {
    let (mut f, tables) = with_every_chain(&[]);
    f.s.sql("CREATE TABLE parent (name VARCHAR(80) PRIMARY KEY); INSERT INTO parent VALUES ('first'), ('second')");
    f.run_on(
        &tables,
        &["UPDATE $t SET body = 'second' WHERE id > 2;
           ALTER TABLE $t ADD FOREIGN KEY (body) REFERENCES parent (name) ON DELETE CASCADE ON UPDATE CASCADE"],
    );
    f.s.connector.catch_up();
    f.s.sql("DELETE FROM parent WHERE name = 'first'; UPDATE parent SET name = 'third'");
    f.s.connector.catch_up();
    let report = f.s.connector.verify(&[]);
    assert_eq!(report["equal"], true, "{report}");
    f.assert_flagged(&[]);
}

#[test]
fn as_avro() {
    finds_and_repairs_through_each_transform(&[]);
}

#[test]
fn as_apicurios_avro() {
    finds_and_repairs_through_each_transform(&[
        DEBEZIUM,
        "$apicurio\ntopic.creation.default.partitions=3",
    ]);
}

#[test]
fn a_flattened_envelope_is_compared_as_text_and_under_scrubbed_names() {
    for converter in ["value.converter=StringConverter", "value.converter.scrub.invalid.names=true"]
    {
        let f = Fixture::new(&[converter, "tombstones.on.delete=false"]).with_transform(
            "t",
            "Flatten$Value",
            "",
        );
        let mut f = f.with_tables(KEYED, &["t"]);
        f.s.connector.catch_up();
        f.s.sql("UPDATE t SET body = 'second' WHERE id = 1; DELETE FROM t WHERE id = 4");
        f.s.connector.catch_up();
        assert_eq!(differences(&f)[f.s.qualified("t")], json!([0, 0, 0]), "{converter}");
        f.run_on(&["t"], &[HIDDEN_CHANGES]);
        assert_eq!(differences(&f)[f.s.qualified("t")], json!([1, 1, 1]), "{converter}");
    }
}

#[test]
#[ignore = "takes as long as each of the two above"]
fn as_json() {
    finds_and_repairs_through_each_transform(&[PLAIN_JSON]);
}

#[test]
fn a_topic_with_no_last_record_of_a_key_is_refused_with_the_reason() {
    let mut f = Fixture::new(&["topic.creation.default.partitions=2"])
        .with_transform("daily", "TimestampRouter", "")
        .with_transform(
            "spread",
            "PartitionRouting",
            "partition.payload.fields=change.body partition.topic.num=2",
        )
        .with_transform("merged", "MaskField$Key", "fields=id")
        .with_tables(KEYED, &["daily", "spread", "merged"]);
    f.s.connector.catch_up();
    for (table, reason) in
        [("daily", "choose their topics"), ("spread", "PartitionRouting"), ("merged", "key")]
    {
        for command in ["verify", "resync"] {
            f.s.connector.cli(command, &[&f.s.qualified(table)]).is_refused(&[reason]);
        }
        f.run_on(&[table], &["DELETE FROM $t WHERE id = 1"]);
    }
    f.s.connector.catch_up();
}
