//! Clocks that do more than tell the time.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use shiftwork_scheduler::Clock;

use crate::HOUR;

/// A clock that jumps an hour whenever a thread other than its maker reads it. So a job with less
/// time than that is live when its maker submits it, and has expired when a worker looks.
#[derive(Debug)]
pub struct JumpingClock {
    maker: ThreadId,
    start: Instant,
    jumps: AtomicU32,
}

impl Default for JumpingClock {
    fn default() -> Self {
        Self { maker: thread::current().id(), start: Instant::now(), jumps: AtomicU32::new(0) }
    }
}

impl Clock for JumpingClock {
    const STEADY: bool = true;

    fn now(&self) -> Instant {
        let jump = u32::from(thread::current().id() != self.maker);
        self.start + HOUR * (self.jumps.fetch_add(jump, SeqCst) + jump)
    }
}

/// The system's clock, which calls a hook whenever it is asked how long to sleep.
#[derive(Debug)]
pub struct BeforeSleep<F>(pub F);

impl<F: Fn() + Send + Sync + 'static> Clock for BeforeSleep<F> {
    const STEADY: bool = true;

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn real_time_until(&self, time: Instant) -> Option<Duration> {
        self.0();
        Some(time.saturating_duration_since(Instant::now()))
    }
}

/// The system's clock, which calls a hook whenever it is read.
#[derive(Debug)]
pub struct BeforeRead<F>(pub F);

impl<F: Fn() + Send + Sync + 'static> Clock for BeforeRead<F> {
    const STEADY: bool = true;

    fn now(&self) -> Instant {
        self.0();
        Instant::now()
    }
}
