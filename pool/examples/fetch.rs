//! HTTP requests as futures on a `PriorityPool`, where urgent ones overtake a backlog.
//!
//! The client is plain hyper. Every future of it is polled by the pool, and tokio only tells them
//! when their sockets are ready. The server is part of the program, on a free local port.
//!
//! ```text
//! cargo run -p shiftwork-pool --example fetch
//! ```

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use http_body_util::{BodyExt, Empty};
use hyper::Request;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use shiftwork_pool::prelude::*;
use shiftwork_pool::{JoinSet, PriorityPool, PriorityView};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{self, Runtime};
use tokio::sync::Semaphore;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const BACKLOG: usize = 60;
const URGENT: usize = 4;
/// How many connections the client opens at a time.
const CONNECTIONS: usize = 4;

/// Starts a server that answers `GET /NAME` with the name.
fn serve(tokio: &Runtime) -> Result<SocketAddr> {
    let listener = tokio.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let address = listener.local_addr()?;
    let echo = Router::new().route("/{name}", get(async |Path(name): Path<String>| name));
    tokio.spawn(axum::serve(listener, echo).into_future());
    Ok(address)
}

struct Client {
    server: SocketAddr,
    connections: Semaphore,
    requests: AtomicUsize,
}

impl Client {
    /// Fetches one page. Also says which request to the server this was, from 1.
    async fn fetch(self: Arc<Self>, jobs: PriorityView, name: &str) -> Result<(usize, Bytes)> {
        let _permit = self.connections.acquire().await?;
        let turn = self.requests.fetch_add(1, Ordering::Relaxed) + 1;
        let socket = TokioIo::new(TcpStream::connect(self.server).await?);
        let (mut sender, connection) = http1::handshake(socket).await?;
        // The connection is a future of its own, with the same priority.
        jobs.spawn_future(connection)?;
        let request = Request::get(format!("/{name}")).header("host", self.server.to_string());
        let response = sender.send_request(request.body(Empty::<Bytes>::new())?).await?;
        Ok((turn, response.into_body().collect().await?.to_bytes()))
    }
}

/// Queues a backlog at priority 0, and then the urgent requests at `priority`. Gives their turns.
fn turns_of_urgent(pool: &PriorityPool, server: SocketAddr, priority: i32) -> Result<Vec<usize>> {
    let connections = Semaphore::new(CONNECTIONS);
    let client = Arc::new(Client { server, connections, requests: AtomicUsize::new(0) });
    // The worker is busy while the requests come in.
    let (release, released) = mpsc::channel::<()>();
    pool.priority(i32::MAX).execute(move || _ = released.recv())?;
    let mut pages = JoinSet::new();
    for (name, count, priority) in [("backlog", BACKLOG, 0), ("urgent", URGENT, priority)] {
        let jobs = pool.priority(priority);
        for _ in 0..count {
            pages.insert(jobs.spawn_future(Arc::clone(&client).fetch(jobs.clone(), name))?);
        }
    }
    drop(release);

    let (mut turns, mut places) = (Vec::new(), Vec::new());
    for (place, page) in (1..).zip(std::iter::from_fn(|| pages.join_next())) {
        let (turn, body) = page??;
        if body == "urgent" {
            turns.push(turn);
            places.push(place);
        }
    }
    turns.sort_unstable();
    println!("at priority {priority}, they go out as {turns:?} and finish as {places:?}");
    Ok(turns)
}

#[cfg_attr(test, test)]
fn main() -> Result<()> {
    let tokio = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let server = serve(&tokio)?;
    // A tokio socket looks for its runtime on the thread that creates it.
    let reactor = tokio.handle().clone();
    let enter = move |_| std::mem::forget(reactor.enter());
    let pool = PriorityPool::builder().workers(1).on_thread_start(enter).build()?;

    println!("{URGENT} urgent requests come in behind {BACKLOG} others of priority 0");
    assert_eq!(turns_of_urgent(&pool, server, 0)?, [61, 62, 63, 64]);
    assert_eq!(turns_of_urgent(&pool, server, 9)?, [1, 2, 3, 4]);
    Ok(())
}
