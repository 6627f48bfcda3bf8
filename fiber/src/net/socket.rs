//! What sockets of all kinds share.

use std::cell::Cell;
use std::os::fd::AsFd;
use std::time::Duration;
use std::{fmt, io};

use crate::pollable::Pollable;

/// A socket that carries data, with a timeout for each direction.
pub(super) struct Socket<S: AsFd> {
    pub(super) source: Pollable<S>,
    pub(super) read_timeout: Cell<Option<Duration>>,
    pub(super) write_timeout: Cell<Option<Duration>>,
}

impl<S: AsFd> Socket<S> {
    /// `socket` must be in non-blocking mode.
    pub(super) fn new(socket: S) -> Self {
        Self {
            source: Pollable::new(socket),
            read_timeout: Cell::new(None),
            write_timeout: Cell::new(None),
        }
    }

    pub(super) fn get_ref(&self) -> &S {
        self.source.get_ref()
    }

    pub(super) fn into_inner(self) -> S {
        self.source.into_inner()
    }

    #[inline(always)]
    pub(super) fn read_with<R>(&self, read: impl FnMut(&S) -> io::Result<R>) -> io::Result<R> {
        self.source.read_with(self.read_timeout.get(), read)
    }

    #[inline(always)]
    pub(super) fn write_with<R>(&self, write: impl FnMut(&S) -> io::Result<R>) -> io::Result<R> {
        self.source.write_with(self.write_timeout.get(), write)
    }
}

impl<S: AsFd + fmt::Debug> fmt::Debug for Socket<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get_ref().fmt(f)
    }
}

/// Implements `AsFd` and `Source` for a socket, given the fields that lead to its `Pollable`.
macro_rules! impl_source {
    ($Socket:ty, $($field:tt).+) => {
        impl std::os::fd::AsFd for $Socket {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.$($field).+.as_fd()
            }
        }

        impl $crate::pollable::Source for $Socket {}

        impl $crate::pollable::AsDescriptor for $Socket {
            fn descriptor(&self) -> $crate::pollable::Descriptor<'_> {
                self.$($field).+.descriptor()
            }
        }
    };
}

pub(super) use impl_source;
