//! A crawler that is fair between hosts, with two fetches at most in flight for each.
//!
//! ```text
//! cargo run -p shiftwork-pool --example crawler
//! ```

use std::error::Error;
use std::time::{Duration, Instant};

use shiftwork_pool::prelude::*;
use shiftwork_pool::{BuildError, KeyedPool};

fn crawler() -> Result<KeyedPool<&'static str>, BuildError> {
    KeyedPool::builder().workers(5).running_per_key(2).build()
}

fn main() -> Result<(), Box<dyn Error>> {
    let crawler = crawler()?;
    let start = Instant::now();
    // The big site is queued first, and still holds up neither of the others.
    for (host, pages) in [("big.example", 10), ("blog.example", 3), ("shop.example", 3)] {
        for page in 0..pages {
            crawler.key(host).execute(move || {
                println!("{:>3} ms  {host}/{page}", start.elapsed().as_millis());
                // Stands for the fetch.
                std::thread::sleep(Duration::from_millis(20));
            })?;
        }
    }
    crawler.wait_empty();
    println!("{} pages fetched", crawler.stats().completed);
    Ok(())
}

#[test]
fn a_slow_host_gets_two_workers_and_holds_up_nobody() -> Result<(), Box<dyn Error>> {
    use std::sync::Arc;

    let (crawler, stall) = (crawler()?, Arc::new(std::sync::RwLock::new(())));
    let stalled = stall.write().unwrap();
    for _ in 0..9 {
        let stall = Arc::clone(&stall);
        crawler.key("slow").execute(move || drop(stall.read()))?;
    }
    for _ in 0..9 {
        crawler.key("quick").spawn(|| ())?.join()?;
    }
    assert!(crawler.queued("slow") >= 9 - 2);
    drop(stalled);
    crawler.wait_empty();
    assert_eq!(crawler.stats().completed, 18);
    Ok(())
}
