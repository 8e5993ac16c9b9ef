//! The table of goals: what was measured, and whether it met its goal.

use std::fmt;

/// The rows of the table.
#[derive(Default)]
pub struct Goals(Vec<String>);

impl Goals {
    pub fn at_least(&mut self, what: &str, measured: f64, goal: f64) {
        self.judge(what, measured, format!("at least {goal}"), measured >= goal);
    }

    pub fn at_most(&mut self, what: &str, measured: f64, goal: f64) {
        self.judge(what, measured, format!("at most {goal}"), measured <= goal);
    }

    fn judge(&mut self, what: &str, measured: f64, goal: String, is_met: bool) {
        let digits = if measured < 3.0 { 2 } else { 1 };
        let line = format!(
            "| {what} | {measured:.digits$} | {goal} | {} |",
            if is_met { "met" } else { "**missed**" }
        );
        eprintln!("{line}");
        self.0.push(line);
    }
}

impl fmt::Display for Goals {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "| Measure | Result | Goal | |\n|---|--:|---|---|\n{}", self.0.join("\n"))
    }
}
