//! The text of one or two GTID sets, with `|` between them.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowcast_decoder::{Gtid, GtidSet};

fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let (left, right) = text.split_once('|').unwrap_or((&text, ""));
    let Ok(left) = left.parse::<GtidSet>() else { return };
    check_text(&left);
    assert!(left.encode().len() >= 8);

    if let Ok(gtid) = right.parse::<Gtid>() {
        assert_eq!(gtid.to_string().parse(), Ok(gtid));
        let alone: GtidSet = gtid.to_string().parse().unwrap();
        assert_eq!(left.contains(&gtid), left.contains_all(&alone));
        let mut changed = left.clone();
        changed.insert(&gtid);
        assert!(changed.contains(&gtid));
        changed.remove(&gtid);
        assert_eq!(changed, left.difference(&alone));
    }

    let Ok(right) = right.parse::<GtidSet>() else { return };
    let (mut union, mut only_left) = (left.clone(), left.difference(&right));
    union.insert_all(&right);
    check_text(&union);
    check_text(&only_left);
    assert!(union.contains_all(&left) && union.contains_all(&right));
    assert_eq!(only_left.is_empty(), right.contains_all(&left));
    assert_eq!(union.difference(&right), only_left);
    only_left.insert_all(&right);
    assert_eq!(only_left, union);
});

fn check_text(set: &GtidSet) {
    assert_eq!(set.to_string().parse().as_ref(), Ok(set));
}
