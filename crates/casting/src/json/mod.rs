//! MySQL's binary JSON, turned into the text that `SELECT` gives.

mod binary;
mod diff;
mod escapes;
mod limits;
mod path;
mod text;

pub(crate) use diff::write_patched_text;
pub use escapes::split_at_escape;
pub(crate) use text::{with_valid_escapes, write_text};

#[cfg(test)]
mod tests {
    use super::limits::{DAMAGED, MAX_DEPTH};
    use super::*;
    use crate::Fault;

    fn text(document: &[u8]) -> Result<String, Fault> {
        let mut out = Vec::new();
        write_text(document, Default::default(), &mut out).map(|()| String::from_utf8(out).unwrap())
    }

    /// Small arrays nested `depth` deep, in which all `width` entries point at the same child.
    fn nested(depth: usize, width: u16) -> Vec<u8> {
        let mut array = vec![0, 0, 4, 0];
        for _ in 1..depth {
            let header = 4 + 3 * width;
            let mut outer =
                [width.to_le_bytes(), (header + array.len() as u16).to_le_bytes()].concat();
            (0..width).for_each(|_| outer.extend([2, header as u8, (header >> 8) as u8]));
            outer.append(&mut array);
            array = outer;
        }
        [vec![2], array].concat()
    }

    #[test]
    fn doubles_are_printed_as_the_server_prints_them() {
        for expected in [
            "0.0",
            "-0.0",
            "1.5",
            "100000000000000.0",
            "1e15",
            "1.234567890123456e15",
            "1234567890123456.8",
            "1.2345678901234568e17",
            "2e23",
            "0.0000001",
            "0.0000000000000012345",
            "1.2345e-16",
            "5e-324",
            "-1.7976931348623157e308",
        ] {
            let bits = expected.parse::<f64>().unwrap().to_le_bytes();
            assert_eq!(text(&[&[11], &bits[..]].concat()).unwrap(), expected);
        }
    }

    #[test]
    fn an_empty_value_is_json_null() {
        assert_eq!(text(&[]).unwrap(), "null");
    }

    #[test]
    fn nesting_is_limited_above_the_servers_own_limit() {
        assert_eq!(text(&nested(101, 1)).unwrap(), "[".repeat(101) + &"]".repeat(101));
        assert_eq!(text(&nested(MAX_DEPTH + 2, 1)), Err(DAMAGED));
    }

    #[test]
    fn offsets_that_share_a_value_cannot_inflate_the_text() {
        assert_eq!(text(&nested(60, 8)), Err(DAMAGED));
    }
}
