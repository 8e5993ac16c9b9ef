//! A snapshot shows bars on a terminal, and a line now and then elsewhere.

use rowcast_tests::connector::Connector;
use rowcast_tests::run::lines_with;

use crate::scenario::{KEYED, Scenario};
use crate::snapshot::slowed;

/// A slowed connector at the default log level, as a user would run it.
fn at_pace(s: &Scenario, rows_per_second: usize) -> Connector {
    let mut connector = slowed(&s.connector, rows_per_second);
    connector.log_level = "info";
    connector
}

#[test]
fn a_log_gets_plain_lines() {
    let s = Scenario::new().with_snapshot().with_table("t", KEYED, 10_000);
    let table = s.qualified("t");
    let mut running = at_pace(&s, 50).stream();
    running.until_it_logs(&[&format!("copying {table}")]);
    running.until("a line of progress", |process| {
        let log = process.stderr();
        lines_with(&log, &[&table]).len() > 1 && !lines_with(&log, &[&table, "rows"]).is_empty()
    });
    let stopped = running.stop_with("TERM").succeeds();
    assert!(!stopped.logs(&[&format!("copied {table}")]), "{stopped}");
    assert!(!stopped.stderr.contains(['\x1b', '\r']), "a log has a terminal's codes");

    let finished = at_pace(&s, 0).catch_up();
    assert!(finished.logs(&[&format!("copied {table}")]), "{finished}");
}

/// The terminal comes from util-linux's `script`.
#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_a_bar_with_rows_rate_and_time_left() {
    use std::iter;
    use std::process::Command;

    use rowcast_tests::run::Running;

    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 600);
    s.sql("ANALYZE TABLE t");
    let connector = at_pace(&s, 200);
    let rowcast = connector.command("run", &connector.file(), &["--until-caught-up"]);
    let words = iter::once(rowcast.get_program()).chain(rowcast.get_args());
    let quoted: Vec<_> =
        words.map(|word| format!("'{}'", word.to_string_lossy().replace('\'', r"'\''"))).collect();
    let line = format!("stty cols 160 rows 40; exec {}", quoted.join(" "));
    let mut script = Command::new("script");
    script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
    script.env("SHELL", "/bin/sh").env("TERM", "xterm");
    let screen = Running::spawn(&mut script).finish().succeeds().stdout;

    let is_bar = |frame: &&str| {
        [&s.qualified("t"), "rows", "/s", "left"].iter().all(|part| frame.contains(part))
    };
    let frames = screen.split(['\r', '\n']).filter(is_bar).count();
    assert!(frames > 1 && screen.contains("\x1b[2K"), "no bar was redrawn in {screen:?}");
    assert_eq!(s.count("t", "r"), 600);
}
