//! A fresh database, a session in it, and a connector that captures it.

use rowcast_tests::connector::{Connector, unique_name};
use rowcast_tests::marker;
use rowcast_tests::oracle::Oracle;
use rowcast_tests::records::{self, Record};
use rowcast_tests::run::Run;
use rowcast_tests::servers::{Mysql, Servers, mysql};
use rowcast_tests::sql::Session;
use serde_json::Value;

pub struct Scenario {
    pub db: String,
    pub session: Session,
    pub connector: Connector,
}

impl Scenario {
    pub fn new() -> Self {
        Self::on(Servers::shared())
    }

    /// For a test that changes the server, or writes more than its neighbours should have to read.
    pub fn on_own_server(flags: &[&str]) -> Self {
        let shared = Servers::shared().clone();
        Self::on(&Servers { mysql: Mysql::start(flags).unwrap().into(), ..shared })
    }

    fn on(servers: &Servers) -> Self {
        let db = unique_name("db");
        let mut session = servers.mysql.session();
        session.run(&format!("CREATE DATABASE {db} CHARSET utf8mb4; USE {db}"));
        let connector = Connector::new(servers, &unique_name("c"), &db);
        Self { db, session, connector }
    }

    pub fn with(mut self, settings: &[(&str, &str)]) -> Self {
        self.connector = self.connector.with(settings);
        self
    }

    /// Runs `setup`, and then has the connector store its first checkpoint.
    #[track_caller]
    pub fn started(mut self, setup: &str) -> Self {
        self.sql(setup);
        self.connector.catch_up();
        self
    }

    /// Another connector that starts from now.
    #[track_caller]
    pub fn started_twin(&self, settings: &[(&str, &str)]) -> Connector {
        let twin = self.connector.twin(settings);
        twin.catch_up();
        twin
    }

    /// Runs a script, in which `$db` is the database and `$secret` is the marker.
    #[track_caller]
    pub fn sql(&mut self, script: &str) {
        self.session.run(&script.replace("$db", &self.db).replace("$secret", marker::TEXT));
    }

    /// Runs one transaction under a new GTID, and returns that.
    #[track_caller]
    pub fn transaction(&mut self, statements: &str) -> String {
        let gtid = format!("{}:1", self.session.value("SELECT UUID()"));
        self.sql(&format!(
            "SET gtid_next = '{gtid}'; BEGIN; {statements}; COMMIT; SET gtid_next = 'AUTOMATIC'"
        ));
        gtid
    }

    /// Inserts ids 1 to `rows` in one statement, each with `bytes` bytes of `body`.
    pub fn fill(&mut self, table: &str, rows: usize, bytes: usize) {
        self.sql(&format!(
            "SET cte_max_recursion_depth = {rows};
             INSERT INTO {table} (id, body)
             WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
             SELECT i, RPAD('', {bytes}, SHA2(i, 256)) FROM n"
        ));
    }

    pub fn new_session(&self) -> Session {
        let mut session = self.connector.servers.mysql.session();
        session.run(&format!("USE {}", self.db));
        session
    }

    /// Gives the connector an account of its own, and returns its name.
    pub fn own_account(&mut self, grants: &str, options: &str) -> String {
        let user = unique_name("u");
        self.sql(&format!(
            "CREATE USER {user} IDENTIFIED WITH caching_sha2_password BY '{}' {options};
             GRANT {grants} ON *.* TO {user}",
            mysql::PASSWORD
        ));
        self.connector.set("database.user", &user);
        user
    }

    pub fn checkpoint_covers(&mut self, gtids: &str) -> bool {
        let checkpoint = self.connector.checkpoint();
        self.session.value(&format!("SELECT GTID_SUBSET('{gtids}', '{checkpoint}')")) == "1"
    }

    /// `db.name`
    pub fn qualified(&self, name: &str) -> String {
        format!("{}.{name}", self.db)
    }

    pub fn topic(&self, table: &str) -> String {
        format!("{}.{}.{table}", self.connector.name, self.db)
    }

    pub fn records(&self, table: &str) -> Vec<Record> {
        self.connector.records(&self.topic(table))
    }

    /// The `id` of each after image, in the order published.
    pub fn ids(&self, table: &str) -> Vec<i64> {
        let afters = self.records(table).into_iter().filter_map(|record| record.change?.after);
        afters.map(|row| row["id"].int()).collect()
    }

    /// The Avro field of `column`, in the schema of the table's last change by `connector`.
    #[track_caller]
    pub fn field(&self, connector: &Connector, table: &str, column: &str) -> Value {
        let records = connector.records(&format!("{}.{}.{table}", connector.name, self.db));
        let last =
            records.iter().rev().find_map(|record| record.change.as_ref()).expect("a change");
        let schema = connector.servers.registry.schema(last.schema_id).unwrap();
        let fields = records::column_fields(&schema);
        fields.iter().find(|field| field["name"] == column).expect("a field").clone()
    }

    /// Catches up, and expects the topics to equal the tables.
    #[track_caller]
    pub fn assert_exact(&self) -> Run {
        self.assert_exact_with(&self.connector)
    }

    #[track_caller]
    pub fn assert_exact_with(&self, connector: &Connector) -> Run {
        let run = connector.catch_up();
        let mut oracle = Oracle::read(connector, &self.db);
        let mut values = 0;
        for table in oracle.tables() {
            match oracle.compare(&table) {
                Ok(compared) => values += compared,
                Err(difference) => panic!("{difference:#}"),
            }
        }
        assert!(values > 0, "every table is empty, so nothing was compared");
        run
    }
}
