//! Reads the row filter out of the `SELECT` that a setting or a signal gives for a snapshot.

use std::sync::LazyLock;

use fancy_regex::Regex;

/// The `WHERE` condition of a query that selects whole rows of `table`.
///
/// The answer is `None` if the query does anything else, and `Some(None)` if it has no condition.
/// An `ORDER BY` is dropped, since a snapshot chooses its own order.
pub fn filter_of(query: &str, table: &str) -> Option<Option<String>> {
    static QUERY: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let (filter, order) = (r"(?:\s+WHERE\s+(.+?))?", r"(?:\s+ORDER\s+BY[\w\s,.`]+)?");
        let no_limit = r"(?!.*\bLIMIT\s[\w\s,;]+\z)";
        Regex::new(&format!(
            r"(?is)\A{no_limit}\s*SELECT\s+\*\s+FROM\s+([\w$.`-]+){filter}{order}[\s;]*\z"
        ))
        .ok()
    });
    let parts = QUERY.as_ref()?.captures(query).ok()??;
    let (from, table) =
        (parts.get(1)?.as_str().replace('`', "").to_lowercase(), table.to_lowercase());
    let is_table = table == from || table.split_once('.').is_some_and(|(_, short)| short == from);
    is_table.then(|| parts.get(2).map(|filter| filter.as_str().into()))
}

#[cfg(test)]
mod tests {
    use super::filter_of;

    #[test]
    fn only_a_row_filter_is_taken_from_a_query() {
        for (query, filter) in [
            ("SELECT * FROM d.t WHERE a = 0 ORDER BY id DESC;", Some(Some("a = 0"))),
            ("select * from `d`.`t`", Some(None)),
            ("SELECT a FROM d.t", None),
            ("SELECT * FROM d.a_view", None),
            ("SELECT * FROM t WHERE a = 0 LIMIT 5", None),
            ("SELECT * FROM d.t JOIN u WHERE a = 0", None),
            ("SELECT * FROM d.t ORDER BY id LIMIT 5", None),
        ] {
            assert_eq!(filter_of(query, "d.t"), filter.map(|it| it.map(String::from)), "{query}");
        }
    }
}
