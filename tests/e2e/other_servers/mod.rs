//! MariaDB and MySQL 5.7, whatever `MYSQL_VERSION` says. Each gets a short set of the tests that
//! `make test-all` runs on it in full, and the tests of what only it has.

mod mariadb;
mod mariadb_failover;
mod mysql_5_7;

use rowcast_tests::servers::{Mysql, Servers, Version};

use crate::cases::stream_case;
use crate::generator::{ReadBy, compare_on};
use crate::load::{self, ROWS};
use crate::scenario::{KEYED, Scenario};
use crate::seed;
use crate::snapshot::slowed;
use crate::stock::ddl;

/// A server as it is installed, but that it logs rows.
fn stock(version: Version, flags: &[&str]) -> Servers {
    Servers::shared().with_mysql(Mysql::stock(version, flags).unwrap())
}

fn values_are_exact(version: Version, read_by: ReadBy) {
    compare_on(|| Scenario::on(&stock(version, &[])), 1, read_by);
}

fn cases_hold(version: Version, names: &[&str]) {
    let servers = stock(version, &[]);
    names.iter().for_each(|name| stream_case(Scenario::on(&servers), name));
}

fn a_snapshot_under_load_survives_kills(version: Version) {
    let s = Scenario::on(&stock(version, &[])).with_snapshot().with_table("t", KEYED, ROWS);
    load::during(&s, &[load::change_rows], &mut seed::rng(), |rng| {
        load::kill_at_random_moments(&slowed(&s.connector, 1000), 3, rng);
    });
    s.assert_exact();
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn mariadb_10_11_streams_exact_values() {
    values_are_exact(Version::MARIADB_10_11, ReadBy::Stream);
}

#[test]
fn mysql_5_7_streams_exact_values() {
    values_are_exact(Version::MYSQL_5_7, ReadBy::Stream);
}

#[test]
fn a_snapshot_of_mariadb_11_8_has_exact_values() {
    values_are_exact(Version::MARIADB_11_8, ReadBy::Snapshot);
}

#[test]
fn cases_hold_on_mariadb_10_11() {
    let names = [
        "mariadb_ddl_moves_rows",
        "mariadb_old_temporals",
        "mariadb_undone_rows",
        "foreign_key_cascades",
    ];
    cases_hold(Version::MARIADB_10_11, &names);
}

#[test]
fn cases_hold_on_mariadb_11_8() {
    let names = [
        "mariadb_compressed_events",
        "mariadb_ddl_syntax",
        "mariadb_hash_keys",
        "mariadb_two_phase_alter",
    ];
    cases_hold(Version::MARIADB_11_8, &names);
}

#[test]
fn cases_hold_on_mysql_5_7() {
    cases_hold(Version::MYSQL_5_7, &["json_scalars_and_keys", "truncate_and_recreate"]);
}

#[test]
fn definitions_follow_mariadb_and_mysql_5_7_through_any_ddl() {
    for version in [Version::MARIADB_10_11, Version::MYSQL_5_7] {
        ddl::play(version, 400);
    }
}

#[test]
fn a_snapshot_of_mariadb_under_load_survives_kills() {
    a_snapshot_under_load_survives_kills(Version::MARIADB_11_8);
}

#[test]
fn a_snapshot_of_mysql_5_7_under_load_survives_kills() {
    a_snapshot_under_load_survives_kills(Version::MYSQL_5_7);
}
