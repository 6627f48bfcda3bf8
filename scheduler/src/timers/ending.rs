//! The end of a series, and the wait for it.
//!
//! A series has ended once it is stopped and its closure has been dropped. Those come in either
//! order. Each is noted under one lock, and then wakes the joiners, who prepare before they look.

use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, ThreadId};
use std::time::Instant;

use shiftwork_sync_queue::internal::EventCount;
use shiftwork_sync_queue::internal::sync::Mutex;

use crate::block::{self, Blocked};
use crate::{JoinError, Waiter, context};

pub(super) type Ended = Result<(), JoinError>;

#[derive(Default)]
pub(super) struct Ending(Mutex<State>);

#[derive(Default)]
struct State {
    /// Why the series stopped, once it has.
    result: Option<Ended>,
    is_closure_dropped: bool,
    /// Who is calling the closure or dropping it.
    user: Option<Caller>,
    /// Made by the first joiner.
    joiners: Option<Arc<EventCount>>,
}

#[derive(Clone, Copy)]
struct Caller {
    thread: ThreadId,
    /// Tells the tasks of one thread's fibers apart.
    task: usize,
}

impl Caller {
    fn current() -> Self {
        Self { thread: thread::current().id(), task: context::cancel_flag_address() }
    }

    /// Whether it cannot go on while the current caller waits.
    fn is_held_up(self) -> bool {
        let current = Self::current();
        self.thread == current.thread && (self.task == current.task || !block::in_fiber())
    }
}

impl Ending {
    /// Calls `f`, which uses the closure. A join inside it is a deadlock.
    pub(super) fn using_closure<R>(&self, f: impl FnOnce() -> R) -> R {
        struct Leave<'a>(&'a Ending);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.0.lock().user = None;
            }
        }
        self.0.lock().user = Some(Caller::current());
        let _leave = Leave(self);
        f()
    }

    pub(super) fn note_stopped(&self, result: Ended) {
        self.note(|state| state.result = Some(result));
    }

    pub(super) fn note_closure_dropped(&self) {
        self.note(|state| state.is_closure_dropped = true);
    }

    fn note(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.lock();
        change(&mut state);
        let joiners = state.joiners.clone();
        drop(state);
        joiners.inspect(|joiners| joiners.notify_all());
    }

    /// Waits for the end. `None` if `deadline` comes first.
    pub(super) fn wait(&self, deadline: Option<Instant>) -> Option<Ended> {
        let mut state = self.0.lock();
        if state.user.is_some_and(Caller::is_held_up) {
            return Some(Err(JoinError::Deadlock));
        }
        let joiners = state.joiners.get_or_insert_with(|| Arc::new(EventCount::oldest_first()));
        let joiners = Arc::clone(joiners);
        drop(state);
        let (mut waiter, mut result) = (Waiter::default(), None);
        let mut poll = |waker: &Waker| loop {
            let prepared = joiners.prepare();
            result = self.result();
            if result.is_some() || prepared.listen_with(&mut waiter, waker) {
                return result.is_some();
            }
        };
        let blocked = block::block_on(deadline, &mut poll);
        result.or((blocked == Blocked::Interrupted).then_some(Err(JoinError::Interrupted)))
    }

    fn result(&self) -> Option<Ended> {
        let state = self.0.lock();
        state.result.as_ref().filter(|_| state.is_closure_dropped).cloned()
    }
}
