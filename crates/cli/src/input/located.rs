//! Turns an error in a user's file into a report that shows its line.

use std::path::Path;

use ampgate::ConfigError;
use miette::{LabeledSpan, MietteDiagnostic, NamedSource, Report, Severity};

/// A line longer than this is named by its number and not shown.
const LONGEST_SHOWN_LINE: usize = 400;

/// Makes a report of an error that is in no file.
pub(crate) fn error(ConfigError { message, help, .. }: ConfigError) -> Report {
    MietteDiagnostic { help, ..MietteDiagnostic::new(message) }.into()
}

/// Makes a report of an error or a warning in `text`, which is the content of the file at `path`.
pub(crate) fn located(path: &Path, text: &str, error: ConfigError, severity: Severity) -> Report {
    let ConfigError { message, help, span, .. } = error;
    let path = path.display();
    let saying = |words| MietteDiagnostic { help, ..MietteDiagnostic::new(words) };
    let parts = span.as_ref().and_then(|span| text.split_at_checked(span.start));
    let (Some(span), Some((before, after))) = (span, parts) else {
        return saying(format!("{path}: {message}")).with_severity(severity).into();
    };
    let mut shown = before.rsplit('\n').take(2).chain(after.lines().take(2));
    if shown.any(|line| line.len() > LONGEST_SHOWN_LINE) {
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
        return saying(format!("{path}:{line}:{column}: {message}")).with_severity(severity).into();
    }
    // A table can be thousands of lines long, so only its first line is underlined.
    let line_end = span.start + after.lines().next().map_or(0, str::len);
    let label = LabeledSpan::underline(span.start..span.end.min(line_end));
    Report::from(saying(message).with_severity(severity).with_label(label))
        .with_source_code(NamedSource::new(path.to_string(), text.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(text: &str, error: ConfigError) -> String {
        crate::terminal::render(located(Path::new("a.toml"), text, error, Severity::Error).as_ref())
    }

    #[test]
    fn shows_the_line() {
        let text = render("x = 1\r\ny = 2\r\n", ConfigError::new("too large").at(11..12));
        assert!(text.contains("a.toml:2:5") && text.contains("y = 2"), "{text}");
        assert!(!text.contains('\r'), "{text}");
    }

    #[test]
    fn names_a_line_too_long_to_show() {
        let file = format!("x = 1\n{}y", " ".repeat(100_000));
        let text = render(&file, ConfigError::new("no value").at(100_006..100_007));
        assert!(text.contains("a.toml:2:100001: no value") && text.len() < 100, "{text}");
    }
}
