//! Dates, times and zones in their many spellings.
//!
//! Read by hand, because a date may have several readings and a log has millions of them.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};

/// A timestamp as written.
#[derive(Debug, Clone, Copy)]
pub(in crate::export) struct Moment {
    pub local: DateTime,
    /// Minutes east of UTC.
    pub zone: Option<i16>,
}

impl Moment {
    /// The usual case, quickly: `2024-01-31 09:30:00` with any fraction and no zone.
    #[inline]
    pub(super) fn plain(text: &[u8]) -> Option<Self> {
        let (
            &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, b' ', h1, h2, b':', i1, i2, b':', s1, s2],
            rest,
        ) = text.split_first_chunk()?
        else {
            return None;
        };
        let pair = |tens: u8, ones: u8| {
            let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
            (tens < 10 && ones < 10).then(|| (10 * tens + ones) as i8)
        };
        let mut rest = Scanner(rest);
        let nanos = rest.fraction();
        let year = 100 * i16::from(pair(y1, y2)?) + i16::from(pair(y3, y4)?);
        let local = DateTime::new(
            year,
            pair(m1, m2)?,
            pair(d1, d2)?,
            pair(h1, h2)?,
            pair(i1, i2)?,
            pair(s1, s2)?,
            nanos,
        );
        Some(Self { local: local.ok().filter(|_| rest.0.is_empty())?, zone: None })
    }

    /// The time that passed from `earlier` to this.
    #[inline]
    pub(in crate::export) fn since(self, earlier: Self) -> SignedDuration {
        let clocks_moved = self.zone.zip(earlier.zone).map_or(0, |(now, then)| now - then);
        self.local.duration_since(earlier.local) - SignedDuration::from_mins(clocks_moved.into())
    }
}

/// What a date may mean. An array is indexed by [`DateOrder`](crate::export::DateOrder).
pub(super) enum Dates {
    One(Date),
    /// The day comes first, unless the user says otherwise.
    Dotted([Option<Date>; 3]),
    ByOrder([Option<Date>; 3]),
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy)]
enum Part {
    /// A value and how many digits it had.
    Number(i32, usize),
    Month(i32),
}

struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    #[inline]
    fn take(&mut self, most: usize, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) =
            self.0.split_at(self.0.iter().take(most).take_while(|byte| wanted(byte)).count());
        taken
    }

    #[inline]
    fn eat(&mut self, any_of: &[u8]) -> Option<u8> {
        self.take(1, |byte| any_of.contains(byte)).first().copied()
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = self
            .0
            .get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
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

    /// Nanoseconds: zero if no fraction follows.
    #[inline]
    fn fraction(&mut self) -> i32 {
        const UNITS: [i32; 10] =
            [0, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
        let nanos = self
            .eat(b".,")
            .and_then(|_| self.number(9))
            .map(|(value, digits)| value * UNITS[digits]);
        nanos.inspect(|_| _ = self.take(usize::MAX, u8::is_ascii_digit)).unwrap_or(0)
    }

    fn date_part(&mut self) -> Option<Part> {
        self.number(4).map(|(value, digits)| Part::Number(value, digits)).or_else(|| {
            let word = self.take(9, u8::is_ascii_alphabetic);
            let starts = |month: &&str| {
                month
                    .as_bytes()
                    .get(..word.len())
                    .is_some_and(|start| start.eq_ignore_ascii_case(word))
            };
            MONTHS
                .iter()
                .position(starts)
                .filter(|_| word.len() >= 3)
                .map(|index| Part::Month(index as i32 + 1))
        })
    }

    /// `Some(None)` if the text ends with no zone.
    fn zone_to_end(&mut self) -> Option<Option<i16>> {
        let named = ["z", "utc", "gmt"].iter().any(|word| self.eat_word(word));
        let zone = match self.eat(b"+-") {
            Some(sign) => {
                let (hours, _) = self.number(2)?;
                self.eat(b":");
                let minutes = if self.0.is_empty() { 0 } else { self.two_digits()? };
                let east = (hours <= 18 && minutes < 60)
                    .then_some(60 * hours as i16 + i16::from(minutes))?;
                Some(if sign == b'-' { -east } else { east })
            }
            None => named.then_some(0),
        };
        self.0.is_empty().then_some(zone)
    }
}

/// The date that `text` starts with, and what follows it.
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
        let (Part::Number(month, ..=2) | Part::Month(month), Part::Number(day, ..=2)) =
            (month, day)
        else {
            return None;
        };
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

/// The time and zone in what follows a date.
pub(super) fn time_after_date(text: &[u8]) -> Option<(Time, Option<i16>)> {
    let mut scanner = Scanner(text);
    scanner.eat(b" Tt,-:_")?;
    scanner.skip_spaces();
    time(scanner.0)
}

/// A time of day and any zone, with nothing after them.
pub(super) fn time(text: &[u8]) -> Option<(Time, Option<i16>)> {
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
    let hour = match [("am", 0), ("pm", 12)].into_iter().find(|(word, _)| scanner.eat_word(word)) {
        Some((_, half)) => (1..=12).contains(&hour).then_some(hour % 12 + half)?,
        None => hour,
    };
    scanner.skip_spaces();
    // A leap second has no place on a civil clock.
    let time = Time::new(hour as i8, minute, if second == 60 { 59 } else { second }, nanos).ok()?;
    Some((time, scanner.zone_to_end()?))
}

/// A time that Teradata keeps as the number `hhmmss.ff`, given here in billionths.
pub(super) fn packed_time(billionths: u64) -> Option<Time> {
    let (whole, nanos) = (billionths / 1_000_000_000, billionths % 1_000_000_000);
    Time::new(
        (whole / 10_000).try_into().ok()?,
        (whole / 100 % 100) as i8,
        (whole % 100) as i8,
        nanos as i32,
    )
    .ok()
}
