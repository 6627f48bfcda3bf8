//! A read that leaves room in its buffer hides nothing from the next one.

use std::io::{self, IoSliceMut, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use shiftwork_fiber::net::TcpStream;
use shiftwork_fiber::{self as fiber, Select};

use super::connected_pair;
use crate::support::{OnDrop, in_loop};

/// Waits for what `send` sends, which arrives with one event, and reads the first three bytes.
/// Returns the reading end, and what `send` returned.
fn after_a_short_read<T>(send: impl FnOnce(TcpStream) -> T) -> (TcpStream, T) {
    let (client, mut server) = connected_pair();
    let reader = fiber::spawn_now(move || (server.read(&mut [0; 64]).unwrap(), server)).unwrap();
    let sent = send(client);
    let (len, server) = reader.join().unwrap();
    assert_eq!(len, 3);
    (server, sent)
}

fn send_three(mut client: TcpStream) -> TcpStream {
    client.set_nodelay(true).unwrap();
    client.write_all(b"abc").unwrap();
    client
}

/// Blocks the thread until `stream` has input, so that the loop does not hear of it.
fn block_until_readable(stream: &TcpStream) {
    let mut query =
        libc::pollfd { fd: stream.as_fd().as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`.
    assert_eq!(unsafe { libc::poll(&raw mut query, 1, -1) }, 1);
}

#[test]
fn the_end_of_the_input_is_read_although_it_came_with_the_last_bytes() {
    in_loop(|| {
        let (mut server, _client) = after_a_short_read(|client| {
            let client = send_three(client);
            client.shutdown(Shutdown::Write).unwrap();
            client
        });
        assert_eq!(server.read(&mut [0; 64]).unwrap(), 0);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_reset_is_read_although_it_came_with_the_last_bytes() {
    in_loop(|| {
        let (client, mut server) = connected_pair();
        server.write_all(b"closing with this unread resets").unwrap();
        let reader = fiber::spawn_now(move || server.read_to_end(&mut Vec::new())).unwrap();
        block_until_readable(&client);
        drop(send_three(client));
        assert_eq!(reader.join().unwrap().unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_input_behind_urgent_data_is_read() {
    in_loop(|| {
        let (mut server, _client) = after_a_short_read(|client| {
            let mut client = send_three(client);
            let fd = client.as_fd().as_raw_fd();
            // SAFETY: the pointer is to one byte.
            assert_eq!(unsafe { libc::send(fd, b"!".as_ptr().cast(), 1, libc::MSG_OOB) }, 1);
            client.write_all(b"behind").unwrap();
            client
        });
        assert_eq!(server.read(&mut [0; 64]).unwrap(), 6);
    });
}

#[test]
fn a_read_that_fills_its_buffers_leaves_the_rest_readable() {
    in_loop(|| {
        let (mut server, mut client) = after_a_short_read(send_three);
        client.write_all(&[0; 3000]).unwrap();
        assert_eq!(server.read(&mut [0; 8]).unwrap(), 8);
        // More buffers than the system takes in one call.
        let mut bytes = [0; 4096];
        let mut buffers: Vec<_> = bytes.chunks_mut(1).map(IoSliceMut::new).collect();
        let len = server.read_vectored(&mut buffers).unwrap();
        server.read_exact(&mut bytes[8 + len..3000]).unwrap();
    });
}

#[test]
fn input_that_the_loop_has_not_heard_of_is_read_with_no_time_to_wait() {
    in_loop(|| {
        let (mut server, client) = after_a_short_read(send_three);
        let _client = send_three(client);
        block_until_readable(&server);
        server.set_read_timeout(Some(Duration::ZERO));
        assert_eq!(server.read(&mut [0; 64]).unwrap(), 3);
    });
}

#[test]
fn input_that_the_loop_has_not_heard_of_is_read_during_a_panic() {
    in_loop(|| {
        let (mut server, client) = after_a_short_read(send_three);
        let _client = send_three(client);
        block_until_readable(&server);
        let (report, reports) = fiber::channel(1);
        let doomed = fiber::spawn_now(move || {
            let _last_read = OnDrop::new(|| drop(report.try_send(server.read(&mut [0; 64]))));
            panic!("on purpose");
        });
        assert!(doomed.unwrap().join().is_err());
        assert_eq!(reports.recv().unwrap().unwrap(), 3);
    });
}

#[test]
fn a_read_does_not_wait_once_a_select_has_found_input() {
    in_loop(|| {
        let (mut server, client) = after_a_short_read(send_three);
        let _client = send_three(client);
        block_until_readable(&server);
        Select::new().readable(&server, io::Result::unwrap).wait().unwrap();
        let other = fiber::spawn(|| ()).unwrap();
        assert_eq!(server.read(&mut [0; 64]).unwrap(), 3);
        assert!(!other.is_finished());
    });
}
