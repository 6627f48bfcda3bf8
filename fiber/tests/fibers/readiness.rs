//! Which of the fibers that wait on one source are woken, and when they stop waiting.

use std::cell::Cell;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::rc::Rc;
use std::time::Duration;

use shiftwork_fiber::{self as fiber, Child, Pollable, State};

use crate::support::in_loop;

type Shared = Rc<Pollable<UnixStream>>;

/// A non-blocking socket for fibers to share, and its peer.
fn pair() -> (Shared, UnixStream) {
    let (ours, theirs) = UnixStream::pair().unwrap();
    ours.set_nonblocking(true).unwrap();
    (Rc::new(Pollable::new(ours)), theirs)
}

fn read_byte(mut socket: &UnixStream) -> io::Result<u8> {
    let mut byte = [0];
    socket.read_exact(&mut byte).map(|()| byte[0])
}

fn start_reading(
    source: &Shared,
    read: impl FnMut(&UnixStream) -> io::Result<u8> + 'static,
) -> Child<io::Result<u8>> {
    let source = Rc::clone(source);
    fiber::spawn_now(move || source.read_with(None, read)).unwrap()
}

#[test]
fn a_connection_wakes_the_oldest_acceptor_and_at_most_one_more() {
    in_loop(|| {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let (listener, attempts) = (Rc::new(Pollable::new(listener)), Rc::new(Cell::new(0)));
        let start_accepting = |_| {
            let (listener, attempts) = (Rc::clone(&listener), Rc::clone(&attempts));
            let accept = move |listener: &TcpListener| {
                attempts.update(|count| count + 1);
                listener.accept()
            };
            fiber::spawn_now(move || listener.read_with(None, accept)).unwrap()
        };
        let acceptors: Vec<_> = (0..1000).map(start_accepting).collect();
        // Lets every acceptor reach its wait.
        fiber::yield_now().unwrap();
        attempts.set(0);
        for acceptor in acceptors.into_iter().take(20) {
            let client = TcpStream::connect(address).unwrap();
            assert_eq!(acceptor.join().unwrap().unwrap().1, client.local_addr().unwrap());
            fiber::yield_now().unwrap();
        }
        assert!(attempts.get() <= 2 * 20, "{} attempts for 20 connections", attempts.get());
    });
}

#[test]
fn room_for_one_write_wakes_the_oldest_writer_and_at_most_one_more() {
    in_loop(|| {
        let (ours, theirs) = UnixDatagram::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        theirs.set_nonblocking(true).unwrap();
        let fill = |socket: &UnixDatagram| while socket.send(b"x").is_ok() {};
        fill(&ours);
        let (ours, attempts) = (Rc::new(Pollable::new(ours)), Rc::new(Cell::new(0)));
        let start_writing = |_| {
            let (ours, attempts) = (Rc::clone(&ours), Rc::clone(&attempts));
            let write = move |socket: &UnixDatagram| {
                attempts.update(|count| count + 1);
                socket.send(b"x").map(|_| fill(socket))
            };
            fiber::spawn_now(move || ours.write_with(None, write)).unwrap()
        };
        let mut writers: Vec<_> = (0..100).map(start_writing).collect();
        attempts.set(0);
        while theirs.recv(&mut [0]).is_ok() {}
        writers.remove(0).join().unwrap().unwrap();
        fiber::yield_now().unwrap();
        assert!(attempts.get() <= 2, "{} attempts", attempts.get());
    });
}

#[test]
fn one_event_reaches_as_many_waiters_as_it_can_serve_in_order() {
    in_loop(|| {
        let (source, mut peer) = pair();
        let mut readers = (0..9).map(|_| start_reading(&source, read_byte)).collect::<Vec<_>>();
        for bytes in [[0, 1, 2], [3, 4, 5]] {
            peer.write_all(&bytes).unwrap();
            assert!(readers.drain(..3).map(|reader| reader.join().unwrap().unwrap()).eq(bytes));
            fiber::yield_now().unwrap();
        }
        drop(peer);
        for reader in readers {
            assert_eq!(reader.join().unwrap().unwrap_err().kind(), ErrorKind::UnexpectedEof);
        }
    });
}

#[test]
fn input_that_a_waiter_leaves_unread_goes_to_the_next() {
    let reactions: [fn() -> io::Result<u8>; 4] = [
        || Ok(0),
        || Err(ErrorKind::Other.into()),
        || Err(ErrorKind::WouldBlock.into()),
        || panic!("on purpose"),
    ];
    for react in reactions {
        in_loop(move || {
            let (source, mut peer) = pair();
            let mut waited = false;
            start_reading(&source, move |socket| {
                if std::mem::replace(&mut waited, true) { react() } else { read_byte(socket) }
            });
            let next = start_reading(&source, read_byte);
            peer.write_all(&[7]).unwrap();
            assert_eq!(next.join().unwrap().unwrap(), 7);
        });
    }
}

#[test]
fn input_passes_over_any_number_of_cancelled_waiters() {
    in_loop(|| {
        let (source, mut peer) = pair();
        let cancelled = [(); 3].map(|()| start_reading(&source, read_byte));
        let last = start_reading(&source, read_byte);
        peer.write_all(&[7]).unwrap();
        while cancelled[0].fiber().state() != State::Ready {
            fiber::yield_now().unwrap();
        }
        cancelled.iter().rev().for_each(|reader| _ = reader.cancel());
        assert_eq!(last.join().unwrap().unwrap(), 7);
    });
}

#[test]
fn a_wait_times_out_although_events_that_it_cannot_use_keep_coming() {
    in_loop(|| {
        let (source, mut peer) = pair();
        let mut attempts = 0;
        let result = source.read_with(Some(Duration::ZERO), |socket| {
            attempts += 1;
            assert!(attempts <= 2, "the wait outlasts its timeout");
            let _ = read_byte(socket);
            peer.write_all(&[0])?;
            Err::<(), _>(ErrorKind::WouldBlock.into())
        });
        assert_eq!(result.unwrap_err().kind(), ErrorKind::TimedOut);
    });
}
