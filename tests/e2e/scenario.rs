//! A fresh database, a session in it, and a connector that captures it.

use rowcast_tests::connector::Connector;
use rowcast_tests::names::unique_name;
use rowcast_tests::oracle::{History, Oracle};
use rowcast_tests::records::{self, Record};
use rowcast_tests::run::Run;
use rowcast_tests::secret;
use rowcast_tests::servers::{Mysql, Servers, Version};
use rowcast_tests::sql::{self, Session};
use rowcast_tests::wait;
use serde_json::Value;

/// Indexes for [`Scenario::with_table`]. `tag` holds the secret, so a logged key or cursor shows.
pub const KEYED: &str = "PRIMARY KEY (id, tag)";
pub const PREFIX_KEYED: &str = "PRIMARY KEY (id, tag(2))";
pub const KEYLESS: &str = "INDEX (id)";

/// What most tests start from.
pub struct Scenario {
    pub db: String,
    pub session: Session,
    pub connector: Connector,
}

impl Scenario {
    pub fn new() -> Self {
        Self::on(Servers::shared())
    }

    /// A scenario for a test that changes the server, or writes more than other tests should have
    /// to read.
    pub fn on_own_server(flags: &[&str]) -> Self {
        Self::on(&Servers::shared().with_mysql(Mysql::start(flags).unwrap()))
    }

    /// A scenario on a server with no GTIDs and minimal row metadata.
    pub fn stock() -> Self {
        Self::on(Servers::shared_stock())
    }

    pub fn on_own_stock_server(flags: &[&str]) -> Self {
        Self::on(&Servers::shared().with_mysql(Mysql::start_stock(flags).unwrap()))
    }

    pub fn on(servers: &Servers) -> Self {
        Self::in_database(servers, unique_name("db"))
    }

    pub fn in_database(servers: &Servers, db: String) -> Self {
        let mut session = servers.mysql.session();
        session.run(&format!("CREATE DATABASE {db} CHARSET utf8mb4; USE {db}"));
        let connector = Connector::new(servers, &unique_name("c"), &db);
        Self { db, session, connector }
    }

    pub fn with(mut self, settings: &[(&str, &str)]) -> Self {
        self.connector = self.connector.with(settings);
        self
    }

    /// Gives the connector the default `snapshot.mode`, in place of `no_data`.
    pub fn with_snapshot(mut self) -> Self {
        self.connector = self.connector.with_snapshot();
        self
    }

    /// Creates a table of `id`, `tag`, `version` and `body` with the given index, and fills it.
    pub fn with_table(mut self, table: &str, index: &str, rows: usize) -> Self {
        self.sql(&format!(
            "CREATE TABLE {table} (id INT NOT NULL, tag VARCHAR(12) NOT NULL DEFAULT '$secret',
               version INT NOT NULL DEFAULT 0, body TEXT, {index})"
        ));
        self.fill(table, rows, 100);
        self
    }

    /// Runs `setup`, and then has the connector store its first checkpoint.
    #[track_caller]
    pub fn started(mut self, setup: &str) -> Self {
        self.sql(setup);
        self.connector.catch_up();
        self
    }

    /// Another connector on the same tables, which starts from now.
    #[track_caller]
    pub fn started_duplicate(&self, settings: &[(&str, &str)]) -> Connector {
        let duplicate = self.connector.duplicate(settings);
        duplicate.catch_up();
        duplicate
    }

    /// Runs a script, in which `$db` is the database and `$secret` is [`secret::TEXT`].
    #[track_caller]
    pub fn sql(&mut self, script: &str) {
        self.session.run(&script.replace("$db", &self.db).replace("$secret", secret::TEXT));
    }

    /// Runs a script that leaves no trace in the binlog.
    #[track_caller]
    pub fn unlogged(&mut self, script: &str) {
        self.sql(&format!("SET sql_log_bin = 0; {script}; SET sql_log_bin = 1"));
    }

    /// Leaves an XA transaction prepared.
    pub fn prepare(&self, xid: &str, statement: &str) {
        let mut session = self.new_session();
        let id = session.value("SELECT CONNECTION_ID()");
        session.run(&format!("XA START '{xid}'; {statement}; XA END '{xid}'; XA PREPARE '{xid}'"));
        drop(session);
        // On MariaDB and MySQL 5.7, another session can end the transaction only once this one is gone.
        let listed = format!("SELECT id FROM information_schema.processlist WHERE id = {id}");
        let mut other = self.new_session();
        wait::until("the end of the session", || other.column(&listed).is_empty());
    }

    pub fn purge_binlogs(&mut self) {
        self.sql("FLUSH BINARY LOGS");
        // A file stays while the dump of a connector that has just left still holds it open.
        wait::until("the purge", || {
            let newest = self.session.column("SHOW BINARY LOGS").pop().unwrap();
            self.sql(&format!("PURGE BINARY LOGS TO '{newest}'"));
            self.session.column("SHOW BINARY LOGS").len() == 1
        });
    }

    /// Runs one transaction under a new GTID, and returns that.
    #[track_caller]
    pub fn transaction(&mut self, statements: &str) -> String {
        self.gtid_of(&format!("BEGIN; {statements}; COMMIT"))
    }

    /// The same for statements that commit by themselves.
    #[track_caller]
    pub fn gtid_of(&mut self, statements: &str) -> String {
        if self.version().is_mariadb {
            self.sql(statements);
            return self.session.value("SELECT @@last_gtid");
        }
        let gtid = format!("{}:1", self.session.value("SELECT UUID()"));
        self.sql(&format!("SET gtid_next = '{gtid}'; {statements}; SET gtid_next = 'AUTOMATIC'"));
        gtid
    }

    /// Inserts ids 1 to `rows` in one statement, each with `bytes` bytes of `body`.
    pub fn fill(&mut self, table: &str, rows: usize, bytes: usize) {
        self.sql(&format!(
            "INSERT INTO {table} (id, body)
             SELECT n + 1, RPAD('', {bytes}, SHA2(n + 1, 256)) FROM {} ORDER BY n",
            sql::numbers(rows)
        ));
    }

    pub fn version(&self) -> Version {
        self.connector.servers.mysql.version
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
            "CREATE USER {user} {} '{}' {options}; GRANT {grants} ON *.* TO {user}",
            self.version().identified_by(),
            secret::PASSWORD
        ));
        self.connector.set("database.user", &user);
        user
    }

    pub fn checkpoint_covers(&mut self, gtids: &str) -> bool {
        let checkpoint = self.connector.checkpoint();
        self.session.value(&format!("SELECT GTID_SUBSET('{gtids}', '{checkpoint}')")) == "1"
    }

    /// The table's name as `db.name`.
    pub fn qualified(&self, name: &str) -> String {
        format!("{}.{name}", self.db)
    }

    pub fn topic(&self, table: &str) -> String {
        format!("{}.{}.{table}", self.connector.name, self.db)
    }

    pub fn records(&self, table: &str) -> Vec<Record> {
        self.connector.records(&self.topic(table))
    }

    /// What `tail` prints: each record of the connector's tables, whatever the converter.
    pub fn tail(&self) -> Vec<Value> {
        let printed = self.connector.cli("tail", &[]).succeeds().stdout;
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The `id` of each after image, in the order published.
    pub fn ids(&self, table: &str) -> Vec<i64> {
        let afters = self.records(table).into_iter().filter_map(|record| record.change?.after);
        afters.map(|row| row["id"].int()).collect()
    }

    /// The `id` of each row that came by a snapshot, in the order published.
    pub fn snapshot_ids(&self, table: &str) -> Vec<i64> {
        let records = self.records(table).into_iter().filter(|record| record.op() == "r");
        records.map(|record| record.after()["id"].int()).collect()
    }

    /// How many of the table's records have `op`.
    pub fn count(&self, table: &str, op: &str) -> usize {
        self.records(table).iter().filter(|record| record.op() == op).count()
    }

    /// What `offsets show` says of the table's snapshot.
    #[track_caller]
    pub fn snapshot_state(&self, table: &str) -> Value {
        self.connector.offsets()["tables"][self.qualified(table)]["copy"].clone()
    }

    #[track_caller]
    pub fn request_resync(&self, table: &str) {
        self.connector.cli("resync", &[&self.qualified(table)]).succeeds();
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
        assert_equal(Oracle::read(connector, &self.db));
        run
    }

    /// Catches up, and expects topics that had lost changes to equal the tables again.
    #[track_caller]
    pub fn assert_repaired(&self) -> Run {
        let run = self.connector.catch_up();
        assert_equal(Oracle::read(&self.connector, &self.db).with_history(History::Repaired));
        run
    }
}

/// Expects each table to equal its topic, and some table to have rows.
#[track_caller]
pub fn assert_equal(mut oracle: Oracle<'_>) {
    let mut values = 0;
    for table in oracle.tables() {
        match oracle.compare(&table) {
            Ok(compared) => values += compared,
            Err(difference) => panic!("{difference:#}"),
        }
    }
    assert!(values > 0, "every table is empty, so nothing was compared");
}
