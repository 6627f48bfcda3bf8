//! Thread pools with priorities, bounds, timers, deadlines and clean shutdown.
