//! A user's queue that misbehaves fails its case with a panic, and never hangs.

use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex};
use shiftwork_bench::{Conduit, Setup, Suite};

/// A queue that holds what `fault` makes of each item, and at most `capacity` of those.
struct Faulty {
    items: Mutex<VecDeque<u64>>,
    changed: Condvar,
    capacity: usize,
    fault: fn(u64) -> Vec<u64>,
}

impl Conduit for Faulty {
    fn push(&self, item: u64) {
        for item in (self.fault)(item) {
            let mut items = self.items.lock();
            self.changed.wait_while(&mut items, |items| items.len() >= self.capacity);
            items.push_back(item);
            self.changed.notify_all();
        }
    }

    fn pop(&self) -> u64 {
        let mut items = self.items.lock();
        self.changed.wait_while(&mut items, |items| items.is_empty());
        self.changed.notify_all();
        items.pop_front().unwrap()
    }
}

fn measure(case: &str, fault: fn(u64) -> Vec<u64>) {
    let suite = Suite::standard().queue("faulty", move |capacity| Faulty {
        items: Mutex::default(),
        changed: Condvar::new(),
        capacity: capacity.unwrap_or(usize::MAX),
        fault,
    });
    let cases = suite.cases(Setup::new(2, 0.001));
    let case = cases.iter().find(|found| found.name() == case).unwrap();
    case.contenders().iter().find(|found| found.name() == "faulty").unwrap().measure();
}

#[test]
#[should_panic(expected = "an item was lost or repeated")]
fn a_changed_item_fails_the_checksum() {
    measure("fifo-1x1-1024", |item| vec![if item == 7 { 8 } else { item }]);
}

#[test]
#[should_panic(expected = "an item was lost or repeated: only 3 of 4 threads finished")]
fn a_lost_item_does_not_hang_on_its_consumer() {
    measure("lanes-2x2-unbounded", |item| if item == 7 { vec![] } else { vec![item] });
}

#[test]
#[should_panic(expected = "an item was lost or repeated: only 1 of 2 threads finished")]
fn repeated_items_do_not_hang_on_their_producer() {
    measure("fifo-1x1-16", |item| vec![item; 2]);
}

#[test]
#[should_panic(expected = "the push failed")]
fn a_panic_in_a_producer_does_not_hang_on_its_consumer() {
    measure("batch-1x1-1024", |_| panic!("the push failed"));
}

#[test]
#[should_panic(expected = "an item was lost or repeated: only 0 of 2 threads finished")]
fn a_lost_item_does_not_hang_a_round_trip() {
    measure("fifo-round-trip", |item| if item == 7 { vec![] } else { vec![item] });
}
