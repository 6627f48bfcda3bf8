//! The ways in which a task can end.

use crate::{Panic, Reason};

/// How a task ended. Every task ends in exactly one of these ways.
///
/// ```
/// use shiftwork_scheduler::{Outcome, Reason, Task};
///
/// assert_eq!(Task::new(|| ()).run(), Outcome::Completed);
/// assert!(matches!(Task::new(|| panic!("no disk")).run(), Outcome::Panicked(_)));
/// assert_eq!(Task::new(|| ()).discard(Reason::Shed), Outcome::Discarded(Reason::Shed));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It ran and returned.
    Completed,
    /// It ran and panicked.
    Panicked(Panic),
    /// Its handle cancelled it before it started or, if it is a future, while it was suspended.
    Cancelled,
    /// It was discarded before it started or, if it is a future, while it was suspended.
    Discarded(Reason),
    /// It was one poll of a [future](crate::SpawnFutureExt), which is still pending. An adaptor's
    /// host counts that as a task that completed.
    Suspended,
}

impl Outcome {
    #[inline]
    pub(crate) fn ran(&self) -> bool {
        matches!(self, Self::Completed | Self::Panicked(_) | Self::Suspended)
    }
}

/// Worker logic that returns nothing has completed its item.
impl From<()> for Outcome {
    #[inline]
    fn from((): ()) -> Self {
        Self::Completed
    }
}
