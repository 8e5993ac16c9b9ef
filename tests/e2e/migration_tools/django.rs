//! A Django project's migrations: those of its bundled apps, and those of a small app of its own.

use std::path::Path;
use std::process::Command;

use rowcast_tests::install;
use rowcast_tests::process::run;

use crate::scenario::Scenario;

#[test]
#[ignore = "installs Django"]
fn topics_follow_a_django_project_through_its_migrations() {
    let site = Path::new(env!("CARGO_MANIFEST_DIR")).join("python/django_site");
    let python = install::python(&site.join("requirements.txt")).unwrap();
    let mut s = Scenario::new().with_snapshot().started("");
    // This connector meets every migration at once, when the tables already have their last form.
    let late = s.started_duplicate(&[]);
    let running = s.connector.stream();

    let port = s.connector.servers.mysql.port.to_string();
    let applied =
        run(Command::new(python).arg("-B").arg(site.join("migrate.py")).args([&port, &s.db]))
            .unwrap();
    for migration in ["contenttypes.0002", "auth.0012", "admin.0003", "shop.0004"] {
        assert!(applied.contains(migration), "{applied}");
    }
    running.stop_with("TERM").succeeds();

    assert_ne!(s.session.value("SELECT COUNT(*) FROM shop_order"), "0");
    for connector in [s.connector.clone(), late] {
        s.connector = connector;
        s.assert_repaired();
        assert_eq!(s.connector.flagged_tables(), [""; 0]);
    }
}
