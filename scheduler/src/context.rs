//! Which executors the calling thread is working for, and which task it is running.
//!
//! Executors nest: a pool's worker takes a serial executor's turn, which runs a task that an adaptor
//! forwarded. Each pushes a [`Frame`], which lives on the stack of the call that it surrounds.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use shiftwork_sync_queue::internal::sync::{AtomicBool, Ordering, thread_local};

use crate::Reason;
use crate::cascade::Cascade;
use crate::lifecycle::Lifecycle;

/// What a thread is to an executor that it works for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// The worker of this index, and the only user of its counters for as long as the frame lasts.
    Worker(usize),
    /// It runs one of the executor's tasks, but is not one of its workers.
    Guest,
    /// It is not a worker, but does work that one waits for.
    Helper,
    /// It drops an item that was discarded for this reason, perhaps in the middle of a submit.
    Discarding(Reason),
}

/// What a frame's call is doing.
#[derive(Clone, Copy)]
enum Call {
    /// The lifecycle is null for the boundary of [`isolated`].
    Work(*const Lifecycle, Role),
    Cancel(*const Cascade),
}

struct Frame {
    call: Call,
    outer: *const Frame,
}

/// All that this module knows of a thread. Each pointer is null or points at something that a call
/// further down the same stack borrows.
#[derive(Clone, Copy, Debug)]
pub struct TaskContext {
    frame: *const Frame,
    /// The flag of the innermost task that has one.
    cancelled: *const AtomicBool,
    /// Whether that task is the caller, and not one that the caller runs inside.
    owns_flag: bool,
}

thread_local! {
    static CONTEXT: Cell<TaskContext> = const { Cell::new(TaskContext::EMPTY) };
}

impl TaskContext {
    /// The context of a thread that works for no executor.
    pub const EMPTY: Self = Self { frame: ptr::null(), cancelled: ptr::null(), owns_flag: false };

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

#[inline]
fn push_frame<R>(call: Call, f: impl FnOnce() -> R) -> R {
    let outer = TaskContext::current();
    let frame = Frame { call, outer: outer.frame };
    // A cancel is the calling task's own doing, where an executor's work is not.
    let owns_flag = outer.owns_flag && matches!(call, Call::Cancel(_));
    TaskContext { frame: &raw const frame, owns_flag, ..outer }.during(f)
}

/// Calls `f` as one who works for the executor that `lifecycle` belongs to.
#[inline]
pub(crate) fn enter<R>(lifecycle: &Lifecycle, role: Role, f: impl FnOnce() -> R) -> R {
    push_frame(Call::Work(lifecycle, role), f)
}

/// Calls `f` as one who works for no executor, though it holds up those further down the stack.
pub(crate) fn isolated<R>(f: impl FnOnce() -> R) -> R {
    push_frame(Call::Work(ptr::null(), Role::Guest), f)
}

/// Calls `f` as part of `cascade`.
pub(crate) fn enter_cascade(cascade: &Cascade, f: impl FnOnce()) {
    push_frame(Call::Cancel(cascade), f);
}

/// Calls `f` with the innermost cascade that the caller is part of, if any.
pub(crate) fn with_cascade<R>(f: impl FnOnce(Option<&Cascade>) -> R) -> R {
    let cascade = find_call(|call| match call {
        Call::Cancel(cascade) => Some(cascade),
        Call::Work(..) => None,
    });
    // SAFETY: a call of `enter_cascade` that is still open borrows it.
    f(cascade.map(|cascade| unsafe { &*cascade }))
}

/// Calls `f` as the task that `flag` cancels.
#[inline]
pub(crate) fn with_cancel_flag<R>(flag: &AtomicBool, f: impl FnOnce() -> R) -> R {
    TaskContext { cancelled: flag, owns_flag: true, ..TaskContext::current() }.during(f)
}

/// Calls `f` as a task that nothing cancels.
pub(crate) fn without_cancel_flag<R>(f: impl FnOnce() -> R) -> R {
    TaskContext { owns_flag: false, ..TaskContext::current() }.during(f)
}

/// The first answer that `look` gives, from the innermost frame outwards.
#[inline]
fn find_call<R>(mut look: impl FnMut(Call) -> Option<R>) -> Option<R> {
    let mut next = TaskContext::current().frame;
    // SAFETY: each frame belongs to a call of `push_frame` that is still open.
    while let Some(frame) = unsafe { next.as_ref() } {
        if let Some(found) = look(frame.call) {
            return Some(found);
        }
        next = frame.outer;
    }
    None
}

/// As [`find_call`], among the executors. `look` gets no lifecycle for a boundary.
#[inline]
fn find<R>(mut look: impl FnMut(Option<&Lifecycle>, Role) -> Option<R>) -> Option<R> {
    find_call(|call| match call {
        // SAFETY: the call is still open, and borrows the `Lifecycle` if there is one.
        Call::Work(lifecycle, role) => look(unsafe { lifecycle.as_ref() }, role),
        Call::Cancel(_) => None,
    })
}

/// What the caller is to the executor that `lifecycle` belongs to, if anything.
#[inline]
pub(crate) fn role_in(lifecycle: &Lifecycle) -> Option<Role> {
    find(|other, role| match other {
        Some(other) => ptr::eq(other, lifecycle).then_some(Some(role)),
        None => Some(None),
    })?
}

/// What the calling thread holds up in one executor, however far down its stack.
#[derive(Default)]
pub(crate) struct Held {
    pub(crate) workers: usize,
    /// The tasks that it runs as a guest.
    pub(crate) tasks: usize,
    pub(crate) anything: bool,
}

pub(crate) fn held_in(lifecycle: &Lifecycle) -> Held {
    let mut held = Held::default();
    find(|other, role| {
        if other.is_some_and(|other| ptr::eq(other, lifecycle)) {
            held.anything = true;
            match role {
                Role::Worker(_) | Role::Helper => held.workers += 1,
                Role::Guest => held.tasks += 1,
                Role::Discarding(_) => {}
            }
        }
        None::<()>
    });
    held
}

pub(crate) fn is_shutting_down() -> bool {
    let look = |lifecycle: Option<&Lifecycle>, _| match lifecycle {
        Some(lifecycle) => (!lifecycle.is_open()).then_some(true),
        None => Some(false),
    };
    find(look) == Some(true)
}

/// Whether the caller is the task that `flag` cancels, or runs directly inside it.
#[inline]
pub(crate) fn is_cancel_flag(flag: &AtomicBool) -> bool {
    ptr::eq(TaskContext::current().cancelled, flag)
}

/// The address of that flag, or zero.
pub(crate) fn cancel_flag_address() -> usize {
    TaskContext::current().cancelled.addr()
}

/// Whether the caller is a task that has a handle.
#[inline]
pub(crate) fn has_cancel_flag() -> bool {
    TaskContext::current().owns_flag
}

pub(crate) fn is_cancelled() -> bool {
    // SAFETY: the flag is borrowed by a call of `with_cancel_flag` that is still open.
    let flag = unsafe { TaskContext::current().cancelled.as_ref() };
    // Relaxed: a request that carries no data.
    has_cancel_flag() && flag.is_some_and(|flag| flag.load(Ordering::Relaxed))
}
