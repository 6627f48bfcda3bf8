//! Stackful fibers on one thread, with an event loop.
