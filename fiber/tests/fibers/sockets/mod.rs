//! Sockets on loopback, and other pollable sources.

mod lookup;
mod select;
mod short_reads;
mod udp;
mod unix;

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::os::unix::net::UnixDatagram;
use std::rc::Rc;
use std::thread;

use shiftwork_fiber::net::{TcpListener, TcpStream};
use shiftwork_fiber::{self as fiber, Pollable, State, WaitError, WaitingFor};
use socket2::{Domain, Socket, Type};

use crate::support::{Events, MOMENT, guarded, in_loop, wait_error};

fn listen() -> TcpListener {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap()
}

fn connected_pair() -> (TcpStream, TcpStream) {
    let listener = listen();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (server, peer) = listener.accept().unwrap();
    assert_eq!(peer, client.local_addr().unwrap());
    (client, server)
}

/// An address that refuses connections while the sockets live: that of a connected socket. It is
/// bound first, since a port that `connect` chose may be given to a client, which then reaches itself.
fn refusing_address() -> (SocketAddr, (Socket, TcpListener)) {
    let (socket, listener) = (Socket::new(Domain::IPV4, Type::STREAM, None).unwrap(), listen());
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
    socket.connect(&listener.local_addr().unwrap().into()).unwrap();
    (socket.local_addr().unwrap().as_socket().unwrap(), (socket, listener))
}

#[test]
fn one_fiber_reads_a_stream_while_another_writes_more_than_it_holds() {
    in_loop(|| {
        let (client, server) = connected_pair();
        let (client, sent) = (Rc::new(client), Rc::new(b"0123456789abcdefg".repeat(1 << 20)));
        fiber::spawn(move || io::copy(&mut &server, &mut &server)).unwrap();
        let (writer, bytes) = (Rc::clone(&client), Rc::clone(&sent));
        let write = move || (&*writer).write_all(&bytes).and(writer.shutdown(Shutdown::Write));
        fiber::spawn(write).unwrap();
        let mut echoed = Vec::new();
        (&*client).read_to_end(&mut echoed).unwrap();
        assert!(echoed == *sent);
    });
}

#[test]
fn accepts_reads_and_writes_time_out_and_leave_the_socket_usable() {
    in_loop(|| {
        assert_eq!(listen().accept_timeout(MOMENT).unwrap_err().kind(), ErrorKind::TimedOut);
        let (mut client, mut server) = connected_pair();
        client.set_read_timeout(Some(MOMENT));
        client.set_write_timeout(Some(MOMENT));
        assert_eq!(client.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
        let full = io::copy(&mut io::repeat(0), &mut client).unwrap_err();
        assert_eq!(full.kind(), ErrorKind::TimedOut);
        client.set_read_timeout(None);
        server.write_all(b"x").unwrap();
        assert_eq!(client.read(&mut [0]).unwrap(), 1);
    });
}

#[test]
fn a_refused_connection_is_an_error() {
    in_loop(|| {
        let (refuses, _sockets) = refusing_address();
        let refused = TcpStream::connect(refuses).unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn input_meant_for_a_cancelled_reader_goes_to_the_next() {
    for woken_first in [false, true] {
        in_loop(move || {
            let events = Events::default();
            let (mut client, server) = connected_pair();
            let server = Rc::new(server);
            let [first, second] = ["first", "second"].map(|name| {
                let (server, guard) = (Rc::clone(&server), events.note_on_drop(name));
                let read = move || {
                    let (_guard, mut byte) = (guard, [0]);
                    (&*server).read_exact(&mut byte).map(|()| byte)
                };
                fiber::spawn_now(read).unwrap()
            });
            assert_eq!(first.fiber().state(), State::Suspended(WaitingFor::Readable));
            client.write_all(b"x").unwrap();
            while woken_first && first.fiber().state() != State::Ready {
                fiber::yield_now().unwrap();
            }
            first.cancel();
            assert_eq!(wait_error(first.join().unwrap().unwrap_err()), WaitError::Cancelled);
            assert_eq!(&second.join().unwrap().unwrap(), b"x");
            assert_eq!(events.take(), ["first", "second"]);
        });
    }
}

#[test]
fn a_fiber_that_only_yields_does_not_starve_a_socket() {
    in_loop(|| {
        let (mut client, mut server) = connected_pair();
        let reader = fiber::spawn_now(move || server.read(&mut [0])).unwrap();
        client.write_all(b"x").unwrap();
        while !reader.is_finished() {
            fiber::yield_now().unwrap();
        }
        assert_eq!(reader.join().unwrap().unwrap(), 1);
    });
}

#[test]
fn a_source_that_is_always_ready_does_not_starve_other_fibers() {
    in_loop(|| {
        let source = Pollable::new(UnixDatagram::unbound().unwrap());
        let other = fiber::spawn(|| ()).unwrap();
        (0..1000).try_for_each(|_| source.read_with(None, |_| Ok(()))).unwrap();
        assert!(other.is_finished());
    });
}

#[test]
fn another_thread_wakes_a_fiber_through_a_blocking_pipe() {
    in_loop(|| {
        let (reader, mut writer) = io::pipe().unwrap();
        let reader = Pollable::new(reader);
        assert_eq!(reader.wait_readable(Some(MOMENT)).unwrap_err().kind(), ErrorKind::TimedOut);
        fiber::spawn(|| thread::spawn(move || writer.write_all(b"done"))).unwrap();
        reader.wait_readable(None).unwrap();
        assert_eq!(io::read_to_string(reader.into_inner()).unwrap(), "done");
    });
}

#[test]
fn a_listener_outlives_its_loop_and_serves_the_next() {
    guarded(|| {
        let listener = Rc::new(listen());
        assert_eq!(wait_error(listener.accept().unwrap_err()), WaitError::NotInFiber);
        for _ in 0..2 {
            let listener = Rc::clone(&listener);
            let main = move || {
                let address = listener.local_addr()?;
                fiber::spawn(move || TcpStream::connect(address))?;
                listener.accept().map(drop)
            };
            // SAFETY: no test uses a scoped thread-local.
            unsafe { fiber::run(main) }.unwrap().unwrap();
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_listener_has_the_longest_backlog_that_the_system_allows() {
    use std::os::fd::{AsFd, AsRawFd};

    let listener = listen();
    // SAFETY: the struct holds only integers.
    let mut info: libc::tcp_info = unsafe { std::mem::zeroed() };
    let (fd, mut len) = (listener.as_fd().as_raw_fd(), size_of_val(&info) as libc::socklen_t);
    // SAFETY: the pointers are to `len` bytes and to `len`.
    let status = unsafe {
        libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len)
    };
    assert_eq!(status, 0);
    let limit = std::fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap();
    // For a listener, Linux reports the backlog in this field.
    assert_eq!(info.tcpi_sacked, limit.trim().parse::<u32>().unwrap());
}

#[test]
fn a_connection_moves_to_another_loop_and_back_with_its_unread_input() {
    /// Waits on the stream, so that it is registered with the calling loop.
    fn expect_silence(stream: &mut TcpStream) {
        stream.set_read_timeout(Some(MOMENT));
        assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
        stream.set_read_timeout(None);
    }
    in_loop(|| {
        let (mut client, mut server) = connected_pair();
        expect_silence(&mut server);
        client.write_all(b"x").unwrap();
        let moved = server.into_std();
        let returned = in_loop(|| {
            let mut server = TcpStream::from_std(moved).unwrap();
            assert_eq!(server.read(&mut [0; 8]).unwrap(), 1);
            expect_silence(&mut server);
            server.into_std()
        });
        fiber::spawn(move || client.write_all(b"back")).unwrap();
        assert_eq!(io::read_to_string(TcpStream::from_std(returned).unwrap()).unwrap(), "back");
    });
}

#[test]
fn a_listener_moves_to_another_loop_with_its_backlog() {
    in_loop(|| {
        let listener = listen();
        assert_eq!(listener.accept_timeout(MOMENT).unwrap_err().kind(), ErrorKind::TimedOut);
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let moved = listener.into_std();
        let peer = in_loop(|| TcpListener::from_std(moved).unwrap().accept().unwrap().1);
        assert_eq!(peer, client.local_addr().unwrap());
    });
}

#[test]
fn a_half_close_ends_the_input_of_the_peer_which_can_still_reply() {
    in_loop(|| {
        let (mut client, mut server) = connected_pair();
        let reply = move || io::read_to_string(&server).and_then(|all| write!(server, "{all}!"));
        fiber::spawn_now(reply).unwrap();
        client.write_all(b"question").unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        assert_eq!(io::read_to_string(client).unwrap(), "question!");
    });
}

#[test]
fn a_cancelled_fiber_can_say_goodbye_inside_a_shield() {
    in_loop(|| {
        let (mut client, mut server) = connected_pair();
        let serve = move || {
            assert_eq!(wait_error(server.read(&mut [0]).unwrap_err()), WaitError::Cancelled);
            fiber::shield(|| server.write_all(b"bye").and_then(|()| server.read(&mut [0])))
        };
        let serving = fiber::spawn_now(serve).unwrap();
        serving.cancel();
        assert_eq!(client.read(&mut [0; 8]).unwrap(), 3);
        client.write_all(b"x").unwrap();
        assert_eq!(serving.join().unwrap().unwrap(), 1);
    });
}
