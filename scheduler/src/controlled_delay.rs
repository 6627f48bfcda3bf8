//! The handle that a pool and an adaptor with controlled delay share.

use crate::{ControlledDelay, Handle, InFlightLimit, SyncQueue, Task, delegate};

/// A cheap, cloneable way into a `ControlledDelayPool` or a `ControlledDelayAdaptor`.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{ControlledDelay, ControlledDelayHandle, InFlightLimit, Scheduler, SyncQueue};
/// use std::time::Duration;
///
/// let order = ControlledDelay::new(Duration::from_secs(5), Duration::from_secs(20));
/// let scheduler = Scheduler::builder(SyncQueue::new(InFlightLimit::new(order, 100))).build_running()?;
/// let jobs = ControlledDelayHandle::new(scheduler.handle());
/// assert_eq!(jobs.spawn(|| "page")?.join()?, "page");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ControlledDelayHandle(Handle<SyncQueue<InFlightLimit<ControlledDelay<Task>>>>);

delegate!(handle: ControlledDelayHandle);

impl ControlledDelayHandle {
    /// Wraps the handle of any executor over such a queue. The type has an example.
    #[must_use]
    pub fn new(handle: Handle<SyncQueue<InFlightLimit<ControlledDelay<Task>>>>) -> Self {
        Self(handle)
    }
}
