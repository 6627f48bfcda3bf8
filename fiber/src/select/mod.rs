//! Waiting for the first of several operations. [`Arm`] has the protocol.

mod arm;
mod channel;
mod deadline;
mod future;
mod join;

use std::time::{Duration, Instant};
use std::{fmt, thread};

pub(crate) use self::arm::Arm;
use self::arm::{Branch, WithHandler};
use crate::context::Context;
use crate::error::WaitError;
use crate::state::WaitingFor;
use crate::wait::deadline;

/// Waits for the first of several operations, which are its *arms*.
///
/// Exactly one arm takes effect, and the select returns what that arm's handler returns. The
/// others lose nothing, since an arm only borrows: an item that was not sent, or a child that was
/// not joined, is still in its `Option`. An arm whose `Option` is `None` is left out. The handler
/// runs once the select is over, so it may wait. Two handlers cannot both change one variable: let
/// them return an enum, and match on that.
///
/// One of the arms that are ready is chosen at random, and a fiber whose selects never have to wait
/// yields now and then. So an arm that is always ready starves no other.
///
/// ```
/// use shiftwork_fiber::{self as fiber, Select};
///
/// let main = || {
///     let (sender, numbers) = fiber::channel(0);
///     let shared = sender.clone();
///     let mut producer = fiber::spawn(move || (1..=3).try_for_each(|n| shared.send(n))).ok();
///     let mut sum = 0;
///     while producer.is_some() {
///         Select::new()
///             .recv(&numbers, |number| sum += number.unwrap())
///             .join(&mut producer, |sent| assert_eq!(sent, Ok(Ok(()))))
///             .wait()
///             .unwrap();
///     }
///     sum
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap(), 6);
/// ```
#[doc(alias("select!", "Selector", "race"))]
#[must_use = "a select does nothing until it waits"]
pub struct Select<'a, R> {
    arms: Vec<Box<dyn Branch<R> + 'a>>,
}

impl<'a, R> Select<'a, R> {
    /// Creates a select with no arms. Left so, it waits until an error ends the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select, WaitError};
    ///
    /// let main = || Select::<()>::new().wait();
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Err(WaitError::Deadlock));
    /// ```
    pub fn new() -> Self {
        Self { arms: Vec::new() }
    }

    /// Adds an arm of any kind.
    pub(crate) fn arm<A: Arm + 'a>(
        mut self,
        arm: A,
        handler: impl FnOnce(A::Output) -> R + 'a,
    ) -> Self {
        self.arms.push(Box::new(WithHandler::new(arm, handler)));
        self
    }

    /// Suspends the calling fiber until an arm takes effect, and runs that arm's handler.
    ///
    /// # Errors
    ///
    /// See [`WaitError`]. No arm of a select that fails has taken effect. A cancel that arrives
    /// after a channel has served the fiber is treated as in [`recv`](crate::Receiver::recv).
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select};
    ///
    /// let main = || {
    ///     let (senders, receivers): (Vec<_>, Vec<_>) = (0..10).map(|_| fiber::channel(0)).unzip();
    ///     let seventh = senders[7].clone();
    ///     fiber::spawn(move || seventh.send("hello")).unwrap();
    ///     let mut select = Select::new();
    ///     for (index, receiver) in receivers.iter().enumerate() {
    ///         select = select.recv(receiver, move |word| (index, word.unwrap()));
    ///     }
    ///     select.wait()
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Ok((7, "hello")));
    /// ```
    pub fn wait(self) -> Result<R, WaitError> {
        self.wait_until(None)
    }

    /// Like [`wait`](Self::wait), but for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`wait`](Self::wait).
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select, WaitError};
    /// use std::time::Duration;
    ///
    /// let main = || {
    ///     let (_sender, silent) = fiber::channel::<u8>(0);
    ///     Select::new().recv(&silent, drop).wait_timeout(Duration::from_millis(1))
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Err(WaitError::TimedOut));
    /// ```
    pub fn wait_timeout(self, timeout: Duration) -> Result<R, WaitError> {
        self.wait_until(deadline(Some(timeout)))
    }

    /// Lets an arm take effect if that needs no wait. This works in a cancelled fiber, and never
    /// yields.
    ///
    /// # Errors
    ///
    /// [`WaitError::WouldBlock`] if no arm is ready, or [`WaitError::NotInFiber`].
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select, WaitError};
    ///
    /// let main = || {
    ///     let (sender, receiver) = fiber::channel(1);
    ///     let poll = || Select::new().recv(&receiver, Result::unwrap).try_wait();
    ///     assert_eq!(poll(), Err(WaitError::WouldBlock));
    ///     sender.send(7).unwrap();
    ///     assert_eq!(poll(), Ok(7));
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// unsafe { fiber::run(main) }.unwrap();
    /// ```
    pub fn try_wait(mut self) -> Result<R, WaitError> {
        let chosen = Context::with(|cx| {
            self.attempt(cx.ok_or(WaitError::NotInFiber)?).ok_or(WaitError::WouldBlock)
        })?;
        Ok(self.finish(chosen))
    }

    fn wait_until(mut self, deadline: Option<Instant>) -> Result<R, WaitError> {
        let chosen = Context::enter(|cx| self.choose(cx, deadline))?;
        Ok(self.finish(chosen))
    }

    /// Waits until an arm has succeeded, and returns its index.
    fn choose(&mut self, cx: &Context<'_>, deadline: Option<Instant>) -> Result<usize, WaitError> {
        if cx.runtime.fairness.consume_budget() && !thread::panicking() {
            cx.yield_now()?;
        }
        let mut timed_out = false;
        loop {
            if let Some(chosen) = self.attempt(cx) {
                return Ok(chosen);
            }
            if timed_out {
                return Err(WaitError::TimedOut);
            }
            cx.runtime.fairness.reset_budget();
            if self.arms.iter().any(|arm| arm.is_woken()) {
                cx.yield_now()?;
            } else if let Some(chosen) = self.suspend(cx, deadline)? {
                return Ok(chosen);
            }
            timed_out = deadline.is_some_and(|deadline| deadline <= Instant::now());
        }
    }

    /// Tries the arms until one succeeds, and returns its index.
    fn attempt(&mut self, cx: &Context<'_>) -> Option<usize> {
        let arms = &mut self.arms;
        let first = cx.runtime.fairness.first_of(arms.len());
        let mut order = (first..arms.len()).chain(0..first);
        order.clone().find(|&index| arms[index].attempt(cx).is_some()).or_else(|| {
            // Polling a future runs user code, which may have readied an arm that came before it.
            let is_future = |arm: &dyn Branch<R>| arm.waiting_for() == WaitingFor::Future;
            arms.iter().find(|arm| is_future(arm.as_ref()))?;
            order.find(|&index| !is_future(&*arms[index]) && arms[index].attempt(cx).is_some())
        })
    }

    /// Suspends once, and returns the index of the arm that got a hand-off, if one did.
    fn suspend(
        &mut self,
        cx: &Context<'_>,
        deadline: Option<Instant>,
    ) -> Result<Option<usize>, WaitError> {
        let earliest = self.arms.iter().filter_map(|arm| arm.deadline()).chain(deadline).min();
        for arm in &mut self.arms {
            cx.runtime.count_wait(arm.waiting_for(), 1);
            arm.register(cx);
        }
        let woken = cx.suspend(WaitingFor::Select, earliest);
        let mut chosen = None;
        for (index, arm) in self.arms.iter_mut().enumerate() {
            cx.runtime.count_wait(arm.waiting_for(), -1);
            chosen = arm.deregister(cx).map(|()| index).or(chosen);
        }
        match woken {
            _ if chosen.is_some() => Ok(chosen),
            Ok(_) | Err(WaitError::TimedOut) => cx.check_cancelled().map(|()| None),
            Err(error) => Err(error),
        }
    }

    /// Drops the other arms first, so that they pass on their wake-ups before the handler can wait.
    fn finish(mut self, chosen: usize) -> R {
        let chosen = self.arms.swap_remove(chosen);
        drop(self);
        chosen.finish()
    }
}

impl<R> Default for Select<'_, R> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R> fmt::Debug for Select<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arms: Vec<_> = self.arms.iter().map(|arm| arm.waiting_for()).collect();
        f.debug_struct("Select").field("arms", &arms).finish()
    }
}
