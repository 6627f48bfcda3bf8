//! Each test of the proxy has a process of its own, in which it can count sockets, run out of
//! descriptors and take a signal.

mod harness;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::iter;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::{Duration, Instant};

use self::harness::{Harness, with_proxy};
use crate::failure::Failure;

const BRIEF: Duration = Duration::from_millis(100);

/// Checks that bytes pass in both directions.
fn assert_relays([client, upstream]: &[TcpStream; 2]) {
    for (mut from, mut to) in [(client, upstream), (upstream, client)] {
        let mut word = [0; 5];
        from.write_all(b"hello").unwrap();
        to.read_exact(&mut word).unwrap();
        assert_eq!(&word, b"hello");
    }
}

fn assert_closed(mut stream: &TcpStream) {
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
}

fn assert_timed_out(proxy: &Harness) {
    match proxy.failures().recv().unwrap() {
        Failure::Relay(_, error) => assert_eq!(error.kind(), ErrorKind::TimedOut),
        other => panic!("{other}"),
    }
}

/// Writes numbered bytes until the stream takes no more for a while, and returns them.
fn fill(mut stream: &TcpStream) -> Vec<u8> {
    stream.set_write_timeout(Some(BRIEF)).unwrap();
    let chunk: Vec<u8> = (0..=250).cycle().take(100_000).collect();
    let mut sent = Vec::new();
    while let Ok(len) = stream.write(&chunk) {
        sent.extend(&chunk[..len]);
        assert!(sent.len() < 256 << 20, "the proxy buffers without limit");
    }
    sent
}

/// Lowers the limit on descriptors, and opens all that it allows.
#[allow(unsafe_code)]
fn take_all_descriptors() -> Vec<File> {
    const LIMIT: i32 = 128;
    // An `accept` that is under way holds a number for a moment, and so may leave a gap.
    let is_open = |fd| Path::new(&format!("/dev/fd/{fd}")).exists();
    let mut hoard = Vec::new();
    while !(0..LIMIT).all(is_open) {
        hoard.push(File::open("/dev/null").unwrap());
    }
    hoard.retain(|file| file.as_raw_fd() < LIMIT);
    let limit = libc::rlimit { rlim_cur: LIMIT as _, rlim_max: LIMIT as _ };
    // SAFETY: the pointer is to one `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit) }, 0);
    hoard
}

#[test]
fn many_connections_each_reach_their_own_peer_by_name() {
    with_proxy(
        |settings| {
            let port = settings.upstream.rsplit_once(':').unwrap().1;
            settings.upstream = format!("localhost:{port}");
        },
        |proxy| {
            let connections: Vec<_> = (0..50u8).map(|number| (number, proxy.connect())).collect();
            for (number, [client, _]) in &connections {
                (&*client).write_all(&[*number]).unwrap();
            }
            for (number, [_, upstream]) in &connections {
                let mut byte = [0];
                (&*upstream).read_exact(&mut byte).unwrap();
                assert_eq!(byte, [*number]);
            }
        },
    );
}

#[test]
fn a_half_close_from_either_side_is_passed_on_and_the_reply_still_arrives() {
    with_proxy(
        |_| (),
        |proxy| {
            for side in [0, 1] {
                let mut ends = proxy.connect();
                ends.rotate_left(side);
                let [mut asker, mut answerer] = ends;
                asker.write_all(b"question").unwrap();
                asker.shutdown(Shutdown::Write).unwrap();
                assert_eq!(io::read_to_string(&answerer).unwrap(), "question");
                answerer.write_all(b"answer").unwrap();
                drop(answerer);
                assert_eq!(io::read_to_string(asker).unwrap(), "answer");
            }
        },
    );
}

#[test]
fn a_stalled_peer_on_either_side_slows_only_its_sender_and_loses_nothing() {
    with_proxy(
        |_| (),
        |proxy| {
            for side in [0, 1] {
                let ends = proxy.connect();
                let (mut sender, mut stalled) = (&ends[side], &ends[1 - side]);
                let sent = fill(sender);
                [(); 4].map(|()| proxy.connect()).iter().for_each(assert_relays);
                stalled.write_all(b"x").unwrap();
                assert_eq!(sender.read(&mut [0]).unwrap(), 1);

                let mut received = vec![0; sent.len()];
                stalled.read_exact(&mut received).unwrap();
                assert!(received == sent);
            }
        },
    );
}

#[test]
fn a_peer_on_either_side_that_stays_stalled_is_timed_out() {
    with_proxy(
        |settings| settings.idle_timeout = BRIEF,
        |proxy| {
            for side in [0, 1] {
                let ends = proxy.connect();
                let cut_off = io::copy(&mut io::repeat(0), &mut &ends[side]).unwrap_err();
                assert!(matches!(
                    cut_off.kind(),
                    ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
                ));
                assert_timed_out(proxy);
            }
        },
    );
}

#[test]
fn a_stalled_peer_on_either_side_that_vanishes_frees_its_sender() {
    with_proxy(
        |_| (),
        |proxy| {
            for side in [0, 1] {
                let mut ends = proxy.connect();
                ends.rotate_left(side);
                let [sender, stalled] = ends;
                fill(&sender);
                drop(stalled);
                assert!(matches!(proxy.failures().recv(), Ok(Failure::Relay(..))));
            }
        },
    );
}

#[test]
fn a_connection_is_idle_only_once_nothing_has_moved_in_either_direction() {
    with_proxy(
        |settings| settings.idle_timeout = BRIEF,
        |proxy| {
            for side in [0, 1] {
                let began = Instant::now();
                let (ends, mut last_sent) = (proxy.connect(), began);
                let pass_a_byte = || {
                    (&ends[side])
                        .write_all(b"x")
                        .and_then(|()| (&ends[1 - side]).read_exact(&mut [0]))
                };
                while let now = Instant::now()
                    && now < began + 2 * BRIEF
                    && pass_a_byte().is_ok()
                {
                    last_sent = now;
                }
                assert_timed_out(proxy);
                assert!(last_sent.elapsed() >= BRIEF);
                assert_closed(&ends[1 - side]);
            }
        },
    );
}

#[test]
fn a_half_closed_connection_is_timed_out_too() {
    with_proxy(
        |settings| settings.idle_timeout = BRIEF,
        |proxy| {
            let [client, _upstream] = proxy.connect();
            client.shutdown(Shutdown::Write).unwrap();
            assert_closed(&client);
            assert_timed_out(proxy);
        },
    );
}

#[test]
fn a_refused_upstream_closes_each_client() {
    with_proxy(
        |settings| {
            // The accepted socket keeps the closed listener's port. The client's would not do: the
            // proxy may be given the same one, and would then connect to itself.
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
            let refuses = listener.local_addr().unwrap();
            settings.upstream = refuses.to_string();
            std::mem::forget((TcpStream::connect(refuses).unwrap(), listener.accept().unwrap()));
        },
        |proxy| {
            for _ in 0..10 {
                assert_closed(&proxy.try_connect().unwrap());
                match proxy.failures().recv().unwrap() {
                    Failure::Connect(_, error) => {
                        assert_eq!(error.kind(), ErrorKind::ConnectionRefused)
                    }
                    other => panic!("{other}"),
                }
            }
        },
    );
}

#[test]
fn running_out_of_descriptors_harms_no_open_connection_and_passes() {
    with_proxy(
        |_| (),
        |proxy| {
            let established = proxy.connect();
            assert_relays(&established);
            let mut hoard = take_all_descriptors();

            // With none left, a client waits in the backlog.
            hoard.pop();
            let client = iter::repeat_with(|| proxy.try_connect()).find_map(Result::ok).unwrap();
            let is_shortage = |error: &io::Error| error.raw_os_error() == Some(libc::EMFILE);
            assert!(
                matches!(proxy.failures().recv(), Ok(Failure::Accept(error)) if is_shortage(&error))
            );
            assert_relays(&established);

            // With one, it is accepted, and closed for want of a second.
            hoard.pop();
            assert_closed(&client);
            let mut failures = proxy.failures().iter();
            let failure = failures.find(|failure| !matches!(failure, Failure::Accept(_)));
            assert!(matches!(failure, Some(Failure::Connect(_, error)) if is_shortage(&error)));

            drop(hoard);
            assert_relays(&proxy.connect());
            assert_relays(&established);
            assert!(
                proxy.failures().try_iter().all(|failure| matches!(failure, Failure::Accept(_)))
            );
        },
    );
}

#[test]
fn sigterm_closes_the_listener_and_lets_open_connections_finish() {
    with_proxy(
        |_| (),
        |proxy| {
            let connections = [(); 4].map(|()| proxy.connect());
            proxy.terminate();
            assert_eq!(proxy.extra_sockets(8), 8);
            for connection in connections {
                assert_relays(&connection);
                assert!(!proxy.has_exited());
            }
            assert_eq!(proxy.wait_for_exit(), 0);
        },
    );
}

#[test]
fn a_drain_that_times_out_cuts_off_the_connections_that_are_left() {
    with_proxy(
        |settings| settings.drain_timeout = BRIEF,
        |proxy| {
            let connections = [(); 4].map(|()| proxy.connect());
            connections.iter().for_each(assert_relays);
            proxy.terminate();
            connections.as_flattened().iter().for_each(assert_closed);
            drop(connections);
            assert_eq!(proxy.wait_for_exit(), 4);
            assert_eq!(proxy.failures().try_iter().count(), 4);
        },
    );
}

#[test]
fn bad_arguments_are_refused() {
    let parse = |line: &str| crate::cli::parse(&Vec::from_iter(line.split(' ').map(String::from)));
    let (port, settings) = parse("80 localhost:81 0.5").unwrap();
    assert_eq!(
        (port, settings.idle_timeout.as_millis(), settings.drain_timeout.as_secs()),
        (80, 500, 30)
    );
    for line in
        ["80", "80 localhost", "65536 a:1", "80 a:1 0", "80 a:1 -1", "80 a:1 1 nan", "80 a:1 1 1 1"]
    {
        assert!(parse(line).is_none(), "{line}");
    }
}
