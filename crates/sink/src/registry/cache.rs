//! Caches recently used subjects' versions, so that a schema change does not fetch them all again.
//!
//! A version differs from the version before it in one place or a few, so only the difference is
//! kept. A subject's whole history then takes little more room than one schema.

use foldhash::HashMap;
use rowcast_records::need::Version;

const MAX_BYTES: usize = 16 << 20;

/// Subjects' versions. The least recently used subject is evicted first.
#[derive(Default)]
pub(super) struct Cache {
    subjects: HashMap<String, Subject>,
    bytes: usize,
    /// Counts the calls of `put`.
    clock: u64,
}

struct Subject {
    versions: Vec<Difference>,
    bytes: usize,
    /// The cache's clock when the subject was put.
    last_used: u64,
}

/// A [`Version`] whose text is given by how it differs from the previous version's text: it is the
/// first `start` bytes of that text, then `middle`, and then the last `end` bytes of that text.
struct Difference {
    number: u32,
    id: u32,
    names: u64,
    start: usize,
    middle: Vec<u8>,
    end: usize,
}

impl Cache {
    pub fn get(&self, subject: &str) -> Vec<Version> {
        let mut text = Vec::new();
        let restore = |&Difference { number, id, names, start, ref middle, end }: &Difference| {
            text.splice(start..text.len() - end, middle.iter().copied());
            Version { number, id, names, text: String::from_utf8_lossy(&text).into() }
        };
        self.subjects.get(subject).into_iter().flat_map(|it| &it.versions).map(restore).collect()
    }

    /// Replaces what is cached of the subject, and evicts other subjects if it needs the room.
    pub fn put(&mut self, subject: &str, versions: &[Version]) {
        self.remove(subject);
        // The newest version is always read again, so a single version is not worth caching.
        if versions.len() < 2 {
            return;
        }
        let mut before: &[u8] = &[];
        let mut differences = Vec::with_capacity(versions.len());
        for &Version { number, id, names, ref text } in versions {
            let text = text.as_bytes();
            let start = text.iter().zip(before).take_while(|(one, other)| one == other).count();
            let [rest, rest_before] = [text, before].map(|it| it.iter().skip(start).rev());
            let end = rest.zip(rest_before).take_while(|(one, other)| one == other).count();
            let middle = text.iter().take(text.len() - end).skip(start).copied().collect();
            differences.push(Difference { number, id, names, start, middle, end });
            before = text;
        }
        let size = |it: &Difference| size_of::<Difference>() + it.middle.len();
        let bytes = subject.len() + differences.iter().map(size).sum::<usize>();
        // A subject that is over the limit alone is kept, since its caller has just held all of it.
        while self.bytes + bytes > MAX_BYTES
            && let Some((oldest, _)) = self.subjects.iter().min_by_key(|(_, it)| it.last_used)
        {
            self.remove(&oldest.clone());
        }
        (self.bytes, self.clock) = (self.bytes + bytes, self.clock + 1);
        let entry = Subject { versions: differences, bytes, last_used: self.clock };
        self.subjects.insert(subject.into(), entry);
    }

    fn remove(&mut self, subject: &str) {
        self.bytes -= self.subjects.remove(subject).map_or(0, |it| it.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(texts: &[&str]) -> Vec<Version> {
        let version = |(number, text): (u32, &&str)| Version {
            number,
            id: 9 - number,
            names: 7,
            text: text.to_string(),
        };
        (1..).zip(texts).map(version).collect()
    }

    #[test]
    fn versions_come_back_as_they_were() {
        let (mut cache, all) =
            (Cache::default(), versions(&["aaa", "aaaa", "aa", "", "é1", "è1", "è1", "1è"]));
        cache.put("s", &all);
        assert_eq!(cache.get("s"), all);
    }

    #[test]
    fn the_least_recently_used_subject_is_evicted() {
        let (mut cache, text) = (Cache::default(), "x".repeat(MAX_BYTES * 2 / 5));
        let all = versions(&[&text, &text, &text]);
        ["a", "b", "a", "c"].iter().for_each(|subject| cache.put(subject, &all));
        assert_eq!(["a", "b", "c"].map(|subject| cache.get(subject).len()), [3, 0, 3]);
        assert!(cache.bytes <= MAX_BYTES);
    }
}
