//! Parses the GTID sets in the server's variables.

use rowcast_decoder::GtidSet;
use rowcast_engine::mysql::SourceError;

/// Parses a set in the usual form, such as that of `gtid_executed`.
pub(crate) fn gtid_set(text: &str) -> Result<GtidSet, SourceError> {
    text.parse().map_err(|_| SourceError::unexpected_reply())
}

/// Parses `gtid_owned`.
///
/// It has `UUID[:TAG]:NUMBER#THREAD:NUMBER#THREAD` for each source. MySQL 8.4 puts nothing between
/// two sources, so a UUID can follow a thread's number directly.
pub(crate) fn owned_gtids(text: &str) -> GtidSet {
    const UUID_LENGTH: usize = 36;
    let (mut owned, mut uuid, mut source) = (GtidSet::new(), "", String::new());
    for part in text.split(':') {
        let number = part.split_once('#').map(|(number, _)| number);
        let gtid = number.and_then(|number| format!("{source}:{number}").parse().ok());
        gtid.iter().for_each(|gtid| owned.insert(gtid));
        match part.len().checked_sub(UUID_LENGTH).and_then(|start| part.get(start..)) {
            Some(next) if next.contains('-') => (uuid, source) = (next, next.into()),
            _ if number.is_none() => source = format!("{uuid}:{part}"),
            _ => {}
        }
    }
    owned
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn owned_gtids_are_read_with_or_without_a_comma_between_sources() {
        let (a, b) =
            ("3e11fa47-71ca-11e1-9e33-c80aa9429562", "fe11fa47-71ca-11e1-9e33-c80aa9429562");
        for (text, expected) in [
            (String::new(), String::new()),
            (format!("{a}:4#13:3#11{a}:x:2#12{b}:9#7"), format!("{a}:3-4:x:2,{b}:9")),
            (format!("{a}:4#13,\n{b}:9#7"), format!("{a}:4,{b}:9")),
        ] {
            assert_eq!(owned_gtids(&text).to_string(), expected);
        }
    }
}
