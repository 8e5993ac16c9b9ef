//! Avro schemas stay legal whatever names the topics, the rows and the columns' types bring.

use apache_avro::Schema;
use rdkafka::Message;
use serde_json::Value;

use super::with_lines;
use crate::scenario::Scenario;

/// The schemas of the last key and value of a topic, where they are records. A strict parser must take them.
fn schemas(s: &Scenario, topic: &str) -> Vec<Value> {
    let mut ids = Vec::new();
    s.connector.topics().scan(topic, |record| {
        let parts = [record.key(), record.payload()].into_iter().flatten();
        ids = parts.map(|part| u32::from_be_bytes(part[1..5].try_into().unwrap())).collect();
    });
    let all = ids.into_iter().map(|id| s.connector.servers.registry.schema(id).unwrap());
    all.inspect(|it: &Value| drop(Schema::parse(it.clone()).unwrap()))
        .filter(Value::is_object)
        .collect()
}

#[test]
fn each_spatial_column_keeps_its_own_source_type() {
    let mut s = Scenario::new().with(&[("column.propagate.source.type", ".*")]).started(
        "CREATE TABLE t (id INT PRIMARY KEY, a POINT, b POINT, c LINESTRING, d POLYGON, e POINT)",
    );
    s.sql(
        "INSERT INTO t (id, a, b) VALUES (1, POINT(1, 2), POINT(3, 4));
         ALTER TABLE t DROP a; INSERT INTO t (id, b, e) VALUES (2, POINT(5, 6), POINT(7, 8))",
    );
    s.assert_exact();
    assert_eq!(s.connector.verify(&[])["equal"], true);
    let envelope = schemas(&s, &s.topic("t")).remove(1);
    for field in &envelope["fields"][0]["type"][1]["fields"].as_array().unwrap()[1..] {
        let column = &field["type"][1]["connect.parameters"]["__debezium.source.column.name"];
        assert_eq!(*column, field["name"]);
    }
}

#[test]
fn a_route_or_a_merged_topic_gives_a_legal_namespace_and_keeps_its_name_in_connect() {
    for (lines, topic, count) in [
        (
            "transforms.x.type=EventRouter
             transforms.x.route.topic.replacement=$p.${routedByValue}
             transforms.x.table.fields.additional.placement=aggregatetype:envelope:kind",
            "2nd-orders",
            1,
        ),
        (
            "transforms.x.type=ByLogicalTableRouter
             transforms.x.topic.regex=.*\ntransforms.x.topic.replacement=$p.2nd-orders",
            "2nd-orders",
            2,
        ),
    ] {
        let mut s = Scenario::new();
        s.connector = with_lines(&s.connector, &format!("transforms=x\n{lines}"));
        let mut s = s.started(
            "CREATE TABLE t (id INT PRIMARY KEY, aggregatetype VARCHAR(20), aggregateid VARCHAR(9), payload TEXT)",
        );
        // The second start must find the versions that the first has registered.
        for id in [1, 2] {
            s.sql(&format!("INSERT INTO t VALUES ({id}, '{topic}', 'a', 'text')"));
            s.connector.catch_up();
        }
        let name = format!("{}.{topic}", s.connector.name);
        let schemas = schemas(&s, &name);
        assert_eq!(schemas.len(), count);
        for schema in schemas {
            assert!(schema["namespace"].as_str().unwrap().ends_with("._2nd_orders"), "{schema}");
            assert!(schema["connect.name"].as_str().unwrap().contains(".2nd-orders."), "{schema}");
        }
        assert_eq!(
            s.connector.servers.registry.version_count(&format!("{name}-value")).unwrap(),
            1
        );
    }
}
