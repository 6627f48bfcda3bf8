//! A future that a test wakes and finishes by hand, and whose polls and drops it counts.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use crate::until;

/// The test's side of a [`Probed`] future. It keeps that future's latest waker.
#[derive(Clone, Debug, Default)]
pub struct Probe(Arc<Mutex<Seen>>);

#[derive(Debug, Default)]
struct Seen {
    polls: usize,
    drops: usize,
    waker: Option<Waker>,
    is_ready: bool,
}

/// Pending until its [`Probe`] finishes it.
#[derive(Debug)]
pub struct Probed(Probe);

impl Probe {
    /// Creates a future, and the probe that drives it.
    pub fn pair() -> (Self, Probed) {
        let probe = Self::default();
        (probe.clone(), Probed(probe))
    }

    /// How often the future has been polled and dropped.
    pub fn polls_drops(&self) -> (usize, usize) {
        let seen = self.0.lock().unwrap();
        (seen.polls, seen.drops)
    }

    /// Waits until it has been polled that often.
    pub fn await_polls(&self, polls: usize) {
        until(|| self.polls_drops().0 >= polls);
    }

    /// A clone of the latest waker, or one that does nothing if there is none.
    pub fn waker(&self) -> Waker {
        self.0.lock().unwrap().waker.clone().unwrap_or_else(|| Waker::noop().clone())
    }

    /// Takes the latest waker.
    pub fn take_waker(&self) -> Option<Waker> {
        self.0.lock().unwrap().waker.take()
    }

    /// Makes the future ready, and wakes it.
    pub fn finish(&self) {
        self.0.lock().unwrap().is_ready = true;
        self.waker().wake();
    }
}

impl Future for Probed {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut seen = self.0.0.lock().unwrap();
        seen.polls += 1;
        seen.waker = Some(cx.waker().clone());
        if seen.is_ready { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for Probed {
    fn drop(&mut self) {
        self.0.0.lock().unwrap().drops += 1;
    }
}

/// Wakes the calling task, and is pending once.
pub async fn yield_now() {
    let mut has_yielded = false;
    std::future::poll_fn(|cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
