//! Why a text cannot be read as a plan.

/// The error for text that cannot be read as a plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct PlanError {
    /// What is wrong.
    pub message: String,
    /// The line of the error, counting from 1.
    pub line: usize,
    /// The position of the error, in bytes from the start of the text.
    pub offset: usize,
}

impl PlanError {
    pub(super) fn new(text: &str, offset: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), line: text[..offset].matches('\n').count() + 1, offset }
    }
}
