//! The pool of stacks.
//!
//! A spawn only *reserves* a stack, so that it can report a failure. The fiber *takes* one when it
//! first runs, and gets the one most recently used. A thousand queued fibers that never suspend
//! thus all run on the same hot stack, and the other reserved ones are never touched.
//!
//! A stack that has been used is *warm*, and keeps its idle [`Runner`] until it is trimmed.

mod mapping;
mod prefetch;
mod runner;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

pub(crate) use mapping::Stack;
pub(crate) use prefetch::StackTop;
pub(crate) use runner::{Runner, SwitchReason, Yielder};

use crate::error::SpawnError;

/// Printing a panic's backtrace takes a few tens of KiB.
const SMALLEST: usize = 64 << 10;
/// Far above any real stack, and low enough that sums of sizes cannot overflow.
const LARGEST: usize = 1 << (usize::BITS - 2);
const SIZES: usize = (LARGEST / SMALLEST).ilog2() as usize + 1;
/// About how much address space is mapped at a time.
const BATCH_BYTES: usize = 8 << 20;
/// How many free stacks of each size keep their pages.
const KEEP_WARM: usize = 256;
/// How many system calls one `trim` may make for each size.
const TRIM_STEPS: usize = 32;

/// A stack size: `SMALLEST` times a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StackSize(u8);

impl StackSize {
    pub(crate) const DEFAULT_BYTES: usize = 256 << 10;

    pub(crate) fn at_least(bytes: usize) -> Result<Self, SpawnError> {
        if bytes > LARGEST {
            return Err(SpawnError::NoStack { size: bytes });
        }
        let multiple = bytes.div_ceil(SMALLEST).next_power_of_two();
        Ok(Self(multiple.ilog2() as u8))
    }

    #[inline]
    fn index(self) -> usize {
        usize::from(self.0)
    }
}

/// The free stacks of one loop.
pub(crate) struct StackPool {
    classes: [SizeClass; SIZES],
}

/// The free stacks of one size. A fiber that ends without suspending touches only the cells.
struct SizeClass {
    /// How many of the stacks are not reserved.
    spare: Cell<usize>,
    /// The most recently used stack.
    latest: Cell<Option<Runner>>,
    others: RefCell<FreeStacks>,
}

impl StackPool {
    pub(crate) fn new() -> Self {
        let class = |index| SizeClass {
            spare: Cell::new(0),
            latest: Cell::new(None),
            others: RefCell::new(FreeStacks::new(SMALLEST << index)),
        };
        Self { classes: std::array::from_fn(class) }
    }

    /// Makes sure that one more `take` will succeed.
    #[inline(always)]
    pub(crate) fn reserve(&self, size: StackSize) -> Result<(), SpawnError> {
        let class = &self.classes[size.index()];
        let spare = match class.spare.get() {
            0 => class.others.borrow_mut().grow()?,
            spare => spare,
        };
        class.spare.set(spare - 1);
        Ok(())
    }

    /// Gives up the reservation of a fiber that has ended. Its stack, if it took one, must go to
    /// another fiber or be put back before the next `take`.
    #[inline(always)]
    pub(crate) fn unreserve(&self, size: StackSize) {
        self.classes[size.index()].spare.update(|spare| spare + 1);
    }

    /// Takes a stack that was reserved. A cold one has no runner yet, and gets one from `start`.
    #[inline(always)]
    pub(crate) fn take(&self, size: StackSize, start: impl FnOnce(Stack) -> Runner) -> Runner {
        let class = &self.classes[size.index()];
        class.latest.take().unwrap_or_else(|| {
            let mut others = class.others.borrow_mut();
            let runner = others.warm.pop_back().or_else(|| others.take_cold().map(start));
            runner.expect("a stack is reserved for every fiber")
        })
    }

    #[inline(always)]
    pub(crate) fn put(&self, size: StackSize, idle: Runner) {
        let class = &self.classes[size.index()];
        if let Some(older) = class.latest.replace(Some(idle)) {
            class.others.borrow_mut().warm.push_back(older);
        }
    }

    /// Frees a little of the surplus, and returns whether more may be left.
    pub(crate) fn trim(&self) -> bool {
        let mut more = false;
        for SizeClass { spare, others, .. } in &self.classes {
            if spare.get() > KEEP_WARM {
                let mut others = others.borrow_mut();
                more |= (0..TRIM_STEPS).all(|_| others.unmap_one(spare) || others.release_one());
            }
        }
        more
    }
}

impl Drop for SizeClass {
    fn drop(&mut self) {
        let idle = self.others.get_mut().warm.drain(..).chain(self.latest.take());
        idle.for_each(|runner| drop(runner.into_stack()));
    }
}

struct FreeStacks {
    size: usize,
    /// How many stacks share a mapping.
    batch: usize,
    /// Stacks with resident pages, the most recently used last.
    warm: VecDeque<Runner>,
    /// Stacks without, by mapping.
    cold: BTreeMap<usize, Vec<Stack>>,
    /// Mappings in which every stack is cold.
    unused: Vec<Vec<Stack>>,
}

impl FreeStacks {
    fn new(size: usize) -> Self {
        Self {
            size,
            batch: (BATCH_BYTES / size).max(1),
            warm: VecDeque::new(),
            cold: BTreeMap::new(),
            unused: Vec::new(),
        }
    }

    /// Maps more stacks, and returns how many.
    #[cold]
    fn grow(&mut self) -> Result<usize, SpawnError> {
        self.unused.push(Stack::map(self.size, self.batch)?);
        Ok(self.batch)
    }

    #[cold]
    fn take_cold(&mut self) -> Option<Stack> {
        let partly_used = self.cold.pop_first().map(|(_, stacks)| stacks);
        let mut stacks = partly_used.or_else(|| self.unused.pop())?;
        let stack = stacks.pop()?;
        if !stacks.is_empty() {
            self.cold.insert(stack.mapping_id(), stacks);
        }
        Some(stack)
    }

    fn unmap_one(&mut self, spare: &Cell<usize>) -> bool {
        let unmapped = spare.get() >= KEEP_WARM + self.batch && self.unused.pop().is_some();
        if unmapped {
            spare.update(|spare| spare - self.batch);
        }
        unmapped
    }

    fn release_one(&mut self) -> bool {
        let surplus = if self.warm.len() > KEEP_WARM { self.warm.pop_front() } else { None };
        let Some(mut stack) = surplus.map(Runner::into_stack) else {
            return false;
        };
        if self.warm.len() == KEEP_WARM {
            self.warm.shrink_to(2 * KEEP_WARM);
        }
        stack.release_pages();
        let mapping = stack.mapping_id();
        let siblings = self.cold.entry(mapping).or_default();
        siblings.push(stack);
        if siblings.len() == self.batch {
            self.unused.extend(self.cold.remove(&mapping));
        }
        true
    }
}
