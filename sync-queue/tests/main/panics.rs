//! A key's `Ord` runs under the queue's lock. It may panic, or contradict itself. Its destructor
//! runs after unlocking.

use std::cell::Cell;
use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::LazyLock;

use fastrand::Rng;
use shiftwork_sync_queue::internal::watchdog::watched;
use shiftwork_sync_queue::{PopError, PriorityQueue};

thread_local! {
    /// How many more comparisons succeed on this thread.
    static FUSE: Cell<u64> = const { Cell::new(u64::MAX) };
}

/// A key that compares as `compare` says.
#[derive(Clone, Copy, Debug)]
struct Key(u32, fn(u32, u32) -> Ordering);

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.1)(self.0, other.0)
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key {}

/// A key that panics, without a message, when the fuse has burnt down.
fn fused(value: u32) -> Key {
    Key(value, |a, b| match FUSE.get().checked_sub(1) {
        Some(left) => {
            FUSE.set(left);
            a.cmp(&b)
        }
        None => resume_unwind(Box::new(())),
    })
}

/// `None` if `call` needed more than `comparisons`.
fn within<T>(comparisons: u64, call: impl FnOnce() -> T) -> Option<T> {
    FUSE.set(comparisons);
    let result = catch_unwind(AssertUnwindSafe(call)).ok();
    FUSE.set(u64::MAX);
    result
}

/// The numbers below 5,000 in a random order, each its own key.
fn shuffled() -> Vec<u32> {
    let mut items: Vec<_> = (0..5000).collect();
    Rng::with_seed(7).shuffle(&mut items);
    items
}

fn filled() -> PriorityQueue<Key, u32> {
    let queue = PriorityQueue::unbounded();
    queue.push_batch(shuffled().into_iter().map(|item| (fused(item), item))).unwrap();
    queue
}

#[test]
fn a_panic_in_a_push_leaves_every_other_item_in_place() {
    let (queue, mut random) = (PriorityQueue::unbounded(), Rng::with_seed(7));
    let mut accepted = shuffled();
    accepted
        .retain(|&item| within(1 << random.u32(..11), || queue.push(fused(item), item)).is_some());
    assert!((1000..4500).contains(&accepted.len()), "{} went in", accepted.len());
    accepted.sort_unstable_by(|a, b| b.cmp(a));
    queue.close();
    assert!(queue.iter().eq(accepted));
}

#[test]
fn a_panic_in_a_pop_loses_no_item() {
    let (queue, mut random) = (filled(), Rng::with_seed(7));
    let (mut items, mut panics) = (Vec::new(), 0);
    while !queue.is_empty() {
        match within(1 << random.u32(..13), || queue.pop()) {
            Some(item) => items.extend(item),
            None => panics += 1,
        }
    }
    assert!(panics > 0);
    assert!(items.into_iter().eq((0..5000).rev()));
}

#[test]
fn a_panic_in_a_batch_or_a_drain_loses_no_item() {
    let (queue, mut items) = (filled(), Vec::new());
    assert_eq!(within(3000, || queue.pop_batch(&mut items, usize::MAX)), None);
    assert_eq!(within(3000, || queue.drain()), None);
    items.extend(queue.drain());
    assert!(items.into_iter().eq((0..5000).rev()));
}

#[test]
fn a_panic_strands_no_waiting_producer() {
    watched(|watchdog| {
        let queue = PriorityQueue::bounded(3);
        queue.push_batch((0..3).map(|item| (fused(item), item))).unwrap();
        watchdog.scope(|threads| {
            let doomed = threads.spawn_asleep(|| within(0, || queue.push(fused(3), 3)));
            let sound = threads.spawn_asleep(|| queue.push(fused(4), 4));
            assert_eq!(queue.pop(), Ok(2));
            assert_eq!(sound.join(), Ok(()));
            assert_eq!(queue.pop(), Ok(4));
            assert_eq!(doomed.join(), None);
        });
        assert_eq!(queue.drain(), [1, 0]);
    });
}

#[test]
fn an_order_that_contradicts_itself_loses_no_item() {
    watched(|_| {
        fastrand::seed(7);
        let coin = |_, _| if fastrand::bool() { Ordering::Less } else { Ordering::Greater };
        let queue = PriorityQueue::unbounded();
        // The standard sorts may panic when they notice.
        let mut accepted = shuffled();
        accepted.retain(|&item| within(0, || queue.push(Key(0, coin), item)).is_some());
        queue.close();
        let pops = std::iter::repeat_with(|| within(0, || queue.pop())).flatten();
        let mut items: Vec<_> = pops.map_while(Result::ok).collect();
        items.sort_unstable();
        accepted.sort_unstable();
        assert_eq!((items, queue.pop()), (accepted, Err(PopError::Closed)));
    });
}

#[test]
fn a_key_may_use_its_queue_as_it_drops() {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Key;

    static QUEUE: LazyLock<PriorityQueue<Key, u8>> = LazyLock::new(PriorityQueue::unbounded);

    impl Drop for Key {
        fn drop(&mut self) {
            assert!(!QUEUE.is_closed());
        }
    }

    watched(|_| {
        QUEUE.push_batch((0..4).map(|item| (Key, item))).unwrap();
        let mut items = Vec::new();
        QUEUE.pop_batch(&mut items, 2).unwrap();
        items.extend(QUEUE.drain());
        assert_eq!(items, [0, 1, 2, 3]);
    });
}
