//! Computation of a chosen length, for tasks and items that are not empty.

use std::hint::black_box;
use std::sync::LazyLock;

use super::time_per;

/// An amount of arithmetic. It reads no clock, so a thread that is preempted still does all of it.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    steps: u64,
}

impl Work {
    /// As much as takes this machine `nanos` when nothing else runs.
    pub(crate) fn lasting(nanos: u32) -> Self {
        static NANOS_PER_STEP: LazyLock<f64> = LazyLock::new(|| {
            const STEPS: u64 = 50_000;
            let trial = |_| time_per(STEPS as usize, || compute(black_box(STEPS)));
            (0..50).map(trial).fold(f64::INFINITY, f64::min)
        });
        Self { steps: (f64::from(nanos) / *NANOS_PER_STEP).round() as u64 }
    }

    #[inline]
    pub(crate) fn run(self) {
        if self.steps > 0 {
            compute(self.steps);
        }
    }
}

/// Each step needs the result of the last. Never inlined, so all contenders run the same code.
#[inline(never)]
fn compute(steps: u64) {
    let step = |state: u64, _| (state ^ (state >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..steps).fold(steps, step));
}
