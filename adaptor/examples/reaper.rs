//! An echo server on tokio that closes connections which have been silent for too long.
//!
//! ```text
//! cargo run -p shiftwork-adaptor --features tokio --example reaper
//! ```
//!
//! Every message replaces its connection's timer. A cancelled timer is freed at once, so this costs
//! one pending timer for each connection however much they talk.

use std::error::Error;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use shiftwork_adaptor::prelude::*;
use shiftwork_adaptor::{SchedulingAdaptor, TimerView, from_tokio};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

const IDLE_LIMIT: Duration = Duration::from_millis(200);

async fn echo(mut socket: TcpStream, when_idle: TimerView) -> Result<(), Box<dyn Error>> {
    let (peer, mut buffer) = (socket.peer_addr()?, [0; 512]);
    loop {
        // The closure runs on the runtime's own workers.
        let reap = when_idle.spawn(move || println!("server: reaping {peer}"))?.cancel_on_drop();
        let length = tokio::select! {
            read = socket.read(&mut buffer) => read?,
            _ = reap => 0,
        };
        if length == 0 {
            return Ok(());
        }
        socket.write_all(&buffer[..length]).await?;
    }
}

/// Says something after each of `pauses`, and stops if the server has hung up.
async fn client(name: &str, server: SocketAddr, pauses: &[u64]) -> io::Result<()> {
    let mut socket = TcpStream::connect(server).await?;
    for &pause in pauses {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        if socket.write_u8(b'!').await.is_err() || socket.read_u8().await.is_err() {
            println!("{name}: cut off after {pause} ms of silence");
            return Ok(());
        }
    }
    println!("{name}: said all {} things", pauses.len());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let timers = SchedulingAdaptor::new(from_tokio(tokio::runtime::Handle::current()))?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let (address, when_idle) = (listener.local_addr()?, timers.after(IDLE_LIMIT));
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let when_idle = when_idle.clone();
            tokio::spawn(async move {
                if let Err(error) = echo(socket, when_idle).await {
                    eprintln!("server: {error}");
                }
            });
        }
    });

    tokio::try_join!(client("chatty", address, &[50; 10]), client("quiet", address, &[50, 400]))?;
    let stats = timers.stats();
    println!("{} timers set, {} fired", stats.accepted, stats.completed);
    Ok(())
}
