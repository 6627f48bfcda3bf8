//! An allocator that measures how the heap grows.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::Relaxed};

/// The system's allocator with a count, for a test program's `#[global_allocator]`. It counts only
/// while it has a [`Meter`], since a read-modify-write in every allocation could hide a missing fence.
#[derive(Debug, Default)]
pub struct Counting {
    is_metered: AtomicBool,
    growth: AtomicIsize,
    peak: AtomicIsize,
    allocations: AtomicUsize,
}

impl Counting {
    /// Creates an allocator that is not counting.
    pub const fn new() -> Self {
        let (growth, peak) = (AtomicIsize::new(0), AtomicIsize::new(0));
        Self { is_metered: AtomicBool::new(false), growth, peak, allocations: AtomicUsize::new(0) }
    }

    /// Starts to count what the whole process allocates and frees.
    ///
    /// # Panics
    ///
    /// If it has a meter already.
    pub fn meter(&self) -> Meter<'_> {
        self.growth.store(0, Relaxed);
        self.peak.store(0, Relaxed);
        self.allocations.store(0, Relaxed);
        assert!(!self.is_metered.swap(true, Relaxed), "a process has one meter at a time");
        Meter(self)
    }

    fn count(&self, bytes: isize) {
        if self.is_metered.load(Relaxed) {
            self.peak.fetch_max(self.growth.fetch_add(bytes, Relaxed) + bytes, Relaxed);
            self.allocations.fetch_add(usize::from(bytes > 0), Relaxed);
        }
    }
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.count(layout.size().cast_signed());
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        self.count(-layout.size().cast_signed());
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(address, layout) }
    }
}

/// A measurement that is under way, from [`Counting::meter`].
#[derive(Debug)]
pub struct Meter<'a>(&'a Counting);

impl Meter<'_> {
    /// How many more bytes are in use than when it started.
    pub fn growth(&self) -> usize {
        self.0.growth.load(Relaxed).max(0).cast_unsigned()
    }

    /// How many allocations there have been since it started.
    pub fn allocations(&self) -> usize {
        self.0.allocations.load(Relaxed)
    }

    /// The most that [`growth`](Self::growth) has been.
    pub fn peak(&self) -> usize {
        self.0.peak.load(Relaxed).cast_unsigned()
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        self.0.is_metered.store(false, Relaxed);
    }
}
