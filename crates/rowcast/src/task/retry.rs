//! Decides how long to wait after a failure, and when one that keeps coming is a halt.

use std::time::{Duration, Instant};

use crate::halt::Code;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// After this long without a failure, the next one counts as the first.
const CALM: Duration = Duration::from_secs(30);
const SUSPICIONS: usize = 3;

#[derive(Default)]
pub struct Retry {
    wait: Duration,
    resumed: Option<Instant>,
    suspicions: Vec<Code>,
}

impl Retry {
    /// An attempt that lasted has either worked for a while, or done its own waiting.
    pub fn note_attempt(&mut self, length: Duration) {
        if length > LONGEST_WAIT {
            self.wait = Duration::ZERO;
        }
    }

    /// How long to wait, or `None` if `suspected` has now come too often.
    pub fn after_failure(&mut self, now: Instant, suspected: Option<Code>) -> Option<Duration> {
        if self.resumed.is_some_and(|resumed| now > resumed + CALM) {
            *self = Self::default();
        }
        self.wait = (self.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT);
        self.resumed = Some(now + self.wait);
        self.suspicions.extend(suspected);
        let repeats = self.suspicions.iter().filter(|&&code| Some(code) == suspected).count();
        (repeats < SUSPICIONS).then_some(self.wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_and_only_close_repeats_halt() {
        let (mut retry, now, evicted) =
            (Retry::default(), Instant::now(), Some(Code::DuplicateServerId));
        assert_eq!(retry.after_failure(now, evicted), Some(FIRST_WAIT));
        assert_eq!(retry.after_failure(now, evicted), Some(FIRST_WAIT * 2));
        let later = now + CALM * 2;
        assert_eq!(retry.after_failure(later, evicted), Some(FIRST_WAIT));
        assert_eq!(
            (0..20).filter_map(|_| retry.after_failure(later, None)).max(),
            Some(LONGEST_WAIT)
        );
        retry.note_attempt(LONGEST_WAIT * 2);
        assert_eq!(retry.after_failure(later, evicted), Some(FIRST_WAIT));
        assert_eq!(retry.after_failure(later, evicted), None);
    }
}
