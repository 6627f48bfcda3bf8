//! Compares Shiftwork with its peers and replays traces through its queues.
