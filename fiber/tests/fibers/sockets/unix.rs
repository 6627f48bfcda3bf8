//! Unix streams and listeners.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::path::PathBuf;
use std::rc::Rc;

use shiftwork_fiber::net::{UnixListener, UnixStream};
use shiftwork_fiber::{self as fiber, Fiber, State, WaitError, WaitingFor};
use tempfile::TempDir;

use crate::support::{in_loop, wait_error};

/// A listener, its path, and the directory that holds it.
pub(super) fn listen() -> (UnixListener, PathBuf, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("socket");
    (UnixListener::bind(&path).unwrap(), path, directory)
}

#[test]
fn an_accepted_stream_echoes_more_than_it_holds_until_a_half_close() {
    in_loop(|| {
        let (listener, path, _directory) = listen();
        let echo = move || listener.accept().and_then(|(peer, _)| io::copy(&mut &peer, &mut &peer));
        let server = fiber::spawn_now(echo).unwrap();
        assert_eq!(server.fiber().state(), State::Suspended(WaitingFor::Readable));
        let client = Rc::new(UnixStream::connect(path).unwrap());
        let sent = Rc::new(b"0123456789abcdefg".repeat(1 << 17));
        let (writer, bytes) = (Rc::clone(&client), Rc::clone(&sent));
        let write = move || (&*writer).write_all(&bytes).and(writer.shutdown(Shutdown::Write));
        let writer = fiber::spawn_now(write).unwrap();
        assert_eq!(writer.fiber().state(), State::Suspended(WaitingFor::Writable));
        let mut echoed = Vec::new();
        (&*client).read_to_end(&mut echoed).unwrap();
        assert!(echoed == *sent);
    });
}

#[test]
fn a_cancelled_fiber_does_not_connect() {
    in_loop(|| {
        let (listener, path, _directory) = listen();
        Fiber::current().unwrap().cancel();
        assert_eq!(wait_error(UnixStream::connect(path).unwrap_err()), WaitError::Cancelled);
        assert_eq!(listener.into_std().accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_connect_waits_for_room_in_the_backlog_until_a_timeout_or_a_cancel() {
    use std::os::fd::{AsFd, AsRawFd};

    use crate::support::MOMENT;

    in_loop(|| {
        let (listener, path, _directory) = listen();
        // SAFETY: the call takes no pointer.
        assert_eq!(unsafe { libc::listen(listener.as_fd().as_raw_fd(), 0) }, 0);
        let _fills_it = UnixStream::connect(&path).unwrap();
        let late = UnixStream::connect_timeout(&path, MOMENT);
        assert_eq!(wait_error(late.unwrap_err()), WaitError::TimedOut);

        let [cancelled, patient] = [path.clone(), path]
            .map(|path| fiber::spawn_now(move || UnixStream::connect(path)).unwrap());
        cancelled.cancel();
        assert_eq!(wait_error(cancelled.join().unwrap().unwrap_err()), WaitError::Cancelled);
        listener.accept().unwrap();
        patient.join().unwrap().unwrap().write_all(b"in").unwrap();
        assert_eq!(listener.accept().unwrap().0.read(&mut [0; 8]).unwrap(), 2);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_input_behind_a_message_that_carries_a_descriptor_is_read() {
    use std::os::fd::{AsFd, AsRawFd, RawFd};

    #[repr(C)]
    struct Rights(libc::cmsghdr, RawFd);

    /// Sends one byte, with the socket's own descriptor.
    fn send_descriptor(socket: RawFd) {
        let mut byte = 0u8;
        let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
        // SAFETY: both hold only integers and pointers.
        let (mut message, mut rights): (libc::msghdr, Rights) = unsafe { std::mem::zeroed() };
        (rights.0.cmsg_level, rights.0.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        rights.0.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<RawFd>()) as _;
        rights.1 = socket;
        (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
        message.msg_control = (&raw mut rights).cast();
        message.msg_controllen = size_of::<Rights>() as _;
        // SAFETY: each pointer is to as much as its length says.
        assert_eq!(unsafe { libc::sendmsg(socket, &raw const message, 0) }, 1);
    }

    in_loop(|| {
        let (mut ours, mut theirs) = UnixStream::pair().unwrap();
        let reader = fiber::spawn_now(move || [(); 2].map(|()| ours.read(&mut [0; 64]).unwrap()));
        send_descriptor(theirs.as_fd().as_raw_fd());
        theirs.write_all(b"behind").unwrap();
        assert_eq!(reader.unwrap().join(), Ok([1, 6]));
    });
}
