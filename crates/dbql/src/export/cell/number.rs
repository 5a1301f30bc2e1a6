//! Reads numbers. They stay in decimal, so that an 18-digit id and a microsecond are both exact.

/// The number `digits` × 10^`exponent`, which is never negative.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::export) struct Number {
    digits: u64,
    exponent: i32,
}

/// Spaces and apostrophes that group thousands under either decimal mark.
const OTHER_GROUP_MARKS: [&str; 5] = [" ", "'", "\u{a0}", "\u{202f}", "\u{2019}"];

pub(super) const POWERS_OF_TEN: [u64; 20] = {
    let mut powers = [1; 20];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = 10 * powers[index - 1];
        index += 1;
    }
    powers
};

impl Number {
    /// Quickly reads digits with at most one point, and returns whether there was a point.
    #[inline]
    pub(super) fn plain(text: &[u8]) -> Option<(Self, bool)> {
        if text.len() >= POWERS_OF_TEN.len() || text.is_empty() || text == b"." {
            return None;
        }
        if let Some(digits) = Some(text).filter(|text| text.len() > 12).and_then(whole_number) {
            return Some((Self { digits, exponent: 0 }, false));
        }
        let mut digits = 0;
        let mut point = None;
        for (index, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = 10 * digits + u64::from(byte - b'0'),
                b'.' if point.is_none() => point = Some(index + 1),
                _ => return None,
            }
        }
        let exponent = point.map_or(0, |after| after as i32 - text.len() as i32);
        Some((Self { digits, exponent }, point.is_some()))
    }

    /// Returns what the text means with a decimal point, and what it means with a decimal comma.
    pub(super) fn readings(text: &[u8]) -> [Option<Self>; 2] {
        [Self::parse(text, b'.', b','), Self::parse(text, b',', b'.')]
    }

    /// Reads text in which `mark` comes before the fraction and `group` may separate thousands.
    fn parse(text: &[u8], mark: u8, group: u8) -> Option<Self> {
        let (negative, text) = sign(text);
        let (text, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
            Some(at) => (&text[..at], Some(exponent(&text[at + 1..])?)),
            None => (text, None),
        };
        let mut parts = text.splitn(2, |&byte| byte == mark);
        let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
        let is_digits = |part: &[u8]| part.iter().all(u8::is_ascii_digit);
        let sound = is_digits(fraction)
            && (is_digits(whole) || exponent.is_none() && is_grouped(whole, group));
        if !sound || whole.len() + fraction.len() == 0 || text.len() > 400 {
            return None;
        }
        let mut number =
            Self { digits: 0, exponent: exponent.unwrap_or(0) - fraction.len() as i32 };
        let mut full = false;
        for byte in whole.iter().filter(|byte| byte.is_ascii_digit()).chain(fraction) {
            let digit = u64::from(byte - b'0');
            match number.digits.checked_mul(10).and_then(|digits| digits.checked_add(digit)) {
                Some(digits) if !full => number.digits = digits,
                _ => (full, number.exponent) = (true, number.exponent + 1),
            }
        }
        (!negative || number.digits == 0).then_some(number)
    }

    /// Returns the number × 10^`power`, rounded to a whole number, or `None` if it is too large.
    #[inline]
    pub(in crate::export) fn scaled(self, power: i32) -> Option<u64> {
        let exponent = self.exponent + power;
        match POWERS_OF_TEN.get(exponent.unsigned_abs() as usize) {
            Some(&factor) if exponent >= 0 => self.digits.checked_mul(factor),
            Some(&divisor) => {
                Some(self.digits / divisor + u64::from(self.digits % divisor >= divisor / 2))
            }
            None => (exponent < 0 || self.digits == 0).then_some(0),
        }
    }

    pub(in crate::export) fn to_float(self) -> f64 {
        format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(f64::INFINITY)
    }

    #[inline]
    pub(in crate::export) fn is_whole(self) -> bool {
        let places = self.exponent.min(0).unsigned_abs() as usize;
        let unit = POWERS_OF_TEN.get(places);
        unit.map_or(self.digits == 0, |&unit| self.digits.is_multiple_of(unit))
    }

    /// Returns whether the last digits before the point were not written, as in `3.07E+17`.
    pub(super) fn is_rounded(self) -> bool {
        self.exponent > 0
    }
}

/// Reads up to 19 digits with no mark among them, four at a time.
#[inline]
pub(super) fn whole_number(text: &[u8]) -> Option<u64> {
    let (fours, rest) = text.as_chunks();
    let mut number = 0;
    for &four in fours {
        let digits = u32::from_le_bytes(four) ^ 0x3030_3030;
        // A byte above 9 has its top bit set already, or gets it from the sum.
        if (digits | digits.wrapping_add(0x7676_7676)) & 0x8080_8080 != 0 {
            return None;
        }
        let pairs = (10 * digits + (digits >> 8)) & 0x00ff_00ff;
        number = 10_000 * number + u64::from(100 * (pairs & 0xff) + (pairs >> 16));
    }
    let append =
        |number, byte: &u8| byte.is_ascii_digit().then(|| 10 * number + u64::from(byte - b'0'));
    rest.iter().try_fold(number, append)
}

fn sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        // BTEQ prints a space for an exponent's plus.
        [b'+' | b' ', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn exponent(text: &[u8]) -> Option<i32> {
    let (negative, digits) = sign(text);
    let (size, _) = Number::plain(digits).filter(|&(_, point)| !point && digits.len() <= 3)?;
    Some(if negative { -(size.digits as i32) } else { size.digits as i32 })
}

/// Returns whether digits are grouped as in `1,234,567`, or as in India's `12,34,567`.
fn is_grouped(text: &[u8], group: u8) -> bool {
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let first = digits(text);
    let mut rest = &text[first..];
    let group = [group];
    let mut marks = [&group[..]].into_iter().chain(OTHER_GROUP_MARKS.map(str::as_bytes));
    let Some(mark) = marks.find(|mark| rest.starts_with(mark)) else { return false };
    let mut last = 0;
    while let Some(after) = rest.strip_prefix(mark).filter(|after| matches!(digits(after), 2 | 3)) {
        last = digits(after);
        rest = &after[last..];
    }
    (1..=3).contains(&first) && text[0] != b'0' && last == 3 && rest.is_empty()
}
