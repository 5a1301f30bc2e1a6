//! A multithreaded per-AMP simulation of a parallel database under Ampgate's rules.
