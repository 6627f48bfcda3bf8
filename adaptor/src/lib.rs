//! Timers, deadlines and serial order on top of any executor.
