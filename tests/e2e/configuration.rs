//! Connector files: their three shapes, their placeholders, and mistakes in them.

use rowcast_tests::run::Running;
use rowcast_tests::secret;
use rowcast_tests::secret::PASSWORD;
use serde_json::json;

use crate::scenario::Scenario;

#[test]
fn each_shape_of_file_and_placeholder_is_the_same_connector() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    let connector = s.connector.with(&[("name", &s.connector.name)]);
    let secrets =
        connector.write("secrets.properties", &format!("other = x\npassword = {PASSWORD}\n"));
    let from_file = format!("${{file:{}:password}}", secrets.display());
    let properties = |password| {
        let settings = connector.with(&[("database.password", password)]).settings;
        let lines = settings.iter().map(|(key, value)| format!("{key} = \\\n    {value}\n"));
        connector.write("connector.properties", &format!("# Café\n{}", lines.collect::<String>()))
    };
    let flat = connector.with(&[("database.password", "${env:CDC_PASSWORD}")]).settings;
    let mut typed = json!({"name": connector.name, "config": s.connector.settings});
    typed["config"]["database.port"] = connector.servers.mysql.port.into();
    typed["config"]["tombstones.on.delete"] = true.into();

    let files = [
        connector.write("flat.json", &json!(flat).to_string()),
        connector.write("typed.json", &typed.to_string()),
        properties(&from_file),
        properties("${env:CDC_PASSWORD}"),
    ];
    for (id, file) in (1..).zip(files) {
        s.sql(&format!("INSERT INTO t VALUES ({id})"));
        let mut command = connector.command("run", &file, &["--until-caught-up"]);
        Running::spawn(command.env("CDC_PASSWORD", PASSWORD)).finish().succeeds();
        assert_eq!(s.ids("t"), Vec::from_iter(1..=id), "{}", file.display());
    }
}

#[test]
fn a_mistake_is_refused_by_name() {
    let s = Scenario::new();
    for (key, value, names) in [
        ("database.hostnme", "127.0.0.1", &["database.hostnme", "database.hostname"][..]),
        ("database.pasword", PASSWORD, &["database.pasword", "database.password"]),
        ("database.port", "many", &["database.port"]),
        ("decimal.handling.mode", "exact", &["decimal.handling.mode", "precise"]),
        ("table.include.list", "shop.(orders", &["table.include.list"]),
        ("database.exclude.list", "x", &["database.exclude.list", "database.include.list"]),
        ("database.password", "${env:ROWCAST_UNSET_VARIABLE}", &["ROWCAST_UNSET_VARIABLE"]),
        ("database.password", "${file:absent.properties:password}", &["absent.properties"]),
    ] {
        s.connector.with(&[(key, value)]).run().is_refused(names);
    }
}

#[test]
fn all_mistakes_are_reported_together() {
    let mut s =
        Scenario::new().with(&[("time.precision.mod", "avro"), ("binary.handling.mode", "raw")]);
    s.connector.settings.remove("topic.prefix");
    s.connector.run().is_refused(&["time.precision.mode", "binary.handling.mode", "topic.prefix"]);
}

#[test]
fn a_broken_file_is_named_and_not_quoted() {
    let connector = Scenario::new().connector;
    let secret = secret::TEXT;
    for (name, contents) in [
        ("cut.json", format!(r#"{{"config": {{"database.password": "{secret}"#)),
        ("string.json", format!(r#"{{"name": "x", "config": "{secret}"}}"#)),
        ("list.json", format!(r#"["{secret}"]"#)),
        ("escape.properties", format!(r"database.password=\u{secret}")),
    ] {
        let mut command = connector.command("run", &connector.write(name, &contents), &[]);
        Running::spawn(&mut command).finish().is_refused(&[name]);
    }
    let mut command = connector.command("run", "absent.json".as_ref(), &[]);
    Running::spawn(&mut command).finish().is_refused(&["absent.json"]);
}
