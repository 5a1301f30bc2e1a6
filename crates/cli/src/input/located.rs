//! Errors that point into a user's file.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use ampgate::ConfigError;
use miette::{Diagnostic, LabeledSpan, NamedSource, Severity, SourceCode};

/// A line longer than this is named by its number and not shown.
const LONGEST_SHOWN_LINE: usize = 400;

/// Makes a report of an error that is in no file.
pub(crate) fn error(ConfigError { message, help, .. }: ConfigError) -> miette::Report {
    miette::MietteDiagnostic { help, ..miette::MietteDiagnostic::new(message) }.into()
}

/// A message about a position in a file.
///
/// Return it as an error, or show it with [`crate::terminal::render`].
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Located {
    message: String,
    excerpt: Option<(NamedSource<String>, Range<usize>)>,
    /// What the user can do about it.
    pub(crate) help: Option<String>,
    /// This is [`Severity::Error`] unless the caller changes it.
    pub(crate) severity: Severity,
}

impl Located {
    /// Locates an error in `text`, which is the content of the file at `path`.
    pub(crate) fn new(path: &Path, text: &str, error: ConfigError) -> Self {
        let ConfigError { message, help, span, .. } = error;
        let path = path.display();
        let plain = |message| Self { message, excerpt: None, help, severity: Severity::Error };
        let parts = span.as_ref().and_then(|span| text.split_at_checked(span.start));
        let (Some(span), Some((before, after))) = (span, parts) else {
            return plain(format!("{path}: {message}"));
        };
        let mut shown = before.rsplit('\n').take(2).chain(after.lines().take(2));
        if shown.any(|line| line.len() > LONGEST_SHOWN_LINE) {
            let line = before.matches('\n').count() + 1;
            let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
            return plain(format!("{path}:{line}:{column}: {message}"));
        }
        // A table can be thousands of lines long, so only its first line is underlined.
        let line_end = span.start + after.lines().next().map_or(0, str::len);
        let source = NamedSource::new(path.to_string(), text.to_owned());
        Self { excerpt: Some((source, span.start..span.end.min(line_end))), ..plain(message) }
    }
}

impl Diagnostic for Located {
    fn severity(&self) -> Option<Severity> {
        Some(self.severity)
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        self.help.as_ref().map(|help| Box::new(help) as _)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.excerpt.as_ref().map(|(source, _)| source as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let (_, span) = self.excerpt.as_ref()?;
        Some(Box::new(std::iter::once(LabeledSpan::underline(span.clone()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terminal::render;

    #[test]
    fn shows_the_line() {
        let error = ConfigError::new("too large").at(11..12);
        let text = render(&Located::new(Path::new("a.toml"), "x = 1\r\ny = 2\r\n", error));
        assert!(
            text.contains("a.toml:2:5") && text.contains("y = 2") && !text.contains('\r'),
            "{text}"
        );
    }

    #[test]
    fn names_a_line_too_long_to_show() {
        let file = format!("x = 1\n{}y", " ".repeat(100_000));
        let text = render(&Located::new(
            Path::new("a.toml"),
            &file,
            ConfigError::new("no value").at(100_006..100_007),
        ));
        assert!(text.contains("a.toml:2:100001: no value") && text.len() < 100, "{text}");
    }
}
