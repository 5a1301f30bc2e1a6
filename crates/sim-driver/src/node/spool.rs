//! The spool on a node's AMPs, and its comparison with each user's limit.

use foldhash::HashMap;

use crate::protocol::SpoolQuota;

/// Each AMP's part is rounded, so a spool that exactly fills its limit may come out just over it.
const ROUNDING_BYTES: f64 = 0.5;

/// The spool that one stage of a request wrote.
#[derive(Debug)]
pub(super) struct SpoolFile {
    pub stage: u64,
    pub user: u32,
    pub by_amp: Vec<f64>,
}

#[derive(Debug)]
pub(super) struct SpoolUsage {
    pub limit: f64,
    pub by_amp: Vec<f64>,
}

impl SpoolUsage {
    pub(super) fn is_over(&self, amp: usize, more: f64) -> bool {
        self.by_amp[amp] + more > self.limit + ROUNDING_BYTES
    }
}

/// The spool of the users who have a limit, shared by all their requests.
#[derive(Debug, Default)]
pub(super) struct SpoolUsages(HashMap<u32, SpoolUsage>);

impl SpoolUsages {
    pub(super) fn usage(&mut self, quota: SpoolQuota, amps: usize) -> &mut SpoolUsage {
        self.0
            .entry(quota.user)
            .or_insert_with(|| SpoolUsage { limit: quota.bytes_per_amp, by_amp: vec![0.0; amps] })
    }

    /// Frees a file, and returns one of its AMPs that is still over the limit.
    pub(super) fn free(&mut self, file: &SpoolFile) -> Option<usize> {
        let usage = self.0.get_mut(&file.user)?;
        for (used, freed) in usage.by_amp.iter_mut().zip(&file.by_amp) {
            *used -= freed;
        }
        (0..file.by_amp.len()).find(|&amp| file.by_amp[amp] > 0.0 && usage.is_over(amp, 0.0))
    }
}
