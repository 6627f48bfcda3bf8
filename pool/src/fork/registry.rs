//! The forks that a pool has on offer, and how one is handed over.
//!
//! A [`Fork`] lies on the stack of the join that made it, its *owner*. While it is on offer it is
//! linked into one of a few lists, each behind a lock of its own.
//!
//! | stage | left by | for |
//! |---|---|---|
//! | offered | the owner, which [withdraws](Registry::withdraw) it and runs the closure itself | the end |
//! | | a thief, which unlinks it | stolen |
//! | stolen | the owner, which leaves a [`Sleeper`] in it | awaited, or suspended if that is a fiber |
//! | awaited, suspended | whoever takes that out to wake it | stolen |
//! | stolen, awaited, suspended | the thief, when the result is in place | done |
//!
//! Every step but one is taken under the lock of the fork's list, which lies in the pool and so
//! outlasts the fork. The step from stolen to done takes no lock, so both ways out of that stage are
//! a compare-and-swap. Three things follow.
//!
//! - **The closure runs once.** Owner and thief both look at the stage under the lock, and only the
//!   first finds it offered. The lock also shows the thief the closure.
//! - **Nobody touches a dead frame.** The owner returns only when it has withdrawn the fork or seen
//!   it done. The write of that stage is the thief's last access: it has taken any sleeper out before.
//! - **No wake-up is lost.** If the thief's swap comes first, the owner's fails and it does not sleep.
//!   Otherwise the thief's fails, and it takes the lock under which the owner leaves its sleeper.
//!
//! # Waiting
//!
//! A stolen fork's own forks, and theirs, are its *descendants*. They are all that its owner steals
//! while it waits (leapfrogging). So a stack never holds more than the sequential program would have
//! put there, and no wait closes a cycle. Each fork leads to its strand and each strand to the fork
//! that it runs. All of that chain is alive while the first is, since each waits for the one before.
//!
//! An owner leaves its sleeper, and then looks into every list under its lock. A strand offers a
//! fork under one of those locks, and then wakes any ancestor that is awaited. Whichever has that
//! lock second sees what the other did.
//!
//! Idle workers steal any fork. They sleep in the task queue, whose fences order
//! [`has_offers`](Registry::has_offers) against the wake-up that follows an announced offer.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::iter;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use shiftwork_scheduler::internal::sync::{
    AtomicBool, AtomicU8, CachePadded, MODEL, Mutex, MutexGuard, Ordering, thread_number,
};

use super::strand::Strand;
use crate::wait::{Sleeper, lock_eagerly};

const OFFERED: u8 = 0;
const STOLEN: u8 = 1;
const AWAITED: u8 = 2;
const SUSPENDED: u8 = 3;
const DONE: u8 = 4;

/// Runs the closure that lies behind a fork, and leaves the result there. It does not unwind.
pub(super) type Run = unsafe fn(NonNull<Fork>, &Strand<'_>);

/// The part of a fork that does not depend on its types. The cells are used under its list's lock.
pub(super) struct Fork {
    run: Run,
    strand: NonNull<Strand<'static>>,
    /// Relaxed under the lock, and where it is only a hint.
    stage: AtomicU8,
    older: Cell<Option<NonNull<Fork>>>,
    newer: Cell<Option<NonNull<Fork>>>,
    sleeper: Cell<Option<Sleeper>>,
}

impl Fork {
    #[inline]
    pub(super) fn new(strand: &Strand<'_>, run: Run) -> Self {
        Self {
            run,
            strand: NonNull::from(strand).cast(),
            stage: AtomicU8::new(OFFERED),
            older: Cell::new(None),
            newer: Cell::new(None),
            sleeper: Cell::new(None),
        }
    }

    pub(super) fn is_done(&self) -> bool {
        // Acquire: pairs with the release in `Registry::finish`, and shows the result.
        self.stage.load(Ordering::Acquire) == DONE
    }

    fn strand(&self) -> &Strand<'_> {
        // SAFETY: the join that the fork lies in borrows the strand.
        unsafe { self.strand.cast().as_ref() }
    }

    /// The stolen forks that wait for this one, nearest first.
    fn ancestors(&self) -> impl Iterator<Item = &Self> {
        iter::successors(self.strand().parent, |fork| fork.strand().parent)
    }
}

/// The right and the duty to run a fork.
#[must_use]
pub(super) struct Stolen(NonNull<Fork>);

impl Stolen {
    /// Runs the fork in the strand that `start` gives to its second argument, and tells the owner.
    pub(super) fn run(
        self,
        registry: &Registry,
        start: impl FnOnce(&Fork, &mut dyn FnMut(&Strand<'_>)),
    ) {
        // SAFETY: the owner waits until the fork is done.
        let fork = unsafe { self.0.as_ref() };
        let mut run = Some(fork.run);
        // SAFETY: only the one thief has the fork, and it calls the function once.
        start(fork, &mut |strand| unsafe { run.take().expect("it runs once")(self.0, strand) });
        registry.finish(self);
    }
}

/// A list of forks, in the order of their offers.
#[derive(Default)]
struct List {
    ends: Mutex<Ends>,
    /// Whether it has a fork that has been announced. Written under the lock, and polled on a line
    /// of its own. Relaxed: it publishes nothing.
    has_offers: CachePadded<AtomicBool>,
}

#[derive(Default)]
struct Ends {
    oldest: Option<NonNull<Fork>>,
    newest: Option<NonNull<Fork>>,
}

// SAFETY: a fork is offered only if its closure and its result are `Send`. Of the fork and its
// strand, other threads use only what is constant, atomic, or guarded by this list's lock.
unsafe impl Send for Ends {}

impl List {
    #[inline]
    fn lock(&self) -> MutexGuard<'_, Ends> {
        lock_eagerly(&self.ends)
    }

    /// `ends` are this list's, and `fork` is in it.
    fn unlink(&self, ends: &mut Ends, fork: &Fork) {
        let (older, newer) = (fork.older.get(), fork.newer.get());
        match older {
            // SAFETY: a fork is alive for as long as it is linked.
            Some(older) => unsafe { older.as_ref() }.newer.set(newer),
            None => ends.oldest = newer,
        }
        match newer {
            // SAFETY: the same.
            Some(newer) => unsafe { newer.as_ref() }.older.set(older),
            None => ends.newest = older,
        }
        if ends.oldest.is_none() {
            self.has_offers.store(false, Ordering::Relaxed);
        }
    }

    /// Takes the oldest fork that is wanted, which as a rule is the largest.
    fn steal(&self, is_wanted: impl Fn(&Fork) -> bool) -> Option<Stolen> {
        let mut ends = self.lock();
        let pointer = ends.find(is_wanted)?;
        // SAFETY: a fork is alive for as long as it is linked, and then until it is done.
        let fork = unsafe { pointer.as_ref() };
        self.unlink(&mut ends, fork);
        fork.stage.store(STOLEN, Ordering::Relaxed);
        fork.strand().count_stolen();
        Some(Stolen(pointer))
    }

    fn has_offers(&self) -> bool {
        self.has_offers.load(Ordering::Relaxed)
    }
}

impl Ends {
    fn find(&self, is_wanted: impl Fn(&Fork) -> bool) -> Option<NonNull<Fork>> {
        // SAFETY: a fork is alive for as long as it is linked, and the lock is held.
        let get = |fork: &NonNull<Fork>| unsafe { fork.as_ref() };
        iter::successors(self.oldest, |fork| get(fork).newer.get()).find(|f| is_wanted(get(f)))
    }
}

/// One pool's lists: one for each worker, as many for threads that begin a computation, and a last
/// one into which no thief looks.
#[derive(Default)]
pub(super) struct Registry(OnceLock<Box<[CachePadded<List>]>>);

impl Registry {
    /// The fewest lists for threads that begin a computation.
    const ROOT_LISTS: usize = if MODEL { 1 } else { 4 };

    pub(super) fn add_workers(&self, workers: usize) {
        let lists = workers + workers.max(Self::ROOT_LISTS) + 1;
        self.0.get_or_init(|| (0..lists).map(|_| CachePadded::default()).collect());
    }

    fn lists(&self) -> &[CachePadded<List>] {
        self.0.get().expect("a pool has attached its queue")
    }

    /// The lists that thieves look into.
    fn shared_lists(&self) -> &[CachePadded<List>] {
        &self.lists()[..self.private_list()]
    }

    /// The list for a computation that gets no help.
    pub(super) fn private_list(&self) -> usize {
        self.lists().len() - 1
    }

    /// The list for a computation that the calling thread begins. Threads may share one.
    pub(super) fn root_list(&self) -> usize {
        let shared = self.private_list();
        shared - 1 - thread_number() % (shared / 2).max(Self::ROOT_LISTS)
    }

    fn list_of(&self, fork: &Fork) -> &List {
        &self.lists()[fork.strand().list]
    }

    /// Whether an idle worker may find a fork.
    pub(super) fn has_offers(&self) -> bool {
        self.shared_lists().iter().any(|list| list.has_offers())
    }

    /// Puts a fork on offer. `count` is called under the lock. Unless it is to `announce` the fork,
    /// thieves may overlook it until a later offer in its list is announced.
    ///
    /// # Safety
    ///
    /// The fork is new, and its closure and result are `Send`. It stays where it is until it has
    /// been withdrawn or is done.
    pub(super) unsafe fn offer(
        &self,
        pointer: NonNull<Fork>,
        announce: bool,
        count: impl FnOnce(),
    ) {
        // SAFETY: by the caller's promise.
        let fork = unsafe { pointer.as_ref() };
        let list = self.list_of(fork);
        let mut ends = list.lock();
        fork.older.set(ends.newest);
        match ends.newest.replace(pointer) {
            // SAFETY: a fork is alive for as long as it is linked.
            Some(older) => unsafe { older.as_ref() }.newer.set(Some(pointer)),
            None => ends.oldest = Some(pointer),
        }
        count();
        if announce && !list.has_offers() {
            list.has_offers.store(true, Ordering::Relaxed);
        }
        drop(ends);
        // Relaxed: see "Waiting" at the top.
        let is_awaited = |ancestor: &&Fork| ancestor.stage.load(Ordering::Relaxed) == AWAITED;
        if let Some(ancestor) = fork.ancestors().find(is_awaited) {
            self.take_sleeper(ancestor).into_iter().for_each(Sleeper::wake);
        }
    }

    /// Takes back a fork that was offered, unless it has been stolen.
    pub(super) fn withdraw(&self, fork: &Fork) -> bool {
        // A fork never returns to this stage, so a stolen one needs no lock.
        let is_offered = || fork.stage.load(Ordering::Relaxed) == OFFERED;
        is_offered() && {
            let list = self.list_of(fork);
            let mut ends = list.lock();
            is_offered() && {
                list.unlink(&mut ends, fork);
                fork.strand().count_withdrawn();
                true
            }
        }
    }

    /// Steals any fork, looking last into the list `own`.
    pub(super) fn steal(&self, own: usize) -> Option<Stolen> {
        self.steal_if(own, |_| true)
    }

    /// Steals a descendant of `awaited`.
    pub(super) fn steal_for(&self, awaited: &Fork) -> Option<Stolen> {
        self.steal_if(awaited.strand().list, descends_from(awaited))
    }

    fn steal_if(&self, own: usize, is_wanted: impl Fn(&Fork) -> bool) -> Option<Stolen> {
        let (before, after) = self.shared_lists().split_at(own + 1);
        let mut lists = after.iter().chain(before).filter(|list| list.has_offers());
        lists.find_map(|list| list.steal(&is_wanted))
    }

    /// Sleeps until a stolen fork is done or, unless the caller is a fiber, has a descendant on
    /// offer. It may return early.
    pub(super) fn sleep(&self, awaited: &Fork, is_fiber: bool) {
        Sleeper::sleep(is_fiber, |sleeper| {
            let ends = self.list_of(awaited).lock();
            let asleep =
                |stage| (stage != DONE).then_some(if is_fiber { SUSPENDED } else { AWAITED });
            if awaited.stage.fetch_update(Ordering::Relaxed, Ordering::Relaxed, asleep).is_err() {
                return false;
            }
            let _stale = awaited.sleeper.replace(Some(sleeper));
            drop(ends);
            let has_work = |list: &List| list.lock().find(descends_from(awaited)).is_some();
            is_fiber || !self.shared_lists().iter().any(|list| has_work(list))
        });
        drop(self.take_sleeper(awaited));
    }

    fn take_sleeper(&self, fork: &Fork) -> Option<Sleeper> {
        let _ends = self.list_of(fork).lock();
        if matches!(fork.stage.load(Ordering::Relaxed), AWAITED | SUSPENDED) {
            fork.stage.store(STOLEN, Ordering::Relaxed);
        }
        fork.sleeper.take()
    }

    fn finish(&self, Stolen(fork): Stolen) {
        // SAFETY: the owner waits until the fork is done, after which this is not used.
        let fork = unsafe { fork.as_ref() };
        // Release, here and below: pairs with the acquire in `Fork::is_done`.
        if fork.stage.compare_exchange(STOLEN, DONE, Ordering::Release, Ordering::Relaxed).is_ok() {
            return;
        }
        let ends = self.list_of(fork).lock();
        let sleeper = fork.sleeper.take();
        fork.stage.store(DONE, Ordering::Release);
        drop(ends);
        sleeper.into_iter().for_each(Sleeper::wake);
    }
}

fn descends_from(awaited: &Fork) -> impl Fn(&Fork) -> bool {
    move |fork| fork.ancestors().any(|ancestor| ptr::eq(ancestor, awaited))
}
