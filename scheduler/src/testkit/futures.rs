//! One check for each promise that an executor makes to futures.

use std::future::{pending, poll_fn};
use std::panic::resume_unwind;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::{mem, thread};

use shiftwork_sync_queue::internal::watchdog::{count_for, lag};

use super::checks::{RACE, TASKS};
use super::gate::Gate;
use super::subject::{Subject, is_busy};
use crate::{ExecutorExt, JoinError, JoinHandle, SpawnFutureExt, block};

/// Suspends once, and calls `with_waker` as it does.
async fn suspend(with_waker: impl Fn(&Waker)) {
    let mut has_suspended = false;
    poll_fn(move |cx| {
        if mem::replace(&mut has_suspended, true) {
            return Poll::Ready(());
        }
        with_waker(cx.waker());
        Poll::Pending
    })
    .await;
}

/// A future that has had its first poll, or is about to return from it.
struct Suspended {
    handle: JoinHandle<()>,
    waker: Waker,
    /// The future has the only other reference.
    owned: Arc<()>,
}

impl Subject<'_> {
    /// Spawns a new future for as long as the executor is too busy.
    fn spawn_future<F>(&self, make: impl Fn() -> F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        loop {
            match self.executor.spawn_future(make()) {
                Ok(handle) => return handle,
                Err(refused) => assert!(is_busy(refused.reason()), "a future was {refused}"),
            }
            thread::yield_now();
        }
    }

    /// Starts a future that ends at its second poll.
    fn suspended(&self) -> Suspended {
        let (owned, (tell, told)) = (Arc::new(()), mpsc::channel());
        let handle = self.spawn_future(|| {
            let (owned, tell) = (Arc::clone(&owned), tell.clone());
            async move {
                suspend(move |waker| _ = tell.send(waker.clone())).await;
                drop(owned);
            }
        });
        drop(tell);
        Suspended { handle, waker: told.recv().expect("a future was never polled"), owned }
    }

    /// Fills the executor, if that can be done, with tasks that wait at `gate`.
    fn fill(&self, gate: &Gate) -> Vec<JoinHandle<()>> {
        (0..TASKS).map_while(|_| self.executor.try_spawn(gate.waiter()).ok()).collect()
    }
}

pub(super) fn wakes(subject: Subject<'_>) {
    let yielders = [(); 8].map(|()| {
        subject.spawn_future(|| async {
            for _ in 0..TASKS {
                suspend(Waker::wake_by_ref).await;
            }
        })
    });
    yielders.into_iter().for_each(|handle| assert_eq!(subject.join(handle), Ok(())));
    for round in count_for(RACE) {
        let Suspended { handle, waker, .. } = subject.suspended();
        lag(round);
        waker.wake_by_ref();
        assert_eq!(subject.join(handle), Ok(()));
        waker.wake();
    }
}

pub(super) fn wakes_when_full(subject: Subject<'_>) {
    let (gate, Suspended { handle, waker, .. }) = (Gate::new(), subject.suspended());
    let backlog = subject.fill(&gate);
    waker.wake();
    gate.open();
    for handle in [handle].into_iter().chain(backlog) {
        assert_eq!(subject.join(handle), Ok(()));
    }
}

pub(super) fn early_ends(subject: Subject<'_>) {
    for round in count_for(RACE) {
        let Suspended { handle, waker: _kept, owned } = subject.suspended();
        lag(round);
        assert!(!handle.cancel(), "a cancel said that a polled future had not started");
        assert_eq!(subject.join(handle), Err(JoinError::Cancelled));
        assert_eq!(Arc::strong_count(&owned), 1, "a cancelled future was kept");
    }
    let abandoned = subject.join(subject.spawn_future(pending::<()>));
    assert!(matches!(abandoned, Err(JoinError::Discarded(_))), "one gave {abandoned:?}");
    let doomed = subject.spawn_future(|| async {
        suspend(Waker::wake_by_ref).await;
        resume_unwind(Box::new("on purpose"))
    });
    let doomed = subject.join::<()>(doomed);
    assert!(matches!(doomed, Err(JoinError::Panicked(_))), "one gave {doomed:?}");
    assert_eq!(subject.join(subject.spawn(|| 42)), Ok(42));
}

/// The executor stays full until a poll has returned `Pending`.
pub(super) fn async_submits(subject: Subject<'_>) {
    let gate = Gate::new();
    let mut handles = subject.fill(&gate);
    for _ in 0..8 {
        let (mut spawn, mut spawned) = (pin!(subject.executor.spawn_async(gate.waiter())), None);
        block::block_on(None, &mut |waker| {
            match spawn.as_mut().poll(&mut Context::from_waker(waker)) {
                Poll::Ready(result) => spawned = Some(result),
                Poll::Pending => gate.open(),
            }
            spawned.is_some()
        });
        match spawned.expect("the wait has no deadline") {
            Ok(handle) => handles.push(handle),
            Err(refused) => assert!(is_busy(refused.reason()), "a task was {refused}"),
        }
    }
    gate.open();
    handles.into_iter().for_each(|handle| assert_eq!(subject.join(handle), Ok(())));
}
