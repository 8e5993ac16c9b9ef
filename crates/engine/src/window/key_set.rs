//! A set of record keys that may outgrow memory: a scan, or a search for stale keys, can last
//! through hours of writes.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Seek, SeekFrom, Write};

use foldhash::HashSet;
use rowcast_casting::Spool;

const KEYS_IN_MEMORY: usize = 200_000;
const KEYS_IN_BLOCK: usize = 256;

type Fingerprint = [u8; 16];

#[derive(Default)]
pub struct KeySet {
    recent: HashSet<Fingerprint>,
    /// The older keys, as sorted runs of whole blocks.
    file: Option<Box<dyn Spool>>,
    /// For each run, the first key of each of its blocks.
    runs: Vec<Vec<Fingerprint>>,
}

impl KeySet {
    /// `new_file` is called if the set outgrows memory for the first time.
    pub fn insert(
        &mut self,
        key: &[u8],
        new_file: impl FnOnce() -> Box<dyn Spool>,
    ) -> io::Result<()> {
        self.recent.insert(fingerprint(key));
        if self.recent.len() < KEYS_IN_MEMORY { Ok(()) } else { self.write_run(new_file) }
    }

    fn write_run(&mut self, new_file: impl FnOnce() -> Box<dyn Spool>) -> io::Result<()> {
        let mut run = Vec::from_iter(self.recent.drain());
        run.sort_unstable();
        let last = run.last().copied().unwrap_or_default();
        run.resize(run.len().next_multiple_of(KEYS_IN_BLOCK), last);
        let file = self.file.get_or_insert_with(new_file);
        file.seek(SeekFrom::End(0))?;
        file.write_all(run.as_flattened())?;
        self.runs.push(run.iter().step_by(KEYS_IN_BLOCK).copied().collect());
        Ok(())
    }

    #[inline]
    pub fn contains(&mut self, key: &[u8]) -> io::Result<bool> {
        if self.recent.is_empty() && self.runs.is_empty() {
            return Ok(false);
        }
        let wanted = fingerprint(key);
        Ok(self.recent.contains(&wanted) || self.is_on_disk(&wanted)?)
    }

    fn is_on_disk(&mut self, wanted: &Fingerprint) -> io::Result<bool> {
        let Some(file) = &mut self.file else { return Ok(false) };
        let (mut block, mut earlier_blocks) = ([Fingerprint::default(); KEYS_IN_BLOCK], 0);
        for firsts in &self.runs {
            if let Some(nth) = firsts.partition_point(|first| first <= wanted).checked_sub(1) {
                let offset = (earlier_blocks + nth) * size_of_val(&block);
                file.seek(SeekFrom::Start(offset as u64))?;
                file.read_exact(block.as_flattened_mut())?;
                if block.binary_search(wanted).is_ok() {
                    return Ok(true);
                }
            }
            earlier_blocks += firsts.len();
        }
        Ok(false)
    }
}

/// A key can be kilobytes long. With 128 bits, no two keys are ever mistaken for each other.
fn fingerprint(key: &[u8]) -> Fingerprint {
    let mut hasher = DefaultHasher::new();
    hasher.write(key);
    let first = hasher.finish();
    hasher.write_u8(0);
    (u128::from(first) << 64 | u128::from(hasher.finish())).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_in_memory_and_in_every_run() {
        let (mut set, count) = (KeySet::default(), KEYS_IN_MEMORY * 5 / 2);
        let new_file = || Box::new(io::Cursor::new(Vec::new())) as Box<dyn Spool>;
        for n in 0..count {
            set.insert(&(2 * n).to_le_bytes(), new_file).unwrap();
            // A lookup between two runs must not change where the next run is written.
            assert!(n % 1000 != 0 || set.contains(&0usize.to_le_bytes()).unwrap());
        }
        assert_eq!(set.runs.len(), 2);
        for n in 0..2 * count {
            assert_eq!(set.contains(&n.to_le_bytes()).unwrap(), n % 2 == 0, "{n}");
        }
    }
}
