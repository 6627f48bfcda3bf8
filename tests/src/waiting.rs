//! Threads that are made to wait, and waits that say what they were waiting for.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, panic};

use crate::PATIENCE;

/// Waits until `holds` returns true.
///
/// # Panics
///
/// With `expected` in the message, well before the test as a whole counts as hung.
#[track_caller]
pub fn eventually(expected: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE / 3, "waited in vain until {expected}");
        thread::sleep(Duration::from_micros(200));
    }
}

/// A call that may block, on a thread of its own. If the test fails, the thread is left behind.
#[derive(Debug)]
pub struct Background<T>(JoinHandle<T>);

impl<T: Send + 'static> Background<T> {
    /// Starts `call`.
    pub fn start(call: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(thread::spawn(call))
    }

    /// Starts `call`, and returns once it sleeps or has returned. Where the system does not tell
    /// whether a thread sleeps, the call only gets a head start.
    ///
    /// # Panics
    ///
    /// If it spins.
    #[track_caller]
    pub fn until_blocked(call: impl FnOnce() -> T + Send + 'static) -> Self {
        /// One look could catch it in a brief wait for a lock.
        const LOOKS: usize = 25;
        let (tell, told) = mpsc::channel::<Option<PathBuf>>();
        let background = Self::start(move || {
            tell.send(fs::canonicalize("/proc/thread-self").ok()).unwrap();
            call()
        });
        let (thread, mut asleep) = (told.recv().unwrap(), 0);
        eventually("the waiting thread sleeps and does not spin", || {
            asleep += usize::from(thread.as_deref().is_none_or(is_asleep));
            asleep == LOOKS || background.has_returned()
        });
        background
    }

    /// Whether the call has returned.
    pub fn has_returned(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits for the result, as [`eventually`] does.
    #[track_caller]
    pub fn result(self, expected: &str) -> T {
        eventually(expected, || self.has_returned());
        self.0.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

fn is_asleep(thread: &Path) -> bool {
    fs::read_to_string(thread.join("status")).is_ok_and(|status| status.contains("State:\tS"))
}

/// Blocks user code, such as a destructor, a hook or a clock, until it is dropped.
///
/// Unlike a [`Gate`](crate::Gate) it uses nothing of Shiftwork's, and it takes the blocked thread's
/// unpark token, as a wait on a std channel may.
#[derive(Debug, Default)]
pub struct Latch(Arc<(Mutex<LatchState>, Condvar)>);

#[derive(Debug, Default)]
struct LatchState {
    is_reached: bool,
    is_open: bool,
}

impl Latch {
    /// A closure that returns once the latch is dropped.
    pub fn blocker(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let shared = Arc::clone(&self.0);
        move || {
            let mut state = shared.0.lock().unwrap();
            if !state.is_open {
                state.is_reached = true;
                drop(shared.1.wait_while(state, |state| !state.is_open));
                thread::park_timeout(Duration::ZERO);
            }
        }
    }

    /// Waits until a thread is blocked.
    #[track_caller]
    pub fn wait_until_reached(&self) {
        eventually("a thread reaches the latch", || self.0.0.lock().unwrap().is_reached);
    }
}

impl Drop for Latch {
    fn drop(&mut self) {
        self.0.0.lock().unwrap().is_open = true;
        self.0.1.notify_all();
    }
}
