//! The patterns of Java's `SimpleDateFormat`, in UTC, as far as they mean the same on every worker.
//!
//! Dates are proleptic, as MySQL's are. Java would print one before 1582 in the Julian calendar.

use std::io::Write;

use rowcast_casting::{Date, DateTime};

/// A pattern such as `yyyy-MM-dd'T'HH:mm:ss`.
#[derive(Clone, Debug, PartialEq)]
pub struct DatePattern {
    text: String,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Literal(String),
    /// A letter, and how often it is repeated.
    Number(char, usize),
    /// The way in which the pattern prints UTC.
    Zone(&'static str),
}

impl DatePattern {
    /// The error names what cannot be reproduced.
    pub fn new(text: &str) -> Result<Self, String> {
        let (mut parts, mut is_quoted, mut letters) = (Vec::new(), false, text.chars().peekable());
        while let Some(letter) = letters.next() {
            if letter == '\'' && letters.next_if_eq(&'\'').is_none() {
                is_quoted = !is_quoted;
            } else if is_quoted || !letter.is_ascii_alphabetic() {
                parts.push(Part::Literal(letter.into()));
            } else {
                let count = 1 + std::iter::from_fn(|| letters.next_if_eq(&letter)).count();
                parts.push(Part::of(letter, count)?);
            }
        }
        match is_quoted {
            true => Err("the date pattern has a quote that is not closed".into()),
            false => Ok(Self { text: text.into(), parts }),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Fails for a pattern that can be printed, but that Java parses by the present date or by rules
    /// of its own.
    pub(crate) fn check_parsable(&self) -> Result<(), String> {
        let unparsable = self.parts.iter().find_map(|part| match *part {
            Part::Number(letter @ ('h' | 'K' | 'k' | 'D'), count)
            | Part::Number(letter @ 'y', count @ ..=2) => Some(letter.to_string().repeat(count)),
            _ => None,
        });
        unparsable.map_or(Ok(()), |it| {
            Err(format!("`{it}` of its date pattern cannot be parsed exactly"))
        })
    }

    /// Returns `None` for a time outside the years 0 to 9999.
    pub(crate) fn print(&self, out: &mut Vec<u8>, millis: i64) -> Option<()> {
        let DateTime { date, micros } =
            DateTime::from_micros_since_epoch(millis.checked_mul(1000)?)?;
        let (hour, new_year) = (micros / 3_600_000_000, Date { month: 1, day: 1, ..date });
        for part in &self.parts {
            let (letter, width) = match part {
                Part::Number(letter, width) => (*letter, *width),
                Part::Literal(text) => {
                    out.extend(text.bytes());
                    continue;
                }
                Part::Zone(text) => {
                    out.extend(text.bytes());
                    continue;
                }
            };
            let number = match letter {
                'y' if width == 2 => i64::from(date.year) % 100,
                'y' => date.year.into(),
                'M' => date.month.into(),
                'd' => date.day.into(),
                'D' => i64::from(date.days_since_epoch()? - new_year.days_since_epoch()?) + 1,
                'H' => hour,
                'k' => (hour + 23) % 24 + 1,
                'K' => hour % 12,
                'h' => (hour + 11) % 12 + 1,
                'm' => micros / 60_000_000 % 60,
                's' => micros / 1_000_000 % 60,
                _ => micros / 1000 % 1000,
            };
            write!(out, "{number:0width$}").ok()?;
        }
        Some(())
    }

    /// Milliseconds since 1970. Like Java, it ignores what follows the pattern. Unlike Java, it takes no
    /// number that overflows its field, and no fraction that differs from its count of milliseconds.
    pub(crate) fn parse(&self, mut text: &str) -> Option<i64> {
        let (mut date, mut millis) = (Date { year: 1970, month: 1, day: 1 }, 0);
        let (mut parts, mut previous) = (self.parts.iter().peekable(), None);
        while let Some(part) = parts.next() {
            let is_fraction =
                matches!(previous.replace(part), Some(Part::Literal(it)) if it == "." || it == ",");
            match *part {
                Part::Literal(ref literal) => text = text.strip_prefix(literal.as_str())?,
                Part::Zone(_) => millis -= offset_minutes(&mut text)? * 60_000,
                Part::Number(letter, width) => {
                    // Only the width can tell where one number ends and the next begins.
                    let is_adjacent = matches!(parts.peek(), Some(Part::Number(..)));
                    let length = text.len();
                    let number = digits(&mut text, if is_adjacent { width } else { usize::MAX })?;
                    let below = |limit| Some(i64::from(number)).filter(|&it| it < limit);
                    match letter {
                        'y' => date.year = number,
                        'M' => date.month = number.try_into().ok()?,
                        'd' => date.day = number.try_into().ok()?,
                        'H' => millis += below(24)? * 3_600_000,
                        'm' => millis += below(60)? * 60_000,
                        's' => millis += below(60)? * 1000,
                        _ if is_fraction && number > 0 && length - text.len() != 3 => return None,
                        _ => millis += below(1000)?,
                    }
                }
            }
        }
        Some(i64::from(date.days_since_epoch()?) * 86_400_000 + millis)
    }
}

impl Part {
    fn of(letter: char, count: usize) -> Result<Self, String> {
        let refused =
            |why| Err(format!("`{}` of the date pattern {why}", letter.to_string().repeat(count)));
        match (letter, count) {
            ('M', ..=2) | ('y' | 'd' | 'D' | 'H' | 'k' | 'K' | 'h' | 'm' | 's' | 'S', _) => {
                Ok(Self::Number(letter, count))
            }
            ('X', ..=3) => Ok(Self::Zone("Z")),
            ('Z', _) => Ok(Self::Zone("+0000")),
            ('z', ..=3) => Ok(Self::Zone("UTC")),
            ('Y', _) => refused(
                "is the year of the week, which depends on the worker's locale. Fix: write `y`",
            ),
            ('M' | 'L' | 'E' | 'a' | 'G' | 'w' | 'W' | 'z', _) => {
                refused("depends on the worker's locale")
            }
            _ => refused("is not supported"),
        }
    }
}

fn digits(text: &mut &str, most: usize) -> Option<u16> {
    let count = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
    let (number, rest) = text.split_at_checked(count)?;
    *text = rest;
    number.parse().ok()
}

/// Reads `Z`, `UTC`, or an offset such as `+02`, `+0200` or `+02:00`.
fn offset_minutes(text: &mut &str) -> Option<i64> {
    if let Some(rest) = text.strip_prefix('Z').or_else(|| text.strip_prefix("UTC")) {
        *text = rest;
        return Some(0);
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    *text = text.strip_prefix(['+', '-'])?;
    let hours = digits(text, 2)?;
    *text = text.strip_prefix(':').unwrap_or(text);
    Some(sign * i64::from(hours * 60 + digits(text, 2).unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2024-02-29 00:04:05.006 UTC.
    const MOMENT: i64 = 1_709_165_045_006;

    #[test]
    fn patterns_print_as_java_prints_them() {
        for (pattern, expected) in [
            ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2024-02-29T00:04:05.006Z"),
            ("yyMd D k K h", "24229 60 24 0 12"),
            ("'o''clock' '' S SSSSSS Z z", "o'clock ' 6 000006 +0000 UTC"),
        ] {
            let mut out = Vec::new();
            DatePattern::new(pattern).unwrap().print(&mut out, MOMENT).unwrap();
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }

    #[test]
    fn only_a_text_that_names_one_moment_is_parsed() {
        for (pattern, text, expected) in [
            ("yyyy-MM-dd'T'HH:mm:ss.SSSX", "2024-02-29T02:34:05.006+02:30", Some(MOMENT)),
            ("yyyyMMddHHmmssSSS", "20240229000405006", Some(MOMENT)),
            ("yyyy-MM-dd'T'HH:mm:ss", "2024-02-29T00:04:05.006Z", Some(MOMENT - 6)),
            ("yyyy-MM-dd'T'HH:mm:ss.SSSSSS", "2024-02-29T00:04:05.006000", None),
            ("ss.SSS", "00.000500", None),
            ("ss.SSS", "00.5", None),
            ("ss.SSS", "01.000000", Some(1000)),
            ("yyyy-MM-dd", "2023-02-29", None),
            ("yyyy-MM-dd", "2023/02/28", None),
        ] {
            assert_eq!(DatePattern::new(pattern).unwrap().parse(text), expected, "{text}");
        }
    }

    #[test]
    fn what_depends_on_the_worker_is_refused_by_name() {
        for (pattern, name) in
            [("dd MMM", "`MMM`"), ("YYYY-MM", "`YYYY`"), ("h a", "`a`"), ("'y", "quote")]
        {
            assert!(DatePattern::new(pattern).unwrap_err().contains(name), "{pattern}");
        }
        assert!(DatePattern::new("yy").unwrap().check_parsable().unwrap_err().contains("`yy`"));
    }
}
