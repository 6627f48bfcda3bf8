//! Checks an [`Executor`], a queue or a discipline against its contract.
//!
//! Every executor of Shiftwork passes these checks, and one call in a test puts yours through them.
//! A failure is a panic that names the promise, and a hang becomes a failure after some seconds.
//!
//! | function | checks |
//! |---|---|
//! | [`check_discipline`] | the contract of a discipline |
//! | [`check_queue`] | the contract of a queue, and of its backend |
//! | [`check_scheduler`] | that an executor over a queue never hangs, and that its counts add up |
//! | [`check_executor`] | the contract of an executor, for closures and for futures |
//! | [`check_memory`] | that cancelled tasks take no lasting memory |
//! | [`check_shutdown`] | that a shutdown releases the submitters that wait for room |
//! | [`check_wake_ups`] | that a destructor, a hook or a clock that blocks swallows no wake-up |

mod checks;
mod futures;
mod gate;
mod memory;
mod no_backend;
mod scheduler;
mod shutdown;
mod subject;
mod wake_ups;

use std::sync::Arc;

use shiftwork_sync_queue::internal::watchdog::check_promise;
#[doc(no_inline)]
pub use shiftwork_sync_queue::testkit::{check_discipline, check_queue};

pub use self::memory::check_memory;
pub use self::scheduler::check_scheduler;
pub use self::shutdown::check_shutdown;
use self::subject::Subject;
pub use self::wake_ups::check_wake_ups;
use crate::Executor;

/// Checks an executor against the contract of [`Executor`].
///
/// `make` gives an idle executor, bounded or not, that runs every task that it accepts without
/// further help. Each is dropped at the end of its check. Some of the tasks panic, without a message.
///
/// # Panics
///
/// If the executor breaks a promise. The message says which.
///
/// # Example
///
/// ```
/// use shiftwork_scheduler::testkit::check_executor;
/// use shiftwork_scheduler::{Lifo, Scheduler, SyncQueue, Task};
///
/// check_executor(|| {
///     let newest_first = Scheduler::builder(SyncQueue::new(Lifo::new()));
///     newest_first.build(|_index| |task: Task| task.run()).unwrap()
/// });
/// ```
#[track_caller]
pub fn check_executor<E: Executor + 'static>(make: impl Fn() -> E) {
    let promises: &[(&str, Check)] = &[
        ("an accepted task runs exactly once", checks::once),
        ("a handle gets its task's value, and a panic costs no worker", checks::outcomes),
        ("a task runs or is cancelled, never both", checks::cancels),
        (
            "a submit waits no longer than it may, and a refusal gives the task back",
            checks::refusals,
        ),
        ("a task may submit to its own executor", checks::children),
        ("a submit wakes a worker, even one on its way to sleep", checks::wake_ups),
        ("submits from many threads lose no task", checks::crowd),
        ("dropping the executor leaves no handle waiting", checks::dropped),
        ("a future is polled again after a wake, by itself or from another thread", futures::wakes),
        ("a full executor takes a future that is woken", futures::wakes_when_full),
        (
            "a future that is cancelled, is abandoned or panics tells its handle",
            futures::early_ends,
        ),
        ("an async submit blocks no thread, and is woken by room", futures::async_submits),
    ];
    for &(promise, check) in promises {
        let executor = Arc::new(make());
        check_promise(promise, move |watchdog| check(Subject { executor, watchdog }));
    }
}

type Check = fn(Subject<'_>);
