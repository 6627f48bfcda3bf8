//! Stackful fibers on one thread, with an event loop.
//!
//! A fiber is plain blocking code that gives up the thread only where it waits. Fibers never leave
//! their thread, so they share state through `Rc` and `RefCell`, and need no lock between two
//! waits.
//!
//! ```
//! # #[cfg(unix)] {
//! use shiftwork_fiber as fiber;
//!
//! let main = || {
//!     let (sender, receiver) = fiber::channel(1);
//!     fiber::spawn(move || (1..=3).try_for_each(|n| sender.send(n))).unwrap();
//!     std::iter::from_fn(|| receiver.recv().ok()).sum::<u32>()
//! };
//! // SAFETY: no fiber suspends inside a scoped thread-local.
//! assert_eq!(unsafe { fiber::run(main) }.unwrap(), 6);
//! # }
//! ```
//!
//! | to | use |
//! |---|---|
//! | start a loop | [`run`], [`EventLoop`], [`FiberThread`], [`FiberPool`] |
//! | start a fiber | [`spawn`](spawn()), [`spawn_now`], [`Builder`], [`Group`] |
//! | give up the thread | [`yield_now`], [`yield_if_due`], [`sleep`], [`park`] |
//! | wait for other fibers | [`Child::join`], [`channel`](channel()), [`Condition`], [`Mutex`], [`Semaphore`] |
//! | wait for other threads | [`JoinHandle::join`], [`block_on`], [`RemoteFiber`] |
//! | wait for I/O | [`net`], [`Pollable`] |
//! | wait for the first of several | [`Select`] |
//! | clean up after a cancel | [`shield`](shield()), [`shield_timeout`] |
//! | keep a value for each fiber | [`fiber_local!`] |
//! | look at fibers | [`Fiber::current`], [`fibers`], [`EventLoop::on_stall`] |
//!
//! Any other wait blocks the whole thread: std's locks, channels, files and `sleep`, a queue's
//! `push` and `pop`, and a pool's `scope`, `wait_idle` and `shutdown`. The watchdog names a fiber
//! that does so for long. To wait for a queue, pass its `push_async` or `pop_async` to [`block_on`].
//!
//! Most examples on methods show just the body of a fiber, such as `main` above. Outside one, a wait
//! fails with [`WaitError::NotInFiber`].
//!
//! The crate is empty on systems other than Unix.

#![cfg(unix)]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

mod block_cache;
mod channel;
mod condition;
mod context;
mod control;
mod error;
mod event_loop;
mod fairness;
mod fiber;
mod future;
mod group;
mod inbox;
mod inspect;
mod io_waiters;
mod join;
mod local;
mod local_table;
mod mutex;
pub mod net;
mod pollable;
mod pool;
mod reactor;
mod remote;
mod runtime;
mod runtime_state;
mod select;
mod semaphore;
mod shield;
mod spawn;
mod stack;
mod state;
mod thread;
mod timers;
mod wait;
mod wait_list;
mod watchdog;

pub use channel::{Receiver, Sender, channel};
pub use condition::Condition;
pub use error::{GroupError, RunError, SendError, SpawnError, WaitError};
pub use event_loop::{EventLoop, run};
pub use fiber::Fiber;
pub use future::{block_on, block_on_timeout};
pub use group::Group;
pub use inspect::fibers;
pub use join::Child;
pub use local::LocalKey;
pub use mutex::{Mutex, MutexGuard};
pub use pollable::Pollable;
pub use pool::{FiberPool, FiberPoolBuilder, FiberPoolHandle};
pub use remote::RemoteFiber;
pub use select::Select;
pub use semaphore::{Permit, Semaphore};
pub use shield::{shield, shield_timeout};
pub use spawn::{Builder, spawn, spawn_now};
pub use state::{State, WaitingFor};
pub use thread::{FiberThread, FiberThreadBuilder, FiberThreadHandle};
pub use wait::{park, park_timeout, sleep, yield_if_due, yield_now};
pub use watchdog::Stall;

#[doc(no_inline)]
pub use shiftwork_scheduler::{
    BuildError, Cause, Executor, ExecutorExt, JoinError, JoinHandle, JoinSet, JoinTimeoutError,
    Latency, Outcome, Panic, Reason, Refused, SpawnFutureExt, Stats, Submission, Task, Unfinished,
    Wait, current,
};

/// The traits, for `use shiftwork_fiber::prelude::*`.
pub mod prelude {
    #[doc(no_inline)]
    pub use shiftwork_scheduler::prelude::*;
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
