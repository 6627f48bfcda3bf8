//! More stack for a worker whose joins nest deeply.
//!
//! A worker that joins a queued task runs it on top of the joiner, so a long chain of joins is a
//! deep recursion. Once half of a stack is used, the next task gets a new one of the same size.

use std::cell::Cell;

/// What `std::thread` gives a thread unless told.
pub(crate) fn default_size() -> usize {
    std::env::var("RUST_MIN_STACK").ok().and_then(|size| size.parse().ok()).unwrap_or(2 << 20)
}

/// The stack that a thread is on. Stacks grow downwards.
#[derive(Clone, Copy)]
struct Extent {
    /// The address below which half is used. Zero on a thread that is not ours.
    half: usize,
    size: usize,
}

thread_local! {
    static CURRENT: Cell<Extent> = const { Cell::new(Extent { half: 0, size: 0 }) };
}

#[inline(always)]
fn here() -> usize {
    let mark = 0_u8;
    (&raw const mark).addr()
}

/// Notes that the caller is at the base of a stack of `size` bytes.
pub(crate) fn begin(size: usize) {
    CURRENT.set(Extent { half: here().saturating_sub(size / 2), size });
}

/// Calls `f`, which must not unwind, with at least half a stack free.
#[inline]
pub(crate) fn ensure_room(f: &mut dyn FnMut()) {
    if here() >= CURRENT.get().half { f() } else { on_new_stack(f) }
}

#[cfg(all(
    any(target_arch = "x86_64", all(unix, any(target_arch = "x86", target_arch = "aarch64"))),
    any(unix, windows),
    not(miri)
))]
#[cold]
fn on_new_stack(f: &mut dyn FnMut()) {
    use corosensei::stack::DefaultStack;

    thread_local! {
        /// The last stack that was left, so that joins on the boundary do not each map one.
        static SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) };
    }

    let outer = CURRENT.get();
    let size = outer.size.max(256 << 10);
    // With no memory for another stack, the rest of this one may yet be enough.
    let Some(mut stack) = SPARE.take().or_else(|| DefaultStack::new(size).ok()) else { return f() };
    corosensei::on_stack(&mut stack, || {
        begin(size);
        f();
    });
    CURRENT.set(outer);
    SPARE.set(Some(stack));
}

#[cfg(not(all(
    any(target_arch = "x86_64", all(unix, any(target_arch = "x86", target_arch = "aarch64"))),
    any(unix, windows),
    not(miri)
)))]
fn on_new_stack(f: &mut dyn FnMut()) {
    f();
}
