//! A blocking MySQL session. A statement that fails is a fault of the test, and panics.

use std::sync::LazyLock;

use anyhow::Result;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder, Row, Value};
use tokio::runtime::{Builder, Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a tokio runtime")
});

/// One row as the text protocol sends it.
pub type RawRow = Vec<Option<Vec<u8>>>;

/// One connection to MySQL.
pub struct Session(Option<Conn>);

impl Session {
    /// Connects as root.
    pub fn open(port: u16) -> Result<Self> {
        let options = OptsBuilder::default()
            .ip_or_hostname("127.0.0.1")
            .tcp_port(port)
            .user(Some("root"))
            .prefer_socket(false)
            .max_allowed_packet(Some(1 << 30));
        Ok(Self(Some(RUNTIME.block_on(Conn::new(options))?)))
    }

    fn conn(&mut self) -> &mut Conn {
        self.0.as_mut().expect("open until dropped")
    }

    /// Runs one statement.
    pub fn try_run(&mut self, statement: &str) -> Result<(), mysql_async::Error> {
        RUNTIME.block_on(self.conn().query_drop(statement))
    }

    /// Runs statements that are separated by semicolons, one at a time, as the `mysql` client does.
    #[track_caller]
    pub fn run(&mut self, script: &str) {
        for statement in statements(script) {
            if let Err(error) = self.try_run(statement) {
                panic!("{error}\nin: {statement:.2000}");
            }
        }
    }

    #[track_caller]
    pub fn raw_rows(&mut self, query: &str) -> Vec<RawRow> {
        let rows: Vec<Row> = match RUNTIME.block_on(self.conn().query(query)) {
            Ok(rows) => rows,
            Err(error) => panic!("{error}\nin: {query:.2000}"),
        };
        let cell = |value| match value {
            Value::Bytes(bytes) => Some(bytes),
            Value::NULL => None,
            other => unreachable!("the text protocol sent {other:?}"),
        };
        rows.into_iter().map(|row| row.unwrap().into_iter().map(cell).collect()).collect()
    }

    /// Rows as text, with NULL as the empty string.
    #[track_caller]
    pub fn rows(&mut self, query: &str) -> Vec<Vec<String>> {
        let text =
            |cell: Option<Vec<u8>>| String::from_utf8(cell.unwrap_or_default()).expect("UTF-8");
        self.raw_rows(query).into_iter().map(|row| row.into_iter().map(text).collect()).collect()
    }

    /// The first column of each row.
    #[track_caller]
    pub fn column(&mut self, query: &str) -> Vec<String> {
        self.rows(query).into_iter().map(|mut row| row.swap_remove(0)).collect()
    }

    #[track_caller]
    pub fn value(&mut self, query: &str) -> String {
        self.column(query).into_iter().next().expect("a row")
    }

    /// The file that the binlog ends in, and that file's length.
    #[track_caller]
    pub fn binlog_end(&mut self) -> (String, u64) {
        let last = self.rows("SHOW BINARY LOGS").pop().expect("a binlog");
        (last[0].clone(), last[1].parse().expect("a length"))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(conn) = self.0.take() {
            let _ = RUNTIME.block_on(conn.disconnect());
        }
    }
}

/// A derived table `numbers` whose column `n` counts from 0 to `count - 1`, in no order. It is built
/// from digits, since MySQL 5.7 has no recursive queries.
pub fn numbers(count: usize) -> String {
    let digits = Vec::from_iter((1..10).map(|digit| format!("UNION ALL SELECT {digit}"))).join(" ");
    let places = 0..count.max(2).saturating_sub(1).ilog10() + 1;
    let terms = places.clone().map(|place| format!("p{place}.d * {}", 10_u64.pow(place)));
    let tables = places.map(|place| format!("(SELECT 0 AS d {digits}) AS p{place}"));
    let (sum, tables) = (Vec::from_iter(terms).join(" + "), Vec::from_iter(tables).join(", "));
    format!("(SELECT {sum} AS n FROM {tables} WHERE {sum} < {count}) AS numbers")
}

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// Splits at semicolons outside quotes and comments. Comments stay, as a modern client sends them.
fn statements(script: &str) -> Vec<&str> {
    let bytes = script.as_bytes();
    let past = |from: usize, end: &str| {
        script[from..].find(end).map_or(bytes.len(), |n| from + n + end.len())
    };
    let (mut found, mut start, mut at) = (Vec::new(), 0, 0);
    while at < bytes.len() {
        at = match bytes[at..] {
            [b';', ..] => {
                found.push(script[start..at].trim());
                start = at + 1;
                start
            }
            [b'-', b'-', b' ', ..] | [b'#', ..] => past(at, "\n"),
            [b'/', b'*', ..] => past(at, "*/"),
            [quote @ (b'\'' | b'"' | b'`'), ..] => {
                let mut end = at + 1;
                while end < bytes.len() && bytes[end] != quote {
                    end += if bytes[end] == b'\\' && quote != b'`' { 2 } else { 1 };
                }
                end + 1
            }
            _ => at + 1,
        };
    }
    found.push(script[start..].trim());
    found.retain(|statement| !statement.is_empty());
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn semicolons_in_quotes_and_comments_do_not_split() {
        assert_eq!(
            super::statements("-- a; b's\nDO ';\\';'; DO `;` /* ; */;\n"),
            ["-- a; b's\nDO ';\\';'", "DO `;` /* ; */"]
        );
    }
}
