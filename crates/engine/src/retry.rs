//! Decides how long to wait after a failure, and when a failure that keeps coming is a halt.

use std::time::{Duration, Instant};

use crate::backoff::Backoff;
use crate::halt::Code;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// After this long without a failure, the next failure counts as the first.
const RESET_AFTER: Duration = Duration::from_secs(30);
/// A halt that was suspected this often is certain.
const MAX_SUSPICIONS: usize = 3;

pub struct Retry {
    backoff: Backoff,
    /// When the wait after the last failure ended.
    resumed: Option<Instant>,
    suspicions: Vec<Code>,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            backoff: Backoff::new(FIRST_WAIT, LONGEST_WAIT),
            resumed: None,
            suspicions: Vec::new(),
        }
    }
}

impl Retry {
    /// An attempt that lasted long has either worked for a while, or done its own waiting.
    pub fn note_attempt(&mut self, length: Duration) {
        if length > LONGEST_WAIT {
            self.backoff.reset();
        }
    }

    pub fn wait_after_failure(&mut self, now: Instant) -> Duration {
        if self.resumed.is_some_and(|resumed| now > resumed + RESET_AFTER) {
            *self = Self::default();
        }
        let wait = self.backoff.next_wait();
        self.resumed = Some(now + wait);
        wait
    }

    /// For a failure that may be this halt. `None` if it has now come too often to be anything else.
    pub fn wait_after_suspicion(&mut self, now: Instant, code: Code) -> Option<Duration> {
        let wait = self.wait_after_failure(now);
        self.suspicions.push(code);
        (self.suspicions.iter().filter(|&&it| it == code).count() < MAX_SUSPICIONS).then_some(wait)
    }
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "an Instant cannot be made in another way")]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_and_only_close_repeats_halt() {
        let (mut retry, now, evicted) = (Retry::default(), Instant::now(), Code::DuplicateServerId);
        assert_eq!(retry.wait_after_suspicion(now, evicted), Some(FIRST_WAIT));
        assert_eq!(retry.wait_after_suspicion(now, evicted), Some(FIRST_WAIT * 2));
        let later = now + RESET_AFTER * 2;
        assert_eq!(retry.wait_after_suspicion(later, evicted), Some(FIRST_WAIT));
        assert_eq!((0..20).map(|_| retry.wait_after_failure(later)).max(), Some(LONGEST_WAIT));
        retry.note_attempt(LONGEST_WAIT * 2);
        assert_eq!(retry.wait_after_suspicion(later, evicted), Some(FIRST_WAIT));
        assert_eq!(retry.wait_after_suspicion(later, evicted), None);
    }
}
