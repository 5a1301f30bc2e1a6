//! Refuses a run that does not fit in memory, since a failed allocation would abort the process.

use ampgate_dbql::Record;

use crate::SimError;
use crate::model::Request;

/// The memory that a summary needs for each record of a run.
pub(crate) const SPARE_BYTES_PER_RECORD: usize = 64;

/// Checks that there is memory for a run of this many requests. Call it before making them.
///
/// # Errors
/// Returns [`SimError::OutOfMemory`] if there is not.
pub fn check_memory(requests: u64) -> Result<(), SimError> {
    let each = size_of::<Request>() + size_of::<Record>() + SPARE_BYTES_PER_RECORD;
    check_memory_with(requests, each, 0)
}

/// Checks that there are `each` bytes for every request, and `more` besides.
///
/// # Errors
/// Returns [`SimError::OutOfMemory`] if there are not.
pub fn check_memory_with(requests: u64, each: usize, more: usize) -> Result<(), SimError> {
    let count = usize::try_from(requests).unwrap_or(usize::MAX);
    let bytes = count.saturating_mul(each).saturating_add(more);
    if has_memory(bytes) { Ok(()) } else { Err(SimError::OutOfMemory { requests }) }
}

/// Says whether an allocation would succeed. The memory is never touched, so asking is cheap.
pub(crate) fn has_memory(bytes: usize) -> bool {
    std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_machine_holds_a_quadrillion_requests() {
        assert_eq!(check_memory(1000), Ok(()));
        assert_eq!(check_memory(1 << 50), Err(SimError::OutOfMemory { requests: 1 << 50 }));
    }
}
