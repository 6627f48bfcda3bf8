//! One round: what its threads and tasks do, and the checks at its end.

mod futures;

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use shiftwork_pool::{ScopeExt, ThreadPoolHandle};
use shiftwork_scheduler::internal::watchdog::{ScopedThread, Watchdog};
use shiftwork_scheduler::{
    Executor, JoinError, JoinHandle, ManualClock, Outcome, Task, TimerHandle, Wait,
};
use shiftwork_tests::OnDrop;

use self::futures::{Ending, WakeRequest};
use crate::events::{Event, EventLog};
use crate::forks;
use crate::stack::{self, Guarantee, Layer, Resize, Stack, random_duration};

struct Round {
    layers: Vec<Arc<dyn Layer>>,
    /// For each layer that runs one task at a time, whether one is running.
    is_running: Vec<AtomicBool>,
    clock: ManualClock,
    log: EventLog,
    /// In a lossy round, deadlines drop work, and about one step in this many shuts a layer down.
    shutdown_odds: Option<usize>,
    /// Whether there are periodic tasks and scopes, which the stats count and the event log does not.
    has_untracked_work: bool,
    /// Whether tasks join on any layer, or only on a pool that helps. Several joins on any layer
    /// could wait for each other, and such a cycle is not reported, so they take turns.
    joins_anywhere: bool,
    has_joiner: AtomicBool,
    /// See [`Stack::bottleneck`].
    bottleneck: Option<usize>,
    forks: Option<ThreadPoolHandle>,
    resize: Option<Resize>,
    /// Set by a check that fails, since a task's own panic would be caught.
    has_broken_fork: AtomicBool,
    /// The way to the waking thread, in a round that has futures.
    wake_requests: Option<mpsc::Sender<WakeRequest>>,
    watchdog: Watchdog,
}

/// What a task's closure or future owns.
struct Job {
    round: Arc<Round>,
    task: usize,
    layer: usize,
    seed: u64,
    has_run: bool,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.round.log.record(self.task, Event::ClosureDropped);
        self.round.block_or_submit(self.has_run, !self.seed);
        self.round.watchdog.progress();
    }
}

/// A task that was accepted, and its handle.
struct Pending {
    task: usize,
    handle: JoinHandle<usize>,
    is_delayed: bool,
}

impl Job {
    fn run(self, due: Option<Instant>) -> usize {
        let _turn = self.start(due);
        self.finish()
    }

    /// Checks that it may start. On a layer that runs one task at a time, no other may start until
    /// the result is dropped.
    fn start(&self, due: Option<Instant>) -> Option<impl Send + use<>> {
        let Self { ref round, task, layer, .. } = *self;
        if due.is_some_and(|due| round.clock.now() < due) {
            round.log.record(task, Event::RanEarly);
        }
        (round.layers[layer].guarantee() == Guarantee::OneAtATime).then(|| {
            if round.is_running[layer].swap(true, Ordering::Relaxed) {
                round.log.record(task, Event::RanBesideAnother);
            }
            let round = Arc::clone(round);
            OnDrop::new(move || round.is_running[layer].store(false, Ordering::Relaxed))
        })
    }

    fn finish(mut self) -> usize {
        self.has_run = true;
        let Self { round, task, layer, seed, .. } = &self;
        let (random, own) = (&mut Rng::with_seed(*seed), &round.layers[*layer]);
        round.log.record(*task, Event::Ran);
        let roll = random.u8(..100);
        match roll {
            0..10 => (0..3).for_each(|_| drop(round.submit(*layer, random))),
            10..20 => drop(round.submit(random.usize(..round.layers.len()), random)),
            20..25 => drop(round.submit(*layer, random).inspect(|child| round.cancel(child))),
            25..35 if round.joins_anywhere => round.join_child_on_any_layer(*layer, random),
            25..35 if round.layers[0].guarantee() == Guarantee::HelpsOnJoin => {
                round.submit(0, random).into_iter().for_each(|child| round.join(child));
            }
            35..37 => round.fork(random),
            37..42 => drop(round.spawn_future(Ending::Finishes, random)),
            _ if round.should_shut_down(random) => match random.bool() {
                true => own.shutdown(),
                false => drop(round.any_layer(random).shutdown_now()),
            },
            _ => {}
        }
        if roll == 99 {
            resume_unwind(Box::new(*task));
        }
        *task
    }
}

impl Round {
    fn any_layer(&self, random: &mut Rng) -> &dyn Layer {
        &*self.layers[random.usize(..self.layers.len())]
    }

    fn should_shut_down(&self, random: &mut Rng) -> bool {
        self.shutdown_odds.is_some_and(|odds| random.usize(..odds) == 0)
    }

    /// Registers a task for `layer`. On a layer with timers, it may be given a time that it is due.
    fn new_job(
        self: &Arc<Self>,
        layer: usize,
        random: &mut Rng,
    ) -> Option<(Job, Option<(&TimerHandle, Instant)>)> {
        let task = self.log.register()?;
        let timers = self.layers[layer].timers().filter(|_| random.bool());
        let timer = timers.map(|timers| (timers, self.clock.now() + random_duration(random)));
        if timer.is_some() || self.shutdown_odds.is_some() {
            self.log.record(task, Event::MayBeDiscarded);
        }
        if layer == self.layers.len() - 1 {
            self.log.record(task, Event::ToTopLayer);
        }
        let (round, seed) = (Arc::clone(self), random.u64(..));
        Some((Job { round, task, layer, seed, has_run: false }, timer))
    }

    /// Submits a task of a random kind in a random way. Gives its handle, if it has one.
    fn submit(self: &Arc<Self>, layer: usize, random: &mut Rng) -> Option<Pending> {
        let (job, timer) = self.new_job(layer, random)?;
        let (task, due) = (job.task, timer.map(|(_, due)| due));
        let record = |event| self.log.record(task, event);
        let (mut work, handle) = match (random.bool(), due) {
            (true, _) => {
                let (work, handle) = Task::with_handle(move || job.run(due));
                (work, Some(handle))
            }
            // One closure that fits inside a task, and one that does not.
            (false, None) => (Task::new(move || _ = job.run(None)), None),
            (false, Some(_)) => (Task::new(move || _ = job.run(due)), None),
        };
        if random.u8(..4) == 0 {
            record(Event::Hooked);
            let (round, seed) = (Arc::clone(self), random.u64(..));
            work = work.on_finish(move |outcome| {
                let has_run = matches!(outcome, Outcome::Completed | Outcome::Panicked(_));
                let event = if has_run { Event::HookSaidRan } else { Event::HookSaidDidNotRun };
                round.log.record(task, event);
                round.block_or_submit(has_run, seed);
            });
        }
        let wait = [Wait::NONE, Wait::NONE, Wait::DEFAULT, Wait::ADMITTED][random.usize(..4)];
        let submitted = match timer {
            Some((timers, due)) => timers.at(due).submit(work, wait),
            None if random.bool() => self.layers[layer].view(random).submit(work, wait),
            None => self.layers[layer].submit(work, wait),
        };
        record(if submitted.is_ok() { Event::Accepted } else { Event::Refused });
        submitted.ok().and(handle).map(|handle| Pending { task, handle, is_delayed: due.is_some() })
    }

    /// What a destructor or a hook does now and then. It does so more often for a task that has not
    /// run, since those end in the middle of a pop, a push, a cancel or a shutdown.
    fn block_or_submit(self: &Arc<Self>, has_run: bool, seed: u64) {
        let random = &mut Rng::with_seed(seed);
        match random.u16(..if has_run { 256 } else { 16 }) {
            // Like a wait on a std channel, this takes any unpark that was meant for other code.
            0 => thread::park_timeout(Duration::from_micros(random.u64(..200))),
            1 => drop(self.submit(random.usize(..self.layers.len()), random)),
            _ => {}
        }
    }

    fn join_child_on_any_layer(self: &Arc<Self>, own_layer: usize, random: &mut Rng) {
        if self.has_joiner.swap(true, Ordering::Relaxed) {
            return;
        }
        let layer = random.usize(..self.layers.len());
        if let Some(child) = self.submit(layer, random).filter(|child| !child.is_delayed) {
            // The joiner and its child both need every layer from the lower of their two down.
            if self.bottleneck.is_some_and(|bottleneck| bottleneck <= layer.min(own_layer)) {
                self.log.record(child.task, Event::MayDeadlock);
            }
            if self.shutdown_odds.is_some() {
                self.log.record(child.task, Event::MayBeInterrupted);
            }
            self.join(child);
        }
        self.has_joiner.store(false, Ordering::Relaxed);
    }

    /// Runs a random computation of forks, a few of whose leaves use the layers.
    fn fork(self: &Arc<Self>, random: &mut Rng) {
        let Some(pool) = &self.forks else { return };
        let leaf = |random: &mut Rng| match random.u8(..128) {
            0 => drop(self.submit(random.usize(..self.layers.len()), random)),
            1 => thread::park_timeout(Duration::from_micros(random.u64(..50))),
            2..6 => thread::yield_now(),
            6..10 if self.should_shut_down(random) => drop(self.any_layer(random).shutdown_now()),
            _ => {}
        };
        if !forks::runs_each_leaf_once(pool, random, &leaf) {
            self.has_broken_fork.store(true, Ordering::Relaxed);
        }
    }

    fn cancel(&self, pending: &Pending) {
        if pending.handle.cancel() {
            self.log.record(pending.task, Event::Cancelled);
        } else {
            self.log.note(pending.task, Event::CancelledLate);
        }
    }

    fn join(&self, Pending { task, handle, .. }: Pending) {
        let event = match handle.join() {
            Ok(value) if value == task => Event::HandleSaidRan,
            Err(JoinError::Panicked(_)) => Event::HandleSaidRan,
            Err(JoinError::Cancelled) => Event::HandleSaidCancelled,
            Err(JoinError::Discarded(_)) => Event::HandleSaidDiscarded,
            Err(JoinError::Deadlock) => Event::HandleSaidDeadlock,
            Err(JoinError::Interrupted) => Event::HandleSaidInterrupted,
            _ => Event::HandleWasWrong,
        };
        self.log.record(task, event);
    }

    fn add_untracked_work(self: &Arc<Self>, random: &mut Rng) {
        let layer = self.any_layer(random);
        if let Some(timers) = layer.timers() {
            let round = Arc::clone(self);
            let series = timers.every(random_duration(random) + Duration::from_millis(1));
            let series = series.start(move || round.watchdog.progress());
            series.iter().filter(|_| random.u8(..8) > 0).for_each(|series| _ = series.cancel());
        } else {
            let borrowed = AtomicUsize::new(0);
            layer.scope(|scope| {
                let count = || _ = borrowed.fetch_add(1, Ordering::Relaxed);
                (0..4).for_each(|_| scope.execute(count));
                drop(scope.spawn(count));
                scope.spawn(count).join().unwrap();
                assert_eq!(scope.map(0..2, 2, move |_| count()).flatten().count(), 2);
            });
            assert_eq!(borrowed.into_inner(), 8, "a scope ended before its tasks");
        }
    }

    /// What one thread does from outside. Gives the handles that it still holds.
    fn drive(self: &Arc<Self>, steps: usize, random: &mut Rng) -> Vec<Pending> {
        let mut held: Vec<Pending> = Vec::new();
        // Some threads flood the stack, and some keep pace, so that workers also fall asleep.
        let joins = 900 + (1 << random.u32(..6));
        for _ in 0..steps {
            let recent = held.len().saturating_sub(1 + random.usize(..8));
            match random.u32(..1000) {
                0..300 if self.wake_requests.is_some() => held.extend(self.drive_future(random)),
                0..800 => held.extend(self.submit(random.usize(..self.layers.len()), random)),
                800..880 => held.get(recent).into_iter().for_each(|pending| self.cancel(pending)),
                880..900 => self.clock.advance(random_duration(random) / 16),
                roll if roll < joins && held.get(recent).is_some_and(|p| !p.is_delayed) => {
                    self.join(held.swap_remove(recent));
                }
                977..980 => self.resize.iter().for_each(|resize| resize(random)),
                980..990 => self.fork(random),
                990..998 if self.has_untracked_work => self.add_untracked_work(random),
                998 => drop(held.pop()),
                999 if random.u8(..4) == 0 => self.any_layer(random).wait_idle(),
                _ => {}
            }
            if self.should_shut_down(random) {
                shut_down(self.any_layer(random), random);
            }
        }
        held
    }

    fn verify(&self) {
        assert!(!self.has_broken_fork.load(Ordering::Relaxed), "a fork of {:?}", self.layers);
        for (task, events) in self.log.tasks().enumerate() {
            assert_eq!(events.violation(), None, "task {task} ({events:?}) of {:?}", self.layers);
        }
        for layer in &self.layers {
            layer.wait_idle();
            let stats = layer.stats();
            let ended = stats.completed + stats.panicked + stats.cancelled + stats.discarded;
            assert_eq!((stats.queued, stats.running, stats.accepted), (0, 0, ended), "{layer:?}");
        }
        // The layers below also count what is forwarded to them.
        if let Some(top) = self.layers.last().filter(|_| !self.has_untracked_work) {
            let stats = top.stats();
            let on_top = || self.log.tasks().filter(|events| events.has(Event::ToTopLayer));
            let seen = [Event::Accepted, Event::Refused, Event::Ran]
                .map(|event| on_top().filter(|events| events.has(event)).count() as u64);
            let counted = [stats.accepted, stats.refused, stats.completed + stats.panicked];
            assert_eq!(counted, seen, "accepted, refused and run in {:?}", self.layers);
        }
    }
}

fn shut_down(layer: &dyn Layer, random: &mut Rng) {
    match random.u8(..3) {
        0 => layer.shutdown(),
        1 => drop(layer.shutdown_timeout(random_duration(random) / 1000)),
        _ => drop(layer.shutdown_now()),
    }
}

/// Runs the round of this seed, and says how many tasks were accepted.
pub(crate) fn run(seed: u64, watchdog: &Watchdog) -> u64 {
    let (random, clock) = (&mut Rng::with_seed(seed), ManualClock::new());
    let (threads, steps) = (random.usize(1..=4), 1 << random.u32(4..15));
    let (has_futures, is_lossy) = (random.bool(), random.bool());
    // A round that is to end with stalled futures should still have open layers then.
    let ends_stalled = has_futures && is_lossy && random.bool();
    let shutdown_odds = is_lossy.then_some(threads * steps * if ends_stalled { 16 } else { 1 });
    let Stack { layers, bottleneck, forks, resize, .. } =
        stack::build(random, &clock, shutdown_odds.is_some());
    let (wake_requests, waking) = has_futures.then(|| futures::start_waking(random.fork())).unzip();
    let round = Arc::new(Round {
        is_running: layers.iter().map(|_| AtomicBool::new(false)).collect(),
        layers,
        clock,
        log: EventLog::new(3 * threads * steps),
        shutdown_odds,
        has_untracked_work: random.bool(),
        joins_anywhere: random.bool(),
        has_joiner: AtomicBool::new(false),
        bottleneck,
        forks,
        resize,
        has_broken_fork: AtomicBool::new(false),
        wake_requests,
        watchdog: watchdog.clone(),
    });
    let mut held: Vec<_> = watchdog.scope(|scope| {
        let start = |mut random: Rng| {
            let round = &round;
            scope.spawn(move || round.drive(steps, &mut random))
        };
        let drivers: Vec<_> = (0..threads).map(|_| start(random.fork())).collect();
        drivers.into_iter().flat_map(ScopedThread::join).collect()
    });

    if ends_stalled {
        held.extend(round.stall_and_shut_down(random));
    }
    let mut order: Vec<_> = round.layers.iter().rev().collect();
    if shutdown_odds.is_some() {
        random.shuffle(&mut order);
    }
    for layer in order {
        if shutdown_odds.is_some() { shut_down(&**layer, random) } else { layer.shutdown() }
    }
    held.into_iter().for_each(|pending| round.join(pending));
    // Every closure and hook holds the round, and a timed shutdown may have left some running.
    while Arc::strong_count(&round) > 1 {
        thread::yield_now();
    }
    let mut round = Arc::into_inner(round).expect("nothing else holds the round");
    round.wake_requests = None;
    let used_wakers = waking.map(|thread| thread.join().expect("no wake panics"));
    round.verify();
    let accepted = round.log.tasks().filter(|events| events.has(Event::Accepted)).count();
    drop(round);
    used_wakers.into_iter().flatten().for_each(Waker::wake);
    accepted as u64
}
