//! What the tests share.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use shiftwork_fiber::{EventLoop, WaitError};
#[cfg(target_os = "linux")]
pub(crate) use shiftwork_sync_queue::internal::harness::in_own_process;
pub(crate) use shiftwork_sync_queue::internal::harness::{OnDrop, PATIENCE, alone, guarded};

/// A timeout that is meant to run out.
pub(crate) const MOMENT: Duration = Duration::from_millis(2);

/// Runs `main` as the first fiber of a loop.
pub(crate) fn in_loop<T: Send + 'static>(main: impl FnOnce() -> T + Send + 'static) -> T {
    in_loop_with(EventLoop::new().on_stall(|_| ()), main)
}

pub(crate) fn in_loop_with<T: Send + 'static>(
    settings: EventLoop,
    main: impl FnOnce() -> T + Send + 'static,
) -> T {
    // SAFETY: no test uses a scoped thread-local.
    guarded(|| unsafe { settings.run(main) }.unwrap())
}

/// A number from a file of `/proc` whose lines read `Name: 123`.
#[cfg(target_os = "linux")]
pub(crate) fn status(path: &str, name: &str) -> usize {
    let text = std::fs::read_to_string(path).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    line.unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

/// The failed wait inside an I/O error.
pub(crate) fn wait_error(error: io::Error) -> WaitError {
    error.downcast().unwrap()
}

/// What happened, in order.
#[derive(Clone, Default)]
pub(crate) struct Events(Rc<RefCell<Vec<String>>>);

impl Events {
    pub(crate) fn note(&self, event: impl ToString) {
        self.0.borrow_mut().push(event.to_string());
    }

    pub(crate) fn note_on_drop(&self, event: &'static str) -> OnDrop<impl FnOnce() + use<>> {
        let events = self.clone();
        OnDrop::new(move || events.note(event))
    }

    pub(crate) fn take(&self) -> Vec<String> {
        self.0.take()
    }
}

/// Yields until `done`, so that the loop is never idle meanwhile.
pub(crate) fn yield_until(done: impl Fn() -> bool) {
    while !done() {
        shiftwork_fiber::yield_now().unwrap();
    }
}
