//! How an executor hears of discards in a queue that a wrapper hides from it.
//!
//! Without a backend the executor cannot attach to the queue. But a queue discards only inside a
//! call, so the executor leaves word on the calling thread.

use std::cell::Cell;
use std::sync::Arc;

use super::sync::thread_local;
use crate::error::Reason;

/// Is told why an item was discarded, and calls what disposes of that item.
pub type Observer = Arc<dyn Fn(Reason, &mut dyn FnMut()) + Send + Sync>;

thread_local! {
    static OBSERVER: Cell<Option<Observer>> = const { Cell::new(None) };
}

/// Sets the thread's observer, which is gone once the thread's locals are being destroyed.
fn replace(observer: Option<Observer>) -> Option<Observer> {
    OBSERVER.try_with(|slot| slot.replace(observer)).ok().flatten()
}

struct Restore(Option<Observer>);

impl Drop for Restore {
    fn drop(&mut self) {
        replace(self.0.take());
    }
}

/// Calls `f`, and tells `observer` of each discard in it by a queue that has no executor attached.
pub fn observe_discards<R>(observer: &Observer, f: impl FnOnce() -> R) -> R {
    let _restore = Restore(replace(Some(Arc::clone(observer))));
    f()
}

/// Calls `dispose` with no observer, since what a destructor discards is some other queue's. If the
/// discard `is_unreported`, the observer is told.
pub(crate) fn report(reason: Reason, is_unreported: bool, dispose: &mut dyn FnMut()) {
    let restore = Restore(replace(None));
    match restore.0.as_ref().filter(|_| is_unreported) {
        Some(observer) => observer(reason, dispose),
        None => dispose(),
    }
}
