//! Tells a topic from an earlier topic of the same name.
//!
//! Some brokers give every topic the id zero. On those brokers a topic is identified by how far it
//! has been written, since a topic's offsets only ever rise and a new topic's offsets begin again.

const ZERO: &str = "AAAAAAAAAAAAAAAAAAAAAA";
/// Starts an id that is made from a topic's end. No real id has a colon.
const BY_END: &str = "end:";

/// Whether this is the id that brokers without topic ids give to every topic.
pub fn is_zero_id(id: &str) -> bool {
    id == ZERO
}

/// The id that is used in place of zero. `end` is the sum of the partitions' ends.
pub fn id_from_end(end: i64) -> String {
    format!("{BY_END}{end}")
}

/// Whether the topic that now has the id `found` is the topic that had the id `known`. If it is,
/// the caller should store `found`. `was_written` says that a record was surely committed to the
/// known topic.
pub fn is_same_topic(known: &str, found: &str, was_written: bool) -> bool {
    let end = |id: &str| id.strip_prefix(BY_END)?.parse::<i64>().ok();
    match (end(known), end(found)) {
        (known, Some(found)) => found >= known.unwrap_or(0).max(was_written.into()),
        // Brokers that were upgraded have given the topic a real id.
        (Some(_), None) => true,
        (None, None) => known == found || is_zero_id(known),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_topic_is_noticed_and_an_upgrade_is_not_taken_for_one() {
        for (known, found, was_written, expected) in [
            ("a", "a", true, true),
            ("a", "b", false, false),
            ("end:5", "end:5", true, true),
            ("end:5", "end:4", true, false),
            ("end:0", "end:0", false, true),
            ("end:0", "end:0", true, false),
            ("end:5", "a", true, true),
            ("a", "end:5", true, true),
            ("a", "end:0", true, false),
            (ZERO, "a", true, true),
            (ZERO, "end:0", true, false),
        ] {
            assert_eq!(is_same_topic(known, found, was_written), expected, "{known} to {found}");
        }
    }
}
