//! Keeps a user's text from being read as anything else in a CSV file.

use std::borrow::Cow;

/// Returns text as it goes into a CSV field, before any quoting.
///
/// An apostrophe goes in front of text that a spreadsheet would run as a formula, or that the
/// reader would take for NULL or for padding. [`from_csv_text`] takes it off again.
///
/// ```
/// use ampgate_dbql::{csv_text, from_csv_text};
///
/// assert_eq!(csv_text("=1+1"), "'=1+1");
/// assert_eq!(csv_text("ann"), "ann");
/// assert_eq!(from_csv_text("'=1+1"), "=1+1");
/// ```
pub fn csv_text(text: &str) -> Cow<'_, str> {
    if needs_apostrophe(text) { format!("'{text}").into() } else { text.into() }
}

/// Returns the text for which [`csv_text`] gave this field.
pub fn from_csv_text(field: &str) -> &str {
    field.strip_prefix('\'').filter(|text| needs_apostrophe(text)).unwrap_or(field)
}

/// Leading apostrophes are skipped, so that no two texts give the same field.
fn needs_apostrophe(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(|first: char| {
        matches!(first, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') || first <= ' '
    }) || means_null(text.trim_ascii_end().as_bytes())
}

/// Returns whether a field that is not empty means NULL.
#[inline]
pub(crate) fn means_null(field: &[u8]) -> bool {
    match field.len() {
        1 => field == b"?",
        2 => field == b"\\N",
        4 => field.eq_ignore_ascii_case(b"null"),
        6 => field.eq_ignore_ascii_case(b"(null)") || field.eq_ignore_ascii_case(b"<null>"),
        _ => false,
    }
}
