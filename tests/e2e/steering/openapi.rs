//! Holds `openapi.json` against a running worker.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;

use boon::{Compiler, Schemas};
use rowcast_tests::connector::workspace;
use rowcast_tests::names::unique_name;
use rowcast_tests::worker::Worker;
use serde_json::{Value, json};

use super::Api;
use crate::scenario::{KEYED, Scenario};
use crate::snapshot::slowed;

const PREFIX: &str = "/connectors/{connector}/";

struct Description {
    /// The file, in which no object may have a field that is not described.
    file: Value,
    /// The operations that have not yet been seen to succeed.
    untried: RefCell<BTreeSet<(String, String)>>,
}

fn forbid_other_fields(value: &mut Value) {
    if let Value::Object(members) = value {
        members.values_mut().for_each(forbid_other_fields);
        if members.contains_key("properties") {
            members.insert("additionalProperties".into(), false.into());
        }
    }
}

impl Description {
    fn read() -> Self {
        let text = fs::read_to_string(workspace().join("crates/worker/openapi.json")).unwrap();
        let mut file: Value = serde_json::from_str(&text).unwrap();
        forbid_other_fields(&mut file);
        let operations = file["paths"].as_object().unwrap().iter().flat_map(|(path, item)| {
            let methods = item.as_object().unwrap().keys().filter(|key| *key != "parameters");
            methods.map(|method| (path.clone(), method.clone()))
        });
        Self { untried: BTreeSet::from_iter(operations).into(), file }
    }

    /// `message` is the description of a request's body or of a response.
    #[track_caller]
    fn assert_fits(&self, message: &Value, body: &Value) {
        let target = message["$ref"].as_str().and_then(|to| self.file.pointer(&to[1..]));
        let schema = &target.unwrap_or(message)["content"]["application/json"]["schema"]["$ref"];
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        compiler.add_resource("urn:openapi", self.file.clone()).unwrap();
        let location = format!("urn:openapi{}", schema.as_str().expect("a described body"));
        let index = compiler.compile(&location, &mut schemas).unwrap();
        if let Err(error) = schemas.validate(body, index) {
            panic!("{error:#}\nin {body:#}");
        }
    }

    /// `call` is a method, a route and a table, with spaces between them.
    #[track_caller]
    fn call(&self, api: &Api<'_>, status: u16, call: &str, body: Value) {
        let mut words = call.split(' ');
        let (method, route) = (words.next().unwrap(), words.next().unwrap());
        let path = route.replace("{table}", &format!("$db.{}", words.next().unwrap_or("t")));
        let key = (format!("{PREFIX}{}", route.split('?').next().unwrap()), method.to_lowercase());
        let operation = &self.file["paths"][&key.0][&key.1];
        if !body.is_null() {
            self.assert_fits(&operation["requestBody"], &body);
        }
        let reply = api.expect(status, method, &path, body);
        let response = if status < 300 { status.to_string() } else { "default".into() };
        self.assert_fits(&operation["responses"][response], &reply);
        self.untried.borrow_mut().retain(|it| status >= 300 || *it != key);
    }
}

#[test]
fn every_answer_fits_the_openapi_file() {
    let mut s = Scenario::new().with_snapshot().with(&[("halt.scope", "table")]);
    s = s.with_table("t", KEYED, 2).with_table("slow", KEYED, 5_000).with_table("u", KEYED, 1);
    s.connector = slowed(&s.connector, 50);
    let (worker, file) = (Worker::start(&s.connector, &unique_name("g"), ""), Description::read());
    worker.create(&s.connector);
    Api::new(&s, &worker.url).until("t", |it| it["changes"]["read"] == 2);
    s.sql("SET sql_mode = ''; CREATE TABLE v (id INT PRIMARY KEY, day DATE); INSERT INTO v VALUES (1, 0)");
    let api = Api::new(&s, &worker.url);
    api.until("v", |it| it["phase"] == "held");
    let call = |status, call: &str, body| file.call(&api, status, call, body);
    for action in ["cancel", "snapshot", "resync", "verify", "migrate"] {
        let one = format!("POST tables/{{table}}/{action}");
        call(200, &format!("POST tables/{action}"), json!({"tables": ["$db.t"], "dry_run": true}));
        call(404, &format!("{one} absent"), Value::Null);
        call(202, &format!("{one} {}", if action == "migrate" { "u" } else { "t" }), Value::Null);
    }
    api.until("t", |it| !it["last_resync"].is_null() && !it["verification"]["report"].is_null());
    call(200, "GET tables", Value::Null);
    call(200, "GET tables?search=t&sort=last_change&reverse=true&offset=1&limit=2", Value::Null);
    call(400, "GET tables?sort=size", Value::Null);
    for route in ["GET tables/committed", "GET checkpoint", "POST check"] {
        call(200, route, Value::Null);
    }
    for method in ["GET", "POST"] {
        call(200, &format!("{method} tables/{{table}}/schema"), Value::Null);
    }

    call(400, "POST checkpoint/reset", Value::Null);
    api.expect(204, "PUT", "stop", Value::Null);
    worker.await_state(&s.connector.name, "STOPPED");
    call(200, "POST checkpoint/set", json!({"time": "1s", "dry_run": true}));
    call(200, "POST checkpoint/reset", json!({"dry_run": true}));
    call(200, "POST checkpoint/skip", json!({"table": "$db.v"}));
    assert_eq!(file.untried.take(), BTreeSet::new());
}
