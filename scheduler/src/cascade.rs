//! Cascading cancels on a bounded stack.
//!
//! A cancel drops a task, which may own a handle that cancels on drop, and so on down a chain of any
//! length. The first few cancels nest. Each one below those waits until the destructor that asked
//! for it has returned, and all are done before the outermost drop returns.

use std::cell::RefCell;
use std::collections::VecDeque;

use crate::context;
use crate::panic::ignore_panic;

/// How many cancels nest. In a debug build each takes a few kilobytes, perhaps of a fiber's stack.
const MAX_DEPTH: usize = 16;

/// A cancel that is under way because a handle was dropped.
pub(crate) struct Cascade {
    depth: usize,
    /// Used only at `MAX_DEPTH`.
    deferred: RefCell<VecDeque<Box<dyn FnOnce()>>>,
}

/// Calls `cancel` for a handle that is being dropped, now or as the module describes.
pub(crate) fn cancel<T: Clone + 'static>(target: &T, cancel: fn(&T) -> bool) {
    context::with_cascade(|outer| match outer {
        Some(outer) if outer.depth == MAX_DEPTH => {
            let target = target.clone();
            outer.deferred.borrow_mut().push_back(Box::new(move || _ = cancel(&target)));
        }
        _ => {
            let depth = outer.map_or(1, |outer| outer.depth + 1);
            let cascade = Cascade { depth, deferred: RefCell::default() };
            let next = || cascade.deferred.borrow_mut().pop_front();
            context::enter_cascade(&cascade, || {
                cancel(target);
                // The last reference to a target may drop an executor.
                std::iter::from_fn(next).for_each(ignore_panic);
            });
        }
    });
}
