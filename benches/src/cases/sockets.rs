//! Servers on one thread, driven over the loopback interface by a client on another.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::Duration;
use std::{panic, thread};

use cpu_time::ThreadTime;
use tokio::sync::oneshot;

use crate::contenders::runtime::{Fibers, Tokio};
use crate::contenders::socket::EchoServer;
use crate::contenders::with_contenders;
use crate::output::counted;
use crate::probe::{cpu_time_per, nanos};
use crate::startup::{self, require};
use crate::{Case, Group, Setup, Unit};

const CONNECTIONS: usize = 64;
const ACCEPTORS: usize = 1000;
const MESSAGE_BYTES: usize = 64;

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let passes = setup.size(500);
    let connections = setup.size(40);
    let echo_title = format!("server's processor time for an echo, {CONNECTIONS} connections");
    let accept_title =
        format!("processor time to accept, {} on one listener", counted(ACCEPTORS, "fiber"));
    vec![
        with_contenders!(
            Case::new(Group::Fibers, "fiber-echo", echo_title, Unit::CpuNs),
            echo(passes),
            [Fibers, Tokio]
        ),
        with_contenders!(
            Case::new(Group::Fibers, "fiber-accept-1000", accept_title, Unit::CpuNs),
            accept(connections),
            [Fibers, Tokio]
        )
        .variation(),
    ]
}

/// Serves on this thread until `client`, which is given the address, returns its figure.
fn with_server<S: EchoServer>(
    acceptors: usize,
    client: impl FnOnce(SocketAddr) -> f64 + Send + 'static,
) -> f64 {
    let listener = require("a listener", TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
    let address = require("a listener", listener.local_addr());
    let (serving, is_serving) = mpsc::channel();
    let (running, ended) = oneshot::channel::<()>();
    let client = startup::spawn(move || {
        let _running = running;
        is_serving.recv().map(|()| client(address))
    });
    S::serve(listener, acceptors, async move {
        serving.send(()).expect("the client waits");
        _ = ended.await;
    });
    let figure = client.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
    figure.expect("the server started")
}

fn connect(address: SocketAddr) -> TcpStream {
    let stream = require("a connection", TcpStream::connect(address));
    require("a connection", stream.set_nodelay(true));
    stream
}

/// Sends a message on every stream, and then checks every reply.
fn exchange(streams: &mut [TcpStream], pass: usize) {
    let message = |index: usize| [(pass + index) as u8; MESSAGE_BYTES];
    for (index, stream) in streams.iter_mut().enumerate() {
        stream.write_all(&message(index)).expect("the server reads");
    }
    for (index, stream) in streams.iter_mut().enumerate() {
        let mut reply = [0; MESSAGE_BYTES];
        stream.read_exact(&mut reply).expect("the server replies");
        assert_eq!(reply, message(index), "the server changed a message");
    }
}

/// The process's processor time during `job`, less this thread's, for each of `items`. On the
/// client's thread that is the server's, helper threads included.
fn server_time_per(items: usize, job: impl FnOnce()) -> f64 {
    let mut client = 0.0;
    let process = cpu_time_per(1, || {
        let start = ThreadTime::now();
        job();
        client = nanos(start.elapsed());
    });
    (process - client).max(0.0) / items as f64
}

fn echo<S: EchoServer>(passes: usize) -> f64 {
    with_server::<S>(CONNECTIONS, move |address| {
        let mut streams = [address; CONNECTIONS].map(connect);
        exchange(&mut streams, 0);
        let job = || (0..passes).for_each(|pass| exchange(&mut streams, pass));
        server_time_per(passes * CONNECTIONS, job)
    })
}

/// Connections that each exchange one message. They come far enough apart that every acceptor is
/// waiting again, since a burst would share the cost of waking them.
fn accept<S: EchoServer>(connections: usize) -> f64 {
    with_server::<S>(ACCEPTORS, move |address| {
        let visit = |pass| {
            exchange(&mut [connect(address)], pass);
            thread::sleep(Duration::from_millis(10));
        };
        visit(0);
        server_time_per(connections, || (0..connections).for_each(visit))
    })
}
