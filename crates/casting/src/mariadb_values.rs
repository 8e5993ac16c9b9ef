//! The values of the column types that only MariaDB has.

use std::io::Write;
use std::net::Ipv4Addr;
use std::ops::Range;

use rowcast_decoder::inflate_zlib;

use crate::{Charset, ColumnMeta, Fault};

/// Writes a UUID, an INET4 or an INET6 as `SELECT` prints it.
pub(crate) fn write_text(meta: ColumnMeta, stored: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
    // The log drops the zeros at the end, as it does for a BINARY.
    let mut bytes = [0; 16];
    let size = if meta == ColumnMeta::Inet4 { 4 } else { 16 };
    let start = bytes.get_mut(..stored.len()).filter(|_| stored.len() <= size);
    start.ok_or(Fault::ImpossibleValue("length"))?.copy_from_slice(stored);
    let number = u128::from_be_bytes(bytes);
    let _ = match meta {
        ColumnMeta::Inet4 => write!(out, "{}", Ipv4Addr::from((number >> 96) as u32)),
        ColumnMeta::Inet6 => write_inet6(number, out),
        _ => write!(out, "{}", uuid::Uuid::from_bytes(bytes)),
    };
    Ok(())
}

/// Unlike RFC 5952, MariaDB shortens even a single group of zeros, and prints the last 32 bits as an
/// IPv4 address if all before them are zeros.
fn write_inet6(address: u128, out: &mut Vec<u8>) -> std::io::Result<()> {
    let group = |nth: usize| (address >> (112 - 16 * nth)) as u16;
    let zeros_from = |start: usize| start..(start..8).find(|&nth| group(nth) != 0).unwrap_or(8);
    // Of several runs that are equally long, the first is taken.
    let gap = (0..8).rev().map(zeros_from).max_by_key(Range::len).filter(|it| !it.is_empty());
    let ipv4 = Ipv4Addr::from(address as u32);
    match gap {
        Some(Range { start: 0, end: 6 }) => return write!(out, "::{ipv4}"),
        Some(Range { start: 0, end: 5 }) if group(5) == 0xffff => {
            return write!(out, "::ffff:{ipv4}");
        }
        _ => {}
    }
    let gap = gap.unwrap_or(9..9);
    for nth in (0..8).filter(|nth| *nth == gap.start || !gap.contains(nth)) {
        match nth {
            _ if nth == gap.start => write!(out, "::")?,
            _ if nth == 0 || nth == gap.end => write!(out, "{:x}", group(nth))?,
            _ => write!(out, ":{:x}", group(nth))?,
        }
    }
    Ok(())
}

/// Puts the value of a `COMPRESSED` column into `out`, as UTF-8 if it is text in `charset`.
pub(crate) fn inflate(
    stored: &[u8],
    charset: Option<Charset>,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    out.clear();
    match stored {
        [] => {}
        [0, plain @ ..] => out.extend_from_slice(plain),
        _ => inflate_zlib(stored, out).map_err(|_| Fault::ImpossibleValue("compressed form"))?,
    }
    match charset.filter(|it| !it.is_utf8() && !it.is_binary()) {
        Some(charset) => charset.append_utf8(&std::mem::take(out), out),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;

    use super::*;

    #[test]
    fn addresses_are_printed_as_mariadb_prints_them() {
        for expected in [
            "::",
            "::2",
            "1::",
            "::1.2.3.4",
            "::ffff:0.0.0.0",
            "1::2:3:4:5:6:7",
            "1::2:0:0:3:4",
            "1:0:2::3",
            "1:2:3:4:5:6:7:8",
        ] {
            let (bytes, mut out) = (expected.parse::<Ipv6Addr>().unwrap().octets(), Vec::new());
            let length = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            write_text(ColumnMeta::Inet6, &bytes[..length], &mut out).unwrap();
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}
