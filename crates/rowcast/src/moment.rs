//! A time, as a person gives it on the command line.

use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

#[derive(Clone, Copy, Debug)]
pub struct Moment(Timestamp);

/// A time with no offset is refused, since MySQL, Kafka and this machine may each be in another zone.
#[derive(Debug, thiserror::Error)]
#[error(
    "neither a time with its zone, such as 2026-03-01T12:00:00Z, nor an age, such as 15m or 2d"
)]
pub struct InvalidMoment;

impl Moment {
    /// An earlier time counts as 1970.
    pub fn micros_since_1970(self) -> u64 {
        self.0.as_microsecond().try_into().unwrap_or(0)
    }
}

impl FromStr for Moment {
    type Err = InvalidMoment;

    fn from_str(text: &str) -> Result<Self, InvalidMoment> {
        let ago = |span: Span| -> Result<Timestamp, jiff::Error> {
            let age: SignedDuration = span.to_duration(SpanRelativeTo::days_are_24_hours())?;
            Timestamp::now().checked_sub(age.abs())
        };
        let text = text.trim();
        text.parse().or_else(|_| text.parse().and_then(ago)).map(Self).map_err(|_| InvalidMoment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_its_zone() {
        let seconds =
            |text: &str| text.parse().ok().map(|it| Moment::micros_since_1970(it) / 1_000_000);
        assert_eq!(seconds("2026-03-01T12:00:00Z"), Some(1_772_366_400));
        assert_eq!(seconds(" 2026-03-01 13:00:00+01:00"), Some(1_772_366_400));
        assert_eq!(["2026-03-01T12:00:00", "2026-03-01", "15", "1 month"].map(seconds), [None; 4]);
        let (earlier, later) = (seconds("1d 2h").unwrap(), seconds("0s").unwrap());
        assert!((93_600..93_660).contains(&(later - earlier)));
    }
}
