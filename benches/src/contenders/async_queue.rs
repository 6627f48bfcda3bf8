//! Bounded queues that futures push to and pop from.

use std::sync::Arc;

use shiftwork_sync_queue::FifoQueue;

use super::async_pool::Job;
use super::named;

const OPEN: &str = "the other end is open";

pub(crate) trait AsyncQueue {
    /// The two ends of a new queue: a future that pushes `0..items` and gives 0, and one that pops as
    /// many and gives their sum.
    fn ends(capacity: usize, items: u64) -> (impl Job, impl Job);
}

macro_rules! async_queue {
    ($side:ident: $queue:ident = $name:literal, $new:expr, $push:ident, $pop:ident) => {
        pub(crate) struct $queue;

        named!($side: $queue = $name);

        impl AsyncQueue for $queue {
            // Only tokio's receiver has to be `mut`.
            #[allow(unused_mut)]
            fn ends(capacity: usize, items: u64) -> (impl Job, impl Job) {
                let (sender, mut receiver) = $new(capacity);
                let producer = async move {
                    for item in 0..items {
                        sender.$push(item).await.expect(OPEN);
                    }
                    0
                };
                let consumer = async move {
                    let mut sum = 0;
                    for _ in 0..items {
                        sum += receiver.$pop().await.expect(OPEN);
                    }
                    sum
                };
                (producer, consumer)
            }
        }
    };
}

fn shared_fifo(capacity: usize) -> (Arc<FifoQueue<u64>>, Arc<FifoQueue<u64>>) {
    let queue = Arc::new(FifoQueue::bounded(capacity));
    (Arc::clone(&queue), queue)
}

async_queue!(Ours: Fifo = "FifoQueue", shared_fifo, push_async, pop_async);
async_queue!(Peer: AsyncChannel = "async-channel", async_channel::bounded::<u64>, send, recv);
async_queue!(Peer: Flume = "flume", flume::bounded::<u64>, send_async, recv_async);
async_queue!(Peer: TokioMpsc = "tokio mpsc", tokio::sync::mpsc::channel::<u64>, send, recv);
