//! Finding the calling fiber, and the others of its loop.

use crate::context::Context;
use crate::fiber::Fiber;

impl Fiber {
    /// Returns the calling fiber, or `None` if the caller is not one.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Fiber};
    ///
    /// assert_eq!(Fiber::current(), None);
    /// // SAFETY: no fiber suspends.
    /// let main = unsafe { fiber::run(Fiber::current) }.unwrap().unwrap();
    /// assert_eq!(main.name(), Some("main"));
    /// ```
    #[must_use]
    pub fn current() -> Option<Self> {
        Context::with(|cx| cx.map(|cx| cx.fiber.clone()))
    }
}

/// Returns the live fibers of the caller's loop, oldest first. Outside a loop there are none.
///
/// ```
/// use shiftwork_fiber::{self as fiber, Builder, State, WaitingFor};
/// use std::time::Duration;
///
/// let main = || {
///     Builder::new().name("compactor").spawn_now(|| fiber::sleep(Duration::MAX)).unwrap();
///     let fibers = fiber::fibers();
///     let listing: Vec<_> = fibers.iter().map(|f| (f.name(), f.state())).collect();
///     assert_eq!(listing, [
///         (Some("main"), State::Running),
///         (Some("compactor"), State::Suspended(WaitingFor::Timer)),
///     ]);
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
#[must_use]
pub fn fibers() -> Vec<Fiber> {
    Context::with(|cx| cx.map(|cx| cx.runtime.tables.live.iter().collect()).unwrap_or_default())
}
