//! The memory of a future's join cell, and its waker. The one allocation holds the future, what its
//! wakers share, and the executor that they send it to.
//!
//! The cell is claimed from the first poll to the end. Meanwhile the [`Right`] to it passes from
//! thread to thread as the [`State`] says.

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use shiftwork_sync_queue::internal::sync::{AtomicUsize, Ordering};

use super::state::{AfterPoll, State};
use super::{Allocation, Cell, Header, Locked, Methods, Reader, Right, Slot};
use crate::join::links::FutureLinks;
use crate::layer::Layer;
use crate::panic::ignore_panic;
use crate::span::Span;
use crate::{Cause, Executor, JoinError, Outcome, Panic, Refused, Task, context};

#[repr(C)]
struct FutureHeader {
    header: Header,
    state: State,
    /// The [id](crate::join::Home::id) of its home, or zero. Relaxed: it is written before the first
    /// poll, by the holder of the stub.
    home: AtomicUsize,
    /// Behind the cell's lock.
    links: UnsafeCell<FutureLinks>,
}

/// The executor stays until the cell is freed, since a waker may still be inside a submit when the
/// future ends.
#[repr(C)]
struct WithExecutor<E> {
    header: FutureHeader,
    executor: E,
}

struct Spanned<F> {
    future: F,
    span: Option<Span>,
}

type Submitted = Result<(), Refused<Task>>;

/// Each takes a pointer to an allocation of the types that it was made for.
pub(super) struct FutureMethods {
    /// Polls the future. If it ends, this puts the result in its place.
    poll: unsafe fn(NonNull<Header>, &Waker) -> Option<Outcome>,
    resubmit: unsafe fn(NonNull<Header>, Task, Cause) -> Submitted,
}

impl<E: Executor, F: Future> Allocation<WithExecutor<E>, Spanned<F>, F::Output> {
    const FUTURE_METHODS: Methods = Methods {
        end: Self::abandon,
        take: Self::take,
        free: Self::free,
        drop_result: Self::drop_result,
        future: Some(FutureMethods { poll: Self::poll, resubmit: Self::resubmit }),
    };

    /// # Safety
    ///
    /// The slot holds the future, and the caller has the only access to it.
    unsafe fn poll(cell: NonNull<Header>, waker: &Waker) -> Option<Outcome> {
        // SAFETY: the header is the first field of a live `Self`.
        let Self { header, slot } = unsafe { cell.cast::<Self>().as_ref() };
        let work = slot.get().cast::<Spanned<F>>();
        context::with_cancel_flag(&header.header.header.cancelled, || {
            let polled = Panic::catch(|| {
                // SAFETY: by the caller's promise. The future is never moved, and is dropped in place.
                let (future, span) =
                    unsafe { (Pin::new_unchecked(&mut (*work).future), &(*work).span) };
                let poll = || future.poll(&mut Context::from_waker(waker));
                match span {
                    None => poll(),
                    Some(span) => span.run(poll),
                }
            });
            let result = match polled {
                Ok(Poll::Pending) => return None,
                Ok(Poll::Ready(output)) => Ok(output),
                Err(panic) => Err(panic),
            };
            // SAFETY: by the caller's promise. Nothing unwinds before the slot is filled again.
            let result = match (result, Panic::catch(|| unsafe { work.drop_in_place() })) {
                (Ok(output), Err(panic)) => {
                    ignore_panic(|| drop(output));
                    Err(panic)
                }
                (result, _) => result,
            };
            // SAFETY: by the caller's promise, and the future has been dropped.
            Some(unsafe { Slot::fill(slot, result.map_err(JoinError::Panicked)) })
        })
    }

    /// # Safety
    ///
    /// As for [`poll`](Self::poll).
    unsafe fn abandon(cell: NonNull<Header>, error: Option<JoinError>) -> Outcome {
        let error = error.expect("a future is run by polling it");
        // SAFETY: the header is the first field of a live `Self`.
        let Self { slot, .. } = unsafe { cell.cast::<Self>().as_ref() };
        // SAFETY: by the caller's promise. Nothing unwinds before the slot is filled again.
        ignore_panic(|| unsafe { slot.get().cast::<Spanned<F>>().drop_in_place() });
        // SAFETY: by the caller's promise, and the future has been dropped.
        unsafe { Slot::fill(slot, Err(error)) }
    }

    /// # Safety
    ///
    /// The caller has a reference to the cell besides the one in `step`.
    unsafe fn resubmit(
        cell: NonNull<Header>,
        step: Task,
        cause: Cause,
    ) -> Result<(), Refused<Task>> {
        // SAFETY: the header is the first field of a live `Self`.
        unsafe { cell.cast::<Self>().as_ref() }.header.executor.resubmit(step, cause)
    }
}

/// A counted reference to the cell of a future.
#[derive(Clone)]
#[repr(transparent)]
pub(crate) struct FutureCell(Cell);

impl Cell {
    #[inline]
    pub(crate) fn of_future<E, F>(executor: E, future: F) -> (Self, Reader<F::Output>)
    where
        E: Executor + 'static,
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let span = Span::current();
        Allocation::create(Spanned { future, span }, || WithExecutor {
            header: FutureHeader {
                header: Header::new(&Allocation::<WithExecutor<E>, Spanned<F>, _>::FUTURE_METHODS),
                state: State::new(),
                home: AtomicUsize::new(0),
                links: UnsafeCell::default(),
            },
            executor,
        })
    }

    #[inline]
    pub(crate) fn as_future(&self) -> Option<&FutureCell> {
        // SAFETY: the two types have one layout, and only a future has such methods.
        self.methods.future.is_some().then(|| unsafe { &*ptr::from_ref(self).cast::<FutureCell>() })
    }
}

impl Deref for FutureCell {
    type Target = Cell;

    #[inline]
    fn deref(&self) -> &Cell {
        &self.0
    }
}

impl FutureCell {
    #[inline]
    fn header(&self) -> &FutureHeader {
        // SAFETY: the allocation of a future begins with one, and lives as long as this reference.
        unsafe { self.0.0.cast().as_ref() }
    }

    #[inline]
    fn methods(&self) -> &FutureMethods {
        self.0.methods.future.as_ref().expect("it is the cell of a future")
    }

    /// The id of the executor that counts it, once one has taken it from its queue.
    #[inline]
    pub(crate) fn home_id(&self) -> Option<usize> {
        Some(self.header().home.load(Ordering::Relaxed)).filter(|&id| id != 0)
    }

    #[inline]
    pub(in crate::join) fn set_home_id(&self, id: usize) {
        self.header().home.store(id, Ordering::Relaxed);
    }

    /// For a step. It gives the right to poll, and whether the future is an orphan.
    #[inline]
    pub(in crate::join) fn resume(&self) -> Option<(Right<'_>, bool)> {
        self.header().state.resume().map(|is_orphan| (Right(self), is_orphan))
    }

    /// Gives the right to end it now, or else leaves that to its poller.
    pub(in crate::join) fn interrupt(&self) -> Option<Right<'_>> {
        self.header().state.abort().then(|| Right(self))
    }

    /// Submits a step to the executor. One that is refused or lost ends the future.
    fn queue_step(&self, cause: Cause) {
        ignore_panic(|| {
            let step = Task::next_step(self.clone());
            // SAFETY: the methods are the allocation's own, and `self` is a reference to it.
            if let Err(refused) = unsafe { (self.methods().resubmit)(self.0.0, step, cause) } {
                let reason = refused.reason();
                refused.into_inner().discard(reason);
            }
        });
    }
}

impl Locked<'_> {
    #[inline]
    pub(in crate::join) fn future(&mut self) -> Option<&mut FutureLinks> {
        // SAFETY: the lock is held.
        self.0.as_future().map(|future| unsafe { &mut *future.header().links.get() })
    }
}

/// The right and the duty to mark a cell as done, whose future has given its result.
pub(in crate::join) struct Ready<'a>(&'a Cell, Outcome);

impl<'a> Ready<'a> {
    /// The cell comes back locked.
    #[inline]
    pub(in crate::join) fn end(self, layer: Option<&mut dyn Layer>) -> (Outcome, Locked<'a>) {
        Right(self.0).finish(layer, || self.1)
    }
}

impl<'a> Right<'a> {
    #[inline]
    pub(in crate::join) fn future(&self) -> Option<&'a FutureCell> {
        self.0.as_future()
    }

    /// Polls the future, and gives the right back if it is pending.
    #[inline]
    pub(in crate::join) fn poll(self) -> Result<Ready<'a>, Self> {
        let future = self.future().expect("only a future is polled");
        // SAFETY: see `WAKER`. This one is only lent, so it is never dropped and needs no count.
        let waker = ManuallyDrop::new(unsafe { Waker::new(self.0.0.as_ptr().cast(), &WAKER) });
        // SAFETY: this is the only right to the cell, so the future is there.
        match unsafe { (future.methods().poll)(self.0.0, &waker) } {
            Some(outcome) => Ok(Ready(self.0, outcome)),
            None => Err(self),
        }
    }

    /// Leaves the future to be woken, or gives the right back if it was aborted or has no waker.
    #[inline]
    pub(in crate::join) fn suspend(self) -> Result<(), Self> {
        let future = self.future().expect("only a future is suspended");
        let state = &future.header().state;
        match state.suspend() {
            AfterPoll::End => return Err(self),
            AfterPoll::Sleep => {}
            AfterPoll::Yield => loop {
                future.queue_step(Cause::Yielded);
                if state.finish_yield() {
                    break;
                }
            },
        }
        Ok(())
    }
}

/// The data of a waker is a [`FutureCell`], which is `Send` and `Sync`. Each waker is also counted in
/// the [`State`].
static WAKER: RawWakerVTable = RawWakerVTable::new(
    |data| {
        // SAFETY: here and below, `data` is that of a live waker.
        let future = unsafe { lent(data) };
        std::mem::forget(FutureCell::clone(&future));
        future.header().state.add_waker();
        RawWaker::new(data, &WAKER)
    },
    // SAFETY: the waker is given up.
    |data| unsafe { release(data, State::wake_and_remove_waker) },
    |data| {
        // SAFETY: see above.
        let future = unsafe { lent(data) };
        if future.header().state.wake() {
            future.queue_step(Cause::Resumed);
        }
    },
    // SAFETY: the waker is given up.
    |data| unsafe { release(data, State::remove_waker) },
);

/// # Safety
///
/// `data` is that of a waker, which lives as long as the result is used.
#[inline]
unsafe fn lent(data: *const ()) -> ManuallyDrop<FutureCell> {
    // SAFETY: by the caller's promise, it is the address of a cell.
    ManuallyDrop::new(FutureCell(Cell(unsafe { NonNull::new_unchecked(data.cast_mut().cast()) })))
}

/// # Safety
///
/// `data` is that of a waker, which is not used again.
#[inline]
unsafe fn release(data: *const (), needs_step: impl FnOnce(&State) -> bool) {
    // SAFETY: by the caller's promise, its reference is ours.
    let future = ManuallyDrop::into_inner(unsafe { lent(data) });
    if needs_step(&future.header().state) {
        future.queue_step(Cause::Resumed);
    }
    // The last reference drops the executor.
    ignore_panic(|| drop(future));
}
