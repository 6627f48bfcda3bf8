//! What was seen to happen to each task of a round, and whether that is allowed.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

/// Something that happens to a task. None may happen twice.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    ToTopLayer,
    /// It has a delay, or is in a round that may lose work.
    MayBeDiscarded,
    Hooked,
    Accepted,
    Refused,
    Ran,
    RanEarly,
    RanBesideAnother,
    ClosureDropped,
    HookSaidRan,
    HookSaidDidNotRun,
    Cancelled,
    HandleSaidRan,
    HandleSaidCancelled,
    HandleSaidDiscarded,
    HandleWasWrong,
}

/// The bit for an event that happened again.
const REPEATED: u32 = 1 << 31;

/// Everything here is relaxed, so as to lend the executors no ordering that they lack.
pub(crate) struct Book {
    pages: Box<[AtomicU32]>,
    opened: AtomicUsize,
}

/// The events of one task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Page(u32);

impl Book {
    pub(crate) fn new(tasks: usize) -> Self {
        Self { pages: (0..tasks).map(|_| AtomicU32::new(0)).collect(), opened: AtomicUsize::new(0) }
    }

    /// The number of a new task, until the book is full.
    pub(crate) fn open(&self) -> Option<usize> {
        Some(self.opened.fetch_add(1, Ordering::Relaxed)).filter(|&task| task < self.pages.len())
    }

    pub(crate) fn note(&self, task: usize, event: Event) {
        let bit = 1 << event as u32;
        if self.pages[task].fetch_or(bit, Ordering::Relaxed) & bit != 0 {
            self.pages[task].fetch_or(REPEATED, Ordering::Relaxed);
        }
    }

    pub(crate) fn pages(&self) -> impl Iterator<Item = Page> {
        let opened = self.opened.load(Ordering::Relaxed);
        self.pages.iter().take(opened).map(|page| Page(page.load(Ordering::Relaxed)))
    }
}

impl Page {
    pub(crate) fn has(self, event: Event) -> bool {
        self.0 & 1 << event as u32 != 0
    }

    /// The first rule that a task which has ended breaks.
    pub(crate) fn breach(self) -> Option<&'static str> {
        use Event::*;
        let has = |event| self.has(event);
        let (ran, hooks) = (has(Ran), [HookSaidRan, HookSaidDidNotRun].map(has));
        let excused = has(Refused) || has(Cancelled) || has(MayBeDiscarded);
        let rules = [
            (self.0 & REPEATED == 0, "something happened to it twice"),
            (has(ClosureDropped), "its closure was never dropped"),
            (ran || excused, "it was lost"),
            (!ran || !(has(Refused) || has(Cancelled)), "it ran though refused or cancelled"),
            (!has(RanEarly), "it ran before its time"),
            (!has(RanBesideAnother), "it overlapped another task of a serial executor"),
            (!has(Hooked) || hooks == [ran, !ran], "its hook was not told how it ended"),
            (!has(HandleWasWrong), "its handle gave another value, or saw a deadlock"),
            (!has(HandleSaidRan) || ran, "its handle gave a result from nowhere"),
            (!has(HandleSaidCancelled) || has(Cancelled), "its handle made up a cancel"),
            (!has(HandleSaidDiscarded) || !(ran || has(Cancelled)), "its handle made up a discard"),
        ];
        rules.into_iter().find_map(|(holds, breach)| (!holds).then_some(breach))
    }
}
