//! Blocking queues ordered by time: delays and deadlines.
