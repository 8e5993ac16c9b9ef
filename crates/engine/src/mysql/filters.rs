//! The server's own filters: what it leaves out of its binlog, and what it does not replicate.
//!
//! The order of the replication rules is that of `Rpl_filter::db_ok` and `Rpl_filter::tables_ok`
//! in MySQL's `sql/rpl_filter.cc`.

use std::collections::BTreeSet;

use rowcast_casting::TableName;

/// The most tables that one message names.
const MAX_NAMED_TABLES: usize = 5;

/// The binlog filter and the replication filters of one server. The default has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServerFilters {
    binlog: Option<String>,
    /// Every replication channel, or none if no channel has a filter.
    channels: Vec<ChannelFilters>,
    folds_names: bool,
}

/// The filters of one replication channel: its own if it has any, or else the global ones. Each
/// field holds the `replicate-*` option of that name, in lower case if the server folds names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChannelFilters {
    /// The channel's name. It is empty for the default channel.
    pub name: String,
    pub do_db: Vec<String>,
    pub ignore_db: Vec<String>,
    pub do_table: Vec<String>,
    pub ignore_table: Vec<String>,
    pub wild_do_table: Vec<String>,
    pub wild_ignore_table: Vec<String>,
    /// Pairs of databases, such as `(from,to),(from,to)`.
    pub rewrite_db: String,
}

/// What a channel's filters do with the changes of one table.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    /// The changes are applied, because no filter concerns the table.
    Applied,
    /// The changes are applied, because a filter lists the table or its database.
    Chosen,
    /// This filter names the table or its database, and drops the changes or moves them elsewhere.
    Diverted(&'static str),
    /// This filter lists what is replicated, and does not list the table.
    Omitted(&'static str),
}

impl ServerFilters {
    /// `binlog` is the option that filters the binlog, with its databases, such as
    /// `binlog-do-db=shop`. `folds_names` says whether `lower_case_table_names` is set.
    pub fn new(
        binlog: Option<String>,
        mut channels: Vec<ChannelFilters>,
        folds_names: bool,
    ) -> Self {
        if channels.iter().all(ChannelFilters::is_empty) {
            channels.clear();
        }
        Self { binlog, channels, folds_names }
    }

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

    /// The filters that can make a replica skip DDL. They are only warnings: such a replica comes
    /// to differ from its source, but it still agrees with its own binlog, and so with the topics.
    pub fn warnings(&self) -> Vec<String> {
        let by_database = |it: &&ChannelFilters| !it.do_db.is_empty() || !it.ignore_db.is_empty();
        let warning = |channel: &ChannelFilters| {
            format!(
                "a replication filter{} chooses by database, so the replica skips a TRUNCATE or an ALTER of a \
                 captured table if the session's default database is left out. Fix: use \
                 replicate-wild-do-table or replicate-wild-ignore-table in its place",
                channel.label()
            )
        };
        self.channels.iter().filter(by_database).map(warning).collect()
    }

    /// The filter of `channel` that keeps changes from reaching the table, if there is one.
    ///
    /// With several sources, each channel often lists its own tables and omits those of the other
    /// channels. So a table that one channel omits is not dropped if another channel lists it.
    fn dropping_filter(&self, channel: &ChannelFilters, name: &TableName) -> Option<&'static str> {
        let database = folded(&name.database, self.folds_names);
        let table = folded(&name.to_string(), self.folds_names);
        let is_chosen = |other: &ChannelFilters| other.judge(&database, &table) == Verdict::Chosen;
        match channel.judge(&database, &table) {
            Verdict::Applied | Verdict::Chosen => None,
            Verdict::Omitted(_) if self.channels.iter().any(is_chosen) => None,
            Verdict::Diverted(filter) | Verdict::Omitted(filter) => Some(filter),
        }
    }
}

impl ChannelFilters {
    fn is_empty(&self) -> bool {
        *self == Self { name: self.name.clone(), ..Self::default() }
    }

    fn label(&self) -> String {
        if self.name.is_empty() { String::new() } else { format!(" of the channel {}", self.name) }
    }

    /// `table` is `db.table`. A rewrite harms both of its databases: the first gets no rows, and
    /// the second misses each statement that names the first.
    fn judge(&self, database: &str, table: &str) -> Verdict {
        let has = |list: &[String], name: &str| list.iter().any(|item| item == name);
        let matches = |patterns: &[String]| patterns.iter().any(|pattern| is_like(table, pattern));
        let sides = [format!("({database},"), format!(",{database})")];
        if sides.iter().any(|side| self.rewrite_db.contains(side)) {
            Verdict::Diverted("replicate-rewrite-db")
        } else if !self.do_db.is_empty() && !has(&self.do_db, database) {
            Verdict::Omitted("replicate-do-db")
        } else if self.do_db.is_empty() && has(&self.ignore_db, database) {
            Verdict::Diverted("replicate-ignore-db")
        } else if has(&self.do_table, table) {
            Verdict::Chosen
        } else if has(&self.ignore_table, table) {
            Verdict::Diverted("replicate-ignore-table")
        } else if matches(&self.wild_do_table) {
            Verdict::Chosen
        } else if matches(&self.wild_ignore_table) {
            Verdict::Diverted("replicate-wild-ignore-table")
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

/// SQL's `LIKE`. Its time grows with the product of the two lengths, and never exponentially.
fn is_like(text: &str, pattern: &str) -> bool {
    let (text, mut pattern): (Vec<_>, _) = (text.chars().collect(), pattern.chars());
    // The lengths of the prefixes of the text that the pattern so far matches.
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

/// The first few names, and the number of the others.
fn list(names: Vec<&TableName>) -> String {
    let named: Vec<_> = names.iter().take(MAX_NAMED_TABLES).map(ToString::to_string).collect();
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
