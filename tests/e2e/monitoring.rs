//! `/health`, `/metrics`, `rowcast status` and logs, and `deploy/`'s queries on a real Prometheus.

use std::fs;
use std::process::Command;

use rowcast_tests::connector::{Connector, workspace};
use rowcast_tests::process::{Process, TempDir};
use rowcast_tests::relay::Relay;
use rowcast_tests::run::Running;
use rowcast_tests::servers::free_port;
use rowcast_tests::{http, install, secret, wait};
use serde_json::{Value, json};

use crate::scenario::{KEYED, KEYLESS, Scenario};

pub fn listening(s: Scenario) -> (Scenario, String) {
    let url = format!("http://127.0.0.1:{}", free_port());
    (s.with(&[("listeners", &url)]), url)
}

pub fn get(url: &str, path: &str) -> (u16, String) {
    http::send_with("GET", &format!("{url}{path}"), &[], None).unwrap()
}

/// The first sample of the metric that has `label` among its labels.
pub fn sample(url: &str, name: &str, label: &str) -> Option<f64> {
    let (_, text) = get(url, "/metrics");
    assert_eq!(secret::find_leak(&text), None);
    let line = text
        .lines()
        .find(|line| line.starts_with(&format!("rowcast_{name}{{")) && line.contains(label))?;
    line.rsplit(' ').next()?.parse().ok()
}

pub fn status(connector: &Connector, arguments: &[&str], code: i32) -> String {
    Running::spawn(Command::new(&connector.binary).arg("status").args(arguments))
        .finish()
        .exits(code)
        .stdout
}

#[test]
fn metrics_and_status_follow_a_connector_through_an_outage_to_a_halt() {
    let s = Scenario::on_own_server(&["--binlog-expire-logs-seconds=7200"])
        .with(&[("resync.automatic", "false")])
        .with_snapshot()
        .with_table("t", KEYED, 10);
    let relay = Relay::to(s.connector.servers.mysql.port);
    let (mut s, url) = listening(s.with(&[("database.port", &relay.port().to_string())]));
    let mut running = s.connector.spawn("run", &["--log-format", "json"]);
    running.until_it_logs(&["copied", "10 rows"]);
    s.sql("INSERT INTO t (id) VALUES (11), (12), (13); UPDATE t SET version = 1 WHERE id < 3; DELETE FROM t WHERE id = 3");
    let rows =
        || ["read", "create", "update", "delete"].map(|op| sample(&url, "rows_total", op).unwrap());
    wait::until("the rows", || {
        rows() == [10.0, 3.0, 2.0, 1.0] && sample(&url, "lag_seconds", "") == Some(0.0)
    });
    let mut bytes = 0;
    s.connector.topics().scan(&s.topic("t"), |it| bytes += it.key_len() + it.payload_len());
    let counted: f64 = ["read", "create", "update", "delete"]
        .iter()
        .filter_map(|op| sample(&url, "bytes_total", op))
        .sum();
    assert_eq!(counted, bytes as f64);
    assert!(sample(&url, "commit_seconds_count", "") >= Some(2.0));
    assert_eq!(get(&url, "/health").0, 200);
    let file = s.connector.file();
    for target in [&url, file.to_str().unwrap()] {
        let report: Value =
            serde_json::from_str(&status(&s.connector, &[target, "--json"], 0)).unwrap();
        let report = &report["connectors"][0];
        assert!(
            report["state"] == "running"
                && report["lag_seconds"] == 0.0
                && report["purge_margin_seconds"] == 7200.0,
            "{report}"
        );
    }

    relay.point_to(free_port());
    relay.cut();
    wait::until("the lag to grow", || sample(&url, "lag_seconds", "") > Some(3.0));
    assert!(
        sample(&url, "retries_total", "") >= Some(1.0)
            && sample(&url, "purge_margin_seconds", "") < Some(7197.0)
    );
    assert_eq!((get(&url, "/health").0, sample(&url, "state", "retrying")), (500, Some(1.0)));
    relay.point_to(s.connector.servers.mysql.port);
    wait::until("the lag to go", || sample(&url, "lag_seconds", "") == Some(0.0));

    s.sql("TRUNCATE t; CREATE TABLE u (day DATE); SET sql_mode = ''; BEGIN; INSERT INTO t (id) VALUES (1); INSERT INTO u VALUES (0); COMMIT");
    running.until_it_logs(&["stays up"]);
    assert_eq!(rows(), [10.0, 3.0, 2.0, 1.0], "what is not committed is not counted");
    assert_eq!(
        (get(&url, "/health").0, sample(&url, "halts_total", "invalid_date")),
        (500, Some(1.0))
    );
    for target in [&url, file.to_str().unwrap()] {
        let shown = status(&s.connector, &[target], 3);
        assert!(
            shown.contains("halted: invalid_date")
                && shown.contains(&format!("needs_resync: {}.t", s.db))
                && shown.contains("The flag stays, because resync.automatic is false"),
            "{shown}"
        );
    }
    for line in running.stop_with("TERM").succeeds().stderr.lines() {
        let line: Value = serde_json::from_str(line).expect(line);
        assert!(
            ["timestamp", "level", "message"].iter().all(|name| line[name].is_string()),
            "{line}"
        );
    }
}

/// The report of the one connector that `target`, a URL or a file, tells of.
fn report(connector: &Connector, target: &str) -> Value {
    let printed: Value = serde_json::from_str(&status(connector, &[target, "--json"], 0)).unwrap();
    printed["connectors"][0].clone()
}

#[track_caller]
fn assert_shows(s: &Scenario, target: &str, notes: &[&str]) {
    let shown = status(&s.connector, &[target], 0);
    for note in notes {
        assert!(shown.contains(&note.replace("$db", &s.db)), "{note} is not in {shown}");
    }
}

#[test]
fn metrics_and_status_show_what_waits_for_a_resync_and_what_each_has_repaired() {
    let mut s = Scenario::new().with_snapshot().with_table("slow", KEYED, 2_000);
    for (table, index) in
        [("emptied", KEYED), ("audited", KEYED), ("gone", KEYED), ("log", KEYLESS)]
    {
        s = s.with_table(table, index, 10);
    }
    let archive = s.qualified("log");
    let (mut s, url) =
        listening(s.with(&[("resync.keep.removed.rows", &archive)]).started("ANALYZE TABLE slow"));
    let tables =
        |kinds: [&str; 4]| kinds.map(|it| sample(&url, &format!("{it}_tables"), "").unwrap());

    let mut running = s.connector.with(&[("snapshot.max.rows.per.second", "10")]).stream();
    s.sql("ALTER TABLE slow ADD added INT NOT NULL DEFAULT 7");
    running.until_it_logs(&["resyncing", "slow"]);
    // The row of `log` can be repaired only by a delete, and an archive gets none unasked.
    s.sql(
        "TRUNCATE emptied; DROP TABLE gone; TRUNCATE log; INSERT INTO log (id) VALUES (1);
         ALTER TABLE log ADD added INT NOT NULL DEFAULT 7",
    );
    wait::until("two tables to wait behind a resync that moves", || {
        tables(["flagged", "waiting", "resync", "snapshot"]) == [3.0, 2.0, 1.0, 0.0]
            && sample(&url, "resync_rows", "") > Some(0.0)
            && sample(&url, "resync_reads_total", "table") > Some(0.0)
            && sample(&url, "resync_reads_total", "topic") == Some(2_000.0)
    });
    let busy = &report(&s.connector, &url)["running_resyncs"][0];
    assert!(busy["rows"].as_u64() < busy["expected_rows"].as_u64(), "{busy}");
    let notes = ["3 to go", "resyncing $db.slow (flag: ", "$db.emptied waits for a resync: "];
    assert_shows(&s, &url, &notes);
    running.stop_with("TERM").succeeds();

    s.unlogged(
        "INSERT INTO audited (id) VALUES (11); UPDATE audited SET version = 1 WHERE id <= 2;
         DELETE FROM audited WHERE id IN (3, 4, 5)",
    );
    let running = s.connector.with(&[("resync.interval.ms", "3600000")]).stream();
    let repaired = |cause: &str| {
        ["missing", "different", "extra"].map(|difference| {
            let labels =
                format!(r#""{cause}",connector="{}",difference="{difference}""#, s.connector.name);
            sample(&url, "repaired_rows_total", &labels).unwrap()
        })
    };
    wait::until("the repairs", || {
        repaired("audit") == [1.0, 2.0, 3.0]
            && tables(["flagged", "blocked", "kept_rows", "dropped"]) == [1.0; 4]
            && report(&s.connector, &url)["last_resyncs"][0]["cause"] == "audit"
    });
    assert_eq!(repaired("flag"), [0.0, 2_000.0, 10.0]);
    assert_eq!(sample(&url, "resyncs_total", "flag"), Some(3.0));
    for target in [&url, s.connector.file().to_str().unwrap()] {
        let report = report(&s.connector, target);
        let audit = &report["last_resyncs"][0];
        assert_eq!((&audit["table"], &audit["rows"]), (&json!(s.qualified("audited")), &json!(8)));
        assert_eq!(report["flagged_names"], json!([archive]));
        let notes = [
            "8 rows read, and 1 missing, 2 different and 3 extra rows repaired",
            "The flag stays, because it has no key",
            "Fix: run `rowcast resync`",
            "rows which their tables lack: $db.log\n",
            "left as they are: $db.gone\n",
        ];
        assert_shows(&s, target, &notes);
    }

    s.request_resync("log");
    wait::until("the fix to work", || {
        tables(["flagged", "blocked", "kept_rows", "resync"]) == [0.0; 4]
            && sample(&url, "resyncs_total", "request") == Some(1.0)
    });
    running.stop_with("TERM").succeeds();
    s.assert_repaired();
}

#[test]
fn the_dashboards_and_the_alerts_queries_work_on_a_real_prometheus() {
    let prometheus =
        install::conda("prometheus-2.34", &["prometheus=2.34"]).unwrap().join("bin/prometheus");
    let s = Scenario::new().with_snapshot().with_table("t", KEYED, 2_000);
    let (mut s, url) =
        listening(s.with(&[("snapshot.max.rows.per.second", "50"), ("resync.automatic", "false")]));
    let running = s.connector.stream();
    let (files, deploy, address) =
        (TempDir::new().unwrap(), workspace().join("deploy"), format!("127.0.0.1:{}", free_port()));
    let settings = format!(
        "global: {{scrape_interval: 500ms, evaluation_interval: 500ms}}\nrule_files: ['{}']\n\
         scrape_configs: [{{job_name: rowcast, static_configs: [{{targets: ['{}']}}]}}]",
        deploy.join("prometheus/alerts.yml").display(),
        url.trim_start_matches("http://")
    );
    fs::write(files.join("prometheus.yml"), settings).unwrap();
    let mut server = Process::spawn(
        Command::new(prometheus)
            .arg(format!("--web.listen-address={address}"))
            .current_dir(files.path()),
    )
    .unwrap();
    let api = |path: &str| {
        http::call("GET", &format!("http://{address}/api/v1/{path}"), None)
            .map(|it| it["data"].clone())
    };
    server.wait_until("Prometheus", |_| api("rules").is_ok()).unwrap();
    let finds = |query: &str| {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        api(&format!("query?query={encoded}")).unwrap()["result"].get(0).is_some()
    };

    let dashboard: Value =
        serde_json::from_slice(&fs::read(deploy.join("grafana/dashboard.json")).unwrap()).unwrap();
    let targets = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|panel| panel["targets"].as_array())
        .flatten();
    let filled = |target: &Value| {
        target["expr"]
            .as_str()
            .unwrap()
            .replace("$connector", &s.connector.name)
            .replace("$__rate_interval", "1m")
    };
    let mut empty: Vec<_> = targets.map(filled).collect();
    assert!(empty.len() > 10);
    wait::until("a snapshot's progress", || {
        finds("0 < rowcast_snapshot_rows < rowcast_snapshot_expected_rows")
    });
    empty.retain(|query| !finds(query));
    s.sql("TRUNCATE t; CREATE TABLE u (day DATE); SET sql_mode = ''; INSERT INTO u VALUES (0)");
    let found = wait::poll("every panel", wait::TIMEOUT, || {
        empty.retain(|query| !finds(query));
        Ok(empty.is_empty().then_some(()))
    });
    assert!(found.is_ok(), "these give nothing: {empty:#?}");
    wait::until("two alerts", || {
        finds("ALERTS{alertname='RowcastHalted', alertstate='firing'}")
            && finds("ALERTS{alertname='RowcastNeedsResync'}")
    });
    let groups = api("rules").unwrap();
    let mut rules = groups["groups"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|group| group["rules"].as_array().unwrap());
    assert!(rules.all(|rule| rule["health"] == "ok"), "{groups}");
    running.stop_with("TERM").succeeds();
}
