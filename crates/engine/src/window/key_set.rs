//! A set of record keys that may outgrow memory: a scan or a resync can last
//! through hours of writes.

use std::io::{self, Read, Seek, SeekFrom, Write};

use foldhash::HashSet;
use rowcast_casting::Spool;

use crate::comparison::Fingerprint;
use crate::failure::Failure;
use crate::io::Io;

const KEYS_IN_MEMORY: usize = 200_000;
const KEYS_IN_BLOCK: usize = 256;

pub(crate) struct KeySet {
    io: Io,
    recent: HashSet<Fingerprint>,
    /// The older keys, as sorted runs of whole blocks.
    file: Option<Box<dyn Spool>>,
    runs: Vec<Run>,
}

struct Run {
    /// The first key of each block.
    firsts: Vec<Fingerprint>,
    /// Keys that come in ascending order make runs that do not overlap, so a lookup reads one block.
    last: Fingerprint,
}

impl KeySet {
    pub fn new(io: &Io) -> Self {
        Self { io: io.clone(), recent: HashSet::default(), file: None, runs: Vec::new() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.runs.is_empty()
    }

    pub fn insert(&mut self, key: Fingerprint) -> Result<(), Failure> {
        self.recent.insert(key);
        if self.recent.len() < KEYS_IN_MEMORY {
            Ok(())
        } else {
            self.write_run().map_err(Failure::spool)
        }
    }

    fn write_run(&mut self) -> io::Result<()> {
        let mut run = Vec::from_iter(self.recent.drain().map(|key| key.0));
        run.sort_unstable();
        let last = run.last().copied().unwrap_or_default();
        run.resize(run.len().next_multiple_of(KEYS_IN_BLOCK), last);
        let file = self.file.get_or_insert_with(|| self.io.temp_file(0));
        file.seek(SeekFrom::End(0))?;
        file.write_all(run.as_flattened())?;
        let firsts = run.iter().step_by(KEYS_IN_BLOCK).copied().map(Fingerprint).collect();
        self.runs.push(Run { firsts, last: Fingerprint(last) });
        Ok(())
    }

    #[inline]
    pub fn contains(&mut self, key: Fingerprint) -> Result<bool, Failure> {
        Ok(self.recent.contains(&key) || self.is_on_disk(key).map_err(Failure::spool)?)
    }

    fn is_on_disk(&mut self, key: Fingerprint) -> io::Result<bool> {
        let Some(file) = &mut self.file else { return Ok(false) };
        let (mut block, mut earlier_blocks) = ([[0; 16]; KEYS_IN_BLOCK], 0);
        for Run { firsts, last } in &self.runs {
            if key <= *last
                && let Some(nth) = firsts.partition_point(|first| *first <= key).checked_sub(1)
            {
                let offset = (earlier_blocks + nth) * size_of_val(&block);
                file.seek(SeekFrom::Start(offset as u64))?;
                file.read_exact(block.as_flattened_mut())?;
                if block.binary_search(&key.0).is_ok() {
                    return Ok(true);
                }
            }
            earlier_blocks += firsts.len();
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::without_requests;

    #[test]
    fn keys_are_found_in_memory_and_in_every_run() {
        without_requests(async |io| {
            let (mut set, count) = (KeySet::new(io), KEYS_IN_MEMORY * 5 / 2);
            let key = |n: usize| Fingerprint::of(&n.to_le_bytes());
            for n in 0..count {
                set.insert(key(2 * n)).unwrap();
                // A lookup between two runs must not change where the next run is written.
                assert!(n % 1000 != 0 || set.contains(key(0)).unwrap());
            }
            assert_eq!(set.runs.len(), 2);
            for n in 0..2 * count {
                assert_eq!(set.contains(key(n)).unwrap(), n % 2 == 0, "{n}");
            }
        });
    }
}
