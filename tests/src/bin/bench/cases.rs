//! The comparisons of rates, and the goal of each.

use rowcast_tests::workload::{
    BLOBS, BULK, DOCUMENTS, SINGLE, SNAPSHOT, TABLES, UPDATES, WIDE, Workload,
};

use crate::setup::{Records, Server, Setup, TunedFor};

#[derive(Clone, Copy)]
pub struct Case {
    pub workload: Workload,
    pub setup: Setup,
    /// The multiples of Debezium's rows a second, and of its rows a CPU second, that rowcast must
    /// reach.
    pub goals: [f64; 2],
    /// For a case with a far server: the same case with a near one, and the share of its rate that
    /// rowcast must keep.
    pub near: Option<(&'static str, f64)>,
}

const fn case(workload: Workload, goals: [f64; 2]) -> Case {
    Case { workload, setup: Setup::USUAL, goals, near: None }
}

const LARGE_ROWS: Setup = Setup { tuned_for: TunedFor::LargeRows, ..Setup::USUAL };

pub const NEAR_KAFKA: Case = case(BULK, [15.0, 25.0]);

pub const FAR_KAFKA: Case = Case {
    workload: Workload {
        name: "far-kafka",
        description: "Kafka 20 ms away",
        rows: 600_000,
        ..BULK
    },
    setup: Setup::USUAL.with_far(Server::Kafka, 20),
    goals: [1.0, 5.0],
    near: Some((BULK.name, 0.5)),
};

pub const CASES: &[Case] = &[
    NEAR_KAFKA,
    case(SINGLE, [15.0, 25.0]),
    Case {
        workload: Workload {
            name: "debezium-class",
            description: "Debezium's JSON and headers",
            rows: 1_000_000,
            ..BULK
        },
        setup: Setup { records: Records::Debeziums, ..Setup::USUAL },
        goals: [8.0, 12.0],
        near: None,
    },
    case(SNAPSHOT, [8.0, 15.0]),
    case(UPDATES, [1.0, 5.0]),
    case(WIDE, [8.0, 5.0]),
    Case { setup: LARGE_ROWS, ..case(BLOBS, [2.5, 1.0]) },
    Case { setup: LARGE_ROWS, ..case(DOCUMENTS, [1.0, 5.0]) },
    case(TABLES, [1.0, 5.0]),
    FAR_KAFKA,
    Case {
        workload: Workload {
            name: "far-snapshot",
            description: "snapshot, Kafka 20 ms away",
            rows: 400_000,
            ..SNAPSHOT
        },
        near: None,
        ..FAR_KAFKA
    },
    Case {
        workload: Workload {
            name: "far-mysql",
            description: "snapshot, MySQL 5 ms away",
            ..SNAPSHOT
        },
        setup: Setup::USUAL.with_far(Server::Mysql, 5),
        goals: [1.0, 5.0],
        near: Some((SNAPSHOT.name, 0.8)),
    },
];
