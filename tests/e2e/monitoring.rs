//! `/health`, `/metrics`, `rowcast status` and logs, and `deploy/`'s queries on a real Prometheus.

use std::fs;
use std::process::Command;

use rowcast_tests::connector::{Connector, workspace};
use rowcast_tests::process::{Process, TempDir};
use rowcast_tests::relay::Relay;
use rowcast_tests::run::Running;
use rowcast_tests::servers::free_port;
use rowcast_tests::{http, install, secret, wait};
use serde_json::Value;

use crate::scenario::{KEYED, Scenario};

fn listening(s: Scenario) -> (Scenario, String) {
    let url = format!("http://127.0.0.1:{}", free_port());
    (s.with(&[("listeners", &url)]), url)
}

fn get(url: &str, path: &str) -> (u16, String) {
    http::send_with("GET", &format!("{url}{path}"), &[], None).unwrap()
}

/// The first sample of the metric that has `label` among its labels.
fn sample(url: &str, name: &str, label: &str) -> Option<f64> {
    let (_, text) = get(url, "/metrics");
    assert_eq!(secret::find_leak(&text), None);
    let line = text
        .lines()
        .find(|line| line.starts_with(&format!("rowcast_{name}{{")) && line.contains(label))?;
    line.rsplit(' ').next()?.parse().ok()
}

fn status(connector: &Connector, arguments: &[&str], code: i32) -> String {
    Running::spawn(Command::new(&connector.binary).arg("status").args(arguments))
        .finish()
        .exits(code)
        .stdout
}

#[test]
fn metrics_and_status_follow_a_connector_through_an_outage_to_a_halt() {
    let s = Scenario::on_own_server(&["--binlog-expire-logs-seconds=7200"])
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
                && shown.contains(&format!("needs_resync: {}.t", s.db)),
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

#[test]
fn the_dashboards_and_the_alerts_queries_work_on_a_real_prometheus() {
    let prometheus =
        install::conda("prometheus-2.34", &["prometheus=2.34"]).unwrap().join("bin/prometheus");
    let s = Scenario::new().with_snapshot().with_table("t", KEYED, 2_000);
    let (mut s, url) = listening(s.with(&[("snapshot.max.rows.per.second", "50")]));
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
