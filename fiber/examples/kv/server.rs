//! Connections and commands.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use shiftwork_fiber::net::{TcpListener, TcpStream};
use shiftwork_fiber::{Builder, WaitError};

use crate::resp::{self, MAX_REQUEST, Reply};
use crate::store::Store;
use crate::warn::warn;

/// Starts a fiber for each connection, until the caller is cancelled.
pub(crate) fn accept_all(listener: &TcpListener, store: &Store) -> Result<(), WaitError> {
    loop {
        if let Err(error) = accept_one(listener, store.clone()) {
            // Most likely the descriptors or stacks have run out. Others will free some.
            warn(format_args!("cannot take a connection: {error}"));
            shiftwork_fiber::sleep(Duration::from_millis(100))?;
        }
    }
}

fn accept_one(listener: &TcpListener, store: Store) -> io::Result<()> {
    let (stream, peer) = listener.accept()?;
    Builder::new().name(format!("client {peer}")).spawn(move || serve_client(&stream, &store))?;
    Ok(())
}

/// Answers requests until the client leaves, quits or breaks the protocol.
fn serve_client(stream: &TcpStream, store: &Store) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut input = BufReader::new(Duplex(BufWriter::new(stream)));
    let last_reply = loop {
        match resp::read_request(&mut input) {
            Ok(words) if words.is_empty() => {}
            Ok(words) if words[0].eq_ignore_ascii_case(b"QUIT") => break Reply::Status("OK"),
            Ok(words) => execute(words, store).write_to(&mut input.get_mut().0)?,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                break Reply::Error(format!("Protocol error: {error}"));
            }
            Err(error) => return Err(error),
        }
    };
    let Duplex(mut output) = input.into_inner();
    last_reply.write_to(&mut output)?;
    output.flush()?;
    // Closing with input unread would reset the connection, and the client might miss the reply.
    stream.shutdown(Shutdown::Write)?;
    stream.set_read_timeout(Some(Duration::from_secs(1)));
    io::copy(&mut stream.take(64 * MAX_REQUEST as u64), &mut io::sink())?;
    Ok(())
}

/// Sends the replies so far before it waits for more input, so that pipelined requests share
/// their writes and no client is left waiting.
struct Duplex<'a>(BufWriter<&'a TcpStream>);

impl Read for Duplex<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.flush()?;
        self.0.get_mut().read(buffer)
    }
}

fn execute(mut words: Vec<Vec<u8>>, store: &Store) -> Reply {
    let command = words.remove(0).to_ascii_uppercase();
    match (command.as_slice(), words.as_mut_slice()) {
        (b"PING", []) => Reply::Status("PONG"),
        (b"PING" | b"ECHO", [message]) => Reply::Value(Some(std::mem::take(message))),
        (b"GET", [key]) => Reply::Value(store.get(key)),
        (b"SET", [key, value]) => match store.set(std::mem::take(key), std::mem::take(value)) {
            Ok(()) => Reply::Status("OK"),
            Err(_) => Reply::Error("the log cannot be written".into()),
        },
        (b"DBSIZE", []) => Reply::Count(store.len()),
        (name, _) => {
            let problem = match name {
                b"PING" | b"ECHO" | b"GET" | b"SET" | b"DBSIZE" => "wrong number of arguments for",
                _ => "unknown command",
            };
            let shown = name[..name.len().min(32)].escape_ascii();
            Reply::Error(format!("{problem} '{shown}'"))
        }
    }
}
