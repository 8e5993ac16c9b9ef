//! A halt as it is stored and shown. The log, `status` and `check` all print it from here.

use rowcast_decoder::TransactionId;
use serde::{Deserialize, Serialize};

use super::codes::Code;
use crate::printable::line;

/// The first release stored only the code and the transactions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HaltRecord {
    pub code: String,
    /// The transaction, and its XA prepare if it has one, each by its GTID or else its place.
    pub gtids: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cause: String,
    /// As `db.table`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// The steps of the first fix. Each is a command or a setting to paste.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fix: Vec<String>,
}

impl HaltRecord {
    pub fn transactions(&self) -> impl Iterator<Item = TransactionId> {
        self.gtids.iter().filter_map(|id| id.parse().ok())
    }

    /// Each text that can quote the value of a setting.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.fix.iter_mut().chain([&mut self.cause])
    }

    /// All the fixes of its code, in words.
    pub fn advice(&self) -> &'static str {
        let for_unknown_code = "Run `rowcast check` with the release of rowcast that halted.";
        Code::from_name(&self.code).map_or(for_unknown_code, Code::fix)
    }

    /// The same facts as [`report`](Self::report) but for the table, in the form of a refusal.
    pub fn sentence(&self, start: &str) -> String {
        let column =
            self.column.as_ref().map(|it| format!(" at the column {it}")).unwrap_or_default();
        let transaction =
            self.gtids.first().map(|it| format!(" in the transaction {it}")).unwrap_or_default();
        let cause = if self.cause.is_empty() { String::new() } else { format!(": {}", self.cause) };
        let fix =
            if self.fix.is_empty() { self.advice().into() } else { self.fix.join(", and then ") };
        format!("{start} with {}{column}{transaction}{cause}. Fix: {fix}", self.code)
    }

    /// Several lines, of which the first has the `heading` and the code.
    pub fn report(&self, heading: &str) -> String {
        let transaction = self.transactions().next().map(|id| match id {
            TransactionId::Gtid(_) => ("GTID:", id.to_string()),
            TransactionId::Anonymous(_) => ("place:", id.to_string()),
        });
        let facts = [
            Some(("cause:", self.cause.clone())).filter(|_| !self.cause.is_empty()),
            self.table.clone().map(|table| ("table:", table)),
            self.column.clone().map(|column| ("column:", column)),
            transaction,
        ];
        let labels = ["fix:"].into_iter().chain(std::iter::repeat("then:"));
        let advice = (if self.fix.is_empty() { "fix:" } else { "note:" }, self.advice().into());
        let rows = facts.into_iter().flatten().chain(labels.zip(self.fix.clone())).chain([advice]);
        let first = format!("{heading}: {}", line(&self.code));
        rows.fold(first, |text, (label, value)| format!("{text}\n  {label:<7} {}", line(value)))
    }
}
