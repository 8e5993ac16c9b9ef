//! What a change of leader or coordinator can do to a read and to a commit.

use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rowcast_tests::relay::{Api, Fields, KafkaProxy, Request};

use super::{TABLE, behind, offsets_topic};
use crate::scenario::Scenario;

/// A leader of one topic whose high watermark has yet to catch up.
#[derive(Default)]
struct Lag {
    end: AtomicI64,
    /// How many more fetches the leader answers with no records.
    empty_fetches: AtomicUsize,
    /// How many more requests for the topic's end the leader answers with the outdated `end`.
    wrong_ends: AtomicUsize,
}

impl Lag {
    /// Answers version 4 of a Fetch request, for one partition.
    fn fetch(&self, request: &Request<'_>) -> Option<Vec<u8>> {
        let (reply, end) = (request.pass()?, self.end.load(SeqCst));
        let mut fields = Fields(&reply[12..]);
        fields.text();
        fields.take(10);
        let head = &reply[4..reply.len() - fields.0.len()];
        fields.take(16);
        let aborted_start = reply.len() - fields.0.len();
        let aborted = fields.number(4).max(0);
        fields.take(aborted as usize * 16);
        let aborted = &reply[aborted_start..reply.len() - fields.0.len()];
        fields.take(4);
        let (batches, mut kept) = (fields.0, 0);
        while fields.0.len() >= 12 && fields.number(8) < end {
            let length = fields.number(4) as usize;
            kept += 12 + fields.take(length).len();
        }
        if kept == 0 {
            count_down(&self.empty_fetches);
        }
        let (end, length) = (end.to_be_bytes(), (kept as i32).to_be_bytes());
        request.answer(&[head, &end, &end, aborted, &length, &batches[..kept]])
    }

    /// Answers version 2 of a ListOffsets request, for one partition. The time -1 asks for the end.
    fn list_offsets(&self, request: &Request<'_>) -> Option<Vec<u8>> {
        let (mut reply, is_uncommitted) = (request.pass()?, request.body().take(5)[4] == 0);
        if is_uncommitted && request.bytes.ends_with(&[0xff; 8]) && count_down(&self.wrong_ends) {
            reply.truncate(reply.len() - 8);
            reply.extend(self.end.load(SeqCst).to_be_bytes());
        }
        Some(reply)
    }
}

fn count_down(count: &AtomicUsize) -> bool {
    count.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok()
}

/// Makes the leader of `topic` lag at the topic's present end. The counts in `Lag` say for how
/// long.
fn lagging(s: &Scenario, topic: String) -> (KafkaProxy, Arc<Lag>) {
    let lag = Arc::<Lag>::default();
    lag.end.store(s.connector.topics().high_watermark(&topic, 0), SeqCst);
    let (shared, versions) = (lag.clone(), [(Api::Fetch, 4), (Api::ListOffsets, 2)]);
    let proxy = KafkaProxy::start(&s.connector.servers.kafka, &versions, move |request| {
        let is_for_topic = request.holds(&topic);
        if is_for_topic && request.is(Api::Fetch) && shared.empty_fetches.load(SeqCst) > 0 {
            shared.fetch(request)
        } else if is_for_topic && request.is(Api::ListOffsets) {
            shared.list_offsets(request)
        } else {
            request.pass()
        }
    });
    (proxy, lag)
}

#[test]
fn a_leader_that_is_behind_never_gives_an_older_checkpoint() {
    let mut s = Scenario::new().started(TABLE);
    let (proxy, lag) = lagging(&s, offsets_topic(&s));
    let connector = behind(&s, &proxy);
    s.sql("INSERT INTO t (id) VALUES (1)");
    s.connector.catch_up();

    lag.empty_fetches.store(3, SeqCst);
    assert_eq!(connector.checkpoint(), s.connector.checkpoint());
    assert_eq!(lag.empty_fetches.load(SeqCst), 0);

    for (id, fault, count) in [(2, &lag.empty_fetches, 3), (3, &lag.wrong_ends, 1000)] {
        s.sql(&format!("INSERT INTO t (id) VALUES ({id})"));
        fault.store(count, SeqCst);
        connector.catch_up();
        assert!(fault.load(SeqCst) < count, "the fault never fell");
        assert_eq!(s.ids("t"), Vec::from_iter(1..=id));
    }
}

#[test]
fn a_leader_that_is_behind_does_not_make_old_signals_new() {
    let s = Scenario::new().started(&format!("{TABLE}; INSERT INTO t (id) VALUES (1)"));
    let snapshot = || {
        s.connector.cli("snapshot", &[&s.qualified("t")]).succeeds();
        s.connector.catch_up();
    };
    snapshot();
    let (proxy, lag) = lagging(&s, offsets_topic(&s).replace("offsets", "signals"));
    snapshot();
    lag.wrong_ends.store(1000, SeqCst);
    behind(&s, &proxy).catch_up();
    assert!(lag.wrong_ends.load(SeqCst) < 1000, "the fault never fell");
    assert_eq!(s.ids("t"), [1, 1]);
}

/// KAFKA-17754. The first request of a commit is held back, and the client sends another. The held
/// one arrives within the next transaction, which it would commit without its checkpoint.
#[test]
fn a_commit_that_arrives_late_is_refused() {
    const COORDINATOR_LOAD_IN_PROGRESS: i16 = 14;
    const FENCED: [i64; 2] = [47, 90];
    #[derive(Default)]
    struct Late {
        has_rows: bool,
        held: Option<Vec<u8>>,
        has_committed: bool,
        verdict: Option<i64>,
    }
    // A proxy that has lost its connection to the broker may answer with an error, and keep the
    // client's connection open.
    for error in [None, Some(COORDINATOR_LOAD_IN_PROGRESS)] {
        let mut s = Scenario::new().started(TABLE);
        let (topic, late) = (s.topic("t"), Arc::<Mutex<Late>>::default());
        let (state, kafka) = (late.clone(), s.connector.servers.kafka.clone());
        let proxy = KafkaProxy::start(&s.connector.servers.kafka, &[], move |request| {
            let is_rows = request.is(Api::Produce) && request.holds(&topic);
            if !is_rows && !request.is(Api::EndTxn) {
                return request.pass();
            }
            let mut late = state.lock().unwrap();
            if !is_rows && late.has_rows && late.held.is_none() {
                late.held = Some(request.bytes.clone());
                return request.answer(&[&[0; 4], &error?.to_be_bytes()]);
            }
            let reply = request.pass();
            if is_rows && late.has_committed && late.verdict.is_none() {
                let reply = KafkaProxy::deliver(&kafka, late.held.as_ref().unwrap());
                late.verdict = Some(Fields(&reply[8..]).number(2));
            }
            late.has_rows |= is_rows;
            late.has_committed |= !is_rows && late.held.is_some();
            reply
        });
        let mut running = behind(&s, &proxy).stream();
        for id in 1..=2 {
            s.sql(&format!("INSERT INTO t (id) VALUES ({id})"));
            running.until("the row", |_| s.ids("t").contains(&id));
        }
        running.stop_with("TERM").succeeds();
        let verdict = late.lock().unwrap().verdict.expect("a late commit");
        assert!(FENCED.contains(&verdict), "after {error:?}, the broker answered {verdict}");
        s.assert_exact();
        assert_eq!(s.ids("t"), [1, 2]);
    }
}
