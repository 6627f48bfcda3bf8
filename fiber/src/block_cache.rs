//! Memory for the blocks of fibers, kept for the next fiber when one is freed.
//!
//! An allocator keeps only a few freed blocks of a size at hand, so a burst of spawns takes its slow
//! path twice for each fiber. A thread's cache is bounded, and its loop empties it before it sleeps
//! and when it ends.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

/// The unit of a cached block's size, and its alignment.
const UNIT: usize = 8;
/// The largest cached block, in units.
const LARGEST: usize = 64;
/// The most bytes in a cache.
const LIMIT: usize = 512 << 10;

/// A free block begins with the link to the next one of its size.
type Link = Option<NonNull<u8>>;

thread_local! {
    static CACHE: BlockCache = const {
        BlockCache { lists: [const { Cell::new(None) }; LARGEST], bytes: Cell::new(0) }
    };
}

/// Returns uninitialised memory for a `T`.
#[inline(always)]
pub(crate) fn allocate<T>() -> NonNull<T> {
    const { assert!(size_of::<T>() > 0) };
    let layout = layout_of::<T>();
    let cached = CACHE.try_with(|cache| cache.pop(layout_of::<T>())).ok().flatten();
    // SAFETY: the size is not zero.
    let block = cached.or_else(|| NonNull::new(unsafe { alloc::alloc(layout) }));
    block.unwrap_or_else(|| alloc::handle_alloc_error(layout)).cast()
}

/// Takes back the memory of a `T`, and does not drop the `T`.
///
/// # Safety
///
/// `block` came from [`allocate`] for the same type, and is not used again.
#[inline(always)]
pub(crate) unsafe fn free<T>(block: NonNull<T>) {
    let keep = |cache: &BlockCache| {
        let layout = layout_of::<T>();
        let bytes = cache.bytes.get() + layout.size();
        let list = cache.list(layout).filter(|_| bytes <= LIMIT)?;
        cache.bytes.set(bytes);
        // SAFETY: the block is ours now, and a unit is large and aligned enough for a link.
        unsafe { block.cast::<Link>().write(list.replace(Some(block.cast()))) };
        Some(())
    };
    if CACHE.try_with(keep).ok().flatten().is_none() {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(block.as_ptr().cast(), layout_of::<T>()) };
    }
}

/// Returns the calling thread's cached blocks to the allocator.
pub(crate) fn clear() {
    // A thread that is ending has done so already.
    let _ = CACHE.try_with(BlockCache::clear);
}

struct BlockCache {
    /// By size in units, less one.
    lists: [Cell<Link>; LARGEST],
    bytes: Cell<usize>,
}

impl BlockCache {
    fn clear(&self) {
        let layouts = (1..=LARGEST).flat_map(|units| Layout::from_size_align(units * UNIT, UNIT));
        for layout in layouts.take_while(|_| self.bytes.get() > 0) {
            while let Some(block) = self.pop(layout) {
                // SAFETY: every block in a list was allocated with that list's layout.
                unsafe { alloc::dealloc(block.as_ptr(), layout) };
            }
        }
    }

    #[inline(always)]
    fn pop(&self, layout: Layout) -> Link {
        let list = self.list(layout)?;
        let block = list.get()?;
        // SAFETY: `free` wrote the link, and nobody else has had the block since.
        list.set(unsafe { block.cast::<Link>().read() });
        self.bytes.update(|bytes| bytes - layout.size());
        Some(block)
    }

    #[inline(always)]
    fn list(&self, layout: Layout) -> Option<&Cell<Link>> {
        self.lists.get(layout.size() / UNIT - 1).filter(|_| layout.align() == UNIT)
    }
}

impl Drop for BlockCache {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Returns the layout of a `T`, rounded up to units.
#[inline(always)]
fn layout_of<T>() -> Layout {
    Layout::new::<T>().align_to(UNIT).expect("no type is that large").pad_to_align()
}
