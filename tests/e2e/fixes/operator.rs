//! Does what a halt prints, and nothing else.

use std::fs;
use std::path::PathBuf;

use rowcast_tests::run::{Run, Running};
use rowcast_tests::servers::kafka_tools;

use crate::scenario::Scenario;

/// A person with one connector file, which the printed commands name.
pub struct Operator {
    pub s: Scenario,
    file: PathBuf,
    holds_tables: bool,
}

impl Operator {
    pub fn new(s: Scenario, scope: &str) -> Self {
        let s = s.with_snapshot().with(&[("halt.scope", scope)]);
        Self { file: s.connector.file(), s, holds_tables: scope == "table" }
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.s.connector.set(key, value);
        fs::write(&self.file, self.s.connector.json()).unwrap();
    }

    pub fn spawn(&self, arguments: &[&str]) -> Running {
        Running::spawn(&mut self.s.connector.command("run", &self.file, arguments))
    }

    #[track_caller]
    pub fn run(&self) -> Run {
        self.spawn(&["--until-caught-up"]).finish()
    }

    /// Publishes what `setup` makes, and then runs `cause`.
    #[track_caller]
    pub fn provoke(mut self, setup: &str, cause: &str) -> Self {
        self.s.sql(setup);
        self.run().succeeds();
        self.s.sql(cause);
        self
    }

    /// Expects the code of a fault that lies in one table, with each of `facts`, and applies its fix.
    #[track_caller]
    pub fn fix(&mut self, code: &str, facts: &[&str]) {
        let run = if self.holds_tables {
            self.run().holds(code, facts)
        } else {
            self.run().halts(code, facts)
        };
        self.apply(&run);
    }

    /// Applies the steps of the last halt in the log.
    #[track_caller]
    pub fn apply(&mut self, run: &Run) {
        let report = &run.stderr[run.stderr.rfind("\n  fix: ").expect("a fix")..];
        let steps = report
            .lines()
            .filter_map(|it| it.strip_prefix("  fix: ").or(it.strip_prefix("  then: ")));
        for step in steps.map(str::trim) {
            println!("{step}");
            match step.split([' ', '=']).next().unwrap() {
                "rowcast" | "curl" | "kafka-configs.sh" => self.type_in(step),
                "SET" => self.s.sql(step),
                key if step.starts_with(&format!("{key}=")) => {
                    self.set(key, &step[key.len() + 1..])
                }
                _ => panic!("this is no command and no setting: {step}"),
            }
        }
    }

    /// A command of rowcast's gets a terminal, on which it is told to go ahead if it asks.
    #[track_caller]
    fn type_in(&self, command: &str) {
        let directory = self.s.connector.binary.parent().unwrap().display();
        let script = match command.starts_with("rowcast") {
            true => {
                let file = self.s.connector.write("command", command);
                format!(
                    "export PATH={directory}:$PATH; echo y | script -qec 'sh {}' /dev/null >&2",
                    file.display()
                )
            }
            false => command.into(),
        };
        kafka_tools::run_in_shell(&script, "").unwrap();
    }

    /// Expects no second halt, and topics that equal their tables, also after `more` writes.
    #[track_caller]
    pub fn ends_well(mut self, more: &str) {
        self.run().succeeds();
        self.s.sql(more);
        self.s.assert_repaired();
    }

    /// The same for records that the oracle cannot read, which `verify` compares instead.
    #[track_caller]
    pub fn ends_verified(self) {
        self.run().succeeds();
        let report = self.s.connector.verify(&[]);
        assert!(report["equal"] == true && report["tables"][0]["rows"] != 0, "{report}");
    }
}
