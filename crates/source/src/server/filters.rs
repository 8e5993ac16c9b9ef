//! The server's own filters: what it leaves out of its binlog, and what it does not replicate.
//!
//! The order of the replication rules is that of `Rpl_filter::db_ok` and `Rpl_filter::tables_ok`
//! in MySQL's `sql/rpl_filter.cc`.

use std::collections::BTreeSet;

use mysql_async::Row;
use rowcast_casting::TableName;

use crate::client::field;
use crate::{Mysql, SourceError};

/// How many tables a message names.
const NAMED_TABLES: usize = 5;

#[derive(Clone, Default, PartialEq)]
pub struct ServerFilters {
    /// The option that filters the binlog, with its databases.
    binlog: Option<String>,
    /// The channels, if any has a filter. Each has its own filters, or else the global ones.
    channels: Vec<Channel>,
    folds_names: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Channel {
    name: String,
    do_db: Vec<String>,
    ignore_db: Vec<String>,
    do_table: Vec<String>,
    ignore_table: Vec<String>,
    wild_do_table: Vec<String>,
    wild_ignore_table: Vec<String>,
    /// Such as `(from,to),(from,to)`.
    rewrite_db: String,
}

/// What a channel's filters do with the changes of one table.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Applied,
    /// A rule asks for them.
    Chosen,
    /// This filter names the table or its database, and drops or moves them.
    Touched(&'static str),
    /// This filter lists what is replicated, and does not list the table.
    Omitted(&'static str),
}

impl Mysql {
    /// An account without `REPLICATION CLIENT` sees none. That is an unmet prerequisite of its own.
    pub fn filters(&mut self, folds_names: bool) -> Result<ServerFilters, SourceError> {
        let status = match self.log_status() {
            Err(SourceError::Denied(_)) => return Ok(ServerFilters::default()),
            status => status?,
        };
        let options = [("Binlog_Do_DB", "binlog-do-db"), ("Binlog_Ignore_DB", "binlog-ignore-db")];
        let binlog = options.into_iter().find_map(|(column, option)| {
            let databases = field(status.as_ref()?, column);
            (!databases.is_empty()).then(|| format!("{option}={databases}"))
        });
        let channels = self.replica_status()?;
        let mut channels: Vec<_> = channels.iter().map(|it| Channel::of(it, folds_names)).collect();
        if channels.iter().all(|it| *it == Channel { name: it.name.clone(), ..Channel::default() })
        {
            channels.clear();
        }
        Ok(ServerFilters { binlog, channels, folds_names })
    }
}

impl ServerFilters {
    pub fn is_empty(&self) -> bool {
        self.binlog.is_none() && self.channels.is_empty()
    }

    /// Each way in which changes to the `captured` tables can miss the binlog, with its fix.
    pub fn problems(&self, captured: &BTreeSet<TableName>) -> Vec<String> {
        let mut problems = Vec::from_iter(self.binlog.iter().map(|option| {
            format!(
                "the server has {option}, which judges a statement by its session's default database, so a \
                 TRUNCATE or an ALTER of a captured table can be missing from the binlog. Fix: restart the \
                 server without that option, and run `rowcast verify` if the connector has run before. Or set \
                 server.filters.accept"
            )
        }));
        for channel in &self.channels {
            let dropped: Vec<_> = captured
                .iter()
                .filter_map(|name| Some((self.dropping_filter(channel, name)?, name)))
                .collect();
            for filter in BTreeSet::from_iter(dropped.iter().map(|&(filter, _)| filter)) {
                let names = dropped.iter().filter(|(other, _)| *other == filter);
                problems.push(format!(
                    "the replication filter {filter}{} keeps changes on the source from reaching {}. Fix: \
                     read from the source, or exclude those tables, or remove the filter and bring the replica \
                     up to date. If those tables are meant to differ from the source's, set \
                     server.filters.accept",
                    channel.label(),
                    list(names.map(|&(_, name)| name).collect()),
                ));
            }
        }
        problems
    }

    /// A replica that skips a statement stays equal to its own binlog, and so to the topics. It
    /// only comes to differ from its source.
    pub fn warnings(&self) -> Vec<String> {
        let by_database = |it: &&Channel| !it.do_db.is_empty() || !it.ignore_db.is_empty();
        let warning = |channel: &Channel| {
            format!(
                "a replication filter{} chooses by database, so the replica skips a TRUNCATE or an ALTER of a \
                 captured table if the session's default database is left out. Fix: use \
                 replicate-wild-do-table or replicate-wild-ignore-table in its place",
                channel.label()
            )
        };
        self.channels.iter().filter(by_database).map(warning).collect()
    }

    /// With several sources, each channel often lists its own tables and omits those of the others.
    fn dropping_filter(&self, channel: &Channel, name: &TableName) -> Option<&'static str> {
        let database = folded(&name.database, self.folds_names);
        let table = folded(&name.to_string(), self.folds_names);
        let is_chosen = |other: &Channel| other.judge(&database, &table) == Verdict::Chosen;
        match channel.judge(&database, &table) {
            Verdict::Applied | Verdict::Chosen => None,
            Verdict::Omitted(_) if self.channels.iter().any(is_chosen) => None,
            Verdict::Touched(filter) | Verdict::Omitted(filter) => Some(filter),
        }
    }
}

impl Channel {
    fn of(status: &Row, folds_names: bool) -> Self {
        let text = |column| folded(&field(status, column), folds_names);
        let items = |column| {
            text(column).split(',').filter(|it| !it.is_empty()).map(String::from).collect()
        };
        Self {
            name: field(status, "Channel_Name"),
            do_db: items("Replicate_Do_DB"),
            ignore_db: items("Replicate_Ignore_DB"),
            do_table: items("Replicate_Do_Table"),
            ignore_table: items("Replicate_Ignore_Table"),
            wild_do_table: items("Replicate_Wild_Do_Table"),
            wild_ignore_table: items("Replicate_Wild_Ignore_Table"),
            rewrite_db: text("Replicate_Rewrite_DB"),
        }
    }

    fn label(&self) -> String {
        if self.name.is_empty() { String::new() } else { format!(" of the channel {}", self.name) }
    }

    /// `table` is `db.table`. A rewrite touches both of its databases: the first gets no rows, and
    /// the second misses each statement that spells out the first.
    fn judge(&self, database: &str, table: &str) -> Verdict {
        let has = |list: &[String], name: &str| list.iter().any(|item| item == name);
        let matches = |patterns: &[String]| patterns.iter().any(|pattern| is_like(table, pattern));
        let sides = [format!("({database},"), format!(",{database})")];
        if sides.iter().any(|side| self.rewrite_db.contains(side)) {
            Verdict::Touched("replicate-rewrite-db")
        } else if !self.do_db.is_empty() && !has(&self.do_db, database) {
            Verdict::Omitted("replicate-do-db")
        } else if self.do_db.is_empty() && has(&self.ignore_db, database) {
            Verdict::Touched("replicate-ignore-db")
        } else if has(&self.do_table, table) {
            Verdict::Chosen
        } else if has(&self.ignore_table, table) {
            Verdict::Touched("replicate-ignore-table")
        } else if matches(&self.wild_do_table) {
            Verdict::Chosen
        } else if matches(&self.wild_ignore_table) {
            Verdict::Touched("replicate-wild-ignore-table")
        } else if !self.do_table.is_empty() {
            Verdict::Omitted("replicate-do-table")
        } else if !self.wild_do_table.is_empty() {
            Verdict::Omitted("replicate-wild-do-table")
        } else if self.do_db.is_empty() {
            Verdict::Applied
        } else {
            Verdict::Chosen
        }
    }
}

fn folded(name: &str, folds_names: bool) -> String {
    if folds_names { name.to_lowercase() } else { name.into() }
}

/// SQL's `LIKE`, in time that grows with the product of the two lengths.
fn is_like(text: &str, pattern: &str) -> bool {
    let (text, mut pattern): (Vec<_>, _) = (text.chars().collect(), pattern.chars());
    // The lengths of the beginnings of the text that the pattern so far matches.
    let mut lengths = vec![0];
    while let Some(symbol) = pattern.next() {
        let wanted = match symbol {
            '%' => {
                lengths = lengths.first().map_or(Vec::new(), |&at| (at..=text.len()).collect());
                continue;
            }
            '_' => None,
            '\\' => pattern.next().or(Some('\\')),
            literal => Some(literal),
        };
        lengths.retain(|&at| text.get(at).is_some_and(|&it| wanted.is_none_or(|want| want == it)));
        lengths.iter_mut().for_each(|length| *length += 1);
    }
    lengths.last() == Some(&text.len())
}

fn list(names: Vec<&TableName>) -> String {
    let named: Vec<_> = names.iter().take(NAMED_TABLES).map(ToString::to_string).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wild_patterns_match_as_like_does() {
        for (pattern, expected) in [
            ("a_b.orders", true),
            ("a\\_b.%", true),
            ("%.%der%", true),
            ("___.%s", true),
            ("a\\_b.order", false),
            ("a\\%.%", false),
            ("%.orders_", false),
        ] {
            assert_eq!(is_like("a_b.orders", pattern), expected, "{pattern}");
        }
    }
}
