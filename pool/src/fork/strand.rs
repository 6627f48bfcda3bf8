//! One thread's part of a computation: the outermost join, or a stolen fork, with the joins in it.
//!
//! An offer takes a lock twice, which is ten times the cost of a call. So a strand that is
//! *saturated* makes plain calls instead. It is saturated while it has [`ENOUGH`] forks on offer and
//! thieves have shown no interest in its last [`PATIENCE`]. The forks on offer are its oldest, and so
//! as a rule its largest. A thief needs nothing from the owner to take them, and by doing so ends the
//! saturation.
//!
//! The thread-locals here belong to the thread's own stack. Fibers interleave, so a fiber neither
//! sets them nor reads the current strand: each join that it offers begins a strand.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicUsize as Hint};

use shiftwork_scheduler::current;
use shiftwork_scheduler::internal::sync::{MODEL, Ordering, thread_local};

use super::queue::ForkQueue;
use super::registry::{Fork, Stolen};
use crate::ThreadPoolHandle;
use crate::wait::Spin;

/// How many forks a saturated strand has on offer. The number of offers in a tree of joins grows as
/// its depth to this power.
const ENOUGH: usize = if MODEL { 1 } else { 3 };
/// How many forks a strand withdraws, with none stolen, before it counts its joins as small. A
/// computation of few joins therefore offers them all, at any depth.
const PATIENCE: usize = if MODEL { 0 } else { 64 };

thread_local! {
    /// The innermost strand on this thread's stack, or null.
    static CURRENT: Cell<*const Strand<'static>> = const { Cell::new(ptr::null()) };
    /// The address of the handle whose joins are plain calls, or zero. A thief clears it.
    static PLAIN: Hint = const { Hint::new(0) };
}

/// The hints are relaxed, and not the facade's. They decide only whether a fork is offered.
pub(super) struct Strand<'a> {
    pool: &'a ForkQueue,
    /// The pool's scheduler, if the strand begins a computation, and so may be on any thread.
    handle: Option<&'a ThreadPoolHandle>,
    /// The stolen fork that it runs.
    pub(super) parent: Option<&'a Fork>,
    /// The index of the list that it offers in.
    pub(super) list: usize,
    /// How many of its forks are on offer. Written under that list's lock.
    offered: Hint,
    /// How many it has withdrawn since the last was stolen. The same.
    withdrawn: Hint,
    /// Whether any has been stolen. The same.
    has_had_help: AtomicBool,
    /// Its thread's `PLAIN`, unless it is in a fiber.
    plain: Option<&'a Hint>,
}

impl<'a> Strand<'a> {
    /// Whether a join on the handle at this address need not offer its fork. The address stands for
    /// the pool, which would take two more loads to reach. It is noted only while a join borrows it.
    #[inline(always)]
    pub(super) fn is_plain(handle: usize) -> bool {
        PLAIN.with(|plain| plain.load(Ordering::Relaxed)) == handle
    }

    /// Whether the calling thread is in a strand of any pool.
    #[inline]
    pub(super) fn is_running() -> bool {
        !CURRENT.with(Cell::get).is_null()
    }

    /// Calls `f` with the caller's strand in `pool`. If it has none, one is begun in the list that
    /// `list` gives.
    #[inline]
    pub(super) fn with<R>(
        pool: &ForkQueue,
        handle: Option<&ThreadPoolHandle>,
        list: impl FnOnce() -> usize,
        f: impl FnOnce(&Strand<'_>) -> R,
    ) -> R {
        let current = if current::is_fiber() { ptr::null() } else { CURRENT.with(Cell::get) };
        // SAFETY: it is set only during a call of `enter` further down this thread's own stack.
        match unsafe { current.as_ref() } {
            Some(strand) if ptr::eq(strand.pool, pool) => f(strand),
            _ => Strand { handle, ..Strand::new(pool, list(), None) }.enter(f),
        }
    }

    /// Runs a stolen fork on the calling thread, which is not in a fiber.
    pub(super) fn run_stolen(pool: &ForkQueue, list: usize, fork: Stolen) {
        fork.run(&pool.forks, |parent, run| Strand::new(pool, list, Some(parent)).enter(run));
    }

    fn new(pool: &'a ForkQueue, list: usize, parent: Option<&'a Fork>) -> Self {
        // SAFETY: the local has no destructor, and the strand ends before its thread does.
        let plain = (!current::is_fiber()).then(|| unsafe { &*PLAIN.with(ptr::from_ref) });
        let (offered, withdrawn) = (Hint::new(0), Hint::new(0));
        let has_had_help = AtomicBool::new(false);
        Self { pool, handle: None, parent, list, offered, withdrawn, has_had_help, plain }
    }

    #[inline(never)]
    fn enter<R>(&self, f: impl FnOnce(&Strand<'_>) -> R) -> R {
        struct Restore(*const Strand<'static>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.with(|current| current.set(self.0));
            }
        }
        let install =
            |_| Restore(CURRENT.with(|current| current.replace(ptr::from_ref(self).cast())));
        let _restore = self.plain.map(install);
        f(self)
    }

    /// Whether a thief would find nothing of this strand's.
    #[inline]
    pub(super) fn has_no_offers(&self) -> bool {
        self.offered.load(Ordering::Relaxed) == 0
    }

    #[inline]
    pub(super) fn has_had_help(&self) -> bool {
        self.has_had_help.load(Ordering::Relaxed)
    }

    pub(super) fn is_saturated(&self) -> bool {
        self.offered.load(Ordering::Relaxed) >= ENOUGH
            && self.withdrawn.load(Ordering::Relaxed).checked_sub(PATIENCE).is_some()
    }

    /// # Safety
    ///
    /// As for [`Registry::offer`](super::registry::Registry::offer).
    pub(super) unsafe fn offer(&self, fork: NonNull<Fork>, handle: usize, announce: bool) {
        let count = || {
            update(&self.offered, |offered| offered + 1);
            self.set_plain(if self.is_saturated() { handle } else { 0 });
        };
        // SAFETY: by the caller's promise.
        unsafe { self.pool.forks.offer(fork, announce, count) };
        if announce {
            self.pool.tasks.wake_worker();
        }
    }

    /// Withdraws a fork and returns true, or else waits until it is done.
    pub(super) fn reclaim(&self, fork: &Fork) -> bool {
        let is_withdrawn = self.pool.forks.withdraw(fork);
        if !is_withdrawn {
            self.wait_for(fork);
        }
        is_withdrawn
    }

    /// A fiber only suspends. It has other fibers to give way to, and a small stack.
    #[cold]
    fn wait_for(&self, fork: &Fork) {
        let (forks, is_fiber) = (&self.pool.forks, self.plain.is_none());
        let mut spin = Spin::default();
        while !fork.is_done() {
            if is_fiber {
                forks.sleep(fork, true);
            } else if let Some(descendant) = forks.steal_for(fork) {
                let run = || Self::run_stolen(self.pool, self.list, descendant);
                match self.handle {
                    // Every worker may come to wait for it, and then no task that it joins would start.
                    Some(handle) => handle.run_as_helper(run),
                    None => run(),
                }
                spin = Spin::default();
            } else if !spin.pause() {
                forks.sleep(fork, false);
                spin = Spin::default();
            }
        }
    }

    /// Called under the list's lock.
    pub(super) fn count_withdrawn(&self) {
        update(&self.offered, |offered| offered - 1);
        update(&self.withdrawn, |withdrawn| withdrawn.saturating_add(1));
        self.set_plain(0);
    }

    /// Called under the list's lock, by the thief.
    pub(super) fn count_stolen(&self) {
        update(&self.offered, |offered| offered - 1);
        self.has_had_help.store(true, Ordering::Relaxed);
        self.withdrawn.store(0, Ordering::Relaxed);
        self.set_plain(0);
    }

    fn set_plain(&self, handle: usize) {
        // The owner reads that line at every join, so a thief writes it only if it must.
        if let Some(plain) = self.plain.filter(|plain| plain.load(Ordering::Relaxed) != handle) {
            plain.store(handle, Ordering::Relaxed);
        }
    }
}

/// For a hint that has one writer at a time.
fn update(hint: &Hint, change: impl FnOnce(usize) -> usize) {
    hint.store(change(hint.load(Ordering::Relaxed)), Ordering::Relaxed);
}
