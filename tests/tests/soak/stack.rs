//! A random pool with random adaptors on top, each behind one trait.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures::future::BoxFuture;
use shiftwork_adaptor::{
    ControlledDelayAdaptor, DeadlineAdaptor, KeyedAdaptor, SchedulingAdaptor, SerialExecutor,
};
#[cfg(unix)]
use shiftwork_fiber::{FiberPool, FiberThread};
use shiftwork_pool::{
    ControlledDelayPool, DeadlinePool, FifoPool, KeyedPool, PriorityPool, ScheduledPool,
    ThreadPool, ThreadPoolHandle,
};
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{
    DeadlineHandle, DeadlineView, Importance, JoinHandle, KeyedHandle, KeyedView, Late,
    ManualClock, Refused, Task, TimerHandle,
};
use shiftwork_tests::Owner;

/// What a layer promises beyond what all do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Guarantee {
    None,
    HelpsOnJoin,
    OneAtATime,
}

type Spawned = Result<JoinHandle<usize>, Refused<Task>>;

pub(crate) trait Layer: Owner {
    /// A handle, or a view with a random key whose tasks are ready at once.
    fn view(&self, random: &mut Rng) -> Box<dyn Executor>;
    /// Spawns on such a view, by its own type.
    fn spawn_on_view(&self, future: BoxFuture<'static, usize>, random: &mut Rng) -> Spawned;
    fn timers(&self) -> Option<&TimerHandle>;
    fn guarantee(&self) -> Guarantee;
}

macro_rules! layer {
    ($Owner:ty, $guarantee:ident, $timers:expr, $view:expr) => {
        impl Layer for $Owner {
            fn view(&self, random: &mut Rng) -> Box<dyn Executor> {
                let view: fn(&Self, &mut Rng) -> _ = $view;
                Box::new(view(self, random))
            }

            fn spawn_on_view(
                &self,
                future: BoxFuture<'static, usize>,
                random: &mut Rng,
            ) -> Spawned {
                let view: fn(&Self, &mut Rng) -> _ = $view;
                view(self, random).spawn_future(future)
            }

            fn timers(&self) -> Option<&TimerHandle> {
                let timers: fn(&Self) -> Option<&TimerHandle> = $timers;
                timers(self)
            }

            fn guarantee(&self) -> Guarantee {
                Guarantee::$guarantee
            }
        }
    };
}

layer!(ThreadPool, HelpsOnJoin, |_| None, |pool, _| pool.handle());
layer!(FifoPool, None, |_| None, |pool, _| pool.handle());
layer!(PriorityPool, None, |_| None, |pool, random| pool.priority(random.i32(-3..3)));
layer!(ScheduledPool, None, |pool| Some(pool), |pool, _| pool.handle());
layer!(DeadlinePool, None, |_| None, |pool, random| deadline_view(pool, random));
#[cfg(unix)]
layer!(FiberThread, None, |_| None, |thread, _| thread.handle());
#[cfg(unix)]
layer!(FiberPool, None, |_| None, |pool, _| pool.handle());
layer!(ControlledDelayPool, None, |_| None, |pool, _| pool.handle());
layer!(ControlledDelayAdaptor, None, |_| None, |adaptor, _| adaptor.handle());
layer!(SerialExecutor, OneAtATime, |_| None, |serial, _| serial.handle());
layer!(SchedulingAdaptor, None, |adaptor| Some(adaptor), |adaptor, _| adaptor.handle());
layer!(DeadlineAdaptor, None, |_| None, |adaptor, random| deadline_view(adaptor, random));
layer!(KeyedPool<u32>, None, |_| None, |pool, random| keyed_view(pool, random));
layer!(KeyedAdaptor<u32>, None, |_| None, |adaptor, random| keyed_view(adaptor, random));

/// From nothing to about a second, evenly over the orders of magnitude.
pub(crate) fn random_duration(random: &mut Rng) -> Duration {
    let most = 1 << random.u32(..20);
    Duration::from_micros(random.u64(..most))
}

fn deadline_view(jobs: &DeadlineHandle, random: &mut Rng) -> DeadlineView {
    let view = jobs.within(random_duration(random));
    match random.u8(..6) {
        0 => view.importance(Importance::Low),
        1 => view.importance(Importance::High),
        2 => view.cost(random_duration(random) / 64),
        3 => view.class(random.u32(..300)),
        _ => view,
    }
}

/// A few keys are used often, and many seldom.
fn keyed_view(keys: &KeyedHandle<u32>, random: &mut Rng) -> KeyedView<u32> {
    let most = 1 << random.u32(..10);
    let key = random.u32(..most);
    if random.u8(..32) == 0 {
        keys.set_weight(key, random.u32(1..4));
    }
    keys.key(key)
}

pub(crate) struct Stack {
    /// The pool first, and each later layer over the one before it.
    pub(crate) layers: Vec<Arc<dyn Layer>>,
    /// How many threads the pool has.
    pub(crate) workers: usize,
    /// The lowest layer that starts no task while one of its tasks waits in a join.
    pub(crate) bottleneck: Option<usize>,
    /// The pool, if it can fork.
    pub(crate) forks: Option<ThreadPoolHandle>,
    /// The pool, if it has keys.
    pub(crate) keys: Option<KeyedHandle<u32>>,
    pub(crate) resize: Option<Resize>,
}

/// Gives the pool a random number of workers, though never one where it could have more.
pub(crate) type Resize = Box<dyn Fn(&mut Rng) + Send + Sync>;

/// Unless it is `lossy`, no layer drops a task that it has accepted.
pub(crate) fn build(random: &mut Rng, clock: &ManualClock, lossy: bool) -> Stack {
    let policies = [Late::Run, Late::DropExpired, Late::DropHopeless, Late::Triage];
    let late = policies[if lossy { random.usize(..policies.len()) } else { 0 }];
    let target =
        if lossy { random_duration(random) + Duration::from_micros(1) } else { Duration::MAX };
    let interval = target.saturating_mul(4);
    let most = 1 << random.u32(..=6);
    #[cfg_attr(not(unix), expect(unused_mut, reason = "only fibers change it"))]
    let mut workers = random.usize(most / 2 + 1..=most);
    let mut bottleneck = (workers == 1).then_some(0);

    macro_rules! finish {
        ($builder:expr $(, $host:expr)?) => {{
            let (mut builder, capacity) = ($builder, 1 << random.u32(..12));
            if random.u8(..3) == 0 {
                builder = builder.bounded(capacity, Duration::from_micros(random.u64(..3) * 20));
            }
            Arc::new(builder.time_every_task(random.u8(..8) == 0).build($($host)?).unwrap())
        }};
    }

    // A task may join another of its key, so it never holds the only turn. The rate is in real
    // time, since nothing moves the manual clock while every thread waits.
    macro_rules! with_key_limits {
        ($builder:expr) => {{
            let builder = $builder.running_per_key(2 << random.u32(..6));
            let builder = builder.queued_per_key(1 << random.u32(..16));
            match random.bool() {
                true => builder
                    .rate_per_key(100, Duration::from_millis(1))
                    .burst_per_key(1 << random.u32(..8)),
                false => builder,
            }
        }};
    }

    let mut resize: Option<Resize> = None;
    macro_rules! pool {
        ($builder:expr) => {{
            let (mut builder, mut least) = ($builder.workers(workers), workers.min(2));
            if random.u8(..3) == 0 {
                let keep_alive = random_duration(random) / 1000;
                least = 0;
                builder = builder.workers(random.usize(..=workers) / 4);
                builder = builder.max_workers(workers).keep_alive(keep_alive);
            }
            let pool = finish!(builder);
            if random.bool() {
                let (pool, most) = (Arc::clone(&pool), workers);
                resize = Some(Box::new(move |random| {
                    let resized = pool.set_workers(random.usize(least..=most));
                    assert!(resized.is_ok() || pool.is_closed(), "{resized:?}");
                }));
            }
            pool
        }};
    }

    let (mut forks, mut keys) = (None, None);
    let mut layers: Vec<Arc<dyn Layer>> = vec![match random.u8(..11) {
        0 => pool!(FifoPool::builder()),
        1 => pool!(PriorityPool::builder()),
        2 => pool!(ScheduledPool::builder().clock(clock.clone())),
        3 => pool!(DeadlinePool::builder(late).clock(clock.clone())),
        #[cfg(unix)]
        #[allow(unsafe_code)]
        4 => {
            (workers, bottleneck) = (1, None);
            // SAFETY: no task of the soak uses a scoped thread-local.
            unsafe { finish!(FiberThread::builder()) }
        }
        5 => {
            let pool = pool!(with_key_limits!(KeyedPool::<u32>::builder()));
            keys = Some(pool.handle());
            pool
        }
        #[cfg(unix)]
        #[allow(unsafe_code)]
        6 => {
            (workers, bottleneck) = (workers.min(4), None);
            // SAFETY: no task of the soak uses a scoped thread-local.
            unsafe { finish!(FiberPool::builder().workers(workers)) }
        }
        7 => pool!(ControlledDelayPool::builder(target, interval).clock(clock.clone())),
        _ => {
            let pool = pool!(ThreadPool::builder());
            forks = Some(pool.handle());
            pool
        }
    }];
    for below in 0..random.usize(..4) {
        let host = layers[below].view(random);
        layers.push(match random.u8(..5) {
            0 => {
                bottleneck.get_or_insert(below + 1);
                finish!(SerialExecutor::builder(), host)
            }
            1 => finish!(SchedulingAdaptor::builder().clock(clock.clone()), host),
            kind => {
                let max_in_flight = 1 << random.u32(..8);
                bottleneck = bottleneck.or((max_in_flight == 1).then_some(below + 1));
                if kind == 2 {
                    let keys = KeyedAdaptor::<u32>::builder().max_in_flight(max_in_flight);
                    finish!(with_key_limits!(keys), host)
                } else if kind == 3 {
                    let jobs =
                        ControlledDelayAdaptor::builder(target, interval).clock(clock.clone());
                    finish!(jobs.max_in_flight(max_in_flight), host)
                } else {
                    let jobs = DeadlineAdaptor::builder(late).max_in_flight(max_in_flight);
                    finish!(jobs.shed_at(Importance::Low, 1).clock(clock.clone()), host)
                }
            }
        });
    }
    Stack { layers, workers, bottleneck, forks, keys, resize }
}
