//! Which of a thread's loops have been too short to wake a worker for.
//!
//! Waking one costs the caller more than a loop of a few microseconds does. But nobody can tell how
//! long an item is until it has run, and by then it is too late to have run the others beside it. So
//! only a loop that has been seen to be short starts alone.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// About the least work that a second thread shortens, if it has to be woken first.
const SHORT: Duration = Duration::from_micros(30);
/// Loops that follow each other this closely keep a worker awake, so one wake-up serves them all.
const BURST: Duration = Duration::from_micros(10);
const REMEMBERED: usize = 8;

/// A loop in the program, and how many items it has.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) code: usize,
    pub(super) items: usize,
}

thread_local! {
    /// Loops that this thread has finished alone, and quickly. Each has one place, by a hash.
    static SHORT_LOOPS: [Cell<Option<Shape>>; REMEMBERED] =
        const { [const { Cell::new(None) }; REMEMBERED] };
    static LAST_ENDED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// One run of a loop.
pub(super) struct Run {
    shape: Shape,
    began: Instant,
}

impl Run {
    #[inline]
    pub(super) fn begin(shape: Shape) -> Self {
        Self { shape, began: Instant::now() }
    }

    #[inline]
    fn with_place<R>(&self, f: impl FnOnce(&Cell<Option<Shape>>) -> R) -> R {
        let hash = (self.shape.code as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        SHORT_LOOPS.with(|places| f(&places[hash as usize % REMEMBERED]))
    }

    /// Whether to make no forks for as long as it [is short](Self::is_short).
    #[inline]
    pub(super) fn starts_alone(&self) -> bool {
        let covers =
            |known: Shape| known.code == self.shape.code && known.items >= self.shape.items;
        self.with_place(Cell::get).is_some_and(covers)
            && LAST_ENDED.get().is_some_and(|ended| self.began - ended > BURST)
    }

    #[inline]
    pub(super) fn is_short(&self) -> bool {
        self.began.elapsed() < SHORT
    }

    /// A loop that had help shows nothing of how long it takes alone, unless it was long even so.
    #[inline]
    pub(super) fn end(self, had_help: bool) {
        let now = Instant::now();
        LAST_ENDED.set(Some(now));
        self.with_place(|place| {
            if now - self.began >= SHORT {
                place.set(place.get().filter(|known| known.code != self.shape.code));
            } else if !had_help {
                place.set(Some(self.shape));
            }
        });
    }
}
