//! Dates and times. The stored forms are those of MySQL's `my_time.cc`.

use std::fmt;

use rowcast_decoder::{Flavor, Reader};

use crate::Fault;

const MICROS_A_DAY: i64 = 86_400_000_000;

/// A date as MySQL stores it, which need not exist: the month or day can be 0, and a lax
/// `sql_mode` lets February have 31 days. It prints as `SELECT` prints it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Date {
    pub year: u16,
    pub month: u8,
    pub day: u8,
}

/// A wall-clock time with no zone. The format's precision, as in `{:.3}`, picks the digits of the
/// fraction that it prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DateTime {
    /// The day.
    pub date: Date,
    /// Microseconds since its midnight.
    pub micros: i64,
}

/// An instant, or MySQL's zero timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamp {
    /// Microseconds since 1970 in UTC. `None` is `0000-00-00 00:00:00`.
    pub micros: Option<i64>,
}

impl Date {
    /// Days since 1970 in the proleptic Gregorian calendar, or `None` if there is no such day.
    #[inline]
    pub fn days_since_epoch(self) -> Option<i32> {
        let (year, month, day) = (i32::from(self.year), i32::from(self.month), i32::from(self.day));
        let last_day = match month {
            2 => 28 + i32::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => return None,
        };
        // Count years from March, so that a leap day is a year's last, and from 400 years
        // earlier, so that nothing is negative.
        let (year, month) =
            if month > 2 { (year + 400, month - 3) } else { (year + 399, month + 9) };
        let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
        (1..=last_day).contains(&day).then_some(days - 865_566)
    }

    /// The date that lies `days` after 1970-01-01, within the years 0 to 9999.
    pub fn from_days_since_epoch(days: i64) -> Option<Self> {
        let since_march =
            days.checked_add(865_565).filter(|days| (146_037..3_798_462).contains(days))?;
        let (era, day_of_era) = (since_march / 146_097, since_march % 146_097);
        let leap_days = day_of_era / 1460 - day_of_era / 36_524 + day_of_era / 146_096;
        let year = (day_of_era - leap_days) / 365;
        let day_of_year = day_of_era - (365 * year + year / 4 - year / 100);
        let month = (5 * day_of_year + 2) / 153;
        Some(Self {
            year: (era * 400 + year - 400 + i64::from(month >= 10)) as u16,
            month: ((month + 2) % 12 + 1) as u8,
            day: (day_of_year - (153 * month + 2) / 5 + 1) as u8,
        })
    }

    #[inline]
    pub(crate) fn from_stored(packed: u64) -> Result<Self, Fault> {
        Self::checked(packed >> 9, packed >> 5 & 15, packed & 31)
    }

    #[inline]
    fn checked(year: u64, month: u64, day: u64) -> Result<Self, Fault> {
        if year > 9999 || month > 12 {
            return Err(Fault::ImpossibleValue("year or month"));
        }
        Ok(Self { year: year as u16, month: month as u8, day: day as u8 })
    }
}

impl DateTime {
    /// Microseconds since 1970, reading the clock as UTC, or `None` if there is no such day.
    #[inline]
    pub fn micros_since_epoch(self) -> Option<i64> {
        (i64::from(self.date.days_since_epoch()?) * MICROS_A_DAY).checked_add(self.micros)
    }

    /// The UTC clock at `micros` after 1970, within the years 0 to 9999.
    pub fn from_micros_since_epoch(micros: i64) -> Option<Self> {
        let date = Date::from_days_since_epoch(micros.div_euclid(MICROS_A_DAY))?;
        Some(Self { date, micros: micros.rem_euclid(MICROS_A_DAY) })
    }

    /// Internal to rowcast: reads a date, with or without a time, in ISO 8601 or as MySQL prints it.
    #[doc(hidden)]
    pub fn from_text(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let mut numbers = whole.split(['-', ' ', 'T', ':']);
        let date = Date {
            year: numbers.next()?.parse().ok()?,
            month: numbers.next()?.parse().ok()?,
            day: numbers.next()?.parse().ok()?,
        };
        let add = |sum: i64, number: &str| Some(sum * 60 + i64::from(number.parse::<u8>().ok()?));
        let seconds = numbers.take(3).try_fold(0, add)?;
        let fraction: u32 = format!("{fraction:0<6}").parse().ok()?;
        Some(Self { date, micros: seconds * 1_000_000 + i64::from(fraction) })
    }

    #[inline]
    pub(crate) fn from_stored(bytes: &[u8], digits: u8) -> Result<Self, Fault> {
        let mut reader = Reader::new(bytes);
        // The top bit is a sign that is always positive; if it is not, the year is out of range.
        let packed = reader.uint_be(5)? ^ 1 << 39;
        Self::from_packed(packed, fraction(reader.uint_be(reader.rest().len())?, digits)?)
    }

    #[inline]
    pub(crate) fn from_packed(packed: u64, fraction: u64) -> Result<Self, Fault> {
        let months = packed >> 22;
        let date = Date::checked(months / 13, months % 13, packed >> 17 & 31)?;
        Ok(Self { date, micros: clock(packed & 0x1_ffff, 23, fraction)? })
    }
}

impl Timestamp {
    /// In MySQL, all of the first second of 1970 is the zero timestamp. In MariaDB, only its start is.
    #[inline]
    pub(crate) fn from_stored(bytes: &[u8], digits: u8, flavor: Flavor) -> Result<Self, Fault> {
        let mut reader = Reader::new(bytes);
        let seconds = reader.uint_be(4)?;
        let fraction = fraction(reader.uint_be(reader.rest().len())?, digits)?;
        let is_instant = seconds != 0 || fraction != 0 && flavor == Flavor::MariaDb;
        Ok(Self { micros: is_instant.then_some((seconds * 1_000_000 + fraction) as i64) })
    }
}

/// Clock and fraction together are one offset integer, so the sign comes off before they part.
#[inline]
pub(crate) fn time_from_stored(bytes: &[u8], digits: u8) -> Result<i64, Fault> {
    let fraction_bits = u32::from(digits.min(6).div_ceil(2)) * 8;
    let stored = Reader::new(bytes).uint_be(3 + fraction_bits as usize / 8)?;
    let signed = stored as i64 - (0x80_0000 << fraction_bits);
    let size = signed.unsigned_abs();
    let fraction = fraction(size & ((1 << fraction_bits) - 1), digits)?;
    Ok(signed.signum() * clock(size >> fraction_bits, 838, fraction)?)
}

/// Two digits are stored in each byte; with an odd precision the last must be 0.
#[inline]
fn fraction(stored: u64, digits: u8) -> Result<u64, Fault> {
    let micros = match digits {
        0..=2 => stored.saturating_mul(10_000),
        3 | 4 => stored.saturating_mul(100),
        _ => stored,
    };
    if micros > 999_999 || (digits % 2 == 1 && !stored.is_multiple_of(10)) {
        return Err(Fault::ImpossibleValue("fraction of a second"));
    }
    Ok(micros)
}

#[inline]
pub(crate) fn clock(packed: u64, max_hour: u64, fraction: u64) -> Result<i64, Fault> {
    let (hour, minute, second) = (packed >> 12, packed >> 6 & 63, packed & 63);
    if hour > max_hour || minute > 59 || second > 59 || fraction > 999_999 {
        return Err(Fault::ImpossibleValue("hour, minute or second"));
    }
    Ok((((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction) as i64)
}

/// Prints microseconds as `HH:MM:SS`, with the fraction that the format's precision asks for.
pub(crate) struct Clock(pub i64);

impl fmt::Display for Clock {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0 / 1_000_000;
        write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        match out.precision().unwrap_or(6).min(6) {
            0 => Ok(()),
            digits => {
                write!(out, ".{:0digits$}", self.0 % 1_000_000 / 10i64.pow(6 - digits as u32))
            }
        }
    }
}

impl fmt::Display for Date {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:04}-{:02}-{:02}", self.year, self.month, self.day)
    }
}

impl fmt::Display for DateTime {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = out.precision().unwrap_or(6);
        write!(out, "{} {:.digits$}", self.date, Clock(self.micros))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_real_day_is_counted_once_and_no_other() {
        let mut expected = -719_528;
        for year in 0..=9999 {
            for (month, day) in (0..=12).flat_map(|month| (0..=31).map(move |day| (month, day))) {
                let date = Date { year, month, day };
                if let Some(days) = date.days_since_epoch() {
                    assert_eq!(days, expected, "{date}");
                    assert_eq!(Date::from_days_since_epoch(days.into()), Some(date));
                    expected += 1;
                }
            }
        }
        assert_eq!(Date { year: 1970, month: 1, day: 1 }.days_since_epoch(), Some(0));
        assert_eq!(expected, 2_932_897);
        assert_eq!(Date::from_days_since_epoch(2_932_897), None);
        assert_eq!(Date::from_days_since_epoch(-719_529), None);
    }
}
