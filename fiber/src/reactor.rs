//! Where the loop sleeps, and learns which sources are ready.
//!
//! Sources are edge-triggered. A fiber tries its operation first and waits only after `WouldBlock`,
//! so an edge that finds no waiter can be forgotten. The one exception is a read from a source whose
//! input is known to be drained: it waits first, which saves a system call for each request.

use std::cell::RefCell;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::rc::Rc;
use std::time::Duration;

use mio::event::Event;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use slab::Slab;

use crate::io_waiters::{Direction, IoWaiters};

const WAKER_TOKEN: Token = Token(usize::MAX);
const EVENTS_PER_POLL: usize = 1024;

#[cfg(target_os = "linux")]
const INTERESTS: Interest = Interest::READABLE.add(Interest::WRITABLE).add(Interest::PRIORITY);
#[cfg(not(target_os = "linux"))]
const INTERESTS: Interest = Interest::READABLE.add(Interest::WRITABLE);

pub(crate) struct Reactor {
    poll: RefCell<Poll>,
    events: RefCell<Events>,
    sources: RefCell<Slab<Rc<IoWaiters>>>,
}

impl Reactor {
    /// Opens the poller for a reactor, and the waker with which another thread can end its sleep.
    pub(crate) fn open() -> io::Result<(Poll, Waker)> {
        let poll = Poll::new()?;
        let waker = Waker::new(poll.registry(), WAKER_TOKEN)?;
        Ok((poll, waker))
    }

    pub(crate) fn new(poll: Poll) -> Self {
        Self {
            poll: RefCell::new(poll),
            events: RefCell::new(Events::with_capacity(EVENTS_PER_POLL)),
            sources: RefCell::default(),
        }
    }

    /// Waits for at most `timeout`, and wakes the fibers whose sources are ready. It may return
    /// early with nothing done.
    pub(crate) fn poll(&self, timeout: Option<Duration>) {
        let mut poll = self.poll.borrow_mut();
        let mut events = self.events.borrow_mut();
        let timeout = timeout.map(|timeout| whole_millis(&poll, timeout));
        match poll.poll(&mut events, timeout) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return,
            Err(error) => panic!("the fiber loop can no longer poll: {error}"),
        }
        let sources = self.sources.borrow();
        for event in &*events {
            if let Some(waiters) = sources.get(event.token().0) {
                deliver(event, waiters);
            }
        }
    }
}

fn deliver(event: &Event, waiters: &IoWaiters) {
    let irregular = event.is_read_closed() || event.is_error() || event.is_priority();
    if irregular {
        waiters.set_irregular();
    }
    if irregular || event.is_readable() {
        waiters.set_drained(false);
        waiters.notify(Direction::Read);
    }
    if event.is_writable() || event.is_write_closed() || event.is_error() {
        waiters.notify(Direction::Write);
    }
}

/// mio rounds a timeout up to a millisecond. This rounds it down instead, and when less than a
/// millisecond is left, spends that in `ppoll` on the epoll descriptor, so that a short sleep is
/// not a millisecond late.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn whole_millis(poll: &Poll, timeout: Duration) -> Duration {
    let whole = timeout - Duration::from_nanos((timeout.subsec_nanos() % 1_000_000).into());
    if whole.is_zero() && !timeout.is_zero() {
        let mut epoll = libc::pollfd { fd: poll.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let mut rest = libc::timespec::default();
        (rest.tv_sec, rest.tv_nsec) = (0, timeout.subsec_nanos() as _);
        // SAFETY: the pointers are to one `pollfd` and one `timespec`, and the mask may be null.
        // The outcome does not matter: the caller polls next, and reads the clock after that.
        unsafe { libc::ppoll(&raw mut epoll, 1, &raw const rest, std::ptr::null()) };
    }
    whole
}

#[cfg(not(target_os = "linux"))]
fn whole_millis(_poll: &Poll, timeout: Duration) -> Duration {
    timeout
}

/// A source's registration with a reactor. It must be dropped before the descriptor is closed.
pub(crate) struct Registration {
    reactor: Rc<Reactor>,
    fd: RawFd,
    key: usize,
    pub(crate) waiters: Rc<IoWaiters>,
}

impl Registration {
    pub(crate) fn new(reactor: &Rc<Reactor>, fd: BorrowedFd<'_>) -> io::Result<Self> {
        let fd = fd.as_raw_fd();
        let mut sources = reactor.sources.borrow_mut();
        let entry = sources.vacant_entry();
        let key = entry.key();
        let poll = reactor.poll.borrow();
        poll.registry().register(&mut SourceFd(&fd), Token(key), INTERESTS)?;
        let waiters = entry.insert(Rc::default());
        Ok(Self { reactor: Rc::clone(reactor), fd, key, waiters: Rc::clone(waiters) })
    }

    pub(crate) fn is_with(&self, reactor: &Rc<Reactor>) -> bool {
        Rc::ptr_eq(&self.reactor, reactor)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.reactor.sources.borrow_mut().remove(self.key);
        let poll = self.reactor.poll.borrow();
        // Should this fail, a stray event only makes some fiber try its operation once more.
        let _ = poll.registry().deregister(&mut SourceFd(&self.fd));
    }
}
