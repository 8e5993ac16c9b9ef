//! Spaces the requests to a registry that has said that they come too fast.
//!
//! The limit is not known, so the pace finds it: the gap between two requests doubles at a refusal,
//! and shrinks a little with each request that is served.

use std::time::{Duration, Instant};

/// The gap after a first refusal. A gap that has shrunk to a tenth of it is dropped.
const FIRST_GAP: Duration = Duration::from_millis(10);
const LONGEST_GAP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Pace {
    gap: Duration,
    /// When the next request may be sent.
    next: Option<Instant>,
    /// When the gap was last widened.
    widened: Option<Instant>,
}

impl Pace {
    /// Returns when a request may be sent, and keeps that time for it.
    pub fn reserve(&mut self, now: Instant) -> Instant {
        let turn = self.next.map_or(now, |next| next.max(now));
        self.next = Some(turn + self.gap);
        turn
    }

    /// A request whose turn was reserved at `reserved` has been refused. Those that were reserved
    /// before the gap was last widened say nothing about the new gap.
    pub fn note_refusal(&mut self, reserved: Instant, now: Instant) {
        if self.widened.is_none_or(|widened| widened <= reserved) {
            (self.gap, self.widened) = ((self.gap * 2).clamp(FIRST_GAP, LONGEST_GAP), Some(now));
        }
    }

    pub fn note_answer(&mut self) {
        self.gap = if self.gap > FIRST_GAP / 10 { self.gap * 99 / 100 } else { Duration::ZERO };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pace_settles_near_a_limit_that_it_was_not_told() {
        const LIMIT: usize = 25;
        let (mut pace, start) = (Pace::default(), Instant::now());
        let (mut served, mut refused, mut now) = (Vec::<Instant>::new(), 0, start);
        while served.len() < 2000 {
            let reserved = now;
            now = pace.reserve(now) + Duration::from_micros(100);
            match served.iter().rev().nth(LIMIT - 1) {
                Some(&oldest) if now - oldest < Duration::from_secs(1) => {
                    pace.note_refusal(reserved, now);
                    // The transport waits so long before it asks again.
                    (refused, now) = (refused + 1, now + Duration::from_millis(200));
                }
                _ => {
                    pace.note_answer();
                    served.push(now);
                }
            }
        }
        let rate = served.len() as f64 / (now - start).as_secs_f64();
        assert!(rate > LIMIT as f64 / 2.0 && refused < 100, "{rate} a second, {refused} refused");
    }
}
