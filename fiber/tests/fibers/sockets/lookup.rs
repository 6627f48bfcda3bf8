//! Looking up names, and connecting by them.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::mpsc;
use std::vec;

use shiftwork_fiber::net::{TcpListener, TcpStream, lookup_host, lookup_host_timeout};
use shiftwork_fiber::{self as fiber, Fiber, JoinError, State, WaitError, WaitingFor};

use super::{listen, refusing_address};
use crate::support::{MOMENT, PATIENCE, alone, in_loop, wait_error};

/// A host whose lookup is a closure.
struct Host<F>(F);

impl<F: Fn() -> io::Result<Vec<SocketAddr>>> ToSocketAddrs for Host<F> {
    type Iter = vec::IntoIter<SocketAddr>;

    fn to_socket_addrs(&self) -> io::Result<Self::Iter> {
        self.0().map(Vec::into_iter)
    }
}

/// A host whose lookup blocks until it is sent the addresses, or the sender is dropped.
fn slow_host() -> (impl ToSocketAddrs + Send, mpsc::Sender<Vec<SocketAddr>>) {
    let (answer, answers) = mpsc::channel();
    (Host(move || answers.recv().map_err(io::Error::other)), answer)
}

/// Checks that a lookup fails with `expected`, and that its host has been dropped unused.
fn assert_not_started(expected: WaitError) {
    let (started, starts) = mpsc::channel();
    let host = Host(move || started.send(()).map(|()| vec![]).map_err(io::Error::other));
    assert_eq!(wait_error(lookup_host_timeout(host, MOMENT).unwrap_err()), expected);
    assert_eq!(starts.try_recv(), Err(mpsc::TryRecvError::Disconnected));
}

#[test]
fn localhost_is_reached_by_name() {
    in_loop(|| {
        let listener = TcpListener::bind(lookup_host("localhost:0").unwrap()[0]).unwrap();
        let port = listener.local_addr().unwrap().port();
        let client = TcpStream::connect_host(format!("localhost:{port}")).unwrap();
        assert_eq!(listener.accept().unwrap().1, client.local_addr().unwrap());
    });
}

#[test]
fn a_lookup_holds_up_neither_the_loop_nor_other_lookups() {
    in_loop(|| {
        let (host, answer) = slow_host();
        let slow = fiber::spawn_now(|| lookup_host(host)).unwrap();
        let addresses = lookup_host(("localhost", 80)).unwrap();
        assert_eq!(slow.fiber().state(), State::Suspended(WaitingFor::Future));
        answer.send(addresses.clone()).unwrap();
        assert_eq!(slow.join().unwrap().unwrap(), addresses);
    });
}

#[test]
fn a_timeout_ends_the_wait_and_the_loop_ends_while_the_lookup_runs_on() {
    let [(first, _no_answer), (second, _nor_here)] = [(); 2].map(|()| slow_host());
    in_loop(|| {
        let looked_up = lookup_host_timeout(first, MOMENT);
        assert_eq!(wait_error(looked_up.unwrap_err()), WaitError::TimedOut);
        let connected = TcpStream::connect_host_timeout(second, MOMENT);
        assert_eq!(wait_error(connected.unwrap_err()), WaitError::TimedOut);
    });
}

#[test]
fn a_cancel_ends_the_wait_for_a_lookup() {
    in_loop(|| {
        let (host, _no_answer) = slow_host();
        let connecting = fiber::spawn_now(|| TcpStream::connect_host(host)).unwrap();
        connecting.cancel();
        assert_eq!(wait_error(connecting.join().unwrap().unwrap_err()), WaitError::Cancelled);
    });
}

#[test]
fn a_caller_that_may_not_wait_starts_no_lookup() {
    assert_not_started(WaitError::NotInFiber);
    in_loop(|| {
        Fiber::current().unwrap().cancel();
        assert_not_started(WaitError::Cancelled);
    });
}

#[test]
fn a_lookup_that_is_abandoned_while_it_is_queued_never_starts() {
    alone(|| {
        in_loop(|| {
            let _threads_are_held = [(); 64].map(|()| {
                let (host, answer) = slow_host();
                fiber::spawn_now(|| lookup_host(host)).unwrap();
                answer
            });
            assert_not_started(WaitError::TimedOut);
        });
    });
}

#[test]
fn the_addresses_are_tried_in_order_and_the_last_error_is_reported() {
    in_loop(|| {
        let ((refuses, _sockets), listeners) = (refusing_address(), [listen(), listen()]);
        let [first, second] = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
        let connect = |addresses: Vec<_>| {
            let host = Host(move || Ok(addresses.clone()));
            let stream = TcpStream::connect_host_timeout(host, PATIENCE);
            stream.and_then(|stream| stream.peer_addr()).map_err(|error| error.kind())
        };
        assert_eq!(connect(vec![refuses, first, second]), Ok(first));
        assert_eq!(connect(vec![refuses, refuses]), Err(ErrorKind::ConnectionRefused));
        assert_eq!(connect(vec![]), Err(ErrorKind::InvalidInput));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_address_that_never_answers_leaves_time_for_the_next() {
    use std::os::fd::{AsFd, AsRawFd};

    use shiftwork_fiber::Select;

    in_loop(|| {
        // Linux ignores a client that finds the backlog full.
        let listeners = [listen(), listen()];
        let [silent, answers] = listeners.each_ref().map(|it| it.local_addr().unwrap());
        // SAFETY: the call takes no pointer.
        assert_eq!(unsafe { libc::listen(listeners[0].as_fd().as_raw_fd(), 0) }, 0);
        let _fills_it = TcpStream::connect(silent).unwrap();
        Select::new().readable(&listeners[0], Result::unwrap).wait().unwrap();

        // So many that the first gets only the shortest share of the time.
        let host = Host(move || Ok([vec![silent], vec![answers; 99]].concat()));
        let stream = TcpStream::connect_host_timeout(host, PATIENCE).unwrap();
        assert_eq!(stream.peer_addr().unwrap(), answers);
    });
}

#[test]
fn an_error_or_a_panic_in_the_lookup_reaches_the_caller() {
    in_loop(|| {
        let has_no_port = lookup_host("localhost");
        assert_eq!(has_no_port.unwrap_err().kind(), ErrorKind::InvalidInput);
        let doomed = fiber::spawn(|| lookup_host(Host(|| panic!("on purpose")))).unwrap();
        match doomed.join() {
            Err(JoinError::Panicked(panic)) => assert_eq!(panic.message(), Some("on purpose")),
            other => panic!("the lookup gave {other:?}"),
        }
    });
}
