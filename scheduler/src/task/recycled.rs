//! A box for a closure that is too large for its task, whose memory is used again.
//!
//! Such boxes are made on one thread and freed on another, which allocators are slowest at. So a
//! thread collects its empty boxes, and passes them to the others in whole *magazines* through a
//! small *depot*. Beyond that, they go back to the allocator.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::sync::Mutex;

/// The unit of a box's size, and its alignment.
type Unit = u128;

type Buffer = Box<[MaybeUninit<Unit>]>;
/// Buffers of one size.
type Magazine = Vec<Buffer>;

/// The largest buffer, in units.
const LARGEST: usize = 32;
/// The size of a full magazine's buffers together, in units.
const MAGAZINE: usize = 1024;
/// The most magazines in the depot, of all sizes together.
const DEPOT_LIMIT: usize = 16;

/// Only ever taken with `try_lock`. A thread that finds it held uses the allocator instead.
static DEPOT: Mutex<Vec<Magazine>> = Mutex::new(Vec::new());

thread_local! {
    /// By size.
    static OWN: RefCell<[Magazine; LARGEST + 1]> =
        const { RefCell::new([const { Vec::new() }; LARGEST + 1]) };
}

/// Whether a value of this type can have such a box.
pub(super) const fn is_recyclable<T>() -> bool {
    let units = size_of::<T>().div_ceil(size_of::<Unit>());
    0 < units && units <= LARGEST && align_of::<T>() <= align_of::<Unit>()
}

/// Its buffer holds a `T`, unless it is empty.
pub(super) struct Recycled<T>(Buffer, PhantomData<T>);

impl<T> Recycled<T> {
    const UNITS: usize = size_of::<T>().div_ceil(size_of::<Unit>());

    #[inline]
    pub(super) fn new(value: T) -> Self {
        assert!(const { is_recyclable::<T>() });
        let mut buffer = take_buffer(Self::UNITS);
        // SAFETY: the buffer is large and aligned enough.
        unsafe { buffer.as_mut_ptr().cast::<T>().write(value) };
        Self(buffer, PhantomData)
    }

    #[inline]
    pub(super) fn into_inner(mut self) -> T {
        self.take().expect("only this and a drop take the value")
    }

    #[inline]
    fn take(&mut self) -> Option<T> {
        let mut buffer = Some(mem::take(&mut self.0)).filter(|buffer| !buffer.is_empty())?;
        // SAFETY: the buffer holds a `T`, and is no longer this box's.
        let value = unsafe { buffer.as_ptr().cast::<T>().read() };
        // A write invalidates the filling thread's copy of these cache lines. Measured, its next fill
        // is several times slower while the lines are still shared.
        buffer[..Self::UNITS].fill(MaybeUninit::zeroed());
        keep_buffer(buffer);
        Some(value)
    }
}

impl<T> Drop for Recycled<T> {
    #[inline]
    fn drop(&mut self) {
        self.take();
    }
}

/// Calls `f` with this thread's magazine for a size, unless the thread is ending or in here already.
#[inline]
fn with_magazine<R>(units: usize, f: impl FnOnce(&mut Magazine) -> Option<R>) -> Option<R> {
    OWN.try_with(|own| f(&mut own.try_borrow_mut().ok()?[units])).ok()?
}

#[inline]
fn take_buffer(units: usize) -> Buffer {
    let own = with_magazine(units, |magazine| magazine.pop().or_else(|| reload(magazine, units)));
    own.unwrap_or_else(|| Box::new_uninit_slice(units))
}

#[cold]
fn reload(magazine: &mut Magazine, units: usize) -> Option<Buffer> {
    let mut depot = DEPOT.try_lock().ok()?;
    let index = depot.iter().position(|full| full[0].len() == units)?;
    *magazine = depot.remove(index);
    magazine.pop()
}

#[inline]
fn keep_buffer(buffer: Buffer) {
    let units = buffer.len();
    with_magazine(units, |magazine| {
        magazine.push(buffer);
        (magazine.len() * units >= 2 * MAGAZINE).then(|| unload(magazine))
    });
}

/// Passes on the older half, so that a thread which makes and frees boxes in turn keeps some. The
/// depot's oldest magazine is freed if need be, so that a size that is out of use does not fill it.
#[cold]
fn unload(magazine: &mut Magazine) {
    // Reversed, they are used in the order in which they were freed, as a rule that of their addresses.
    let full = magazine.drain(..magazine.len() / 2).rev().collect();
    let _oldest = DEPOT.try_lock().ok().and_then(|mut depot| {
        depot.push(full);
        (depot.len() > DEPOT_LIMIT).then(|| depot.remove(0))
    });
}
