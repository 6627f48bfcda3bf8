//! Closable blocking queues: FIFO, priority, lanes, or an order of your own.
