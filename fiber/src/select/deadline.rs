//! The arm that waits for a time.

use std::time::Instant;

use super::{Arm, Select};
use crate::context::Context;
use crate::state::WaitingFor;

impl<'a, R> Select<'a, R> {
    /// Adds an arm that is ready from the time `at`.
    ///
    /// The timeout of [`wait_timeout`](Self::wait_timeout) ends only a wait in which no arm is
    /// ready. This is an arm like any other, so it also gets its turn in a busy loop.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select};
    /// use std::time::{Duration, Instant};
    ///
    /// let main = || {
    ///     let (_, always_ready) = fiber::channel::<()>(0);
    ///     let end = Instant::now() + Duration::from_millis(1);
    ///     let go_on = || Select::new().recv(&always_ready, |_| true).deadline(end, || false);
    ///     while go_on().wait().unwrap() {}
    ///     assert!(Instant::now() >= end);
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// unsafe { fiber::run(main) }.unwrap();
    /// ```
    #[doc(alias("timeout", "sleep_until"))]
    pub fn deadline(self, at: Instant, handler: impl FnOnce() -> R + 'a) -> Self {
        self.arm(DeadlineArm(at), |()| handler())
    }
}

struct DeadlineArm(Instant);

impl Arm for DeadlineArm {
    type Output = ();

    fn waiting_for(&self) -> WaitingFor {
        WaitingFor::Timer
    }

    fn attempt(&mut self, _: &Context<'_>) -> Option<()> {
        (self.0 <= Instant::now()).then_some(())
    }

    fn deadline(&self) -> Option<Instant> {
        Some(self.0)
    }
}
