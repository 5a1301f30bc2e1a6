//! Errors that point into a user's file.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use ampgate::ConfigError;
use ampgate_sim_driver::file::FileError;
use miette::{Diagnostic, LabeledSpan, NamedSource, Severity, SourceCode};

/// A longer line is named by its number and not shown.
const LONGEST_SHOWN_LINE: usize = 400;

/// A message about a place in a file. Return it as an error, or show it with [`crate::terminal::render`].
#[derive(Debug)]
pub(crate) struct Located {
    message: String,
    excerpt: Option<(NamedSource<String>, Range<usize>)>,
    /// What to do about it.
    pub(crate) help: Option<String>,
    /// An error, unless changed.
    pub(crate) severity: Severity,
}

impl Located {
    /// A mistake in `text`, the content of the file at `path`.
    pub(crate) fn of(path: &Path, text: &str, error: ConfigError) -> Self {
        Self { help: error.help, ..Self::new(path, text, error.span, error.message) }
    }

    /// `span` is a range of bytes in `text`, the content of the file at `path`.
    pub(crate) fn new(
        path: &Path,
        text: &str,
        span: Option<Range<usize>>,
        message: impl fmt::Display,
    ) -> Self {
        let path = path.display();
        let plain =
            |message| Self { message, excerpt: None, help: None, severity: Severity::Error };
        let Some((span, (before, after))) =
            span.and_then(|span| Some((span.clone(), text.split_at_checked(span.start)?)))
        else {
            return plain(format!("{path}: {message}"));
        };
        let (head, tail) =
            (before.rsplit('\n').next().unwrap_or(""), after.lines().next().unwrap_or(""));
        let mut shown = before.rsplit('\n').take(2).chain(after.lines().take(2));
        if shown.any(|line| line.len() > LONGEST_SHOWN_LINE) {
            let (line, column) = (before.matches('\n').count() + 1, head.chars().count() + 1);
            return plain(format!("{path}:{line}:{column}: {message}"));
        }
        // A whole table can be thousands of lines; its first says where it is.
        let span = span.start..span.end.min(span.start + tail.len());
        let excerpt = Some((NamedSource::new(path.to_string(), text.to_owned()), span));
        Self { excerpt, ..plain(message.to_string()) }
    }
}

impl From<FileError> for Located {
    fn from(error: FileError) -> Self {
        Self::of(&error.path, &error.text, *error.cause)
    }
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Located {}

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
        let text = render(&Located::new(
            Path::new("a.toml"),
            "x = 1\r\ny = 2\r\n",
            Some(11..12),
            "too large",
        ));
        assert!(
            text.contains("a.toml:2:5") && text.contains("y = 2") && !text.contains('\r'),
            "{text}"
        );
    }

    #[test]
    fn names_a_line_too_long_to_show() {
        let file = format!("x = 1\n{}y", " ".repeat(100_000));
        let text =
            render(&Located::new(Path::new("a.toml"), &file, Some(100_006..100_007), "no value"));
        assert!(text.contains("a.toml:2:100001: no value") && text.len() < 100, "{text}");
    }
}
