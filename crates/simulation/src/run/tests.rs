//! Scenarios for orderings that few seeds reach by chance. Each fixes the schedule and some
//! settings, and leaves the rest to its seeds.

use std::time::Duration;

use super::{Options, run_scenario};
use crate::coverage::Case;
use crate::random::Random;
use crate::scenario::{Event, Scenario, Signal};
use crate::workload::Action;

const SEEDS: u64 = 60;

/// `schedule` has each event after its time in milliseconds. Half of the seeds must reach `case`.
fn check(schedule: &[(u64, Event)], case: Case, adjust: impl Fn(&mut Scenario)) {
    let mut reached = 0;
    for seed in 0..SEEDS {
        let mut random = Random::new(seed);
        let mut scenario = Scenario::draw(random.fork());
        let timed = |&(millis, event): &(u64, Event)| (Duration::from_millis(millis), event);
        (scenario.schedule, scenario.crashes) = (schedule.iter().map(timed).collect(), 0);
        adjust(&mut scenario);
        let report = run_scenario(scenario, random, Options { flaw: None, traces: true });
        if let Some(violation) = report.violation {
            panic!("{}\nseed {seed}: {violation}", report.trace);
        }
        reached += u64::from(report.coverage.contains(&case));
    }
    assert!(reached >= SEEDS / 2, "only {reached} seeds reach {case:?}");
}

#[test]
fn an_xa_commit_from_before_the_start_flags_a_table_whose_snapshot_may_miss_its_rows() {
    let stop = Signal::Debezium("stop-snapshot");
    for signal in [Signal::FilteredSnapshot, Signal::Debezium("execute-snapshot")] {
        let schedule = [
            (0, Event::Act(Action::XaPrepare)),
            (500, Event::Supervise),
            (1000, Event::Signal(signal)),
            (1000, Event::Signal(Signal::Debezium("pause-snapshot"))),
            (1500, Event::Act(Action::XaEnd)),
            (2000, Event::Signal(stop)),
            (2500, Event::CalmDown),
        ];
        check(&schedule, Case::XaBeforeFirstStart, |scenario| {
            scenario.properties.push("snapshot.mode=no_data\nsignal.enabled.channels=kafka".into());
            (scenario.expected.declines_rows, scenario.may_list_xa) = (true, true);
        });
    }
}

#[test]
fn a_process_that_is_overtaken_while_it_is_frozen_ends_as_fenced() {
    for frozen_at in [15, 60] {
        let schedule = [
            (0, Event::Supervise),
            (frozen_at, Event::Freeze(Duration::from_secs(1))),
            (100, Event::StartRival),
            (500, Event::Act(Action::Write)),
            (1500, Event::CalmDown),
        ];
        check(&schedule, Case::Fenced, |_| {});
    }
}

#[test]
fn tables_that_are_migrated_without_a_pause_end_up_equal_to_their_topics() {
    let actions = [Action::Ddl, Action::Write].into_iter().cycle().map(Event::Act);
    let mut schedule = Vec::from_iter((300..2700).step_by(30).zip(actions));
    schedule.extend([(0, Event::Supervise), (2700, Event::CalmDown)]);
    check(&schedule, Case::Truncated, |scenario| scenario.crashes = 2);
}
