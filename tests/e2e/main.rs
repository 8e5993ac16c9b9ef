//! End-to-end tests: the `rowcast` binary between a real MySQL, Kafka and schema registry.
//!
//! Tests run in parallel on shared servers, each with a database and a connector of its own. A test
//! that would disturb the others starts its own MySQL.
//!
//! Every run is made at `--log-level trace` and searched for the secret, which is in the password
//! and in the rows and SQL behind each halt. So each test is also a test that no value is logged.

mod brokers;
mod cascades;
mod cases;
mod changed_settings;
mod charsets;
mod check;
mod cli;
mod configuration;
mod connection;
mod damaged_stream;
mod debezium;
mod delivery;
mod external_tools;
mod failover;
mod filters;
mod fixes;
mod foresight;
mod generated_alters;
mod generator;
mod halts;
mod harness;
mod held_tables;
mod hiding;
mod init;
mod inspect;
mod json;
mod kept_forms;
mod keys;
mod lasting_faults;
mod left_out;
mod load;
mod many_tables;
mod memory;
mod migrate;
mod migration_tools;
mod modes;
mod monitoring;
mod offsets;
mod operating;
mod other_servers;
mod positions;
mod prerequisites;
mod progress;
mod records;
mod registry_proxy;
mod resync;
mod resync_flags;
mod scenario;
mod schema_changes;
mod security;
mod seed;
mod slow_registry;
mod snapshot;
mod stalls;
mod statement_format;
mod steering;
mod stock;
mod tail;
mod topics;
mod transactions;
mod upgrades;
mod verify;
mod workers;
