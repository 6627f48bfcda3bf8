//! The facade's other side: loom's primitives, and what the models share.

mod deque;

use std::sync::{Arc, PoisonError};
use std::time::Duration;

pub(crate) use deque::{Stealer, Worker};
pub use loom;
pub(crate) use loom::cell::UnsafeCell;
pub use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
pub use loom::sync::{Condvar, MutexGuard};
pub use loom::thread::yield_now;

pub use crate::model_thread_local as thread_local;

/// Whether this build is for the models.
pub const MODEL: bool = true;

/// Runs `model` in every order that takes at most `preemptions`, or as many as
/// `LOOM_MAX_PREEMPTIONS` says.
pub fn explore(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches *= 10;
    builder.check(model);
}

/// Runs `work` with `shared` on another thread of the model.
pub fn fork<S: 'static, T: 'static>(
    shared: &Arc<S>,
    work: impl FnOnce(&S) -> T + 'static,
) -> loom::thread::JoinHandle<T> {
    let shared = Arc::clone(shared);
    loom::thread::spawn(move || work(&shared))
}

/// loom's mutex, without poisoning.
#[derive(Debug, Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    /// Sends the caller on to [`lock`](Self::lock), which spares the models a needless branch.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        None
    }

    /// Locks it.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A timed wait on a condition variable, which may end at any moment.
pub fn wait_at_most<'a, T>(
    _: &Condvar,
    mutex: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
    _: Duration,
) -> MutexGuard<'a, T> {
    drop(guard);
    yield_now();
    mutex.lock()
}

/// A thread that can be parked. loom's own forgets an early `unpark` if the thread then waits for a
/// lock, and orders memory even if it never parks.
#[derive(Clone, Debug)]
pub struct Thread(Arc<Parker>);

#[derive(Debug)]
struct Parker {
    id: loom::thread::ThreadId,
    token: Mutex<bool>,
    given: Condvar,
}

impl Thread {
    /// What tells it from the others.
    pub fn id(&self) -> loom::thread::ThreadId {
        self.0.id
    }

    /// Ends its present or its next [`park`].
    pub fn unpark(&self) {
        *self.0.token.lock() = true;
        self.0.given.notify_one();
    }
}

/// The calling thread.
pub fn current() -> Thread {
    loom::thread_local! {
        static CURRENT: Thread = Thread(Arc::new(Parker {
            id: loom::thread::current().id(),
            token: Mutex::new(false),
            given: Condvar::new(),
        }));
    }
    CURRENT.with(Thread::clone)
}

/// Not zero, and that of no other thread. An address would not do: loom allocates a thread-local
/// on first use, perhaps where an ended thread's was, and a model must repeat exactly.
pub fn this_thread() -> usize {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    loom::thread_local! {
        static MARK: usize = NEXT.fetch_add(1, Ordering::Relaxed);
    }
    MARK.with(|mark| *mark)
}

/// The same for every thread, which is the case in which they share a shard.
pub fn thread_number() -> usize {
    0
}

/// Sleeps until [`Thread::unpark`].
pub fn park() {
    let Thread(parker) = current();
    let mut token = parker.token.lock();
    while !std::mem::take(&mut *token) {
        token = parker.given.wait(token).unwrap_or_else(PoisonError::into_inner);
    }
}

/// A model has no time, so a wait that needs its timeout shows as a deadlock.
pub fn park_timeout(_: Duration) {
    park();
}

/// loom's `thread_local!`, which does not know `const` initialisers.
#[doc(hidden)]
#[macro_export]
macro_rules! model_thread_local {
    ($($(#[$attribute:meta])* static $name:ident: $Type:ty = const { $value:expr };)*) => {
        $($crate::internal::sync::loom::thread_local! { static $name: $Type = $value; })*
    };
}
