//! What is kept of a request for each node, and of a cohort.

use std::ops::Range;

use educe::Educe;

use super::cpu_by_amp::CpuByAmp;
use super::spool::SpoolFile;
use crate::protocol::{Resource, StepId, Used};
use crate::scheduler::Tasks;

/// A request's part on one node.
#[derive(Debug, Default)]
pub(super) struct NodeRequest {
    pub node: u32,
    /// Identifies it in the node's schedulers.
    pub index: u32,
    /// The number of the service class by which the node serves it.
    pub service_class: u32,
    pub demoted: bool,
    /// The level of decay that its use of each [`Resource`] has brought it to.
    pub decay: [u8; 2],
    /// What its finished phases used of each [`Resource`].
    pub spent: [f64; 2],
    pub cpu_by_amp: CpuByAmp,
    /// The part of its CPU that has been counted for a workload's reading.
    pub cpu_counted: f64,
    pub spool_written: f64,
    /// The spool that it has now, if its user has a limit.
    pub spool: Vec<SpoolFile>,
}

impl NodeRequest {
    /// Adds the work that each of a cohort's tasks has done, on a node that has `amps` AMPs.
    #[inline]
    pub(super) fn charge(&mut self, cohort: &Cohort, resource: Resource, each: f64, amps: usize) {
        self.spent[resource as usize] += each * f64::from(cohort.tasks());
        if resource == Resource::Cpu {
            self.cpu_by_amp.add(cohort.amps(), amps, each);
        }
    }

    #[inline]
    pub(super) fn used(&self) -> Used {
        let [cpu, io] = self.spent;
        Used { cpu, io, spool: self.spool_written }
    }
}

/// Neighbouring AMPs whose tasks for one step started together with the same fraction of it.
#[derive(Debug, Clone, Copy, Default, Educe)]
#[educe(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cohort {
    #[educe(PartialEq(ignore), Ord(ignore))]
    pub fraction: f64,
    pub step: StepId,
    /// The key of its request in the batch.
    pub request: u32,
    pub first: u16,
    pub end: u16,
    /// How many times the cohort has written spool.
    pub piece: u16,
}

impl Cohort {
    #[inline]
    pub(super) fn key(&self) -> usize {
        self.request as usize
    }

    #[inline]
    pub(super) fn amps(&self) -> Range<usize> {
        self.first.into()..self.end.into()
    }

    #[inline]
    pub(super) fn add_to(&self, by_amp: &mut [f64], each: f64) {
        for value in &mut by_amp[self.amps()] {
            *value += each;
        }
    }
}

impl Tasks for Cohort {
    fn tasks(&self) -> u32 {
        (self.end - self.first).into()
    }
}

/// The phases of a piece, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Cpu,
    Io,
    FixedTime,
    Write,
}

impl Phase {
    pub(super) fn after(resource: Resource) -> Self {
        if resource == Resource::Cpu { Self::Io } else { Self::FixedTime }
    }
}
