//! Concurrency counters granted together, with one delay queue.
