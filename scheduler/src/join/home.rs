//! An executor, as the futures that it has started see it.
//!
//! The first of our executors to take a future from its queue is that future's *home*. It counts the
//! future as one task until it ends. To any other executor that it passes through, such as an
//! adaptor's host, each poll is a task.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Instant;

use super::FutureCell;
use crate::{Outcome, Ticket};

pub(crate) trait Home: Send + Sync {
    /// Lists a future that outlasts its first poll, so that a shutdown can wait for it or drop it.
    fn list(&self, future: &FutureCell);
    /// Calls `end`, which ends a future and resolves its handle, and counts the outcome.
    fn end(&self, stay: Stay, end: &mut dyn FnMut() -> Outcome) -> Outcome;
    /// Whether no future can be polled again until the caller returns.
    fn is_polling_blocked(&self) -> bool;
}

pub(crate) type HomeRef = Arc<dyn AsRef<dyn Home> + Send + Sync>;

/// What a home notes of one future.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stay {
    /// When it started, if it is timed.
    pub(crate) start: Option<NonZeroU64>,
    /// Its shard and key in the home's list.
    pub(crate) entry: Option<(u32, u32)>,
    /// The alarm that drops it at its deadline.
    pub(crate) alarm: Option<Ticket>,
}

/// What a future was submitted with, if its queue has a [key for later
/// polls](crate::Backend::resume_key).
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// The id of that executor. A future that it gives back may go to another.
    pub(crate) executor: usize,
    /// The time that its key counts from.
    pub(crate) since: Instant,
    /// When it is too late to poll it.
    pub(crate) expiry: Option<Instant>,
}
