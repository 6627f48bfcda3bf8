//! A thread that notices when a fiber keeps the loop to itself.
//!
//! The loop counts its switches and reads no clock. The watchdog samples that count several times
//! in each slice. Once it has stood still for a whole slice, the running fiber's turn is marked as
//! overdue, for `yield_if_due` to find. If it stands still for one more tick, the hook is called.
//!
//! While the loop sleeps, so does the watchdog. It changes `LOOP_ASLEEP` to `BOTH_ASLEEP` and then
//! waits for a message; the loop swaps in `LOOP_RUNNING` as it wakes, and sends that message if it
//! displaced `BOTH_ASLEEP`. Both steps are read-modify-writes of one word, so one of them sees the
//! other, and a loop that wakes a thousand times in a tick wakes the watchdog at most once.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use shiftwork_scheduler::internal::ignore_panic;

const TICKS_PER_SLICE: u32 = 8;
/// A table of names no larger than this keeps its memory.
const SMALL_TABLE: usize = 256;

const LOOP_RUNNING: u8 = 0;
const LOOP_ASLEEP: u8 = 1;
const BOTH_ASLEEP: u8 = 2;

/// In place of a fiber's id, while the loop does work of its own.
const NO_FIBER: u64 = 0;

pub(crate) type StallHook = Arc<dyn Fn(&Stall) + Send + Sync>;

/// A report that one fiber has kept the thread for longer than its slice, and still has it.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::EventLoop;
/// use std::{sync::mpsc, time::Duration};
///
/// let (report, reports) = mpsc::channel();
/// let slice = Duration::from_millis(5);
/// let event_loop =
///     EventLoop::new().slice(slice).on_stall(move |stall| _ = report.send(stall.clone()));
/// // This `recv` is std's, so it blocks the whole thread.
/// let main = move || reports.recv().unwrap();
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// let stall = unsafe { event_loop.run(main) }.unwrap();
/// assert_eq!((stall.id(), stall.name()), (1, Some("main")));
/// assert!(stall.duration() >= slice);
/// ```
#[derive(Clone, Debug)]
pub struct Stall {
    id: u64,
    name: Option<Arc<str>>,
    duration: Duration,
}

impl Stall {
    /// Returns the fiber's [id](crate::Fiber::id).
    #[must_use]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Returns the fiber's [name](crate::Fiber::name).
    #[must_use]
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Returns a lower bound on how long the fiber has gone without yielding.
    #[must_use]
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The default hook. Unlike `eprintln!`, it does not panic if standard error is closed.
    pub(crate) fn print(&self) {
        let _ = writeln!(io::stderr(), "{self}");
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "fiber {}", self.id)?;
        if let Some(name) = &self.name {
            write!(f, " ({name})")?;
        }
        write!(f, " has not yielded for {:.0?}", self.duration)
    }
}

/// What the two threads share. Each word is read for its own value, so all accesses are `Relaxed`
/// but for the pair marked below.
#[derive(Default)]
struct Shared {
    /// The number of the present turn. Only the loop writes it.
    turn: AtomicU64,
    /// The id of the running fiber.
    running: AtomicU64,
    /// The latest turn to outlast its slice.
    overdue: AtomicU64,
    activity: AtomicU8,
    names: Mutex<HashMap<u64, Arc<str>>>,
}

impl Shared {
    fn names(&self) -> MutexGuard<'_, HashMap<u64, Arc<str>>> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The loop's end of the watchdog. Dropping it ends the thread.
pub(crate) struct Watchdog {
    shared: Arc<Shared>,
    thread: Option<(mpsc::Sender<()>, thread::JoinHandle<()>)>,
}

impl Watchdog {
    /// Starts the thread. A slice too long to ever end needs none.
    pub(crate) fn start(slice: Duration, hook: StallHook) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        if Instant::now().checked_add(slice).is_none() {
            return Ok(Self { shared, thread: None });
        }
        let (wake, wakeups) = mpsc::channel();
        let watcher = Watcher {
            shared: Arc::clone(&shared),
            wakeups,
            tick: slice / TICKS_PER_SLICE + Duration::from_nanos(1),
            hook,
        };
        let thread =
            thread::Builder::new().name("fiber-watchdog".into()).spawn(move || watcher.watch())?;
        Ok(Self { shared, thread: Some((wake, thread)) })
    }

    #[inline]
    pub(crate) fn begin_turn(&self, fiber: u64) {
        let turn = self.shared.turn.load(Ordering::Relaxed);
        self.shared.turn.store(turn + 1, Ordering::Relaxed);
        // Pairs with the load in `Watcher::report`: whoever sees this fiber sees its turn.
        self.shared.running.store(fiber, Ordering::Release);
    }

    #[inline]
    pub(crate) fn end_round(&self) {
        self.shared.running.store(NO_FIBER, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn slice_is_used_up(&self) -> bool {
        self.shared.overdue.load(Ordering::Relaxed) == self.shared.turn.load(Ordering::Relaxed)
    }

    pub(crate) fn add_name(&self, fiber: u64, name: Arc<str>) {
        self.shared.names().insert(fiber, name);
    }

    pub(crate) fn remove_name(&self, fiber: u64) {
        let mut names = self.shared.names();
        names.remove(&fiber);
        let len = names.len();
        if names.capacity() > SMALL_TABLE.max(len * 8) {
            names.shrink_to(len * 2);
        }
    }

    /// Lets the watchdog sleep: no fiber will run until [`resume`](Self::resume). The two calls
    /// must alternate.
    pub(crate) fn pause(&self) {
        self.shared.activity.store(LOOP_ASLEEP, Ordering::Relaxed);
    }

    pub(crate) fn resume(&self) {
        if self.shared.activity.swap(LOOP_RUNNING, Ordering::Relaxed) == BOTH_ASLEEP
            && let Some((wake, _)) = &self.thread
        {
            // The receiver lasts as long as this sender.
            let _ = wake.send(());
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.thread.take() {
            drop(wake);
            // The thread catches the hook's panics, and has none of its own.
            let _ = thread.join();
        }
    }
}

struct Watcher {
    shared: Arc<Shared>,
    wakeups: mpsc::Receiver<()>,
    tick: Duration,
    hook: StallHook,
}

impl Watcher {
    /// Counts ticks rather than time, so that a process that was stopped blames no fiber.
    fn watch(self) {
        let (mut watched, mut since, mut ticks) = (0, Instant::now(), 0);
        while self.wait_a_tick() {
            let turn = self.shared.turn.load(Ordering::Relaxed);
            if turn != watched {
                (watched, since, ticks) = (turn, Instant::now(), 0);
                continue;
            }
            ticks = u32::saturating_add(ticks, 1);
            if ticks == TICKS_PER_SLICE {
                self.shared.overdue.store(turn, Ordering::Relaxed);
            } else if ticks == TICKS_PER_SLICE + 1 {
                self.report(turn, since.elapsed());
            }
        }
    }

    /// Returns `false` once the loop is gone.
    fn wait_a_tick(&self) -> bool {
        let activity = &self.shared.activity;
        match activity.compare_exchange(
            LOOP_ASLEEP,
            BOTH_ASLEEP,
            Ordering::Relaxed,
            Ordering::Relaxed,
        ) {
            Ok(_) if self.wakeups.recv().is_err() => false,
            _ => self.wakeups.recv_timeout(self.tick) == Err(RecvTimeoutError::Timeout),
        }
    }

    fn report(&self, turn: u64, duration: Duration) {
        // Pairs with the store in `begin_turn`: if this is a later fiber, the turn has moved too.
        let id = self.shared.running.load(Ordering::Acquire);
        let name = self.shared.names().get(&id).cloned();
        if id != NO_FIBER && self.shared.turn.load(Ordering::Relaxed) == turn {
            ignore_panic(|| (self.hook)(&Stall { id, name, duration }));
        }
    }
}
