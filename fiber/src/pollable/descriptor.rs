//! A source and its registration with the loop, whatever the source's type.

use std::cell::RefCell;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::rc::Rc;
use std::{io, thread};

use crate::context::Context;
use crate::io_waiters::{Direction, IoWaiter};
use crate::reactor::Registration;

#[derive(Clone, Copy)]
pub(crate) struct Descriptor<'a> {
    fd: BorrowedFd<'a>,
    registration: &'a RefCell<Option<Registration>>,
}

impl<'a> Descriptor<'a> {
    #[inline]
    pub(super) fn new(fd: BorrowedFd<'a>, registration: &'a RefCell<Option<Registration>>) -> Self {
        Self { fd, registration }
    }

    /// Adds the calling fiber to the waiters, and first registers the source if need be. It can
    /// outlive its loop and be used in the next one.
    pub(super) fn enqueue(self, cx: &Context<'_>, direction: Direction) -> io::Result<IoWaiter> {
        let (reactor, mut slot) = (&cx.runtime.reactor, self.registration.borrow_mut());
        let registration = match &mut *slot {
            Some(registration) if registration.is_with(reactor) => registration,
            other => other.insert(Registration::new(reactor, self.fd)?),
        };
        Ok(Rc::clone(&registration.waiters).register(direction, &cx.fiber))
    }

    /// Records whether a read has taken all the input, so that the next should wait before it tries.
    #[inline]
    pub(crate) fn set_drained(self, drained: bool) {
        if let Some(registration) = &*self.registration.borrow() {
            registration.waiters.set_drained(drained);
        }
    }

    /// Returns whether a read should wait before it tries. A fiber that is unwinding cannot wait,
    /// and input may have come since the loop last polled.
    #[inline]
    pub(super) fn is_drained(self, cx: &Context<'_>) -> bool {
        self.registration.borrow().as_ref().is_some_and(|registration| {
            registration.waiters.is_drained()
                && registration.is_with(&cx.runtime.reactor)
                && !thread::panicking()
        })
    }

    pub(super) fn may_be_ready(self, direction: Direction) -> bool {
        unless_would_block(self.probe(direction)).is_some()
    }

    /// Fails with `WouldBlock` unless the source is ready now.
    #[allow(unsafe_code)]
    pub(super) fn probe(self, direction: Direction) -> io::Result<()> {
        let events = match direction {
            Direction::Read => libc::POLLIN,
            Direction::Write => libc::POLLOUT,
        };
        let mut query = libc::pollfd { fd: self.fd.as_raw_fd(), events, revents: 0 };
        loop {
            // SAFETY: the pointer is to one `pollfd`.
            let error = match unsafe { libc::poll(&raw mut query, 1, 0) } {
                0 => io::ErrorKind::WouldBlock.into(),
                1.. => return Ok(()),
                _ => io::Error::last_os_error(),
            };
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
    }
}

#[inline]
pub(super) fn unless_would_block<R>(result: io::Result<R>) -> Option<io::Result<R>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
        done => Some(done),
    }
}
