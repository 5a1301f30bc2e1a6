//! What a user can tell the reader that a file cannot.

use std::str::FromStr;
use std::time::Duration;

/// How to read exports. Whatever is `None` is told from each file, or else is an error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Options {
    /// The encoding of text that has no byte order mark. `None` is UTF-8.
    pub encoding: Option<Encoding>,
    /// The order of the parts in a date such as `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// What comes before the fraction in a number such as `1,234`.
    pub decimal_mark: Option<DecimalMark>,
    /// The unit of `TDWMEstTotalTime`.
    pub estimate_unit: Option<EstimateUnit>,
    /// Whether a bad row is listed in [`Log::skipped`](super::Log::skipped) instead of stopping the reading.
    pub skip_bad_rows: bool,
    /// In a `LogOnOff` export, a utility's logon that took longer than this was delayed. The default is 10 s.
    pub logon_threshold: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            encoding: None,
            date_order: None,
            decimal_mark: None,
            estimate_unit: None,
            skip_bad_rows: false,
            logon_threshold: Duration::from_secs(10),
        }
    }
}

/// A text encoding, parsed from a label of the Encoding Standard such as `windows-1252` or `shift_jis`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        let known = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        known
            .map(Self)
            .ok_or("expected an encoding such as windows-1252, latin1, shift_jis or utf-16le")
    }
}

/// The order of a date's parts, parsed from `dmy`, `mdy` or `ymd`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DateOrder {
    /// `31/01/2024`.
    DayMonthYear,
    /// `01/31/2024`.
    MonthDayYear,
    /// `24/01/31`, as BTEQ prints a date.
    YearMonthDay,
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "dmy" => Ok(Self::DayMonthYear),
            "mdy" => Ok(Self::MonthDayYear),
            "ymd" => Ok(Self::YearMonthDay),
            _ => Err("expected dmy, mdy or ymd"),
        }
    }
}

/// What comes before a fraction, parsed from `point` or `comma`. The other one groups thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`.
    Point,
    /// `1.234,5`.
    Comma,
}

impl FromStr for DecimalMark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("expected point or comma"),
        }
    }
}

/// The unit of `TDWMEstTotalTime`, parsed from `ms` or `s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EstimateUnit {
    /// As in the table `DBQLogTbl`.
    Milliseconds,
    /// As in the view `QryLogTDWM`.
    Seconds,
}

impl FromStr for EstimateUnit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "ms" | "milliseconds" => Ok(Self::Milliseconds),
            "s" | "seconds" => Ok(Self::Seconds),
            _ => Err("expected ms or s"),
        }
    }
}
