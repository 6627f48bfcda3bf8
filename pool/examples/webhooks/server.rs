//! The receiver: as much of an HTTP server as the dispatcher needs, on a free port of 127.0.0.1.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

/// Stops listening when it is dropped.
pub(crate) struct Server {
    address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

impl Server {
    /// `handler` gets the path and the body of each request, on a thread of its own, and gives the
    /// status.
    pub(crate) fn start(
        handler: impl Fn(&str, &str) -> u16 + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server = Self { address: listener.local_addr()?, is_stopped: Arc::default() };
        let (handler, is_stopped) = (Arc::new(handler), Arc::clone(&server.is_stopped));
        thread::spawn(move || {
            let streams = listener.incoming().take_while(|_| !is_stopped.load(Ordering::SeqCst));
            for stream in streams.flatten() {
                let handler = Arc::clone(&handler);
                thread::spawn(move || answer(&stream, &*handler));
            }
        });
        Ok(server)
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // Wakes the listener.
        _ = TcpStream::connect(self.address);
    }
}

fn answer(mut stream: &TcpStream, handler: impl Fn(&str, &str) -> u16) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1));
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    let status = match path.zip(length) {
        Some((path, length)) => handler(path, &io::read_to_string(reader.take(length))?),
        None => 400,
    };
    stream.write_all(format!("HTTP/1.1 {status} \r\nContent-Length: 0\r\n\r\n").as_bytes())
}
