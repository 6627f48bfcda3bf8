//! A web server whose heavy handler stays useful under overload, behind a `DeadlinePool` or a
//! `DeadlineLayer`. The other paths are there to compare.
//!
//! ```text
//! cargo run --release -p shiftwork-pool --features metrics --example server -- [PORT [RUNNING [ADMITTED]]]
//! curl 'http://127.0.0.1:3000/stretch?importance=high'
//! ```
//!
//! | path | what it does |
//! |---|---|
//! | `/stretch` | stretches a key on the pool; 503 if the request is shed or late |
//! | `/stretch-blocking` | the same on tokio's `spawn_blocking`, with no limit |
//! | `/stretch-triage` | that, behind a `DeadlineLayer` with a limit of `RUNNING` |
//! | `/stretch-limit` | that, behind tower's concurrency limit of `RUNNING` |
//! | `/stretch-shed` | that again, and tower sheds what would make more than `ADMITTED` in all |
//! | `/metrics` | Prometheus text |
//!
//! All but the last take `rounds`, `deadline_ms` and `importance` (low, medium or high). Work on the
//! pool is cancelled when its client goes away. SIGTERM or Ctrl-C finishes the open requests, and exits.

mod app;
#[cfg(all(test, unix))]
mod tests;

use std::error::Error;
use std::fmt::Display;
use std::net::Ipv4Addr;
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use metrics_exporter_prometheus::PrometheusBuilder;
use shiftwork_pool::{DeadlinePool, Importance, Late};
use tokio::net::TcpListener;

use self::app::Limits;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let workers = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let port: u16 = argument(1)?.unwrap_or(3000);
    let running = argument(2)?.map_or(workers, NonZeroUsize::get);
    let admitted = argument(3)?.map_or(5 * running, NonZeroUsize::get);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on http://{}", listener.local_addr()?);
    serve(listener, workers, Limits { running, admitted }).await
}

fn argument<T: FromStr<Err: Display>>(position: usize) -> Result<Option<T>, String> {
    let Some(text) = std::env::args().nth(position) else { return Ok(None) };
    let usage = |error| format!("{text}: {error}; usage: server [PORT [RUNNING [ADMITTED]]]");
    text.parse().map(Some).map_err(usage)
}

async fn serve(
    listener: TcpListener,
    workers: usize,
    limits: Limits,
) -> Result<(), Box<dyn Error>> {
    // Importance does not affect order. What protects the important requests is that the others are
    // shed while the queue is still short enough to be worked off within a deadline.
    let pool = DeadlinePool::builder(Late::DropHopeless)
        .workers(workers)
        .bounded(16 * workers, Duration::ZERO)
        .shed_at(Importance::Low, 2 * workers)
        .shed_at(Importance::Medium, 4 * workers)
        .build()?;
    let app = app::router(pool.handle(), limits, PrometheusBuilder::new().install_recorder()?)?;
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
