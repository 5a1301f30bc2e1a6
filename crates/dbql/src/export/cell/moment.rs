//! Reads dates, times and zones in their many spellings.
//!
//! They are read by hand, because a date may have several readings and a log has millions of dates.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};

use super::number::{POWERS_OF_TEN, whole_number};
use crate::export::split::starts_with_any_case;

/// A timestamp as the file gives it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::export) struct Moment {
    pub local: DateTime,
    /// The zone, in minutes east of UTC.
    pub zone: Option<i16>,
}

impl Moment {
    /// Quickly reads the usual form, `2024-01-31 09:30:00` with up to nine places and no zone.
    #[inline(always)]
    pub(super) fn plain(text: &[u8]) -> Option<Self> {
        let (whole, fraction) = text.split_first_chunk::<19>()?;
        let date = digits_in(whole.first_chunk()?, b"0000-00-")?;
        let day = digits_in(whole[8..].first_chunk()?, b"00 00:00")?;
        let time = digits_in(whole.last_chunk()?, b"00:00:00")?;
        let nanos = match fraction {
            [] => 0,
            [b'.' | b',', digits @ ..] => {
                let places = 9_usize.checked_sub(digits.len()).filter(|&places| places < 9)?;
                (whole_number(digits)? * POWERS_OF_TEN[places]) as i32
            }
            _ => return None,
        };
        let pair = |digits: u64, at: u32| ((10 * digits + (digits >> 8)) >> (8 * at)) as i8;
        let year = 100 * i16::from(pair(date, 0)) + i16::from(pair(date, 2));
        let date = Date::new(year, pair(date, 5), pair(day, 0)).ok()?;
        let time = Time::new(pair(time, 0), pair(time, 3), pair(time, 6), nanos).ok()?;
        Some(Self { local: date.to_datetime(time), zone: None })
    }

    pub(in crate::export) fn less(self, time: std::time::Duration) -> Self {
        Self { local: self.local.saturating_sub(time), ..self }
    }

    /// Returns what a clock in `zone` showed. Without both zones, the time stays as it is.
    pub(in crate::export) fn on_clock(self, zone: Option<i16>) -> DateTime {
        let ahead = zone.zip(self.zone).map_or(0, |(theirs, own)| theirs - own);
        self.local.saturating_add(SignedDuration::from_mins(ahead.into()))
    }

    #[inline(always)]
    pub(in crate::export) fn since(self, earlier: Self) -> SignedDuration {
        let clocks_moved = self.zone.zip(earlier.zone).map_or(0, |(now, then)| now - then);
        if clocks_moved == 0 && self.local.date() == earlier.local.date() {
            return SignedDuration::from_nanos(
                nanos_of_day(self.local) - nanos_of_day(earlier.local),
            );
        }
        self.local.duration_since(earlier.local) - SignedDuration::from_mins(clocks_moved.into())
    }
}

/// Returns the value of each digit in its own byte, if the text has a digit wherever the `pattern`
/// has a zero, and is the same elsewhere.
#[inline(always)]
fn digits_in(text: &[u8; 8], pattern: &[u8; 8]) -> Option<u64> {
    let values = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*pattern);
    // A value that is too large has its top bit set already, or gets it from the sum.
    let room = u64::from_le_bytes(pattern.map(|byte| if byte == b'0' { 0x7f - 9 } else { 0x7f }));
    ((values | values.wrapping_add(room)) & 0x8080_8080_8080_8080 == 0).then_some(values)
}

#[inline]
fn nanos_of_day(time: DateTime) -> i64 {
    let minutes = 60 * i64::from(time.hour()) + i64::from(time.minute());
    1_000_000_000 * (60 * minutes + i64::from(time.second())) + i64::from(time.subsec_nanosecond())
}

/// How a timestamp gives its zone.
pub(super) enum Zone<'a> {
    None,
    /// This many minutes east of UTC.
    Offset(i16),
    /// A name such as `Europe/Berlin` or `CEST`.
    Name(&'a str),
}

/// The readings of a date. An array is in the order of [`DateOrder`](crate::export::DateOrder).
pub(super) enum Dates {
    One(Date),
    /// A date with dots has the day first, unless the user says otherwise.
    Dotted([Option<Date>; 3]),
    ByOrder([Option<Date>; 3]),
}

const MONTHS: &str =
    "january february march april may june july august september october november december";

#[derive(Clone, Copy)]
enum Part {
    /// A value, and the number of digits with which it was written.
    Number(i32, usize),
    Month(i32),
}

struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    #[inline]
    fn take(&mut self, most: usize, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let length = self.0.iter().take(most).take_while(|byte| wanted(byte)).count();
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest;
        taken
    }

    #[inline]
    fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        self.take(1, |byte| any_of.contains(byte)).first().copied()
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = starts_with_any_case(self.0, word.as_bytes());
        self.0 = &self.0[if found { word.len() } else { 0 }..];
        found
    }

    /// Java and newer spreadsheets put a no-break space before AM and PM.
    fn skip_spaces(&mut self) {
        while self.eat(b" ").is_some() || self.eat_word("\u{202f}") || self.eat_word("\u{a0}") {}
    }

    #[inline]
    fn number(&mut self, most: usize) -> Option<(i32, usize)> {
        let digits = self.take(most, u8::is_ascii_digit);
        let value = digits.iter().fold(0, |value, digit| 10 * value + i32::from(digit - b'0'));
        (!digits.is_empty()).then_some((value, digits.len()))
    }

    fn two_digits(&mut self) -> Option<i8> {
        self.number(2).filter(|&(_, digits)| digits == 2).map(|(value, _)| value as i8)
    }

    /// Reads a second's fraction in nanoseconds, which is zero if no fraction follows.
    #[inline]
    fn fraction(&mut self) -> i32 {
        let Some((value, digits)) = self.eat(b".,").and_then(|_| self.number(9)) else { return 0 };
        self.take(usize::MAX, u8::is_ascii_digit);
        value * POWERS_OF_TEN[9 - digits] as i32
    }

    fn date_part(&mut self) -> Option<Part> {
        if let Some((value, digits)) = self.number(4) {
            return Some(Part::Number(value, digits));
        }
        let word = self.take(9, u8::is_ascii_alphabetic);
        let index =
            MONTHS.split(' ').position(|name| starts_with_any_case(name.as_bytes(), word))?;
        (word.len() >= 3).then_some(Part::Month(index as i32 + 1))
    }

    /// Takes a word that no further letter follows.
    fn eat_whole_word(&mut self, word: &str) -> bool {
        !self.0.get(word.len()).is_some_and(u8::is_ascii_alphabetic) && self.eat_word(word)
    }

    /// Reads the zone that ends the text. Where there is an offset, a name after it adds nothing.
    fn zone_to_end(&mut self) -> Option<Zone<'a>> {
        let is_utc = ["z", "utc", "gmt"].iter().any(|word| self.eat_whole_word(word));
        let offset = match self.eat(b"+-") {
            Some(sign) => {
                let (hours, _) = self.number(2)?;
                self.eat(b":");
                let has_minutes = self.0.first().is_some_and(u8::is_ascii_digit);
                let minutes = if has_minutes { self.two_digits()? } else { 0 };
                let east = (hours <= 18 && minutes < 60)
                    .then_some(60 * hours as i16 + i16::from(minutes))?;
                Some(if sign == b'-' { -east } else { east })
            }
            None => is_utc.then_some(0),
        };
        self.skip_spaces();
        let name = match self.0 {
            [] => return Some(offset.map_or(Zone::None, Zone::Offset)),
            [b'[', name @ .., b']'] | name => name,
        };
        let is_name = name.first().is_some_and(u8::is_ascii_alphabetic)
            && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte));
        let name = str::from_utf8(name).ok().filter(|_| is_name)?;
        Some(offset.map_or(Zone::Name(name), Zone::Offset))
    }
}

/// Returns the date that `text` starts with, and what follows it.
pub(super) fn date(text: &[u8]) -> Option<(Dates, &[u8])> {
    let mut scanner = Scanner(text);
    let is_mark = |byte: &u8| b"-/., ".contains(byte);
    let first = scanner.date_part()?;
    let mark = *scanner.take(2, is_mark).first()?;
    let second = scanner.date_part()?;
    scanner.take(2, is_mark).first()?;
    let third = scanner.date_part()?;

    let make = |year: Part, month: Part, day: Part| {
        let year = match year {
            Part::Number(year, 4) => year,
            Part::Number(year, 2) => year + if year < 70 { 2000 } else { 1900 },
            _ => return None,
        };
        let (Part::Number(month, ..=2) | Part::Month(month)) = month else { return None };
        let Part::Number(day, ..=2) = day else { return None };
        Date::new(year as i16, month as i8, day as i8).ok()
    };
    let by_order =
        || [make(third, second, first), make(third, first, second), make(first, second, third)];
    let dates = match (first, second) {
        (Part::Number(_, 4), _) => Dates::One(make(first, second, third)?),
        (_, Part::Month(_)) => Dates::One(make(third, second, first)?),
        (Part::Month(_), _) => Dates::One(make(third, first, second)?),
        _ if mark == b'.' => Dates::Dotted(by_order()),
        _ => Dates::ByOrder(by_order()),
    };
    Some((dates, scanner.0))
}

/// Reads the time and the zone in the text that follows a date.
pub(super) fn time_after_date(text: &[u8]) -> Option<(Time, Zone<'_>)> {
    let mut scanner = Scanner(text);
    scanner.eat(b" Tt,-:_")?;
    scanner.skip_spaces();
    time(scanner.0)
}

/// Reads a time of day and any zone, with nothing after them.
pub(super) fn time(text: &[u8]) -> Option<(Time, Zone<'_>)> {
    let mut scanner = Scanner(text);
    let (hour, _) = scanner.number(2)?;
    let mark = scanner.eat(b":.")?;
    let minute = scanner.two_digits()?;
    let (second, nanos) = match scanner.eat(&[mark]) {
        Some(_) => (scanner.two_digits()?, scanner.fraction()),
        None if mark == b':' => (0, 0),
        None => return None,
    };
    scanner.skip_spaces();
    let mut halves = [("am", 0), ("pm", 12)].into_iter();
    let hour = match halves.find(|(word, _)| scanner.eat_whole_word(word)) {
        Some((_, half)) => (1..=12).contains(&hour).then_some(hour % 12 + half)?,
        None => hour,
    };
    scanner.skip_spaces();
    // A leap second does not exist on a civil clock.
    let time = Time::new(hour as i8, minute, if second == 60 { 59 } else { second }, nanos).ok()?;
    Some((time, scanner.zone_to_end()?))
}

/// Reads a time that Teradata keeps as the number `hhmmss.ff`, given here in billionths.
pub(super) fn packed_time(billionths: u64) -> Option<Time> {
    let whole = billionths / 1_000_000_000;
    let hour = (whole / 10_000).try_into().ok()?;
    let nanos = (billionths % 1_000_000_000) as i32;
    Time::new(hour, (whole / 100 % 100) as i8, (whole % 100) as i8, nanos).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Puts every byte in every place of a timestamp, and cuts it there too.
    #[test]
    fn the_quick_reading_agrees_with_the_general_one() {
        let usual = b"2024-02-29 19:38:47.123456789";
        assert_eq!(
            Moment::plain(usual).unwrap().local.to_string(),
            "2024-02-29T19:38:47.123456789"
        );
        for (at, byte) in (0..usual.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut changed = *usual;
            changed[at] = byte;
            for text in [&changed[..], &changed[..=at]] {
                let Some(quick) = Moment::plain(text) else { continue };
                let Some((Dates::One(day), rest)) = date(text) else { panic!("{text:?}") };
                let Some((time, Zone::None)) = time_after_date(rest) else { panic!("{text:?}") };
                assert_eq!(quick.local, day.to_datetime(time));
            }
        }
    }
}
