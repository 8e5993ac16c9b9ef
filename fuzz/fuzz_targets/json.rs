//! A binary JSON document, then the changes of a partial update to it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowcast_casting::{Change, Handler, Origin, Row, StreamError, Table, Transaction, Value};
use rowcast_fuzz::{PARTIAL_UPDATE_ROWS, parts, transact};
use serde::de::IgnoredAny;

/// `d.t (j JSON)`.
const DEFINITION: &[u8] = b"\x01d\0\x01t\0\x01\xf5\x01\x04\x01\x04\x02\x01j";

fuzz_target!(|input: &[u8]| {
    let mut parts = parts(input);
    let (document, diffs) = (parts.next().unwrap(), parts.next().unwrap_or_default());
    let image = |value: &[u8]| [&[0][..], &(value.len() as u32).to_le_bytes(), value].concat();
    // One column, present in both images. The after image says that it holds changes.
    let rows = [&[1, 1, 1][..], &image(document), &[1, 1], &image(diffs)].concat();
    let mut texts = Texts::default();
    transact(DEFINITION, PARTIAL_UPDATE_ROWS, &rows, &mut texts).unwrap();

    let [before, after] = &texts.0[..] else { panic!("the row did not arrive") };
    if diffs.is_empty() {
        assert_eq!(before, after);
    }
    for text in texts.0.iter().flatten() {
        // As the server does, an opaque value breaks its base64 with bare newlines.
        serde_json::from_str::<IgnoredAny>(&text.replace('\n', "")).unwrap();
    }
});

/// Each image's text, or `None` where it was refused.
#[derive(Default)]
struct Texts(Vec<Option<String>>);

impl Handler for Texts {
    type Plan = Table;
    type Error = StreamError;

    fn plan(&mut self, table: &Table) -> Result<Table, StreamError> {
        Ok(table.clone())
    }

    fn change(&mut self, table: &Table, _: &Origin, change: Change) -> Result<(), StreamError> {
        for row in [change.before, change.after].iter().flatten() {
            self.0.push(match row.value(0, &table.columns[0], &mut Vec::new()) {
                Ok(Value::Text(text)) => Some(text.to_owned()),
                Ok(other) => panic!("JSON was cast to {other:?}"),
                Err(_) => None,
            });
        }
        Ok(())
    }

    fn commit(&mut self, _: &Transaction) -> Result<(), StreamError> {
        Ok(())
    }
}
