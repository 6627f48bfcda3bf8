//! The arms of a select that wait on sockets and other sources.

use std::io::{self, ErrorKind, Read, Write};
use std::rc::Rc;

use shiftwork_fiber::net::{Source, TcpStream, UnixStream};
use shiftwork_fiber::{self as fiber, Child, Pollable, Select, State, WaitError, WaitingFor};

use super::{connected_pair, listen, udp, unix};
use crate::support::{MOMENT, in_loop};

fn start_reading(stream: &Rc<UnixStream>) -> Child<usize> {
    let stream = Rc::clone(stream);
    fiber::spawn_now(move || (&*stream).read(&mut [0]).unwrap()).unwrap()
}

#[test]
fn a_select_wakes_for_whichever_kind_of_source_gets_input() {
    for chosen in 0..6 {
        in_loop(move || {
            let ((mut tcp_peer, tcp), tcp_listener) = (connected_pair(), listen());
            let ((mut unix_peer, unix), udp) = (UnixStream::pair().unwrap(), udp::bind());
            let (unix_listener, path, _directory) = unix::listen();
            let (pipe, mut pipe_peer) = io::pipe().unwrap();
            let [udp_address, tcp_address] =
                [udp.local_addr(), tcp_listener.local_addr()].map(Result::unwrap);
            let selecting = fiber::spawn_now(move || {
                let pipe = Pollable::new(pipe);
                let sources: [&dyn Source; 6] =
                    [&tcp, &unix, &udp, &pipe, &tcp_listener, &unix_listener];
                let mut select = Select::new();
                for (index, source) in sources.into_iter().enumerate() {
                    select = select.readable(source, move |ready| ready.map(|()| index));
                }
                select.wait()?
            });
            let selecting = selecting.unwrap();
            assert_eq!(selecting.fiber().state(), State::Suspended(WaitingFor::Select));
            match chosen {
                0 => tcp_peer.write_all(b"x"),
                1 => unix_peer.write_all(b"x"),
                2 => udp::bind().send_to(b"x", udp_address).map(drop),
                3 => pipe_peer.write_all(b"x"),
                4 => std::net::TcpStream::connect(tcp_address).map(drop),
                _ => UnixStream::connect(path).map(drop),
            }
            .unwrap();
            assert_eq!(selecting.join().unwrap().unwrap(), chosen);
        });
    }
}

#[test]
fn a_full_socket_is_writable_once_its_peer_has_read() {
    in_loop(|| {
        let (mut stream, peer) = UnixStream::pair().unwrap();
        stream.set_write_timeout(Some(MOMENT));
        assert_eq!(
            io::copy(&mut io::repeat(0), &mut stream).unwrap_err().kind(),
            ErrorKind::TimedOut
        );
        let writable = || Select::new().writable(&stream, Result::unwrap);
        assert_eq!(writable().wait_timeout(MOMENT), Err(WaitError::TimedOut));
        fiber::spawn(move || io::copy(&mut &peer, &mut io::sink())).unwrap();
        assert_eq!(writable().wait(), Ok(()));
    });
}

#[test]
fn one_select_accepts_one_connection_and_leaves_the_other() {
    in_loop(|| {
        let (tcp, (unix, path, _directory)) = (listen(), unix::listen());
        let address = tcp.local_addr().unwrap();
        fiber::spawn(move || (std::net::TcpStream::connect(address), UnixStream::connect(path)))
            .unwrap();
        let select = || {
            Select::new()
                .accept(&tcp, |accepted| accepted.map(|_| "tcp").unwrap())
                .accept(&unix, |accepted| accepted.map(|_| "unix").unwrap())
        };
        let mut accepted = [(); 2].map(|()| select().wait().unwrap());
        accepted.sort_unstable();
        assert_eq!(accepted, ["tcp", "unix"]);
        assert_eq!(select().try_wait(), Err(WaitError::WouldBlock));
    });
}

#[test]
fn an_event_that_a_select_does_not_use_goes_to_the_next_waiter() {
    #[derive(Clone, Copy)]
    enum Because {
        AnotherArmWins,
        ItIsCancelled,
        ItsHandlerReadsNothing,
    }
    for because in
        [Because::AnotherArmWins, Because::ItIsCancelled, Because::ItsHandlerReadsNothing]
    {
        in_loop(move || {
            let ((mut peer, stream), (sender, receiver)) =
                (UnixStream::pair().unwrap(), fiber::channel::<()>(0));
            let stream = Rc::new(stream);
            let watched = Rc::clone(&stream);
            let select = move || {
                // Each handler waits for good, so the event must be passed on before it runs.
                let select = Select::new().readable(&*watched, |_| fiber::park());
                select.recv(&receiver, |_| fiber::park()).wait()
            };
            let (selecting, next) = (fiber::spawn_now(select).unwrap(), start_reading(&stream));
            // After a sleep this fiber has a round to itself, so the event precedes the select's turn.
            fiber::sleep(MOMENT).unwrap();
            peer.write_all(b"x").unwrap();
            match because {
                Because::AnotherArmWins => sender.try_send(()).unwrap(),
                Because::ItIsCancelled => _ = selecting.cancel(),
                Because::ItsHandlerReadsNothing => {}
            }
            assert_eq!(next.join(), Ok(1));
        });
    }
}

#[test]
fn a_select_that_finds_the_input_gone_keeps_its_position_and_waits_on() {
    in_loop(|| {
        let (mut peer, stream) = UnixStream::pair().unwrap();
        let stream = Rc::new(stream);
        let (first, watched) = (start_reading(&stream), Rc::clone(&stream));
        let read = move || Select::new().readable(&*watched, |_| (&*watched).read(&mut [0])).wait();
        let (selecting, last) = (fiber::spawn_now(read).unwrap(), start_reading(&stream));
        peer.write_all(b"x").unwrap();
        assert_eq!(first.join(), Ok(1));
        fiber::yield_now().unwrap();
        assert_eq!(selecting.fiber().state(), State::Suspended(WaitingFor::Select));
        peer.write_all(b"x").unwrap();
        assert_eq!(selecting.join().unwrap().unwrap().unwrap(), 1);
        assert!(!last.is_finished());
    });
}

#[test]
fn a_connection_wakes_the_oldest_select_and_at_most_one_more() {
    in_loop(|| {
        let listener = Rc::new(listen());
        let start_selecting = |_| {
            let listener = Rc::clone(&listener);
            fiber::spawn_now(move || Select::new().accept(&*listener, Result::unwrap).wait())
                .unwrap()
        };
        let mut selects: Vec<_> = (0..20).map(start_selecting).collect();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        assert_eq!(selects.remove(0).join().unwrap().unwrap().1, client.local_addr().unwrap());
        for _ in 0..4 {
            let waiting = State::Suspended(WaitingFor::Select);
            assert!(selects[1..].iter().all(|select| select.fiber().state() == waiting));
            fiber::yield_now().unwrap();
        }
    });
}

#[test]
fn an_arm_that_is_always_ready_does_not_starve_a_socket() {
    in_loop(|| {
        let (mut client, server) = connected_pair();
        fiber::spawn(move || {
            client.write_all(b"x").and_then(|()| fiber::park().map_err(From::from))
        })
        .unwrap();
        let select = || Select::new().writable(&server, |_| false).readable(&server, |_| true);
        assert!(std::iter::repeat_with(|| select().wait().unwrap()).any(|readable| readable));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_source_that_cannot_be_registered_is_an_error_for_its_handler() {
    in_loop(|| {
        let (reader, _writer) = io::pipe().unwrap();
        let (first, second) = (Pollable::new(&reader), Pollable::new(&reader));
        assert_eq!(first.wait_readable(Some(MOMENT)).unwrap_err().kind(), ErrorKind::TimedOut);
        let twice = Select::new().readable(&second, |ready| ready.map_err(|error| error.kind()));
        assert_eq!(twice.wait(), Ok(Err(ErrorKind::AlreadyExists)));
    });
}
