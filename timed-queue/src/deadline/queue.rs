//! The blocking queue of deadlines.

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::offer_with;
use shiftwork_sync_queue::{delegate_queue, queue_methods, queue_traits};

use super::order::EarliestDeadline;
use crate::{
    AnyClock, Backend, Clock, Deadline, DeadlineStats, DiscardHook, Due, KeepTimers, Late,
    ParkHooks, PushFuture, Queue, Reason, Receipt, Refused, SyncQueue, Ticket, Wait, Waiter,
};

/// A queue that gives the job with the earliest deadline first, and turns away or drops what cannot
/// be done in time. A push gives a [`Ticket`], and a pop gives the job with a [`Receipt`].
///
/// Under a dropping policy, a job that is late already is refused as [`Reason::TooLate`], and
/// expired jobs make room before a live one is refused. Jobs are dropped when a pop reaches them or
/// their room is wanted, not the moment that they expire. One call drops about two thousand at most, and
/// leaves the rest of a mass expiry to the calls after it.
///
/// ```
/// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Importance, Late, Reason};
/// use std::time::Duration;
///
/// let minute = Duration::from_secs(60);
/// let queue = DeadlineQueue::builder(Late::DropHopeless)
///     .bounded(100, Duration::from_millis(5))
///     .shed_at(Importance::Low, 2)
///     .build()?;
/// queue.push(Deadline::within(9 * minute), "report")?;
/// queue.push(Deadline::within(minute), "search")?;
/// let shed = queue.push(Deadline::within(minute).importance(Importance::Low), "prefetch");
/// assert_eq!(shed.unwrap_err().reason(), Reason::Shed);
///
/// let (job, receipt) = queue.pop()?;
/// assert_eq!(job, "search");
/// receipt.finish();
/// assert_eq!(queue.stats().on_time, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("EDF", "load shedding"))]
pub struct DeadlineQueue<T> {
    pub(super) jobs: SyncQueue<EarliestDeadline<T>>,
    pub(super) max_wait: Duration,
    pub(super) default_due: Due,
    pub(super) late: Late,
    pub(super) max_in_flight: Option<usize>,
    /// Whether the discipline needs to hear how many workers its executor has.
    pub(super) follows_executor: bool,
}

impl<T> DeadlineQueue<T> {
    /// Takes the time from `clock`. Timeouts and `max_wait` stay in real time.
    /// [`on_discard`](Self::on_discard) has an example.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self { jobs: self.jobs.with_clock(clock), ..self }
    }

    /// Hands `hook` each job that is dropped as expired, as hopeless or by triage, with no lock held.
    /// A panic in it goes no further.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, ManualClock, Reason};
    /// use std::time::Duration;
    ///
    /// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    /// let (log, dropped) = std::sync::mpsc::channel();
    /// let queue = DeadlineQueue::builder(Late::DropExpired).build()?.with_clock(clock.clone());
    /// let queue = queue.on_discard(move |job, reason| log.send((job, reason)).unwrap());
    /// queue.push(Deadline::within(second), "search")?;
    /// clock.advance(2 * second);
    /// assert!(queue.try_pop().is_err());
    /// assert_eq!(dropped.try_recv(), Ok(("search", Reason::TooLate)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn on_discard(self, hook: impl Fn(T, Reason) + Send + Sync + 'static) -> Self {
        Self { jobs: self.jobs.on_discard(hook), ..self }
    }

    /// The time on the queue's clock. [`Deadline::by`] has an example.
    #[inline]
    pub fn now(&self) -> Instant {
        self.jobs.clock().now()
    }

    queue_methods! {
        push(deadline: Deadline; T) -> Ticket,
        push_batch((Deadline, T)),
        pop -> (T, Receipt),
        push_doc: "It waits for at most the queue's [`max_wait`](crate::DeadlineQueueBuilder::bounded), \
            and not past the job's deadline. The ticket [removes](Self::remove) it again.",
        refusals: "Load shedding gives [`Shed`](Reason::Shed), and a deadline that cannot be met \
            [`TooLate`](Reason::TooLate). If no room appears it is [`TimedOut`](Reason::TimedOut), or \
            [`Full`](Reason::Full) with a `max_wait` of zero.",
        example: [
            bounded,
            "{Deadline, DeadlineQueue, Late}",
            "let queue = DeadlineQueue::builder(Late::Run).bounded(2, Duration::ZERO).build()?;\n\
            let soon = Deadline::within(Duration::from_secs(3600));",
            "soon, ",
            "[(soon, 'a'), (soon, 'b')]",
            ".0"
        ],
    }

    /// Takes out the job that `ticket` names, if it is still queued.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late};
    ///
    /// let queue = DeadlineQueue::builder(Late::Run).build()?;
    /// let ticket = queue.push(Deadline::default(), "report")?;
    /// assert_eq!([queue.remove(ticket), queue.remove(ticket)], [Some("report"), None]);
    /// assert_eq!(queue.stats().removed, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "cancel")]
    pub fn remove(&self, ticket: Ticket) -> Option<T> {
        self.jobs.remove(ticket)
    }

    /// The counts so far. [`DeadlineStats`] has an example.
    pub fn stats(&self) -> DeadlineStats {
        self.jobs.inspect(EarliestDeadline::stats)
    }

    /// Whether the queue has been closed. It may still hold jobs. [`close`](Self::close) has an
    /// example.
    pub fn is_closed(&self) -> bool {
        self.jobs.is_closed()
    }

    #[inline]
    fn resolve(&self, terms: Deadline, now: Instant) -> Deadline {
        Deadline { due: Some(terms.due.unwrap_or(self.default_due).resolve(|| now)), ..terms }
    }

    #[inline]
    fn finite(&self, wait: Wait) -> Wait {
        wait.or_at_most(self.max_wait)
    }

    #[inline]
    fn put_async(&self, terms: Deadline, job: T) -> PushFuture<'_, Self, Ticket> {
        let terms = self.resolve(terms, self.now());
        offer_with(self, (terms, job), self.finite(Wait::DEFAULT), |queue, (terms, job), wait| {
            queue.put(terms, job, wait).map_err(|refused| refused.map(|job| (terms, job)))
        })
    }

    #[inline]
    fn put(&self, terms: Deadline, job: T, wait: Wait) -> Result<Ticket, Refused<T>> {
        self.offer(terms, job, wait).map(|ticket| ticket.expect("every job has a ticket"))
    }

    fn put_all(
        &self,
        mut all: Vec<(Deadline, T)>,
        wait: Wait,
    ) -> Result<(), Refused<Vec<(Deadline, T)>>> {
        let now = self.now();
        for (terms, _) in &mut all {
            *terms = self.resolve(*terms, now);
        }
        self.jobs.put_all(all, self.finite(wait))
    }
}

impl<T> Queue for DeadlineQueue<T> {
    type Key = Deadline;
    type Item = T;
    type Output = (T, Receipt);

    #[inline]
    fn offer(&self, terms: Deadline, job: T, wait: Wait) -> Result<Option<Ticket>, Refused<T>> {
        // Read out here, the clock costs the other threads nothing.
        let now = self.now();
        self.jobs
            .put_at(Some(now), (self.resolve(terms, now), job), self.finite(wait))
            .map_err(|refused| refused.map(|(_, job)| job))
    }

    delegate_queue!(self => self.jobs);

    #[inline]
    fn backend(&self) -> Option<&dyn Backend<Deadline, T, (T, Receipt)>> {
        Some(self)
    }
}

/// How an executor drops a job on time, though no worker is free to pop:
///
/// ```
/// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, ManualClock, Queue};
/// use std::time::Duration;
///
/// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
/// let queue = DeadlineQueue::builder(Late::DropExpired).build()?.with_clock(clock.clone());
/// let backend = queue.backend().unwrap();
/// let expiry = backend.expiry(&Deadline::within(second)).unwrap();
/// queue.push(Deadline::within(second), "search")?;
///
/// clock.advance(expiry - clock.now());
/// backend.expire();
/// assert_eq!((queue.len(), queue.stats().expired), (0, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl<T> Backend<Deadline, T, (T, Receipt)> for DeadlineQueue<T> {
    #[inline]
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<(T, Receipt)> {
        self.jobs.next(worker, hooks)
    }

    fn poll_room<'a>(
        &'a self,
        terms: &Deadline,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        self.jobs.poll_room(&self.resolve(*terms, self.now()), waiter, waker)
    }

    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        self.jobs.poll_item(waiter, waker)
    }

    fn has_due(&self) -> bool {
        self.jobs.has_due()
    }

    fn attach(&self, workers: usize, on_discard: DiscardHook<T>) {
        self.jobs.attach(workers, on_discard);
        self.set_workers(workers);
    }

    fn set_workers(&self, workers: usize) {
        if self.follows_executor && workers > 0 {
            self.jobs.update(|jobs| jobs.set_workers(workers));
        }
    }

    fn begin_shutdown(&self, keep: KeepTimers) -> bool {
        self.jobs.begin_shutdown(keep)
    }

    fn max_wait(&self) -> Duration {
        self.max_wait
    }

    fn max_in_flight(&self) -> Option<usize> {
        self.max_in_flight
    }

    fn expiry(&self, terms: &Deadline) -> Option<Instant> {
        let due = (self.late != Late::Run).then(|| terms.due.unwrap_or(self.default_due))?;
        due.time(|| self.now())?.checked_add(Duration::from_nanos(1))
    }

    fn key_as_of(&self, terms: Deadline, since: Instant) -> Deadline {
        self.resolve(terms, since)
    }

    fn resume_key(&self, terms: &Deadline) -> Option<Deadline> {
        self.jobs.resume_key(terms)
    }

    fn expire(&self) -> Option<Instant> {
        self.jobs.update_with(EarliestDeadline::expire)
    }

    fn clock(&self) -> AnyClock {
        self.jobs.clock().clone()
    }
}

queue_traits!([T] DeadlineQueue<T>);
