//! The pool of stacks.
//!
//! A spawn only *reserves* a stack, so that it can report a failure. The fiber *takes* one when it
//! first runs, and gets the one most recently used. A thousand queued fibers that never suspend
//! thus all run on the same hot stack, and the other reserved ones are never touched.

mod mapping;

use std::collections::{BTreeMap, VecDeque};

pub(crate) use mapping::Stack;

use crate::error::SpawnError;

/// Printing a panic's backtrace takes a few tens of KiB.
const SMALLEST: usize = 64 << 10;
/// Far above any real stack, and low enough that sums of sizes cannot overflow.
const LARGEST: usize = 1 << (usize::BITS - 2);
/// About how much address space is mapped at a time.
const BATCH_BYTES: usize = 8 << 20;
/// How many free stacks of each size keep their pages.
const KEEP_WARM: usize = 256;
/// How many system calls one `trim` may make for each size.
const TRIM_STEPS: usize = 32;

/// A stack size: `SMALLEST` times a power of two.
#[derive(Clone, Copy, Debug)]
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
#[derive(Default)]
pub(crate) struct StackPool {
    classes: Vec<SizeClass>,
}

impl StackPool {
    /// Makes sure that one more `take` will succeed.
    #[inline]
    pub(crate) fn reserve(&mut self, size: StackSize) -> Result<(), SpawnError> {
        match self.classes.get_mut(size.index()) {
            Some(class) if class.spare > 0 => {
                class.spare -= 1;
                Ok(())
            }
            _ => self.grow_and_reserve(size),
        }
    }

    #[cold]
    fn grow_and_reserve(&mut self, size: StackSize) -> Result<(), SpawnError> {
        while self.classes.len() <= size.index() {
            self.classes.push(SizeClass::new(SMALLEST << self.classes.len()));
        }
        let class = &mut self.classes[size.index()];
        class.unused.push(Stack::map(class.size, class.batch)?);
        class.spare += class.batch - 1;
        Ok(())
    }

    /// Gives up a reservation.
    pub(crate) fn unreserve(&mut self, size: StackSize) {
        self.classes[size.index()].spare += 1;
    }

    /// Takes a stack that was reserved.
    #[inline]
    pub(crate) fn take(&mut self, size: StackSize) -> Stack {
        let class = &mut self.classes[size.index()];
        let stack = class.warm.pop_back().or_else(|| class.take_cold());
        stack.expect("a stack is reserved for every fiber")
    }

    #[inline]
    pub(crate) fn put(&mut self, size: StackSize, stack: Stack) {
        let class = &mut self.classes[size.index()];
        class.warm.push_back(stack);
        class.spare += 1;
    }

    /// Frees a little of the surplus, and returns whether more may be left.
    pub(crate) fn trim(&mut self) -> bool {
        let mut more = false;
        for class in &mut self.classes {
            more |= (0..TRIM_STEPS).all(|_| class.unmap_one() || class.release_one());
        }
        more
    }
}

/// The free stacks of one size.
struct SizeClass {
    size: usize,
    /// How many stacks share a mapping.
    batch: usize,
    /// How many of the stacks below are not reserved.
    spare: usize,
    /// Stacks with resident pages, the most recently used last.
    warm: VecDeque<Stack>,
    /// Stacks without, by mapping.
    cold: BTreeMap<usize, Vec<Stack>>,
    /// Mappings in which every stack is cold.
    unused: Vec<Vec<Stack>>,
}

impl SizeClass {
    fn new(size: usize) -> Self {
        Self {
            size,
            batch: (BATCH_BYTES / size).max(1),
            spare: 0,
            warm: VecDeque::new(),
            cold: BTreeMap::new(),
            unused: Vec::new(),
        }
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

    fn unmap_one(&mut self) -> bool {
        let unmapped = self.spare >= KEEP_WARM + self.batch && self.unused.pop().is_some();
        if unmapped {
            self.spare -= self.batch;
        }
        unmapped
    }

    fn release_one(&mut self) -> bool {
        let surplus = self.warm.len() > KEEP_WARM;
        let Some(mut stack) = self.warm.pop_front_if(|_| surplus) else {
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
