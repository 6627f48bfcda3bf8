//! Connecting, reading and writing, for TCP and Unix streams alike.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use super::socket::Socket;
use crate::pollable::AsDescriptor;

/// A non-blocking stream socket.
pub(super) trait RawStream: AsFd {
    /// Whether a read that leaves room in its buffer has taken all the input there was.
    const SHORT_READ_DRAINS: bool;

    fn take_error(&self) -> io::Result<Option<io::Error>>;
}

impl RawStream for mio::net::TcpStream {
    /// A read also stops at urgent data, of which the reactor hears only on Linux.
    const SHORT_READ_DRAINS: bool = cfg!(target_os = "linux");

    fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.take_error()
    }
}

impl RawStream for mio::net::UnixStream {
    /// A read also stops at a message that carries descriptors or credentials.
    const SHORT_READ_DRAINS: bool = false;

    fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.take_error()
    }
}

impl<S: RawStream> Socket<S> {
    /// Waits for a stream that has begun to connect.
    pub(super) fn connected(stream: S, timeout: Option<Duration>) -> io::Result<Self> {
        let socket = Self::new(stream);
        socket.source.wait_writable(timeout)?;
        socket.get_ref().take_error()?.map_or(Ok(socket), Err)
    }

    /// Reads into buffers of `capacity` bytes in all.
    #[inline(always)]
    pub(super) fn read_bytes(
        &self,
        capacity: usize,
        read: impl FnMut(&S) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let len = self.read_with(read)?;
        if S::SHORT_READ_DRAINS && (1..capacity).contains(&len) {
            self.source.descriptor().set_drained(true);
        }
        Ok(len)
    }
}

/// Implements `Read` and `Write` for a tuple struct around a [`Socket`], and for references to it.
macro_rules! impl_stream {
    ($Stream:ty) => {
        impl_stream!(@io $Stream);
        impl_stream!(@io &$Stream);
    };
    (@io $Stream:ty) => {
        impl io::Read for $Stream {
            #[inline]
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                self.socket.read_bytes(buffer.len(), |mut socket| socket.read(buffer))
            }

            fn read_vectored(&mut self, buffers: &mut [io::IoSliceMut<'_>]) -> io::Result<usize> {
                // The system fills only so many buffers, so a read is surely short only in the first.
                let capacity = buffers.first().map_or(0, |first| first.len());
                self.socket.read_bytes(capacity, |mut socket| socket.read_vectored(buffers))
            }
        }

        impl io::Write for $Stream {
            #[inline]
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.socket.write_with(|mut socket| socket.write(bytes))
            }

            fn write_vectored(&mut self, slices: &[io::IoSlice<'_>]) -> io::Result<usize> {
                self.socket.write_with(|mut socket| socket.write_vectored(slices))
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
    };
}

pub(super) use impl_stream;
