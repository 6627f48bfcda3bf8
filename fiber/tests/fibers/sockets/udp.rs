//! Datagrams on loopback.

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::rc::Rc;

use shiftwork_fiber::net::UdpSocket;
use shiftwork_fiber::{self as fiber, State, WaitError, WaitingFor};

use crate::support::{MOMENT, in_loop, wait_error};

pub(super) fn bind() -> UdpSocket {
    UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap()
}

#[test]
fn each_waiter_gets_one_datagram_in_order_and_a_cancelled_one_none() {
    in_loop(|| {
        let (socket, peer) = (Rc::new(bind()), bind());
        let [cancelled, first, second, third] = [(); 4].map(|()| {
            let socket = Rc::clone(&socket);
            fiber::spawn_now(move || socket.recv_from(&mut [0; 64])).unwrap()
        });
        assert_eq!(first.fiber().state(), State::Suspended(WaitingFor::Readable));
        for len in [2, 0, 1] {
            peer.send_to(&[0; 2][..len], socket.local_addr().unwrap()).unwrap();
        }
        cancelled.cancel();
        assert_eq!(wait_error(cancelled.join().unwrap().unwrap_err()), WaitError::Cancelled);
        let received = [first, second, third].map(|waiter| waiter.join().unwrap().unwrap());
        assert_eq!(received, [2, 0, 1].map(|len| (len, peer.local_addr().unwrap())));
    });
}

#[test]
fn a_receive_times_out_and_the_socket_then_serves_another_loop() {
    in_loop(|| {
        let socket = bind();
        socket.set_read_timeout(Some(MOMENT));
        assert_eq!(socket.recv(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
        let moved = socket.into_std();
        in_loop(|| {
            let socket = UdpSocket::from_std(moved).unwrap();
            let address = socket.local_addr().unwrap();
            fiber::spawn(move || bind().send_to(b"late", address)).unwrap();
            assert_eq!(socket.recv(&mut [0; 64]).unwrap(), 4);
        });
    });
}

#[test]
fn a_refusal_wakes_the_fiber_that_waits_for_the_reply() {
    in_loop(|| {
        // A socket that is connected to itself keeps its port, and refuses all others.
        let (socket, deaf) = (Rc::new(bind()), bind());
        deaf.connect(deaf.local_addr().unwrap()).unwrap();
        socket.connect(deaf.local_addr().unwrap()).unwrap();
        let sender = Rc::clone(&socket);
        fiber::spawn(move || sender.send(b"anyone?")).unwrap();
        assert_eq!(socket.recv(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn only_a_fiber_can_send_or_receive() {
    let socket = bind();
    let sent = socket.send_to(b"x", socket.local_addr().unwrap());
    assert_eq!(wait_error(sent.unwrap_err()), WaitError::NotInFiber);
    assert_eq!(wait_error(socket.recv(&mut [0]).unwrap_err()), WaitError::NotInFiber);
}
