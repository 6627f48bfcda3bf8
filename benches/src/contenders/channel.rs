//! The peers' channels, where each thread has a handle of its own.

use std::array;
use std::ops::Range;

use parking_lot::Mutex;

use super::conduit::{BATCH, OPEN, QueueFactory, Transport, sum_of};
use crate::Side;

/// What one call sends: some consecutive items.
pub(crate) trait Message: Send + Unpin + 'static {
    const ITEMS: usize;
    /// What follows the channel's name in tables.
    const SUFFIX: &str;

    fn starting_at(first: u64) -> Self;
    fn sum(self) -> u64;
}

impl Message for u64 {
    const ITEMS: usize = 1;
    const SUFFIX: &str = "";

    fn starting_at(first: u64) -> Self {
        first
    }

    fn sum(self) -> u64 {
        self
    }
}

impl Message for [u64; BATCH] {
    const ITEMS: usize = BATCH;
    const SUFFIX: &str = " of arrays";

    fn starting_at(first: u64) -> Self {
        array::from_fn(|index| first + index as u64)
    }

    fn sum(self) -> u64 {
        self.iter().fold(0, |sum, &item| sum.wrapping_add(item))
    }
}

/// Makes a function that sends for each producer, and one that receives for each consumer.
struct Handles<S, R>(S, R);

impl<M, S, R, NewS, NewR> Transport for Handles<NewS, NewR>
where
    M: Message,
    S: Fn(M) + 'static,
    R: Fn() -> M + 'static,
    NewS: Fn() -> S + Sync,
    NewR: Fn() -> R + Sync,
{
    fn produce(&self, items: Range<u64>) {
        items.step_by(M::ITEMS).map(M::starting_at).for_each(self.0());
    }

    fn consume(&self, count: usize) -> u64 {
        let receive = self.1();
        sum_of(count / M::ITEMS, || receive().sum())
    }

    fn sender(&self) -> Box<dyn Fn(u64) + '_> {
        let send = self.0();
        Box::new(move |item| send(M::starting_at(item)))
    }

    fn receiver(&self) -> Box<dyn Fn() -> u64 + '_> {
        let receive = self.1();
        Box::new(move || receive().sum())
    }
}

/// Gives each thread a clone of `handle`.
fn multi<H: Clone + Sync>(handle: H) -> impl Fn() -> H + Sync {
    move || handle.clone()
}

/// Gives `handle` to the one thread that asks for it.
fn single<H: Send>(handle: H) -> impl Fn() -> H + Sync {
    let handle = Mutex::new(Some(handle));
    move || handle.lock().take().expect("only one thread uses this end")
}

/// A channel of `M`: its constructors, and whether each end is [`multi`] or [`single`].
macro_rules! channel {
    ($name:literal, $module:ident::{$bounded:ident, $unbounded:ident}, $tx:ident to $rx:ident) => {
        QueueFactory::of_transport(Side::Peer, &[$name, M::SUFFIX].concat(), |capacity| {
            match capacity {
                Some(items) => channel!($module::$bounded(items / M::ITEMS), $tx, $rx),
                None => channel!($module::$unbounded(), $tx, $rx),
            }
        })
    };
    ($ends:expr, $tx:ident, $rx:ident) => {{
        let (sender, receiver) = $ends;
        Box::new(Handles(
            $tx(move |message: M| sender.send(message).expect(OPEN)),
            $rx(move || receiver.recv().expect(OPEN)),
        ))
    }};
}

/// The channels that allow so many threads, including those specialized for one at either end.
pub(crate) fn channels<M: Message>(producers: usize, consumers: usize) -> Vec<QueueFactory> {
    use crossbeam_channel as crossbeam;
    use crossfire::{mpmc, mpsc, spsc};
    use std::sync::mpsc as std_mpsc;

    let mut all = vec![
        channel!("crossbeam-channel", crossbeam::{bounded, unbounded}, multi to multi),
        channel!("kanal", kanal::{bounded, unbounded}, multi to multi),
        channel!("flume", flume::{bounded, unbounded}, multi to multi),
        channel!("crossfire", mpmc::{bounded_blocking, unbounded_blocking}, multi to multi),
    ];
    if consumers == 1 {
        all.push(channel!("std mpsc", std_mpsc::{sync_channel, channel}, multi to single));
        all.push(if producers == 1 {
            channel!("crossfire spsc", spsc::{bounded_blocking, unbounded_blocking}, single to single)
        } else {
            channel!("crossfire mpsc", mpsc::{bounded_blocking, unbounded_blocking}, multi to single)
        });
    }
    all
}
