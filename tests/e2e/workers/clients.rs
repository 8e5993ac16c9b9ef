//! What the common clients of Connect's API rely on, each as the requests that the client sends.

use rowcast_tests::{http, secret};
use serde_json::{Value, json};

use super::worker;
use crate::scenario::Scenario;

#[test]
fn the_same_settings_again_restart_nothing_and_retry_no_halt() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, day DATE)");
    let (worker, name) = (worker(&s, ""), s.connector.name.clone());
    worker.create(&s.connector);
    s.sql(&format!("SET sql_mode = ''; INSERT INTO t VALUES (1, '{}')", secret::INVALID_DATE));
    worker.await_state(&name, "FAILED");
    let route = format!("/connectors/{name}/config");
    let (given, shown) = (json!(s.connector.settings), worker.get(&route));
    // AKHQ fails on a connector with no class, and kafka-ui has a mask of its own.
    assert_eq!(
        (&given["connector.class"], &shown["connector.class"]),
        (&Value::Null, &json!("rowcast"))
    );
    let mut from_kafka_ui = shown.clone();
    from_kafka_ui["database.password"] = "******".into();
    for (method, body) in
        [("PUT", &given), ("PUT", &shown), ("PUT", &from_kafka_ui), ("PATCH", &json!({}))]
    {
        assert_eq!(worker.expect(200, method, &route, Some(body))["config"], shown);
        assert_eq!(worker.get(&format!("/connectors/{name}/tasks/0/status"))["state"], "FAILED");
    }
    assert_eq!(worker.running.process.stderr().matches("streaming from").count(), 1);

    from_kafka_ui["invalid.date.handling.mode"] = "null".into();
    worker.expect(200, "PUT", &route, Some(&from_kafka_ui));
    rowcast_tests::wait::until("the row", || s.ids("t") == [1]);
}

#[test]
fn a_client_that_compares_settings_can_get_its_own_back() {
    let s = Scenario::new();
    let mut given = s.connector.with(&[("connector.class", "rowcast")]).settings;
    given.insert("name".into(), s.connector.name.clone());
    let file = s.connector.write("password", &format!("mysql={}", given["database.password"]));
    let allowed = format!("config.providers.file.param.allowed.paths={}", file.display());
    let placeholder = format!("${{file:{}:mysql}}", file.display());
    for (settings, password) in
        [("rest.show.secrets=true", given["database.password"].clone()), (&allowed, placeholder)]
    {
        let worker = worker(&s, settings);
        given.insert("database.password".into(), password);
        let url = format!("{}/connectors/{}/config", worker.url, s.connector.name);
        assert_eq!(http::call("PUT", &url, Some(&json!(given))).unwrap()["config"], json!(given));
        assert_eq!(http::call("GET", &url, None).unwrap(), json!(given));
    }
}

#[test]
fn each_listed_plugin_and_each_submitted_key_has_a_definition() {
    let mut s = Scenario::new();
    s.sql("CREATE TABLE t (id INT PRIMARY KEY, name TEXT)");
    let worker = worker(&s, "");
    // kcctl refuses `stop` below 3.5, the offsets commands below 3.6 and a cluster's log level below 3.7.
    assert_eq!(worker.get("/")["version"], "4.1.0");
    let plugins = worker.get("/connector-plugins?connectorsOnly=false");
    for plugin in plugins.as_array().unwrap() {
        let class = plugin["class"].as_str().unwrap();
        let definitions = worker.get(&format!("/connector-plugins/{class}/config"));
        let takes_none =
            ["Filter", "Tombstone", "ByteArrayConverter", "InsertEvent", "HeaderConverter"];
        assert_eq!(
            definitions == json!([]),
            takes_none.iter().any(|it| class.ends_with(it)),
            "{class}"
        );
    }

    let given = s.connector.with(&[
        ("name", &s.connector.name),
        ("column.mask.with.4.chars", &s.qualified("t.name")),
        ("transforms", "f"),
        ("transforms.f.type", "org.apache.kafka.connect.transforms.Flatten$Key"),
        ("value.converter.normalize.schemas", "true"),
    ]);
    let verdict = worker.expect(
        200,
        "PUT",
        "/connector-plugins/rowcast/config/validate",
        Some(&json!(given.settings)),
    );
    assert_eq!(verdict["error_count"], 0, "{verdict}");
    for (key, value) in given.settings.iter().filter(|(key, _)| !key.contains("password")) {
        let defined = verdict["configs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["definition"]["name"] == *key);
        assert_eq!(defined.expect(key)["value"]["value"], *value);
    }
}
