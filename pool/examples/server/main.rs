//! A web server whose heavy handler stays useful under overload, behind a `DeadlinePool`.
//!
//! ```text
//! cargo run --release -p shiftwork-pool --features metrics --example server -- [PORT]
//! curl 'http://127.0.0.1:3000/stretch?importance=high'
//! ```
//!
//! | path | what it does |
//! |---|---|
//! | `/stretch` | stretches a key on the pool; 503 if the request is shed or late |
//! | `/stretch-blocking` | the same on tokio's `spawn_blocking`, to compare |
//! | `/metrics` | Prometheus text |
//!
//! The first two take `rounds`, `deadline_ms` and `importance` (low, medium or high). Work is
//! cancelled when its client goes away. SIGTERM or Ctrl-C finishes the open requests, and exits.

mod app;
#[cfg(all(test, unix))]
mod tests;

use std::error::Error;
use std::net::Ipv4Addr;
use std::num::NonZeroUsize;
use std::time::Duration;

use metrics_exporter_prometheus::PrometheusBuilder;
use shiftwork_pool::{DeadlinePool, Importance, Late};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let port = std::env::args().nth(1).map_or(Ok(3000), |port| port.parse());
    let port: u16 = port.map_err(|_| "usage: server [PORT], where PORT is from 0 to 65535")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on http://{}", listener.local_addr()?);
    serve(listener, std::thread::available_parallelism().map_or(1, NonZeroUsize::get)).await
}

async fn serve(listener: TcpListener, workers: usize) -> Result<(), Box<dyn Error>> {
    // Importance does not affect order. What protects the important requests is that the others are
    // shed while the queue is still short enough to be worked off within a deadline.
    let pool = DeadlinePool::builder(Late::DropHopeless)
        .workers(workers)
        .bounded(16 * workers, Duration::ZERO)
        .shed_at(Importance::Low, 2 * workers)
        .shed_at(Importance::Medium, 4 * workers)
        .build()?;
    let app = app::router(pool.handle(), PrometheusBuilder::new().install_recorder()?);
    axum::serve(listener, app).with_graceful_shutdown(told_to_stop()?).await?;
    pool.shutdown();
    println!("drained after {} jobs", pool.stats().completed);
    Ok(())
}

#[cfg(unix)]
fn told_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    })
}

#[cfg(not(unix))]
fn told_to_stop() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
