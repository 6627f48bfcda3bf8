//! Dispatches webhooks to a server of its own on 127.0.0.1: in order for each endpoint,
//! rate-limited, with retries, on a pool that grows while requests block.
//!
//! ```text
//! cargo run -p shiftwork-pool --example webhooks
//! ```

mod dispatcher;
mod server;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use shiftwork_pool::SystemClock;

use dispatcher::Dispatcher;
use server::Server;

fn main() -> Result<(), Box<dyn Error>> {
    let (start, timeout) = (Instant::now(), Duration::from_millis(200));
    let flaky_requests = AtomicU32::new(0);
    let server = Server::start(move |endpoint, event| {
        let status = match endpoint {
            "/flaky" if flaky_requests.fetch_add(1, Ordering::Relaxed) % 3 < 2 => 503,
            "/hung" => {
                thread::sleep(2 * timeout);
                return 504;
            }
            _ => 200,
        };
        println!("{:>4} ms  {status} {endpoint} {event}", start.elapsed().as_millis());
        status
    })?;

    let dispatcher = Dispatcher::new(server.address(), timeout, SystemClock)?;
    let mut tenants = Vec::new();
    for (endpoint, events) in [("/hung", 1), ("/flood", 1000), ("/flaky", 3), ("/steady", 3)] {
        let sent = (0..events).map(|event| dispatcher.send(endpoint, event.to_string()));
        tenants.push((endpoint, events, sent.filter_map(Result::ok).collect::<Vec<_>>()));
    }
    dispatcher.shutdown();
    for (endpoint, events, accepted) in tenants {
        let (refused, mut delivered, mut failed) = (events - accepted.len(), 0, 0);
        for delivery in accepted {
            *if delivery.join()?.is_ok() { &mut delivered } else { &mut failed } += 1;
        }
        println!("{endpoint}: {delivered} delivered, {failed} failed, {refused} refused");
    }
    Ok(())
}
