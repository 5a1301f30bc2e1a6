//! The spool on a node's AMPs, and its comparison with each user's limit.

use foldhash::HashMap;

use super::tasks::Cohort;
use super::{Node, NodeScratch};
use crate::protocol::{ActiveId, Report, SpoolQuota, SpoolWrite};
use crate::scheduler::Tasks;

/// Each AMP's part is rounded, so a spool that exactly fills its limit may come out just over it.
const ROUNDING_BYTES: f64 = 0.5;

/// The spool that one stage of a request wrote.
#[derive(Debug)]
pub(super) struct SpoolFile {
    stage: u64,
    user: Option<u32>,
    by_amp: Vec<f64>,
}

#[derive(Debug)]
struct SpoolUsage {
    limit: f64,
    by_amp: Vec<f64>,
}

impl SpoolUsage {
    fn first_over(&self, mut amps: impl Iterator<Item = usize>, more: f64) -> Option<usize> {
        amps.find(|&amp| self.by_amp[amp] + more > self.limit + ROUNDING_BYTES)
    }
}

/// The spool of the users who have a limit, shared by all their requests.
#[derive(Debug, Default)]
pub(super) struct SpoolUsages(HashMap<u32, SpoolUsage>);

impl SpoolUsages {
    fn usage(&mut self, quota: SpoolQuota, amps: usize) -> &mut SpoolUsage {
        self.0
            .entry(quota.user)
            .or_insert_with(|| SpoolUsage { limit: quota.bytes_per_amp, by_amp: vec![0.0; amps] })
    }

    /// Nothing is compared until the spool's size next changes.
    pub(super) fn set_limit(&mut self, quota: SpoolQuota, amps: usize) {
        self.usage(quota, amps).limit = quota.bytes_per_amp;
    }

    /// Frees a file, and returns one of its AMPs that is still over the limit.
    pub(super) fn free(&mut self, file: &SpoolFile) -> Option<usize> {
        let usage = self.0.get_mut(&file.user?)?;
        for (used, freed) in usage.by_amp.iter_mut().zip(&file.by_amp) {
            *used -= freed;
        }
        usage.first_over((0..file.by_amp.len()).filter(|&amp| file.by_amp[amp] > 0.0), 0.0)
    }
}

impl Node {
    /// Writes one piece. A write that would pass the limit fails and takes no space.
    pub(super) fn write_spool(
        &mut self,
        cohort: &Cohort,
        write: SpoolWrite,
        scratch: &mut NodeScratch,
    ) {
        let bytes = write.bytes * cohort.fraction / f64::from(write.writes);
        let request = &mut self.requests[self.steps[cohort.step.0 as usize].index];
        if let Some(quota) = write.quota {
            let usage = self.spool.usage(quota, self.amps.len());
            if let Some(amp) = usage.first_over(cohort.amps(), bytes) {
                let amp = self.amps.start + amp as u32;
                let id = request.request;
                return self.answer(id, Report::OutOfSpool { amp }, scratch);
            }
            cohort.add_to(&mut usage.by_amp, bytes);
        }
        let files = &mut request.spool;
        let file = files.iter().position(|file| file.stage == write.stage).unwrap_or_else(|| {
            let user = write.quota.map(|quota| quota.user);
            files.push(SpoolFile { stage: write.stage, user, by_amp: vec![0.0; self.amps.len()] });
            files.len() - 1
        });
        cohort.add_to(&mut files[file].by_amp, bytes);
        request.unreported.spool += bytes * f64::from(cohort.tasks());
    }

    /// Frees the spool of earlier stages. Like any change of size, this is compared with the limit.
    pub(super) fn free_spool(
        &mut self,
        request: ActiveId,
        before_stage: u64,
        scratch: &mut NodeScratch,
    ) {
        let Some(&index) = self.index_of.get(&request) else { return };
        let mut over = None;
        for file in self.requests[index].spool.extract_if(.., |file| file.stage < before_stage) {
            over = self.spool.free(&file);
        }
        if let Some(amp) = over {
            self.answer(request, Report::OutOfSpool { amp: self.amps.start + amp as u32 }, scratch);
        }
    }
}
