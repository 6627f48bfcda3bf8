//! A random tree of joins and loops, some of whose leaves panic.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use fastrand::Rng;
use shiftwork_pool::{Panic, ThreadPoolHandle};

struct Tree<'a> {
    pool: &'a ThreadPoolHandle,
    seed: u64,
    /// How often each leaf has run.
    runs: Vec<AtomicU8>,
    panicking_leaf: Option<usize>,
    work: &'a (dyn Fn(&mut Rng) + Sync),
}

impl Tree<'_> {
    /// Runs these leaves, and gives their numbers in order.
    fn walk(&self, leaves: Range<usize>) -> Vec<usize> {
        let Range { start, end } = leaves;
        let random = &mut Rng::with_seed(self.seed ^ (start << 16 | end) as u64);
        if leaves.len() == 1 {
            self.runs[start].fetch_add(1, Relaxed);
            (self.work)(random);
            if self.panicking_leaf == Some(start) {
                resume_unwind(Box::new(()));
            }
            return vec![start];
        }
        let concat = |a: Vec<usize>, b: Vec<usize>| [a, b].concat();
        // A panic lets a loop leave items out, but not a join.
        if random.u8(..8) == 0 && self.panicking_leaf.is_none_or(|leaf| !leaves.contains(&leaf)) {
            let step = random.usize(1..leaves.len());
            let part = |part| self.walk(start + part * step..end.min(start + (part + 1) * step));
            return self.pool.map_reduce(0..leaves.len().div_ceil(step), part, concat).unwrap();
        }
        let middle = random.usize(start + 1..end);
        let (a, b) = self.pool.join(|| self.walk(start..middle), || self.walk(middle..end));
        concat(a, b)
    }
}

/// Whether every leaf of a random tree called `work` once, and the result or the panic came back.
pub(crate) fn runs_each_leaf_once(
    pool: &ThreadPoolHandle,
    random: &mut Rng,
    work: &(dyn Fn(&mut Rng) + Sync),
) -> bool {
    let most = 2 << random.u32(..9);
    let leaves = random.usize(2..=most);
    let runs = (0..leaves).map(|_| AtomicU8::new(0)).collect();
    let panicking_leaf = (random.u8(..8) == 0).then(|| random.usize(..leaves));
    let tree = Tree { pool, seed: random.u64(..), runs, panicking_leaf, work };
    let expected = panicking_leaf.is_none().then(|| Vec::from_iter(0..leaves));
    Panic::catch(|| tree.walk(0..leaves)).ok() == expected
        && tree.runs.iter().all(|runs| runs.load(Relaxed) == 1)
}
