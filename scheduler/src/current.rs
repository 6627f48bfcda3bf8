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

use crate::context;

/// Whether the calling task's handle has cancelled it. Outside a task it is false.
#[must_use]
pub fn is_cancelled() -> bool {
    context::is_cancelled()
}

/// Whether an executor that is running the calling task has begun to shut down: its own, or one
/// that its own wraps. Outside a task it is false.
#[must_use]
pub fn is_shutting_down() -> bool {
    context::is_shutting_down()
}
