//! Fork-join on the stack: recursions with little or no cut-off, and parallel loops.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use shiftwork_pool::ThreadPool;

use super::{MILLION, seeded};
use crate::contenders::fork::{Chili, Forks, Forte, ForteFromOutside, Micropool};
use crate::contenders::pool::Rayon;
use crate::contenders::with_contenders;
use crate::output::count;
use crate::probe::{HeapGauge, Work, checksum, median, time_per};
use crate::{Case, Group, Setup, Unit};

/// The most items that the quicksort does not split.
const CUT_OFF: usize = 32;
/// The parts of the short loop, each of a microsecond.
const PARTS: usize = 8;
/// How many ways there are to place this many queens.
const PLACEMENTS: [u64; 15] =
    [1, 1, 0, 0, 2, 10, 4, 40, 92, 352, 724, 2680, 14_200, 73_712, 365_596];

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    // Most contenders compute on the calling thread and at least one more.
    let threads = setup.workers.max(2);
    let (n, large_n) = (fib_argument(setup, 28), fib_argument(setup, 30));
    let levels = setup.size(1 << 20).ilog2().max(1);
    // The search grows about fivefold with each queen.
    let size = (12.0 + setup.scale.log(5.0)).round().clamp(4.0, 14.0) as usize;
    let (items, loops, wakes) = (setup.size(MILLION), setup.size(5000), setup.size(100));

    macro_rules! case {
        ($name:literal, $title:expr, $job:ident $args:tt $(, $extra:ty)*) => {
            with_contenders!(
                Case::new(Group::Forks, $name, $title, Unit::Ns),
                $job $args,
                [ThreadPool, Rayon, Chili, Forte, Micropool $(, $extra)*]
            )
        };
    }
    let memory = |name, title: String, unit| {
        Case::new(Group::Memory, name, title, unit).also_in(Group::Forks).variation()
    };
    let tree_title = format!("sum a tree of {} nodes, with no cut-off", count((1 << levels) - 1));
    let sort_title = format!("quicksort of {} numbers, down to {CUT_OFF}", count(items));
    let short_loop = |pool| format!("a loop of {PARTS} parts of 1 µs, {pool}, median");
    vec![
        case!("fork-fib", format!("fib({n}), with no cut-off"), fibonacci(threads, n)),
        case!("fork-tree", tree_title, tree(threads, levels)),
        case!("fork-queens", format!("place {size} queens in every way"), queens(threads, size))
            .variation(),
        case!("fork-quicksort", sort_title, quicksort(threads, items)),
        case!(
            "fork-loop-hot",
            short_loop("back to back"),
            short_loops(threads, loops, Duration::ZERO),
            Micropool<true>,
            ForteFromOutside
        ),
        case!(
            "fork-loop-idle",
            short_loop("on a pool idle for 2 ms"),
            short_loops(threads, wakes, Duration::from_millis(2)),
            Micropool<true>,
            ForteFromOutside
        )
        .variation(),
        with_contenders!(
            memory("fork-bytes", format!("the peak of fib({large_n}), by joins"), Unit::Bytes),
            fib_heap(threads, large_n, HeapGauge::peak),
            [ThreadPool, Rayon, Chili, Forte, Micropool]
        ),
        with_contenders!(
            memory("allocations-fork", format!("all the joins of fib({n})"), Unit::Allocations),
            fib_heap(threads, n, HeapGauge::allocations),
            [ThreadPool, Rayon, Chili, Forte, Micropool]
        ),
    ]
}

/// Scales the argument of fib, whose number of forks grows by the golden ratio with each step.
pub(super) fn fib_argument(setup: Setup, usual: u32) -> u64 {
    (f64::from(usual) + setup.scale.log(1.618)).round().max(2.0) as u64
}

/// What fib must give.
pub(super) fn fib_value(n: u64) -> u64 {
    (0..n).fold((0, 1), |(this, next), _| (next, this + next)).0
}

/// The median time of a few runs of `job` on one pool, each of which must give `expected`. One run
/// lasts a few milliseconds, which a single preemption would double.
fn time_runs<F: Forks>(
    threads: usize,
    expected: u64,
    job: impl Fn(F::Context<'_, '_>) -> u64 + Sync,
) -> f64 {
    F::enter(threads, |mut context| {
        median((0..3).map(|_| {
            time_per(1, || assert_eq!(job(F::reborrow(&mut context)), expected, "a fork was lost"))
        }))
    })
}

fn fib<F: Forks>(context: F::Context<'_, '_>, n: u64) -> u64 {
    if n < 2 {
        return n;
    }
    let (a, b) = F::join(context, |c| fib::<F>(c, n - 1), |c| fib::<F>(c, n - 2));
    a + b
}

fn fibonacci<F: Forks>(threads: usize, n: u64) -> f64 {
    time_runs::<F>(threads, fib_value(n), |context| fib::<F>(context, black_box(n)))
}

fn fib_heap<F: Forks>(threads: usize, n: u64, read: fn(&HeapGauge) -> usize) -> f64 {
    F::enter(threads, |context| {
        let heap = HeapGauge::start();
        assert_eq!(fib::<F>(context, n), fib_value(n), "a fork was lost");
        read(&heap) as f64
    })
}

struct Node {
    value: u64,
    left: Option<Box<Node>>,
    right: Option<Box<Node>>,
}

impl Node {
    /// A complete tree, whose values are taken from `numbers`.
    fn tree(levels: u32, numbers: &mut impl Iterator<Item = u64>) -> Option<Box<Self>> {
        let below = levels.checked_sub(1)?;
        let (left, right) = (Self::tree(below, numbers), Self::tree(below, numbers));
        Some(Box::new(Self { value: numbers.next()?, left, right }))
    }

    /// A leaf joins too, as in the benchmarks of chili and forte.
    fn sum<F: Forks>(&self, context: F::Context<'_, '_>) -> u64 {
        let (left, right) = F::join(
            context,
            |c| self.left.as_ref().map_or(0, |node| node.sum::<F>(c)),
            |c| self.right.as_ref().map_or(0, |node| node.sum::<F>(c)),
        );
        self.value + left + right
    }
}

fn tree<F: Forks>(threads: usize, levels: u32) -> f64 {
    let root = Node::tree(levels, &mut (0..)).expect("it has a level");
    time_runs::<F>(threads, checksum((1 << levels) - 1), |context| root.sum::<F>(context))
}

/// The squares of the next row, as bits, that the queens above it attack in each direction.
#[derive(Clone, Copy)]
struct Attacks {
    down: u32,
    left: u32,
    right: u32,
}

/// Counts the ways to finish the board with a queen on one of `squares`. Each choice is a join.
fn place<F: Forks>(context: F::Context<'_, '_>, attacks: Attacks, squares: u32) -> u64 {
    if squares == 0 {
        return 0;
    }
    let queen = 1 << squares.trailing_zeros();
    let with_queen = |context: F::Context<'_, '_>| {
        let Attacks { down, left, right } = attacks;
        let (down, left, right) = (down | queen, (left | queen) << 1, (right | queen) >> 1);
        match down {
            u32::MAX => 1,
            _ => place::<F>(context, Attacks { down, left, right }, !(down | left | right)),
        }
    };
    let (with, without) = F::join(context, with_queen, |c| place::<F>(c, attacks, squares ^ queen));
    with + without
}

fn queens<F: Forks>(threads: usize, size: usize) -> f64 {
    let off_board = Attacks { down: u32::MAX << size, left: 0, right: 0 };
    time_runs::<F>(threads, PLACEMENTS[size], |context| {
        place::<F>(context, black_box(off_board), !off_board.down)
    })
}

/// Puts the middle item in its place, and gives those before and after it. Never inlined, so all
/// contenders run the same code.
#[inline(never)]
fn partition(items: &mut [u64]) -> (&mut [u64], &mut [u64]) {
    let last = items.len() - 1;
    items.swap(last / 2, last);
    let (pivot, mut smaller) = (items[last], 0);
    for index in 0..last {
        let is_smaller = items[index] < pivot;
        items.swap(index, smaller);
        smaller += usize::from(is_smaller);
    }
    items.swap(smaller, last);
    let (before, rest) = items.split_at_mut(smaller);
    (before, &mut rest[1..])
}

fn sort<F: Forks>(context: F::Context<'_, '_>, items: &mut [u64]) {
    if items.len() <= CUT_OFF {
        return items.sort_unstable();
    }
    let (before, after) = partition(items);
    F::join(context, |c| sort::<F>(c, before), |c| sort::<F>(c, after));
}

fn quicksort<F: Forks>(threads: usize, items: usize) -> f64 {
    let mut numbers = Vec::from_iter(0..items as u64);
    seeded().shuffle(&mut numbers);
    let time = F::enter(threads, |context| time_per(1, || sort::<F>(context, &mut numbers)));
    assert!(numbers.into_iter().eq(0..items as u64), "the numbers are not in order");
    time
}

fn short_loops<F: Forks>(threads: usize, loops: usize, pause: Duration) -> f64 {
    let work = Work::lasting(1000);
    let runs: [CachePadded<AtomicU64>; PARTS] = Default::default();
    let part = |index: usize| {
        work.run();
        runs[index].fetch_add(1, Relaxed);
    };
    let time = F::enter(threads, |mut context| {
        median((0..loops).map(|_| {
            thread::sleep(pause);
            time_per(1, || F::for_each(F::reborrow(&mut context), black_box(PARTS), part))
        }))
    });
    assert!(runs.iter().all(|runs| runs.load(Relaxed) == loops as u64), "a part was lost");
    time
}
