//! The futures of a round, and the thread that wakes them.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::time::Instant;
use std::{iter, thread};

use fastrand::Rng;
use shiftwork_scheduler::internal::watchdog::lag;
use shiftwork_scheduler::prelude::*;

use super::{Job, Pending, Round};
use crate::events::Event;
use crate::stack::random_duration;

/// A future's request to be woken once `is_ready` has been set.
pub(super) struct WakeRequest {
    /// Relaxed: the wake alone has to make it visible to the next poll.
    is_ready: Arc<AtomicBool>,
    waker: Waker,
}

/// Starts the thread that serves requests until every sender is gone. It gives some used wakers.
pub(super) fn start_waking(
    mut random: Rng,
) -> (mpsc::Sender<WakeRequest>, thread::JoinHandle<Vec<Waker>>) {
    let (sender, requests) = mpsc::channel::<WakeRequest>();
    let serve = move || {
        let mut used = vec![Waker::noop().clone(); 16];
        while let Ok(first) = requests.recv() {
            let mut batch: Vec<_> = iter::once(first).chain(requests.try_iter()).collect();
            random.shuffle(&mut batch);
            for WakeRequest { is_ready, waker } in batch {
                is_ready.store(true, Ordering::Relaxed);
                if random.bool() {
                    waker.wake();
                } else {
                    waker.wake_by_ref();
                    // A spurious wake, for a future that may be in any state.
                    let index = random.usize(..used.len());
                    std::mem::replace(&mut used[index], waker).wake();
                }
            }
        }
        used
    };
    (sender, thread::spawn(serve))
}

/// What a future does once it has suspended a few times.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    /// What the closure of a task would.
    Finishes,
    /// It keeps its own waker and never uses it, so only a cancel or a shutdown ends it.
    Stalls,
    /// It suspends at once, and leaves no waker.
    IsAbandoned,
}

impl Job {
    async fn run_as_future(self, due: Option<Instant>, ending: Ending) -> usize {
        self.round.log.record(self.task, Event::Polled);
        let _turn = self.start(due);
        if ending == Ending::IsAbandoned {
            pending::<()>().await;
        }
        let mut random = Rng::with_seed(self.seed.rotate_left(32));
        for _ in 0..random.u8(..5) {
            self.round.suspend(random.u8(..4)).await;
        }
        if ending == Ending::Stalls {
            let _waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
            pending::<()>().await;
        }
        self.finish()
    }
}

impl Round {
    /// Suspends until it is woken: by itself, by the waking thread, or by both.
    async fn suspend(&self, roll: u8) {
        let (wakes_itself, asks) = (roll < 2, roll > 0);
        let (is_ready, mut is_first) = (Arc::new(AtomicBool::new(!asks)), true);
        poll_fn(|cx| {
            if !std::mem::take(&mut is_first) {
                return if is_ready.load(Ordering::Relaxed) {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                };
            }
            if let Some(requests) = self.wake_requests.as_ref().filter(|_| asks) {
                let (is_ready, waker) = (Arc::clone(&is_ready), cx.waker().clone());
                requests.send(WakeRequest { is_ready, waker }).unwrap();
            }
            if wakes_itself {
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await;
        self.watchdog.progress();
    }

    /// Spawns a future on a random layer, in a round that has futures. Gives its handle, unless it
    /// was refused.
    pub(super) fn spawn_future(
        self: &Arc<Self>,
        ending: Ending,
        random: &mut Rng,
    ) -> Option<Pending> {
        self.wake_requests.as_ref()?;
        let layer = random.usize(..self.layers.len());
        let (job, timer) = self.new_job(layer, random)?;
        let (round, task, due) = (Arc::clone(self), job.task, timer.map(|(_, due)| due));
        if ending == Ending::IsAbandoned {
            self.log.note(task, Event::MayBeDiscarded);
        }
        let future = Box::pin(async move {
            let (mut future, is_polled) =
                (pin!(job.run_as_future(due, ending)), AtomicBool::new(false));
            poll_fn(|cx| {
                if is_polled.swap(true, Ordering::Relaxed) {
                    round.log.record(task, Event::PolledTwiceAtOnce);
                }
                let poll = future.as_mut().poll(cx);
                is_polled.store(false, Ordering::Relaxed);
                poll
            })
            .await
        });
        let spawned = match timer {
            Some((timers, due)) => timers.at(due).spawn_future(future),
            None if random.bool() => self.layers[layer].spawn_on_view(future, random),
            None => self.layers[layer].executor().spawn_future(future),
        };
        self.log.record(task, if spawned.is_ok() { Event::Accepted } else { Event::Refused });
        spawned.ok().map(|handle| Pending { task, handle, is_delayed: due.is_some() })
    }

    /// One step of a thread outside. A future that stalls is cancelled, wherever it has got to.
    pub(super) fn drive_future(self: &Arc<Self>, random: &mut Rng) -> Option<Pending> {
        match random.u8(..16) {
            0 => self.spawn_future(Ending::IsAbandoned, random),
            1..3 => self.spawn_future(Ending::Stalls, random).inspect(|stalled| {
                lag(random.usize(..1000));
                self.cancel(stalled);
            }),
            _ => self.spawn_future(Ending::Finishes, random),
        }
    }

    /// Leaves stalled futures on the layers, and shuts each down in a way that has to drop them.
    pub(super) fn stall_and_shut_down(self: &Arc<Self>, random: &mut Rng) -> Vec<Pending> {
        // So that they do not all lie unstarted behind a backlog.
        self.layers.iter().rev().for_each(|layer| layer.wait_idle());
        let stalled = (0..8).filter_map(|_| self.spawn_future(Ending::Stalls, random)).collect();
        let mut layers: Vec<_> = self.layers.iter().collect();
        random.shuffle(&mut layers);
        for layer in layers {
            lag(random.usize(..1000));
            match random.bool() {
                true => drop(layer.shutdown_timeout(random_duration(random) / 1000)),
                false => drop(layer.shutdown_now()),
            }
        }
        stalled
    }
}
