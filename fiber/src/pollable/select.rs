//! The arms that wait on a source.

use std::io;

use super::descriptor::{Descriptor, unless_would_block};
use crate::context::Context;
use crate::io_waiters::{Direction, IoWaiter};
use crate::select::{Arm, Select};
use crate::state::WaitingFor;

/// What [`Select::readable`] and [`Select::writable`] can wait on: any socket of this module, or a
/// [`Pollable`](crate::Pollable). The trait is sealed.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
/// # unsafe { fiber::run(|| -> io::Result<()> {
/// fn has_input(source: &impl Source) -> bool {
///     fiber::Select::new().readable(source, drop).try_wait().is_ok()
/// }
/// let (reader, mut writer) = io::pipe()?;
/// writer.write_all(b"input")?;
/// assert!(has_input(&fiber::Pollable::new(reader)));
/// assert!(!has_input(&UdpSocket::bind(([127, 0, 0, 1], 0))?));
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[allow(private_bounds)]
pub trait Source: AsDescriptor {}

pub(crate) trait AsDescriptor {
    fn descriptor(&self) -> Descriptor<'_>;
}

impl<'a, R> Select<'a, R> {
    /// Adds an arm that is ready when a read from `source` would not block, which includes the end
    /// of the input and an error. It reads nothing, and the socket's own timeout does not apply. It
    /// does not see input that a `BufReader` holds already.
    ///
    /// The handler gets an error only if the system cannot poll the source.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let ((quiet, _peer), (busy, mut peer)) = (UnixStream::pair()?, UnixStream::pair()?);
    /// fiber::spawn(move || peer.write_all(b"news"))?;
    /// let first = fiber::Select::new()
    ///     .readable(&quiet, |ready| ready.map(|()| &quiet))
    ///     .readable(&busy, |ready| ready.map(|()| &busy))
    ///     .wait()??;
    /// assert_eq!(io::read_to_string(first)?, "news");
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn readable(
        self,
        source: &'a (impl Source + ?Sized),
        handler: impl FnOnce(io::Result<()>) -> R + 'a,
    ) -> Self {
        let descriptor = source.descriptor();
        // The loop may not have heard of this input yet, and the next read must not wait for that.
        let probe =
            move || descriptor.probe(Direction::Read).map(|()| descriptor.set_drained(false));
        self.arm(IoArm::new(descriptor, Direction::Read, probe), handler)
    }

    /// Like [`readable`](Self::readable), but ready when a write would not block. That write may
    /// take only some of its bytes, so `write_all` can still wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let (stream, _peer) = UnixStream::pair()?;
    /// let written = fiber::Select::new()
    ///     .readable(&stream, |_| Ok(0))
    ///     .writable(&stream, |ready| ready.and_then(|()| (&stream).write(b"ping")))
    ///     .wait()??;
    /// assert_eq!(written, 4);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn writable(
        self,
        source: &'a (impl Source + ?Sized),
        handler: impl FnOnce(io::Result<()>) -> R + 'a,
    ) -> Self {
        let descriptor = source.descriptor();
        let probe = move || descriptor.probe(Direction::Write);
        self.arm(IoArm::new(descriptor, Direction::Write, probe), handler)
    }
}

/// Calls a non-blocking operation until it returns something other than `WouldBlock`.
pub(crate) struct IoArm<'a, F> {
    descriptor: Descriptor<'a>,
    direction: Direction,
    operation: F,
    /// Kept from the first failed attempt, so that a spurious wake does not cost its position. If
    /// the arm loses, dropping this passes its notification on.
    waiter: Option<IoWaiter>,
}

impl<'a, F> IoArm<'a, F> {
    pub(crate) fn new(descriptor: Descriptor<'a>, direction: Direction, operation: F) -> Self {
        Self { descriptor, direction, operation, waiter: None }
    }
}

impl<T, F: FnMut() -> io::Result<T>> Arm for IoArm<'_, F> {
    type Output = io::Result<T>;

    fn waiting_for(&self) -> WaitingFor {
        self.direction.waiting_for()
    }

    fn attempt(&mut self, cx: &Context<'_>) -> Option<io::Result<T>> {
        if let Some(done) = unless_would_block((self.operation)()) {
            return Some(done);
        }
        match &self.waiter {
            Some(waiter) => waiter.would_block(|| self.descriptor.may_be_ready(self.direction)),
            None => match self.descriptor.enqueue(cx, self.direction) {
                Ok(waiter) => self.waiter = Some(waiter),
                Err(error) => return Some(Err(error)),
            },
        }
        None
    }
}
