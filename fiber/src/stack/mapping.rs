//! Address space for stacks, and the guard below each.
//!
//! Where the kernel has guard regions (Linux 6.13 and later), a guard is a mark in the page table,
//! and any number of stacks share one mapping. Elsewhere it is a `PROT_NONE` range, which splits
//! the mapping in two, and the kernel caps how many mappings a process may have.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, ptr};

use corosensei::stack::StackPointer;
use corosensei::stack::valgrind::ValgrindStackRegistration;

use crate::error::SpawnError;

/// The size of a guard, and a multiple of every page size in use. One page would stop Rust code,
/// which probes large frames page by page; the rest is for C code, which may not.
const GUARD: usize = 64 << 10;

/// Stacks start at different offsets within their top page. Otherwise the hot frames of all
/// fibers would compete for the same few cache sets.
const STAGGER_STEP: usize = 64;
const STAGGER_STEPS: usize = 32;

/// The bytes above a stack's base that are left to its owner.
pub(super) const HEADROOM: usize = 2 * STAGGER_STEP;

/// How many stacks in this process have a `PROT_NONE` guard. A plain count: it orders nothing.
static PROTECTED: AtomicUsize = AtomicUsize::new(0);

/// The most mappings that a process may have, where the system tells.
static MAX_MAP_COUNT: LazyLock<Option<usize>> = LazyLock::new(|| {
    let text = std::fs::read_to_string("/proc/sys/vm/max_map_count").ok()?;
    text.trim().parse().ok()
});

/// One stack. Its mapping lasts until the last of its stacks is dropped.
pub(crate) struct Stack {
    base: StackPointer,
    mapping: Rc<Mapping>,
}

impl Stack {
    /// Maps `count` stacks of `size` bytes, a multiple of the page size. None is resident yet.
    ///
    /// Protected ranges are limited, so they are made here, where a spawn can report the failure.
    /// Guard regions are left to [`guarded`](Self::guarded), but for one that shows them to work.
    pub(super) fn map(size: usize, count: usize) -> Result<Vec<Self>, SpawnError> {
        let no_stack = SpawnError::NoStack { size };
        // An odd number of pages. The TLB picks a set by the low bits of the page number, so at an
        // even stride the tops of all stacks would compete for a few of its entries.
        let stride = (GUARD + size) | page_size();
        let mut mapping = Mapping::new(stride, count).ok_or(no_stack)?;
        let start = mapping.start;
        let guards = (0..count).map(|index| start.wrapping_byte_add(index * stride));
        // SAFETY: each guard lies within the new mapping, which holds no data.
        if !unsafe { mark_guard(start) } {
            mapping.charge(count)?;
            // SAFETY: as above.
            if !guards.clone().all(|guard| unsafe { protect_guard(guard) }) {
                return Err(no_stack);
            }
        }
        let mapping = Rc::new(mapping);
        let stacks = guards.enumerate().map(|(index, guard)| Self {
            base: address(guard)
                .saturating_add(GUARD + size - HEADROOM - index % STAGGER_STEPS * STAGGER_STEP),
            mapping: Rc::clone(&mapping),
        });
        Ok(stacks.collect())
    }

    /// Readies the stack for use. Most of those that a burst reserves never get this far, and so
    /// cost no system call and no page table.
    ///
    /// # Panics
    ///
    /// If the kernel now refuses both kinds of guard, for want of memory for its own tables.
    pub(super) fn guarded(self) -> GuardedStack {
        let guard = self.guard();
        // SAFETY: the range is this stack's own guard. A region is refused if the process has
        // locked its memory since the mapping was made.
        let guarded =
            self.mapping.protected > 0 || unsafe { mark_guard(guard) || protect_guard(guard) };
        assert!(guarded, "cannot guard a fiber's stack: {}", io::Error::last_os_error());
        let _valgrind = ValgrindStackRegistration::new(guard.cast(), self.mapping.stride);
        GuardedStack { _valgrind, stack: self }
    }

    /// Returns the start of the [`HEADROOM`], which is aligned to `STAGGER_STEP`.
    pub(super) fn headroom(&self) -> NonNull<c_void> {
        NonNull::new(self.mapping.start.with_addr(self.base.get())).expect("a base is not zero")
    }

    /// Returns a number that the stacks of one mapping share.
    pub(super) fn mapping_id(&self) -> usize {
        self.mapping.start.addr()
    }

    /// Returns the stack's pages to the system. The guard stays.
    pub(super) fn release_pages(&mut self) {
        let bottom = self.guard().wrapping_byte_add(GUARD);
        // SAFETY: the range is this stack's own. A coroutine owns the stack that it runs on, so
        // none is using this one. A failure (locked memory) only leaves the pages resident.
        unsafe { libc::madvise(bottom, self.mapping.stride - GUARD, libc::MADV_DONTNEED) };
    }

    fn guard(&self) -> *mut c_void {
        let Mapping { start, stride, .. } = *self.mapping;
        start.wrapping_byte_add((self.base.get() - start.addr()) / stride * stride)
    }
}

/// A stack whose guard is in place.
pub(super) struct GuardedStack {
    _valgrind: ValgrindStackRegistration,
    stack: Stack,
}

impl GuardedStack {
    pub(super) fn into_inner(self) -> Stack {
        self.stack
    }
}

// SAFETY: the guard is in place, the size is far above `MIN_STACK_SIZE`, and both ends are
// multiples of `STAGGER_STEP`, hence aligned.
unsafe impl corosensei::stack::Stack for GuardedStack {
    #[inline]
    fn base(&self) -> StackPointer {
        self.stack.base
    }

    fn limit(&self) -> StackPointer {
        address(self.stack.guard())
    }
}

fn page_size() -> usize {
    // SAFETY: this only reads a setting.
    let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    size.try_into().expect("every Unix tells its page size")
}

#[inline]
fn address(pointer: *mut c_void) -> StackPointer {
    StackPointer::new(pointer.expose_provenance()).expect("`mmap` never chooses address zero")
}

struct Mapping {
    start: *mut c_void,
    len: usize,
    /// The distance from one stack to the next.
    stride: usize,
    /// This mapping's share of `PROTECTED`.
    protected: usize,
}

impl Mapping {
    fn new(stride: usize, count: usize) -> Option<Self> {
        let len = stride * count;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
        // `MAP_STACK` keeps huge pages out, which would make whole stacks resident.
        #[cfg(any(target_os = "linux", target_os = "openbsd"))]
        let flags = flags | libc::MAP_STACK | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: an anonymous mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, access, flags, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self { start, len, stride, protected: 0 })
    }

    /// Accounts for `count` guards that cost two mappings each. A sixteenth of the limit is left
    /// to the rest of the process, whose allocator would abort if it could map nothing.
    fn charge(&mut self, count: usize) -> Result<(), SpawnError> {
        self.protected = count;
        let total = PROTECTED.fetch_add(count, Ordering::Relaxed) + count;
        match *MAX_MAP_COUNT {
            Some(limit) if total * 2 > limit - limit / 16 => {
                Err(SpawnError::MappingLimit { limit })
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range came from `mmap`, and every stack within it has been dropped.
        unsafe { libc::munmap(self.start, self.len) };
        PROTECTED.fetch_sub(self.protected, Ordering::Relaxed);
    }
}

/// Makes `GUARD` bytes at `guard` inaccessible, and returns whether it could.
///
/// # Safety
///
/// The range must be the caller's own, and hold nothing.
unsafe fn protect_guard(guard: *mut c_void) -> bool {
    // SAFETY: the caller gives up the range.
    unsafe { libc::mprotect(guard, GUARD, libc::PROT_NONE) == 0 }
}

/// Makes `GUARD` bytes at `guard` a guard region, if the kernel can.
///
/// # Safety
///
/// The range must be the caller's own, and hold nothing.
#[cfg(target_os = "linux")]
unsafe fn mark_guard(guard: *mut c_void) -> bool {
    use std::sync::OnceLock;

    const MADV_GUARD_INSTALL: libc::c_int = 102;
    static GUARDS_HOLD: OnceLock<bool> = OnceLock::new();

    // SAFETY: the caller gives up the range.
    let marked = unsafe { libc::madvise(guard, GUARD, MADV_GUARD_INSTALL) } == 0;
    // An emulator may accept advice that it does not know, so the first guard is put to the test.
    marked
        && *GUARDS_HOLD.get_or_init(|| {
            // SAFETY: this asks the kernel to read the range; a fault comes back as an error.
            let refused = unsafe { libc::madvise(guard, GUARD, libc::MADV_POPULATE_READ) } != 0;
            refused && io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT)
        })
}

#[cfg(not(target_os = "linux"))]
unsafe fn mark_guard(_guard: *mut c_void) -> bool {
    false
}
