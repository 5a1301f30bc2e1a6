//! Request classification: criteria, filters, workload choice and plan estimates.
