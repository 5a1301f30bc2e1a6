//! Spool on a node's AMPs, against each user's limit.

use foldhash::HashMap;

use super::tasks::Cohort;
use super::{Node, NodeScratch};
use crate::protocol::{ActiveId, Report, SpoolOrder, SpoolQuota};
use crate::scheduler::Tasks;

/// Shares are fractions, so a spool that exactly fills its limit may come out a hair over it.
const ROUNDING_BYTES: f64 = 0.5;

/// What one stage of a request wrote.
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

    /// Frees a file, and names an AMP of it that is still over the limit.
    pub(super) fn free(&mut self, file: &SpoolFile) -> Option<usize> {
        let usage = self.0.get_mut(&file.user?)?;
        usage.by_amp.iter_mut().zip(&file.by_amp).for_each(|(used, freed)| *used -= freed);
        usage.first_over((0..file.by_amp.len()).filter(|&amp| file.by_amp[amp] > 0.0), 0.0)
    }
}

impl Node {
    /// Writes one piece. A write that would pass the limit fails and takes no space.
    pub(super) fn write_spool(
        &mut self,
        cohort: &Cohort,
        order: SpoolOrder,
        scratch: &mut NodeScratch,
    ) {
        let bytes = order.bytes * cohort.fraction / f64::from(order.writes);
        let visit = &mut self.visits[self.parts[cohort.part.0 as usize].visit];
        if let Some(quota) = order.quota {
            let usage = self.spool.usage(quota, self.amps.len());
            if let Some(amp) = usage.first_over(cohort.amps(), bytes) {
                let report = Report::OutOfSpool {
                    request: visit.request,
                    amp: self.amps.start + amp as u32,
                };
                return self.answer(report, scratch);
            }
            usage.by_amp[cohort.amps()].iter_mut().for_each(|used| *used += bytes);
        }
        let file =
            visit.spool.iter().position(|file| file.stage == order.stage).unwrap_or_else(|| {
                let user = order.quota.map(|quota| quota.user);
                visit.spool.push(SpoolFile {
                    stage: order.stage,
                    user,
                    by_amp: vec![0.0; self.amps.len()],
                });
                visit.spool.len() - 1
            });
        visit.spool[file].by_amp[cohort.amps()].iter_mut().for_each(|written| *written += bytes);
        visit.unreported.spool += bytes * f64::from(cohort.tasks());
    }

    /// A shrinking spool is compared with the limit too, as any change of size is.
    pub(super) fn free_spool(
        &mut self,
        request: ActiveId,
        before_stage: u64,
        scratch: &mut NodeScratch,
    ) {
        let Some(&visit) = self.visit_of.get(&request) else { return };
        let mut over = None;
        for file in self.visits[visit].spool.extract_if(.., |file| file.stage < before_stage) {
            over = self.spool.free(&file);
        }
        if let Some(amp) = over {
            self.answer(Report::OutOfSpool { request, amp: self.amps.start + amp as u32 }, scratch);
        }
    }
}
