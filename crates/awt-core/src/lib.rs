//! AMP worker task accounting: work types, reserves and an AMP's message queue.
