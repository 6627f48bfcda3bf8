//! Copying bytes both ways between two streams.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::rc::Rc;
use std::time::{Duration, Instant};

use shiftwork_fiber::net::TcpStream;
use shiftwork_fiber::{Group, GroupError, WaitError};

const BUFFER: usize = 16 * 1024;

struct Connection {
    ends: [TcpStream; 2],
    /// When bytes last moved, in either direction.
    last_active: Cell<Instant>,
}

/// Relays until both directions have ended, either fails, or nothing moves for `idle_timeout`.
///
/// However it returns, dropping the group ends both fibers, and with them both sockets.
pub(crate) fn relay(ends: [TcpStream; 2], idle_timeout: Duration) -> io::Result<()> {
    ends.iter().try_for_each(|end| end.set_nodelay(true))?;
    let connection = Rc::new(Connection { ends, last_active: Cell::new(Instant::now()) });
    let directions = Group::new();
    for from in [0, 1] {
        let connection = Rc::clone(&connection);
        directions.spawn(move || connection.copy_from(from))?;
    }
    while let Some(left) = idle_timeout.checked_sub(connection.last_active.get().elapsed()) {
        match directions.join_timeout(left) {
            Err(GroupError::Wait(WaitError::TimedOut)) => {}
            ended => return Ok(ended.map(drop)?),
        }
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, "idle for too long"))
}

impl Connection {
    /// Reads nothing more until it has written what it has, so a stalled peer slows its sender.
    fn copy_from(&self, index: usize) -> io::Result<()> {
        let (mut from, mut to) = (&self.ends[index], &self.ends[1 - index]);
        let mut buffer = [0; BUFFER];
        while let len @ 1.. = from.read(&mut buffer)? {
            let mut unsent = &buffer[..len];
            while !unsent.is_empty() {
                unsent = &unsent[to.write(unsent)?..];
                self.last_active.set(Instant::now());
            }
        }
        // Passes on the half-close. The other direction goes on.
        to.shutdown(Shutdown::Write)
    }
}
