//! An order of your own: fair between hosts, with two fetches at most in flight for each.
//!
//! ```text
//! cargo run -p shiftwork-scheduler --example crawler
//! ```

use std::collections::{HashMap, VecDeque};
use std::error::Error;
use std::time::{Duration, Instant};

use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{Context, Discipline, InFlight, Pop, Scheduler, SyncQueue, Task, Ticket};

type Host = &'static str;

const PER_HOST: usize = 2;

#[derive(Default)]
struct Polite {
    /// The hosts with something queued, in the order of their turns.
    queued: VecDeque<(Host, VecDeque<Task>)>,
    /// The host of each fetch in flight, by its token.
    in_flight: HashMap<usize, Host>,
    fetches: usize,
}

impl Discipline for Polite {
    type Key = Host;
    type Item = Task;
    type Output = (Task, InFlight);

    fn push(&mut self, host: Host, task: Task, _: &mut Context<Task>) -> Option<Ticket> {
        match self.queued.iter_mut().find(|(other, _)| *other == host) {
            Some((_, tasks)) => tasks.push_back(task),
            None => self.queued.push_back((host, [task].into())),
        }
        None
    }

    fn pop(&mut self, cx: &mut Context<Task>) -> Pop<(Task, InFlight)> {
        let is_free =
            |host| self.in_flight.values().filter(|&busy| busy == host).count() < PER_HOST;
        let next = self.queued.iter().position(|(host, _)| is_free(host));
        let Some((host, mut tasks)) = next.and_then(|turn| self.queued.remove(turn)) else {
            return if self.is_empty() { Pop::Empty } else { Pop::Blocked };
        };
        let task = tasks.pop_front().expect("a queued host has a task");
        self.queued.extend((!tasks.is_empty()).then_some((host, tasks)));
        self.fetches += 1;
        self.in_flight.insert(self.fetches, host);
        Pop::Ready((task, cx.in_flight(self.fetches)))
    }

    fn finish(&mut self, fetch: usize, _: &mut Context<Task>) {
        self.in_flight.remove(&fetch);
    }

    fn len(&self) -> usize {
        self.queued.iter().map(|(_, tasks)| tasks.len()).sum()
    }

    fn drain(&mut self) -> Vec<Task> {
        self.queued.drain(..).flat_map(|(_, tasks)| tasks).collect()
    }
}

fn crawler(workers: usize) -> Result<Scheduler<SyncQueue<Polite>>, Box<dyn Error>> {
    Ok(Scheduler::builder(SyncQueue::new(Polite::default())).workers(workers).build_running()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let crawler = crawler(5)?;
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

    let (crawler, stall) = (crawler(5)?, Arc::new(std::sync::RwLock::new(())));
    let stalled = stall.write().unwrap();
    for _ in 0..9 {
        let stall = Arc::clone(&stall);
        crawler.key("slow").execute(move || drop(stall.read()))?;
    }
    for _ in 0..9 {
        crawler.key("quick").spawn(|| ())?.join()?;
    }
    assert!(crawler.stats().queued >= 9 - 2);
    drop(stalled);
    crawler.wait_empty();
    assert_eq!(crawler.stats().completed, 18);
    Ok(())
}
