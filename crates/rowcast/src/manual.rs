//! Keeps the manual's tables equal to the code that they describe.

use std::{env, fs};

/// Expects the page to end in a table of `rows` under `head`. With `UPDATE_DOCS=1` it makes it so.
pub fn assert_ends_with(page: &str, head: &str, rows: &str) {
    let path = format!("{}/../../docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(&path).unwrap();
    let (introduction, table) = text.split_once(head).unwrap();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, [introduction, head, rows].concat()).unwrap();
    } else {
        assert_eq!(table, rows, "docs/{page} is out of date: run this test with UPDATE_DOCS=1");
    }
}
