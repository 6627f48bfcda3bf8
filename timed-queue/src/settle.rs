//! What a manual clock asks of the executors that it steps.

use std::time::Instant;

/// An executor, as [`ManualClock::advance_stepwise`](crate::ManualClock::advance_stepwise) sees it.
/// Every pool and adaptor of Shiftwork has it, and so have their handles.
///
/// ```
/// use shiftwork_timed_queue::{DelayQueue, ManualClock, Settle};
/// use std::cell::RefCell;
/// use std::time::{Duration, Instant};
///
/// /// Notes when each timer fires.
/// struct Recorder(DelayQueue<()>, RefCell<Vec<Instant>>);
///
/// impl Settle for Recorder {
///     fn settle(&self) -> u64 {
///         while self.0.try_pop().is_ok() {
///             self.1.borrow_mut().push(self.0.now());
///         }
///         self.1.borrow().len() as u64
///     }
///
///     fn next_due(&self) -> Option<Instant> {
///         self.0.next_due()
///     }
/// }
///
/// let (clock, hour) = (ManualClock::new(), Duration::from_secs(3600));
/// let recorder = Recorder(DelayQueue::unbounded().with_clock(clock.clone()), RefCell::default());
/// let due = clock.now() + hour;
/// recorder.0.push_at(due, ())?;
/// clock.advance_stepwise(24 * hour, &[&recorder]);
/// assert_eq!(recorder.1.take(), [due]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Settle {
    /// Waits until nothing runs, and nothing can start before the clock moves or more is submitted.
    ///
    /// Returns a count of activity. Two calls give the same count only if nothing ran between them.
    fn settle(&self) -> u64;

    /// The time at which a settled executor next has something to start, if it has.
    fn next_due(&self) -> Option<Instant>;
}

/// Waits until all of `executors` are settled at once, and gives the earliest time that is due.
///
/// One may submit to another that has settled already, so it goes round until a round changes nothing.
pub(crate) fn settle_all(executors: &[&dyn Settle]) -> Option<Instant> {
    let round = || executors.iter().map(|one| (one.settle(), one.next_due())).collect::<Vec<_>>();
    let mut last = round();
    loop {
        let before = std::mem::replace(&mut last, round());
        if before == last {
            return last.into_iter().filter_map(|(_, due)| due).min();
        }
    }
}
