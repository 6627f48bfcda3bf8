//! The arms that poll a future or a task's handle.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

use shiftwork_scheduler::{JoinError, JoinHandle};

use super::{Arm, Select};
use crate::context::Context;
use crate::future::FutureWaker;
use crate::state::WaitingFor;

impl<'a, R> Select<'a, R> {
    /// Adds an arm that polls `future`, as [`block_on`](crate::block_on) would.
    ///
    /// If another arm is chosen, the future keeps its progress and can be given to the next select.
    /// One that has given its output must not be. Wrap a future that is not `Unpin` in
    /// [`pin!`](std::pin::pin).
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select};
    /// use std::{future::pending, pin::pin};
    ///
    /// let main = || {
    ///     let (mut never, mut answer) = (pending(), pin!(async { 6 * 7 }));
    ///     Select::new().future(&mut never, |n| n).future(&mut answer, |n| n).wait()
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Ok(42));
    /// ```
    pub fn future<F: Future + Unpin + ?Sized>(
        self,
        future: &'a mut F,
        handler: impl FnOnce(F::Output) -> R + 'a,
    ) -> Self {
        self.arm(FutureArm { future, waker: None }, handler)
    }

    /// Adds an arm that takes `handle` once its task has ended, on whatever executor, and joins it.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select, Task};
    ///
    /// let (task, handle) = Task::with_handle(|| 6 * 7);
    /// std::thread::spawn(|| task.run());
    /// let main = || {
    ///     let (_stop, stopped) = fiber::channel::<()>(0);
    ///     let mut handle = Some(handle);
    ///     Select::new().join_task(&mut handle, Result::ok).recv(&stopped, |_| None).wait()
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Ok(Some(42)));
    /// ```
    pub fn join_task<T>(
        self,
        handle: &'a mut Option<JoinHandle<T>>,
        handler: impl FnOnce(Result<T, JoinError>) -> R + 'a,
    ) -> Self {
        if handle.is_none() {
            return self;
        }
        let future = poll_fn(move |cx| {
            let poll = handle.as_mut().map_or(Poll::Pending, |task| Pin::new(task).poll(cx));
            handle.take_if(|_| poll.is_ready());
            poll
        });
        self.arm(FutureArm { future, waker: None }, handler)
    }
}

/// Each has a waker of its own, so that a wake polls only the future that asked for it.
struct FutureArm<F> {
    future: F,
    /// Made at the first poll.
    waker: Option<FutureWaker>,
}

impl<F: Future + Unpin> Arm for FutureArm<F> {
    type Output = F::Output;

    fn waiting_for(&self) -> WaitingFor {
        WaitingFor::Future
    }

    fn attempt(&mut self, cx: &Context<'_>) -> Option<F::Output> {
        if self.waker.as_ref().is_some_and(|waker| !waker.take_woken()) {
            return None;
        }
        self.waker.get_or_insert_with(|| FutureWaker::new(cx)).poll(Pin::new(&mut self.future))
    }

    fn is_woken(&self) -> bool {
        self.waker.as_ref().is_some_and(FutureWaker::is_woken)
    }
}
