//! The memory of a join cell: one allocation for a task's closure and then its result, behind a
//! thin pointer. An `Arc` of a `Mutex` would take half as much again, and twice the atomic steps.
//!
//! | stage | the slot holds | left by |
//! |---|---|---|
//! | pending | the closure | the first to get the [`Right`] to end the task |
//! | claimed | whatever the holder of that right has put there | that holder |
//! | done | the result | the one [`Reader`], or else whoever gets it as [`Unread`], or the last reference |
//! | taken | nothing | |

#![allow(unsafe_code)]

mod future;
mod state;

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use shiftwork_sync_queue::internal::Backoff;
use shiftwork_sync_queue::internal::sync::{AtomicBool, AtomicU8, AtomicU32, Ordering};

pub(crate) use self::future::FutureCell;
use self::future::FutureMethods;
use super::links::Links;
use crate::layer::{Layer, through};
use crate::panic::ignore_panic;
use crate::{JoinError, Outcome, Panic, context};

const PENDING: u8 = 0;
const CLAIMED: u8 = 1;
const DONE: u8 = 2;
const TAKEN: u8 = 3;

const DETACH_ON_DROP: u8 = 0;
const CANCEL_ON_DROP: u8 = 1;
const DETACHED: u8 = 2;

const MOST_REFERENCES: usize = if usize::BITS < 64 { usize::MAX >> 7 } else { i32::MAX as usize };

/// `H` begins with a [`Header`].
#[repr(C)]
struct Allocation<H, F, T> {
    header: H,
    slot: UnsafeCell<Slot<F, T>>,
}

#[repr(C)]
union Slot<F, T> {
    work: ManuallyDrop<F>,
    result: ManuallyDrop<Result<T, JoinError>>,
}

impl<F, T> Slot<F, T> {
    /// # Safety
    ///
    /// The caller has the only access to the slot, and has taken or dropped the work.
    #[inline]
    unsafe fn fill(slot: &UnsafeCell<Self>, result: Result<T, JoinError>) -> Outcome {
        let outcome = result.as_ref().err().map_or(Outcome::Completed, JoinError::outcome);
        // SAFETY: by the caller's promise.
        unsafe { slot.get().cast::<Result<T, JoinError>>().write(result) };
        outcome
    }
}

/// The part of a cell that does not depend on its types.
pub(crate) struct Header {
    /// The stub, the handle, a submit that is noting the stub's ticket, a timer for its deadline, and
    /// a future's wakers.
    references: AtomicU32,
    /// It leaves pending and claimed under the lock.
    stage: AtomicU8,
    locked: AtomicBool,
    /// Relaxed: a request that carries no data.
    pub(super) cancelled: AtomicBool,
    /// Relaxed: only the reader writes it, and it becomes detached under the lock.
    reader: AtomicU8,
    links: UnsafeCell<Links>,
    methods: &'static Methods,
}

impl Header {
    #[inline]
    fn new(methods: &'static Methods) -> Self {
        Self {
            references: AtomicU32::new(2),
            stage: AtomicU8::new(PENDING),
            locked: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
            reader: AtomicU8::new(DETACH_ON_DROP),
            links: UnsafeCell::default(),
            methods,
        }
    }
}

/// Each takes a pointer to an allocation of the types that it was made for.
struct Methods {
    /// Runs the closure, or drops it if given an error, and puts the result in its place.
    end: unsafe fn(NonNull<Header>, Option<JoinError>) -> Outcome,
    /// Moves the result to the second address.
    take: unsafe fn(NonNull<Header>, *mut ()),
    drop_result: unsafe fn(NonNull<Header>),
    free: unsafe fn(NonNull<Header>),
    future: Option<FutureMethods>,
}

impl<F: FnOnce() -> T, T> Allocation<Header, F, T> {
    const METHODS: Methods = Methods {
        end: Self::end,
        take: Self::take,
        drop_result: Self::drop_result,
        free: Self::free,
        future: None,
    };

    /// # Safety
    ///
    /// The slot holds the closure, and the caller has the only access to it.
    unsafe fn end(cell: NonNull<Header>, error: Option<JoinError>) -> Outcome {
        // SAFETY: the header is the first field of a live `Self`.
        let Self { header, slot } = unsafe { cell.cast::<Self>().as_ref() };
        // SAFETY: by the caller's promise. Nothing below unwinds before the slot is filled again.
        let work = ManuallyDrop::into_inner(unsafe { slot.get().read().work });
        let result = match error {
            None => context::with_cancel_flag(&header.cancelled, || Panic::catch(work))
                .map_err(JoinError::Panicked),
            Some(error) => {
                ignore_panic(|| drop(work));
                Err(error)
            }
        };
        // SAFETY: by the caller's promise.
        unsafe { Slot::fill(slot, result) }
    }
}

impl<H, F, T> Allocation<H, F, T> {
    #[inline]
    fn create(work: F, header: impl FnOnce() -> H) -> (Cell, Reader<T>) {
        // Allocated first, so that the fields are written in place and not copied there.
        let memory = Box::new_uninit();
        let slot = UnsafeCell::new(Slot { work: ManuallyDrop::new(work) });
        let cell = NonNull::from(Box::leak(Box::write(memory, Self { header: header(), slot })));
        (Cell(cell.cast()), Reader { cell: Cell(cell.cast()), result: PhantomData })
    }

    /// # Safety
    ///
    /// The slot holds the result, the caller has the only access to it, and `to` has room for it.
    unsafe fn take(cell: NonNull<Header>, to: *mut ()) {
        // SAFETY: the header is the first field of a live `Self`.
        let result = unsafe { cell.cast::<Self>().as_ref() }.slot.get();
        // SAFETY: by the caller's promise.
        unsafe { to.cast::<Result<T, JoinError>>().copy_from_nonoverlapping(result.cast(), 1) };
    }

    /// # Safety
    ///
    /// The slot holds the result, and the caller has the only access to it.
    unsafe fn drop_result(cell: NonNull<Header>) {
        // SAFETY: the header is the first field of a live `Self`.
        let Self { slot, .. } = unsafe { cell.cast::<Self>().as_ref() };
        // SAFETY: by the caller's promise.
        unsafe { slot.get().cast::<Result<T, JoinError>>().drop_in_place() };
    }

    /// # Safety
    ///
    /// The caller has the last reference.
    unsafe fn free(cell: NonNull<Header>) {
        // SAFETY: the caller's reference keeps it alive.
        let is_done = unsafe { cell.as_ref() }.stage.load(Ordering::Relaxed) == DONE;
        // SAFETY: the pointer came from a box of `Self`, and nobody else has it.
        let mut cell = unsafe { Box::from_raw(cell.cast::<Self>().as_ptr()) };
        // A stub, a step or a last waker ends the work before it lets go, so there is none to drop.
        if is_done {
            // SAFETY: in that stage the slot holds the result.
            unsafe { ManuallyDrop::drop(&mut cell.slot.get_mut().result) };
        }
    }
}

/// A counted reference to a cell.
pub(crate) struct Cell(NonNull<Header>);

// SAFETY: the closure and the result are `Send`, and each is reached by one thread at a time, as
// the stages say. The links are `Send`, and behind the lock. A future's executor is `Send` and `Sync`.
unsafe impl Send for Cell where Links: Send {}
// SAFETY: the same.
unsafe impl Sync for Cell where Links: Send {}

impl Cell {
    #[inline]
    pub(crate) fn new<F, T>(work: F) -> (Self, Reader<T>)
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Allocation::create(work, || Header::new(&Allocation::<Header, F, T>::METHODS))
    }

    /// The lock is held only to move a few words, so it is a flag that a plain store releases.
    #[inline]
    pub(super) fn lock(&self) -> Locked<'_> {
        let mut backoff = Backoff::default();
        // Acquire: pairs with the release that unlocks.
        while self
            .locked
            .compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed)
            .is_err()
        {
            backoff.snooze();
        }
        Locked(self)
    }

    /// Whether the task has ended.
    #[inline]
    pub(super) fn is_done(&self) -> bool {
        // Acquire: pairs with the release in `Right::end`, and shows the result.
        self.stage.load(Ordering::Acquire) >= DONE
    }
}

impl Deref for Cell {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: the allocation lives as long as any reference to it.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for Cell {
    #[inline]
    fn clone(&self) -> Self {
        // Relaxed: the caller has a reference already. Only wakers that are leaked can reach the
        // limit, which leaves room for the state to count them too.
        if self.references.fetch_add(1, Ordering::Relaxed) as usize > MOST_REFERENCES {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for Cell {
    #[inline]
    fn drop(&mut self) {
        // Acquire and release: whoever frees the cell has seen all that the others did with it.
        if self.references.load(Ordering::Acquire) == 1
            || self.references.fetch_sub(1, Ordering::AcqRel) == 1
        {
            // SAFETY: this was the last reference, and the methods are the allocation's own.
            unsafe { (self.methods.free)(self.0) };
        }
    }
}

/// A cell's links, locked.
pub(super) struct Locked<'a>(&'a Cell);

impl<'a> Locked<'a> {
    #[inline]
    pub(super) fn is_pending(&self) -> bool {
        // Relaxed: ordered by the lock.
        self.0.stage.load(Ordering::Relaxed) == PENDING
    }

    #[inline]
    pub(super) fn claim(&mut self) -> Option<Right<'a>> {
        self.is_pending().then(|| {
            self.0.stage.store(CLAIMED, Ordering::Relaxed);
            Right(self.0)
        })
    }

    /// The result, if there is one and its reader is gone.
    #[inline]
    pub(super) fn take_unread(&mut self) -> Option<Unread<'a>> {
        // Relaxed: with no reader, both change only under the lock.
        let Header { reader, stage, .. } = &**self.0;
        (reader.load(Ordering::Relaxed) == DETACHED && stage.load(Ordering::Relaxed) == DONE).then(
            || {
                stage.store(TAKEN, Ordering::Relaxed);
                Unread(self.0)
            },
        )
    }
}

/// A result that nobody will take. Dropping this drops it.
///
/// That is not left to the cell's last reference. A submitter may have that one, and may be the only
/// thread that serves an adaptor's timers. A waker may have it, and be kept by the result itself.
pub(super) struct Unread<'a>(&'a Cell);

impl Drop for Unread<'_> {
    fn drop(&mut self) {
        // SAFETY: the cell was done and had no reader, and its new stage keeps all others out.
        unsafe { (self.0.methods.drop_result)(self.0.0) };
    }
}

impl Deref for Locked<'_> {
    type Target = Links;

    #[inline]
    fn deref(&self) -> &Links {
        // SAFETY: the lock is held.
        unsafe { &*self.0.links.get() }
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Links {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.links.get() }
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.locked.store(false, Ordering::Release);
    }
}

/// The right and the duty to end a task. A cell gives out one.
pub(super) struct Right<'a>(&'a Cell);

impl<'a> Right<'a> {
    /// Runs the closure inside `layer`, or drops it there if given an error. The cell is then done,
    /// and comes back locked.
    #[inline]
    pub(super) fn end(
        self,
        error: Option<JoinError>,
        layer: Option<&mut dyn Layer>,
    ) -> (Outcome, Locked<'a>) {
        let cell = self.0;
        // SAFETY: the only right to this cell is used up here, so the work is still there.
        self.finish(layer, || unsafe { (cell.methods.end)(cell.0, error) })
    }

    /// After `fill`, the slot holds the result.
    #[inline]
    fn finish(
        self,
        layer: Option<&mut dyn Layer>,
        fill: impl FnOnce() -> Outcome,
    ) -> (Outcome, Locked<'a>) {
        let mut has_result = false;
        let end = || {
            has_result = true;
            fill()
        };
        let outcome = match layer {
            None => end(),
            Some(layer) => through(layer, end),
        };
        assert!(has_result, "a layer ends its task");
        let locked = self.0.lock();
        self.0.stage.store(DONE, Ordering::Release);
        (outcome, locked)
    }
}

/// The one reference that can take a cell's result.
pub(crate) struct Reader<T> {
    cell: Cell,
    result: PhantomData<fn() -> T>,
}

impl<T> Reader<T> {
    #[inline]
    pub(super) fn cell(&self) -> &Cell {
        &self.cell
    }

    #[inline]
    pub(super) fn set_cancel_on_drop(&self) {
        self.cell.reader.store(CANCEL_ON_DROP, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn cancels_on_drop(&self) -> bool {
        self.cell.reader.load(Ordering::Relaxed) == CANCEL_ON_DROP
    }

    #[inline]
    pub(super) fn take(&mut self) -> Option<Result<T, JoinError>> {
        // Acquire: see `is_done`.
        match self.cell.stage.load(Ordering::Acquire) {
            DONE => self.cell.stage.store(TAKEN, Ordering::Relaxed),
            TAKEN => panic!("a `JoinHandle` was used after it gave its result"),
            _ => return None,
        }
        let mut result = MaybeUninit::<Result<T, JoinError>>::uninit();
        // SAFETY: the cell was done, its result is of this type, and no other reference takes it
        // while this one lives.
        unsafe {
            (self.cell.methods.take)(self.cell.0, result.as_mut_ptr().cast());
            Some(result.assume_init())
        }
    }
}

impl<T> Drop for Reader<T> {
    #[inline]
    fn drop(&mut self) {
        // Relaxed: until this returns, only the reader makes it taken.
        if std::mem::needs_drop::<T>() && self.cell.stage.load(Ordering::Relaxed) != TAKEN {
            let mut locked = self.cell.lock();
            self.cell.reader.store(DETACHED, Ordering::Relaxed);
            let unread = locked.take_unread();
            drop(locked);
            drop(unread);
        }
    }
}
