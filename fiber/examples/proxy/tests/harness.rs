//! A proxy between the test's clients and its upstream, and the check for leaks.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::FileTypeExt;
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;
use std::{fs, io, thread};

use shiftwork_fiber::prelude::*;
use shiftwork_fiber::{self as fiber, FiberPool};
use shiftwork_sync_queue::internal::harness::alone;

use crate::failure::Failure;
use crate::server::{Proxy, Settings, on_sigterm};

const LOOPS: usize = 2;

pub(super) struct Harness {
    proxy: Arc<Proxy>,
    address: SocketAddr,
    upstream: TcpListener,
    failures: mpsc::Receiver<Failure>,
    running: Option<thread::JoinHandle<io::Result<usize>>>,
    sockets_at_rest: usize,
}

/// Runs `test` in a process of its own, and then checks that it has left no fiber and no socket.
/// Unless `configure` says otherwise, nothing times out.
pub(super) fn with_proxy(configure: fn(&mut Settings), test: fn(&mut Harness)) {
    alone(move || {
        let mut harness = Harness::start(configure);
        test(&mut harness);
        if harness.running.is_some() {
            harness.assert_at_rest();
            harness.terminate();
            assert_eq!(harness.wait_for_exit(), 0);
        }
        assert_eq!(harness.failures.try_recv().ok().map(|failure| failure.to_string()), None);
    });
}

impl Harness {
    fn start(configure: fn(&mut Settings)) -> Self {
        let upstream = TcpListener::bind("localhost:0").unwrap();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (address, (report, failures)) = (listener.local_addr().unwrap(), mpsc::channel());
        let mut settings = Settings {
            upstream: upstream.local_addr().unwrap().to_string(),
            idle_timeout: Duration::MAX,
            drain_timeout: Duration::MAX,
            on_failure: Box::new(move |failure| report.send(failure).unwrap()),
        };
        configure(&mut settings);
        let proxy = Arc::new(Proxy::new(FiberPool::builder().workers(LOOPS), settings).unwrap());
        let (server, stop) = (Arc::clone(&proxy), on_sigterm().unwrap());
        let sockets_at_rest = open_sockets();
        let run = move || server.run(fiber::net::TcpListener::from_std(listener)?, stop);
        let running = Some(thread::spawn(run));
        Self { proxy, address, upstream, failures, running, sockets_at_rest }
    }

    pub(super) fn try_connect(&self) -> io::Result<TcpStream> {
        TcpStream::connect(self.address)
    }

    /// Returns the client's end and the upstream's end of a new connection.
    pub(super) fn connect(&self) -> [TcpStream; 2] {
        [self.try_connect().unwrap(), self.upstream.accept().unwrap().0]
    }

    pub(super) fn failures(&self) -> &mpsc::Receiver<Failure> {
        &self.failures
    }

    /// Waits for the connections to end, and checks that they have left nothing behind.
    pub(super) fn assert_at_rest(&self) {
        let pool = &self.proxy.pool;
        pool.wait_idle();
        assert_eq!(open_sockets(), self.sockets_at_rest);
        // Each of these blocks its loop, so every loop gets one.
        let all_started = Arc::new(Barrier::new(LOOPS));
        let counts = [(); LOOPS].map(|()| {
            let all_started = Arc::clone(&all_started);
            pool.spawn(move || (all_started.wait(), fiber::fibers().len() - 1).1).unwrap()
        });
        assert_eq!(counts.map(|count| count.join().unwrap()), [0; LOOPS]);
    }

    /// Sends this process `SIGTERM`, and waits until the drain has begun.
    pub(super) fn terminate(&self) {
        signal_hook::low_level::raise(signal_hook::consts::SIGTERM).unwrap();
        while !self.proxy.pool.is_closed() {
            thread::yield_now();
        }
    }

    /// Returns how many sockets are open beyond the test's `own` and those that outlast a drain.
    pub(super) fn extra_sockets(&self, own: usize) -> usize {
        // A drain closes the listener, and the socket that told of the signal.
        open_sockets() - own - (self.sockets_at_rest - 2)
    }

    pub(super) fn has_exited(&self) -> bool {
        self.running.as_ref().is_none_or(|running| running.is_finished())
    }

    /// Returns how many connections were cut off. The test must have closed its own.
    pub(super) fn wait_for_exit(&mut self) -> usize {
        let cut_off = self.running.take().unwrap().join().unwrap().unwrap();
        // A loop's thread ends only after its last fiber.
        assert_eq!((self.proxy.pool.stats().live_workers, self.extra_sockets(0)), (0, 0));
        cut_off
    }
}

fn open_sockets() -> usize {
    let files = fs::read_dir("/dev/fd").unwrap().flat_map(|entry| fs::metadata(entry?.path()));
    files.filter(|file| file.file_type().is_socket()).count()
}
