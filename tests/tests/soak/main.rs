//! Random stacks of pools and adaptors under random use, round after round.
//!
//! Each round builds a stack, and has a few threads submit, cancel, join, move the clock and shut
//! layers down, while the tasks spawn, join, panic and shut layers down too, and their destructors
//! and hooks block and submit. On a `ThreadPool`, threads and tasks also fork, and the forks submit,
//! panic and shut layers down. In half of the rounds, some tasks are futures, which yield, are woken
//! from another thread, stall or lose their wakers. Then every task must have ended once, every handle
//! must agree, the stats must add up, and no thread may be left. Some rounds begin with a flood of
//! cancels or of reschedules, under a limit on memory.
//!
//! | variable | meaning | unless set |
//! |---|---|---|
//! | `SOAK_SECONDS` | run for at least this long | 3 |
//! | `SOAK_TASKS` | and for at least this many tasks | 0 |
//! | `SOAK_SEED` | the seed of the first round | random |
//!
//! ```text
//! SOAK_TASKS=100000000 cargo test --release -p shiftwork-tests --test soak -- --nocapture
//! ```
//!
//! A failure names its round's seed, which gives the same stack and the same choices again. The
//! threads' timing is not replayed.

mod churn;
mod events;
mod forks;
mod round;
mod stack;

use std::time::{Duration, Instant};

use shiftwork_scheduler::internal::watchdog::check_promise;
use shiftwork_tests::heap::Counting;

#[global_allocator]
static HEAP: Counting = Counting::new();

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

/// A figure of this process, on systems that tell.
fn status(field: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    line.split_whitespace().next()?.parse().ok()
}

fn report(rounds: u64, tasks: u64, elapsed: Duration) {
    let memory = status("VmRSS").zip(status("VmHWM"));
    let memory = memory.map(|(now, peak)| format!(", {now} KiB resident, {peak} KiB at most"));
    println!("{elapsed:.0?}: {rounds} rounds, {tasks} tasks{}", memory.unwrap_or_default());
}

/// The only test in this process, so that it can count the threads.
#[test]
fn no_task_is_lost_doubled_or_left_hanging() {
    let least_time = Duration::from_secs(setting("SOAK_SECONDS").unwrap_or(3));
    let least_tasks = setting("SOAK_TASKS").unwrap_or(0);
    let first_seed = setting("SOAK_SEED").unwrap_or_else(|| fastrand::u32(..).into());
    println!("SOAK_SEED={first_seed}");

    let (start, threads) = (Instant::now(), status("Threads"));
    let (mut rounds, mut tasks, mut reported) = (0, 0, start);
    while rounds == 0 || start.elapsed() < least_time || tasks < least_tasks {
        let seed = first_seed.wrapping_add(rounds);
        check_promise(
            &format!("dead entries hold no memory (SOAK_SEED={seed})"),
            move |watchdog| {
                churn::run(seed, watchdog);
            },
        );
        let (tell, told) = std::sync::mpsc::channel();
        check_promise(
            &format!("every task ends exactly once (SOAK_SEED={seed})"),
            move |watchdog| {
                tell.send(round::run(seed, watchdog)).unwrap();
            },
        );
        check_promise(&format!("no thread outlives its executor (SOAK_SEED={seed})"), move |_| {
            while status("Threads") > threads.map(|before| before + 1) {
                std::thread::yield_now();
            }
        });
        (rounds, tasks) = (rounds + 1, tasks + told.recv().unwrap());
        if reported.elapsed() > Duration::from_secs(10) {
            reported = Instant::now();
            report(rounds, tasks, start.elapsed());
        }
    }
    report(rounds, tasks, start.elapsed());
}
