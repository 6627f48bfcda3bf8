//! A storage engine's reads, flushes and compactions on weighted lanes. The items are plain data and
//! not closures, and each worker has a scratch buffer of its own.
//!
//! ```text
//! cargo run -p shiftwork-scheduler --example storage
//! ```

use std::error::Error;
use std::sync::mpsc;

use shiftwork_scheduler::{LaneQueue, Scheduler};

/// Of every eleven jobs eight are reads, and yet compactions never starve.
const WEIGHTS: [u32; 3] = [8, 2, 1];

#[derive(Clone, Copy)]
enum Job {
    Read,
    Flush,
    Compact,
}

impl Job {
    /// Stands for the engine: it fills, sorts and sums a block.
    fn work(self, scratch: &mut Vec<u32>) -> u64 {
        let keys: u32 = match self {
            Self::Read => 2_000,
            Self::Flush => 10_000,
            Self::Compact => 40_000,
        };
        scratch.clear();
        scratch.extend((0..keys).map(|key| key.wrapping_mul(0x9E37_79B9)));
        scratch.sort_unstable();
        scratch.iter().map(|&key| u64::from(key)).sum()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (report, finished) = mpsc::channel();
    let engine = Scheduler::builder(LaneQueue::weighted(&WEIGHTS)?)
        .workers(2)
        .name("storage")
        .build(move |_worker| {
            let (report, mut scratch) = (report.clone(), Vec::new());
            move |job: Job| {
                std::hint::black_box(job.work(&mut scratch));
                report.send(job).expect("the receiver outlives the engine");
            }
        })?;

    for (job, count) in [(Job::Read, 48), (Job::Compact, 8), (Job::Flush, 12)] {
        for _ in 0..count {
            engine.push(job as usize, job)?;
        }
    }
    engine.shutdown();

    let order: String = finished.try_iter().map(|job| ['r', 'F', 'C'][job as usize]).collect();
    println!("{order}\n{} jobs: r is a read, F a flush, C a compaction", engine.stats().completed);
    Ok(())
}
