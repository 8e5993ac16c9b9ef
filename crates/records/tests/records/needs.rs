//! A call that lacks an answer changes nothing, and succeeds once its needs are answered.

use std::sync::Arc;

use rowcast_casting::{ColumnMeta, Value};
use rowcast_records::buffer::RecordBuffer;
use rowcast_records::decode::{Digests, DryRun, Readable, StaleKey, Verdict, Writers};
use rowcast_records::encode::{
    EncodeContext, EventOrder, MetadataEncoder, MetadataEvent, SourceInfo,
};
use rowcast_records::error::RecordError;
use rowcast_records::format::{Converter, Format, Release, Side};
use rowcast_records::need::{Need, RegistryAnswer};
use rowcast_records::schema::{KeyHint, MetadataKind};
use rowcast_records::topic::TopicIndex;
use rowcast_records::transform::{Action, Deletes, Transform, Unwrap};
use serde_json::json;

use crate::fixture::{Caller, INT, TEXT, TestRow, format, plan, plan_with};

const ROW: TestRow = TestRow(1, Value::Int(7));

fn need<T>(result: Result<T, RecordError>) -> Need {
    let Err(RecordError::Needs(need)) = result else { panic!("the call raised no need") };
    *need
}

#[test]
fn needs_and_digests_can_be_sent_to_another_thread() {
    fn is_send<T: Send + 'static>() {}
    is_send::<RecordError>();
    is_send::<Digests>();
}

#[test]
fn a_need_leaves_the_buffer_and_the_order_as_they_were() {
    let (plan, mut caller) = (plan(INT), Caller::default());
    let (mut buffer, source) = (RecordBuffer::default(), SourceInfo::default());
    buffer.push(TopicIndex(0), b"earlier", None);
    let (size, start) = (buffer.size(), EventOrder { total: 5, table: 2 });
    let mut order = start;
    // A change of the key gives three records, and each kind asks for its topic.
    let rows = [Some(&ROW), Some(&TestRow(2, Value::Int(7)))];
    let result = caller.complete(|| {
        assert_eq!((buffer.size(), order), (size, start));
        let mut context = EncodeContext { buffer: &mut buffer, source: &source };
        plan.write_change(&mut context, 0, &mut order, rows)
    });
    result.unwrap();
    assert_eq!((buffer.mark(), order), (4, EventOrder { total: 7, table: 4 }));
    assert_eq!(caller.take_log().iter().filter(|line| *line == "topic p.d.t").count(), 3);
}

#[test]
fn a_prepared_plan_writes_new_rows_with_no_need() {
    let (plan, mut caller) = (plan(INT), Caller::default());
    caller.complete(|| plan.prepare()).unwrap();
    caller.take_log();
    let buffer = caller.records(|context| {
        plan.write_change(context, 0, &mut EventOrder::default(), [None, Some(&ROW)])
    });
    assert!(caller.take_log().is_empty());
    assert_eq!(buffer.since(0).unwrap().next().unwrap().key.unwrap(), [0, 0, 0, 0, 1, 2]);
}

#[test]
fn a_need_that_is_dropped_is_raised_again() {
    let (plan, mut caller) = (plan(INT), Caller::default());
    while plan.prepare().is_err() {
        let (first, second) = (need(plan.prepare()), need(plan.prepare()));
        assert_eq!(format!("{first:?}"), format!("{second:?}"));
        caller.answer(first);
    }
    assert_eq!(caller.take_log().len(), 5);
}

#[test]
fn the_answer_to_another_request_is_an_internal_error() {
    let plan = plan(INT);
    let Need::Registry(need) = need(plan.schema(Side::Key)) else { panic!("no topic is needed") };
    need.answer(RegistryAnswer::Confirmed(true));
    assert!(matches!(plan.schema(Side::Key), Err(RecordError::Internal(_))));
}

#[test]
fn each_routing_value_asks_for_its_topic_once() {
    let unwrap = Unwrap {
        deletes: Deletes::Drop,
        keeps_tombstones: false,
        fields: Default::default(),
        headers: Default::default(),
        route_by: Some("c".into()),
    };
    let transforms =
        vec![Transform { name: "u".into(), predicate: None, action: Action::Unwrap(unwrap) }];
    let format =
        Format { transforms, key: Converter::String, value: Converter::String, ..format() };
    let (plan, mut caller) = (plan_with(TEXT, format, KeyHint::default()), Caller::default());
    for topic in ["a", "b", "a", "b"] {
        let row = TestRow(1, Value::Text(topic));
        assert_eq!(caller.records(|context| plan.write_snapshot_row(context, &row)).mark(), 1);
    }
    assert_eq!(caller.take_log(), ["topic a", "topic b"]);
}

#[test]
fn every_kind_of_metadata_record_is_written_in_every_release() {
    let kinds = [
        MetadataKind::Heartbeat,
        MetadataKind::Begin,
        MetadataKind::End,
        MetadataKind::SchemaChange,
    ];
    for release in [Release(1, 9), Release(2, 6), Release::LATEST] {
        let metadata_topics = kinds.map(|kind| (kind, format!("{kind:?}"))).into();
        let encoder =
            MetadataEncoder::new(&Arc::new(Format { metadata_topics, release, ..format() }))
                .unwrap();
        for kind in kinds {
            let mut caller = Caller::default();
            let buffer =
                caller.records(|context| encoder.write(kind, context, &MetadataEvent::default()));
            assert_eq!((buffer.mark(), caller.take_log().len()), (1, 5), "{kind:?}");
        }
    }
}

#[test]
fn a_dry_run_only_reads_the_registry() {
    let (plan, mut caller, mut dry_run) = (plan(INT), Caller::default(), DryRun::default());
    caller.complete(|| dry_run.run(|context| plan.write_snapshot_row(context, &ROW))).unwrap();
    assert_eq!(caller.take_log(), ["versions p.d.t-key", "versions p.d.t-value"]);
    let (topic, record) = dry_run.records().unwrap().next().unwrap();
    assert_eq!((topic, record.key.unwrap()), ("p.d.t", &[0, 0, 0, 0, 0, 2][..]));
}

#[test]
fn each_reader_asks_for_a_schema_once() {
    let (old, mut caller) = (plan(INT), Caller::default());
    let buffer = caller.records(|context| old.write_snapshot_row(context, &ROW));
    let value = buffer.since(0).unwrap().next().unwrap().value.unwrap();
    let (format, wider) = (format(), plan(ColumnMeta::Integer { bytes: 8 }));
    let mut readable = Readable::new(&format);
    let mut digests = caller.complete(|| Digests::new(&wider, Writers::TableAlone, false)).unwrap();
    let mut digester = digests.of_rows(plan(INT));
    let digest = caller.complete(|| Ok(digester.row(&ROW)?.map(|(_, digest)| digest))).unwrap();
    assert!(digest.is_some());
    caller.take_log();
    for _ in 0..2 {
        let shown = caller.complete(|| readable.json(Side::Value, Some(value))).unwrap();
        assert_eq!(shown["after"], json!({"id": 1, "c": 7}));
        assert_eq!(caller.complete(|| digests.entry(value)).unwrap().after, digest);
        let verdict = caller.complete(|| wider.compare(Side::Value, value)).unwrap();
        assert!(matches!(verdict, Verdict::Differs(_)));
    }
    assert_eq!(caller.take_log(), ["schema 2"; 3]);
}

#[test]
fn the_delete_of_a_stale_key_repeats_its_last_row_after_a_need() {
    let (first, mut caller) = (plan(INT), Caller::default());
    let buffer = caller.records(|context| first.write_snapshot_row(context, &ROW));
    let record = buffer.since(0).unwrap().next().unwrap();
    let mut digests = Digests::new(&first, Writers::TableAlone, false).unwrap();
    let last = caller.complete(|| digests.entry(record.value.unwrap())).unwrap().last;
    let last = last.map(|(preamble, row)| (preamble.into(), row.into()));
    let stale = StaleKey { key: Some(record.key.unwrap().into()), last };

    let (fresh, format) = (plan(INT), format());
    let deleted = caller.records(|context| fresh.write_stale_key(context, &stale));
    let mut readable = Readable::new(&format);
    let values = deleted.since(0).unwrap().map(|record| {
        assert_eq!(record.key, Some(&stale.key.as_ref().unwrap()[..]));
        caller.complete(|| readable.json(Side::Value, record.value)).unwrap()["before"].clone()
    });
    assert_eq!(Vec::from_iter(values), [json!({"id": 1, "c": 7}), json!(null)]);
}

#[test]
fn the_needs_of_a_stale_key_end_when_no_schema_can_be_chosen() {
    let (old, mut caller) = (plan(ColumnMeta::DateTime { digits: 0 }), Caller::default());
    caller.complete(|| old.prepare()).unwrap();
    let new = plan(ColumnMeta::DateTime { digits: 6 });
    let stale = StaleKey { key: Some(vec![1]), last: Some((vec![2], vec![3])) };
    let (mut buffer, source) = (RecordBuffer::default(), SourceInfo::default());
    let mut context = EncodeContext { buffer: &mut buffer, source: &source };
    let result = caller.complete(|| new.write_stale_key(&mut context, &stale));
    assert!(matches!(result, Err(RecordError::Unfit(_))) && buffer.is_empty());
}
