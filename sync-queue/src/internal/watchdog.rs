//! Runs a check so that a hang is a failure with a message, like any other.
//!
//! The check gets a thread of its own, and the caller watches it. A slow machine is not a hang: the
//! watch runs out only when the check shows no progress at all for a long while. The threads of a
//! failed check are left behind, since nothing can stop them.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);
/// The ticks without progress that make a hang. They are counted and not timed, so that a process
/// that was frozen as a whole is not blamed.
const PATIENCE: u32 = if cfg!(miri) { 20_000 } else { 160 };

/// A check in progress.
#[derive(Clone, Debug)]
pub struct Watchdog {
    progressed: Arc<AtomicBool>,
    verdicts: mpsc::Sender<Result<(), String>>,
}

/// Runs `check`, and panics in the name of `promise` if any of its threads panics or they all hang.
#[track_caller]
pub fn check_promise(promise: &str, check: impl FnOnce(&Watchdog) + Send + 'static) {
    if let Err(evidence) = verdict(check) {
        panic!("broken promise: {promise}\n{evidence}");
    }
}

/// As [`check_promise`], for a test, whose name is its promise.
#[track_caller]
pub fn watched(check: impl FnOnce(&Watchdog) + Send + 'static) {
    check_promise(thread::current().name().unwrap_or("this test"), check);
}

fn verdict(check: impl FnOnce(&Watchdog) + Send + 'static) -> Result<(), String> {
    let (verdicts, heard) = mpsc::channel();
    let watchdog = Watchdog { progressed: Arc::default(), verdicts };
    let own = watchdog.clone();
    let checker = thread::spawn(move || {
        own.reporting(|| check(&own));
        _ = own.verdicts.send(Ok(()));
    });
    let mut still = 0;
    while still < PATIENCE {
        if let Ok(verdict) = heard.recv_timeout(TICK) {
            return verdict.inspect(|()| _ = checker.join());
        }
        still = if watchdog.progressed.swap(false, Ordering::Relaxed) { 0 } else { still + 1 };
    }
    Err(format!("it hung: nothing happened for {:?}", TICK * PATIENCE))
}

impl Watchdog {
    /// Says that the check is getting on. It orders no memory, so it hides no missing fence.
    pub fn progress(&self) {
        if !self.progressed.load(Ordering::Relaxed) {
            self.progressed.store(true, Ordering::Relaxed);
        }
    }

    /// As [`thread::scope`], but a panic fails the watchdog at once, even if other threads are stuck.
    pub fn scope<'env, R>(
        &'env self,
        work: impl for<'scope> FnOnce(Threads<'scope, 'env>) -> R,
    ) -> R {
        thread::scope(|scope| self.reporting(|| work(Threads { watchdog: self, scope })))
    }

    fn reporting<R>(&self, work: impl FnOnce() -> R) -> R {
        let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
            _ = self.verdicts.send(Err(message_of(&*payload).to_owned()));
            resume_unwind(payload)
        });
        self.progress();
        result
    }
}

/// What a panic said.
pub fn message_of(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("it panicked")
}

/// Counts up for `limit`, however far a machine gets in that time, and at least once.
pub fn count_for(limit: Duration) -> impl Iterator<Item = usize> {
    let start = Instant::now();
    (0..).take_while(move |count| *count == 0 || start.elapsed() < limit)
}

/// Spins for a time that differs from round to round, over the span that a thread takes to fall asleep.
pub fn lag(round: usize) {
    count_for(Duration::from_nanos(round as u64 * 137 % (4000 << (round % 5)))).for_each(drop);
}

/// Starts the threads of [`Watchdog::scope`].
#[derive(Clone, Copy, Debug)]
pub struct Threads<'scope, 'env> {
    watchdog: &'env Watchdog,
    scope: &'scope Scope<'scope, 'env>,
}

impl<'scope> Threads<'scope, '_> {
    /// Starts `work` on a thread of its own.
    pub fn spawn<T: Send + 'scope>(
        self,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> ScopedThread<'scope, T> {
        ScopedThread(self.scope.spawn(move || self.watchdog.reporting(work)))
    }

    /// As [`spawn`](Self::spawn), and returns once the thread has gone to sleep, so that what the
    /// caller does next has to wake it. Where the system does not tell, or the thread never sleeps,
    /// it is given a head start. A correct program must pass either way.
    pub fn spawn_asleep<T: Send + 'scope>(
        self,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> ScopedThread<'scope, T> {
        let (tell, told) = mpsc::channel();
        let member = self.spawn(move || {
            let known = cfg!(target_os = "linux") && !cfg!(miri);
            _ = tell.send(known.then(|| std::fs::canonicalize("/proc/thread-self").ok()).flatten());
            work()
        });
        match told.recv().ok().flatten() {
            Some(task) => {
                let looks = (0..1000).take_while(|_| is_running(&task));
                looks.for_each(|_| thread::sleep(Duration::from_micros(200)));
            }
            None => thread::sleep(Duration::from_millis(20)),
        }
        self.watchdog.progress();
        member
    }
}

fn is_running(task: &Path) -> bool {
    let status = std::fs::read_to_string(task.join("status"));
    status.is_ok_and(|status| !status.contains("State:\tS"))
}

/// One thread of a [`Threads`].
#[derive(Debug)]
pub struct ScopedThread<'scope, T>(ScopedJoinHandle<'scope, T>);

impl<T> ScopedThread<'_, T> {
    /// Waits for what the thread returns.
    pub fn join(self) -> T {
        self.0.join().unwrap_or_else(|payload| resume_unwind(payload))
    }
}
