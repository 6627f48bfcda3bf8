//! A future that a test or a model polls by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use super::sync::{self, AtomicBool, Ordering, Thread};

/// A future with a waker of its own, which unparks the thread that created it.
#[derive(Debug)]
pub struct Polled<F> {
    future: F,
    signal: Arc<Signal>,
}

#[derive(Debug)]
struct Signal {
    is_woken: AtomicBool,
    thread: Thread,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        // Release: pairs with the acquires in `Polled`, as a runtime orders a wake before its poll.
        self.is_woken.swap(true, Ordering::Release);
        self.thread.unpark();
    }
}

impl<F: Future + Unpin> Polled<F> {
    /// Polls `future` once, and panics if it is ready.
    #[track_caller]
    pub fn pending(future: F) -> Self {
        let mut polled = Self::new(future);
        assert!(polled.poll().is_pending(), "a future that had to wait was ready");
        polled
    }

    /// Runs `future` to its end.
    pub fn block_on(future: F) -> F::Output {
        let mut polled = Self::new(future);
        match polled.poll() {
            Poll::Ready(output) => output,
            Poll::Pending => polled.finish(),
        }
    }

    fn new(future: F) -> Self {
        let signal = Signal { is_woken: AtomicBool::new(false), thread: sync::current() };
        Self { future, signal: Arc::new(signal) }
    }

    /// Polls it, woken or not.
    pub fn poll(&mut self) -> Poll<F::Output> {
        self.signal.is_woken.swap(false, Ordering::Acquire);
        let waker = Waker::from(Arc::clone(&self.signal));
        Pin::new(&mut self.future).poll(&mut Context::from_waker(&waker))
    }

    /// Whether it has been woken since its last poll.
    pub fn is_woken(&self) -> bool {
        self.signal.is_woken.load(Ordering::Acquire)
    }

    /// Waits until at least `count` of `futures` are woken, and polls none.
    pub fn await_woken(futures: &[Self], count: usize) {
        while futures.iter().filter(|future| future.is_woken()).count() < count {
            sync::park();
        }
    }

    /// Polls it to its end, but only after a wake-up, so that a lost one shows as a hang.
    pub fn finish(mut self) -> F::Output {
        loop {
            Self::await_woken(std::slice::from_ref(&self), 1);
            if let Poll::Ready(output) = self.poll() {
                return output;
            }
        }
    }
}
