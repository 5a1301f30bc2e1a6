//! A request's skew in the interval between two checks.

use super::Dispatcher;
use crate::protocol::ActiveId;

/// What a request did on the AMPs up to the last check.
#[derive(Debug, Default)]
pub(super) struct SkewHistory {
    cpu_by_amp: Vec<f64>,
    /// Whether each AMP had a step of the stage that was running.
    in_stage: Vec<bool>,
    /// The sum, over the intervals, of the CPU of each one's busiest AMP.
    pub busiest: f64,
    /// How many AMPs were at work in the last interval.
    pub at_work: u32,
}

impl Dispatcher<'_> {
    /// Adds the interval that ends now to a request's history. Its nodes must have reached `now`.
    pub(super) fn measure_skew(&mut self, id: ActiveId) {
        let all = self.scenario.system.amps();
        let request = &mut self.active[id];
        let stage = request.running().position.stage;
        let steps = request.incoming.job.stages.get(stage).map_or(0, |stage| stage.steps.len());
        let mut in_stage = vec![false; all as usize];
        for amps in (0..steps).map(|step| request.amps_of(stage, step, all)) {
            in_stage[amps.start as usize..amps.end as usize].fill(true);
        }
        let mut cpu_by_amp = vec![0.0; all as usize];
        self.cluster.batches().for_each(|batch| batch.read_cpu_by_amp(id, &mut cpu_by_amp));

        let before = request.running().skew.get_or_insert_default();
        let (mut most, mut at_work) = (0.0, 0);
        for (amp, cpu) in cpu_by_amp.iter().enumerate() {
            let used = cpu - before.cpu_by_amp.get(amp).unwrap_or(&0.0);
            most = used.max(most);
            // An AMP that has done its part of a step is at work until the step ends.
            let has_step = in_stage[amp] || before.in_stage.get(amp) == Some(&true);
            at_work += u32::from(has_step || used > 1.0);
        }
        **before = SkewHistory { cpu_by_amp, in_stage, busiest: before.busiest + most, at_work };
    }
}
