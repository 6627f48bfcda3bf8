//! A stack with a coroutine on it, which runs one fiber after another.

#![allow(unsafe_code)]

use std::ptr::NonNull;

use corosensei::CoroutineResult;
use shiftwork_sync_queue::internal::prefetch::prefetch;

use super::mapping::{GuardedStack, HEADROOM, Stack};

type Coroutine = corosensei::Coroutine<(), SwitchReason, (), GuardedStack>;
pub(crate) type Yielder = corosensei::Yielder<(), SwitchReason>;

/// Why a runner switches back to the loop.
pub(crate) enum SwitchReason {
    /// Its fiber goes to the back of the ready queue.
    Yield,
    /// Its fiber has arranged to be made ready.
    Suspend,
    /// Its fiber has ended, and it has no other.
    Idle,
}

/// The coroutine outlasts its fibers, so a fiber that starts on a warm stack sets nothing up.
/// A runner belongs to its fiber while that is suspended or ready, to the loop during a turn, and
/// to the pool while it is idle.
///
/// It lives at the top of its own stack, so it takes no allocation, and shares a page with all else
/// that a switch reads. One that is dropped is leaked, which happens only if the loop itself
/// panics: its stack must not be unwound by force, nor freed under its frames.
pub(crate) struct Runner(NonNull<Coroutine>);

impl Runner {
    /// `body` is called at the first turn. It must return if, and only if, it is resumed outside
    /// any turn.
    pub(crate) fn new(stack: Stack, body: impl FnOnce(&Yielder) + 'static) -> Self {
        const { assert!(size_of::<Coroutine>() <= HEADROOM) };
        let place = stack.headroom().cast();
        let coroutine = Coroutine::with_stack(stack.guarded(), |yielder, ()| body(yielder));
        // SAFETY: the headroom is large and aligned enough, and nothing else uses it. It stays
        // mapped for as long as the coroutine owns the stack.
        unsafe { place.write(coroutine) };
        Self(place)
    }

    #[inline(always)]
    pub(crate) fn run(&mut self) -> SwitchReason {
        // SAFETY: this is the only pointer to the coroutine.
        match unsafe { self.0.as_mut() }.resume(()) {
            CoroutineResult::Yield(reason) => reason,
            CoroutineResult::Return(()) => unreachable!("a runner does not return in a turn"),
        }
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self) {
        // SAFETY: this is the only pointer to the coroutine.
        prefetch(unsafe { self.0.as_ref() });
    }

    /// Ends an idle runner, outside any turn.
    pub(super) fn into_stack(self) -> Stack {
        // SAFETY: this is the only pointer to the coroutine, and is not used again.
        let mut coroutine = unsafe { self.0.read() };
        coroutine.resume(());
        coroutine.into_stack().into_inner()
    }
}
