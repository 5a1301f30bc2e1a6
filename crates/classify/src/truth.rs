//! Three-valued logic, for requests that are only partly known.

use crate::Field;

/// Whether criteria are true of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    /// The criteria are true, whatever the unknown fields are.
    Yes,
    /// The criteria are false, whatever the unknown fields are.
    No,
    /// The answer depends on this unknown field.
    Unknown(Field),
}

impl Truth {
    #[inline]
    pub(crate) fn and(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::No => Self::No,
            Self::Yes => other(),
            Self::Unknown(_) if other() == Self::No => Self::No,
            Self::Unknown(_) => self,
        }
    }

    #[inline]
    pub(crate) fn all(truths: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::Yes;
        for truth in truths {
            all = all.and(|| truth);
            if all == Self::No {
                break;
            }
        }
        all
    }

    #[inline]
    pub(crate) fn any(truths: impl IntoIterator<Item = Self>) -> Self {
        Self::all(truths.into_iter().map(Self::negated)).negated()
    }

    #[inline]
    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Yes => Self::No,
            Self::No => Self::Yes,
            Self::Unknown(_) => self,
        }
    }
}

impl From<bool> for Truth {
    #[inline]
    fn from(is_true: bool) -> Self {
        if is_true { Self::Yes } else { Self::No }
    }
}
