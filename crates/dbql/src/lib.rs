//! Query log records, a checksummed binary log, and readers for DBQL exports.
