//! What a running task can ask about itself.
//!
//! Nothing stops a task by force. A long one should look now and then, and return early.
//!
//! ```
//! use shiftwork_scheduler::{Task, current};
//! use std::sync::mpsc;
//!
//! let (started, has_started) = mpsc::channel();
//! let (task, search) = Task::with_handle(move || {
//!     started.send(()).unwrap();
//!     while !current::is_cancelled() && !current::is_shutting_down() {
//!         std::thread::yield_now();
//!     }
//!     "gave up"
//! });
//! std::thread::spawn(|| task.run());
//! has_started.recv().unwrap();
//! assert!(!search.cancel());
//! assert_eq!(search.join(), Ok("gave up"));
//! ```

use crate::span::SuspendedSpans;
use crate::{block, context};

/// Whether the calling task's handle has cancelled it. Outside a task it is false.
/// The [module](self) has an example.
#[must_use]
#[doc(alias("isInterrupted", "CancellationToken"))]
pub fn is_cancelled() -> bool {
    context::is_cancelled()
}

/// Whether an executor that is running the calling task has begun to shut down: its own, or one
/// that its own wraps. Outside a task it is false.
///
/// [`isolated`] has an example.
#[must_use]
pub fn is_shutting_down() -> bool {
    context::is_shutting_down()
}

/// Whether the caller is a fiber. Other fibers then use its thread whenever it waits, so it must not
/// leave state of its own in a thread-local across a call that might.
///
/// ```
/// assert!(!shiftwork_scheduler::current::is_fiber());
/// ```
#[must_use]
#[inline]
pub fn is_fiber() -> bool {
    block::in_fiber()
}

/// Calls `f` as if no task were running on this thread: with no cancel, no shutdown and no `tracing`
/// span of a task further down the stack.
///
/// It is for an executor that runs unrelated work while one of its tasks waits, as rayon does.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{FifoQueue, SchedulerBuilder, Task, current};
///
/// let executor = SchedulerBuilder::new().queue(FifoQueue::<Task>::unbounded()).build_threadless()?;
/// let seen = executor.spawn(|| {
///     (current::is_shutting_down(), current::isolated(current::is_shutting_down))
/// })?;
/// executor.shutdown();
/// assert_eq!(seen.join()?, (true, false));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn isolated<R>(f: impl FnOnce() -> R) -> R {
    let _spans = SuspendedSpans::above(None);
    context::isolated(f)
}
