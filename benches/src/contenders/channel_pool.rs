//! The pool that everyone writes: threads that receive boxed closures from one channel.

use std::thread::{self, JoinHandle};

use crossfire::mpmc;

use super::named;
use super::pool::{BOUND, Boxed, Pool, RUNS};
use crate::startup;

/// Threads that are joined when this is dropped, unless a failed run has left them waiting.
pub(crate) struct WorkerThreads(Vec<JoinHandle<()>>);

impl WorkerThreads {
    pub(crate) fn start(workers: usize, work: impl FnOnce() + Clone + Send + 'static) -> Self {
        Self((0..workers).map(|_| startup::spawn(work.clone())).collect())
    }
}

impl Drop for WorkerThreads {
    fn drop(&mut self) {
        if !thread::panicking() {
            self.0.drain(..).for_each(|thread| thread.join().expect(RUNS));
        }
    }
}

/// Threads that run what is sent through `S`.
pub(crate) struct ChannelPool<S, const BOUNDED: bool> {
    // Dropped first, which is what ends the threads.
    sender: S,
    _threads: WorkerThreads,
}

pub(crate) type Channel<const BOUNDED: bool = false> =
    ChannelPool<crossbeam_channel::Sender<Boxed>, BOUNDED>;
pub(crate) type Kanal<const BOUNDED: bool = false> = ChannelPool<kanal::Sender<Boxed>, BOUNDED>;
pub(crate) type Crossfire = ChannelPool<crossfire::MTx<mpmc::List<Boxed>>, false>;
pub(crate) type BoundedCrossfire = ChannelPool<crossfire::MTx<mpmc::Array<Boxed>>, true>;

/// Pools on one crate's channels, each with the expression that makes its two ends.
macro_rules! pools {
    ($name:literal: $($pool:ty = $ends:expr),+) => {$(
        named!(Peer: $pool = $name);

        impl Pool for $pool {
            fn start(workers: usize) -> Self {
                let (sender, receiver) = $ends;
                let _threads = WorkerThreads::start(workers, move || {
                    while let Ok(task) = receiver.recv() {
                        task();
                    }
                });
                Self { sender, _threads }
            }

            #[inline(always)]
            fn execute(&self, task: impl FnOnce() + Send + 'static) {
                assert!(self.sender.send(Box::new(task)).is_ok(), "{RUNS}");
            }
        }
    )+};
}

pools!("crossbeam-channel + threads":
    Channel = crossbeam_channel::unbounded::<Boxed>(),
    Channel<true> = crossbeam_channel::bounded::<Boxed>(BOUND)
);
pools!("kanal + threads":
    Kanal = kanal::unbounded::<Boxed>(),
    Kanal<true> = kanal::bounded::<Boxed>(BOUND)
);
pools!("crossfire + threads":
    Crossfire = mpmc::unbounded_blocking::<Boxed>(),
    BoundedCrossfire = mpmc::bounded_blocking::<Boxed>(BOUND)
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "a task was lost")]
    fn a_failed_run_does_not_wait_for_threads_that_were_never_told_to_stop() {
        let (_stop, stopped) = crossbeam_channel::bounded::<()>(0);
        let _threads = WorkerThreads::start(1, move || _ = stopped.recv());
        panic!("a task was lost");
    }
}
