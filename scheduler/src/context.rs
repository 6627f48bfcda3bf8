//! Which executors the calling thread is working for, and which task it is running.
//!
//! Executors nest: a pool's worker takes a serial executor's turn, which runs a task that an adaptor
//! forwarded. Each pushes a [`Frame`], which lives on the stack of the call that it surrounds.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use shiftwork_sync_queue::internal::sync::{AtomicBool, Ordering, thread_local};

use crate::core::Lifecycle;

/// What a thread is to an executor that it works for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// The only user of this seat's counters, for as long as the frame lasts.
    Seat(usize),
    /// It runs one of the executor's tasks, but has no seat.
    Guest,
    /// It drops an item that the queue threw out, perhaps in the middle of a submit.
    Sweeper,
}

struct Frame {
    life: *const Lifecycle,
    role: Role,
    outer: *const Frame,
}

/// All that this module knows of a thread. Each pointer is null or points at something that a call
/// further down the same stack borrows.
#[derive(Clone, Copy, Debug)]
pub struct TaskContext {
    frame: *const Frame,
    cancelled: *const AtomicBool,
}

thread_local! {
    static CONTEXT: Cell<TaskContext> = const { Cell::new(TaskContext::EMPTY) };
}

impl TaskContext {
    /// The context of a thread that works for no executor.
    pub const EMPTY: Self = Self { frame: ptr::null(), cancelled: ptr::null() };

    /// The calling thread's context.
    #[inline]
    pub fn current() -> Self {
        CONTEXT.with(Cell::get)
    }

    /// Makes this the calling thread's context: for switching stacks.
    ///
    /// # Safety
    ///
    /// It is [`EMPTY`](Self::EMPTY), or was read on this thread inside calls that do not return for
    /// as long as it is current or any call made while it was current is open.
    #[inline]
    pub unsafe fn restore(self) {
        CONTEXT.with(|context| context.set(self));
    }

    #[inline]
    fn during<R>(self, f: impl FnOnce() -> R) -> R {
        struct Reset(TaskContext);
        impl Drop for Reset {
            #[inline]
            fn drop(&mut self) {
                CONTEXT.with(|context| context.set(self.0));
            }
        }
        let _reset = Reset(CONTEXT.with(|context| context.replace(self)));
        f()
    }
}

/// Calls `f` as one who works for the executor that `life` belongs to.
#[inline]
pub(crate) fn enter<R>(life: &Lifecycle, role: Role, f: impl FnOnce() -> R) -> R {
    let frame = Frame { life, role, outer: TaskContext::current().frame };
    TaskContext { frame: &raw const frame, cancelled: ptr::null() }.during(f)
}

/// Calls `f` as the task that `flag` cancels.
#[inline]
pub(crate) fn with_cancel_flag<R>(flag: &AtomicBool, f: impl FnOnce() -> R) -> R {
    TaskContext { cancelled: flag, ..TaskContext::current() }.during(f)
}

/// The first answer that `look` gives, from the innermost frame outwards.
#[inline]
fn find<R>(look: impl Fn(&Lifecycle, Role) -> Option<R>) -> Option<R> {
    let mut next = TaskContext::current().frame;
    // SAFETY: each frame belongs to a call of `enter` that is still open.
    while let Some(frame) = unsafe { next.as_ref() } {
        // SAFETY: that call borrows the `Lifecycle`.
        if let Some(found) = look(unsafe { &*frame.life }, frame.role) {
            return Some(found);
        }
        next = frame.outer;
    }
    None
}

/// What the calling thread is to the executor that `life` belongs to, if anything.
#[inline]
pub(crate) fn role_in(life: &Lifecycle) -> Option<Role> {
    find(|other, role| ptr::eq(other, life).then_some(role))
}

/// Whether the calling thread has a seat in that executor, perhaps under a task that it forwarded.
pub(crate) fn is_seated_in(life: &Lifecycle) -> bool {
    find(|other, role| (ptr::eq(other, life) && matches!(role, Role::Seat(_))).then_some(()))
        .is_some()
}

#[inline]
pub(crate) fn is_in_executor() -> bool {
    !TaskContext::current().frame.is_null()
}

pub(crate) fn is_shutting_down() -> bool {
    find(|life, _| (!life.is_open()).then_some(())).is_some()
}

/// Whether the caller is the task that `flag` cancels.
#[inline]
pub(crate) fn is_cancel_flag(flag: &AtomicBool) -> bool {
    ptr::eq(TaskContext::current().cancelled, flag)
}

pub(crate) fn is_cancelled() -> bool {
    // SAFETY: the flag is borrowed by a call of `with_cancel_flag` that is still open.
    let flag = unsafe { TaskContext::current().cancelled.as_ref() };
    // Relaxed: a request that carries no data.
    flag.is_some_and(|flag| flag.load(Ordering::Relaxed))
}
