//! The ways in which a task can end.

use crate::{Panic, Reason};

/// How a task ended. Every task ends in exactly one of these ways.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It ran and returned.
    Completed,
    /// It ran and panicked.
    Panicked(Panic),
    /// Its handle cancelled it before it started.
    Cancelled,
    /// It was discarded before it started.
    Discarded(Reason),
}

impl Outcome {
    #[inline]
    pub(crate) fn ran(&self) -> bool {
        matches!(self, Self::Completed | Self::Panicked(_))
    }
}

/// Worker logic that returns nothing has completed its item.
impl From<()> for Outcome {
    #[inline]
    fn from((): ()) -> Self {
        Self::Completed
    }
}
