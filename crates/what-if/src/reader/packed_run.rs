//! A run that is kept in memory in few bytes.

use std::sync::Arc;

use ampgate_dbql::{Event, Record};
use ampgate_sim_driver::run::{LimitChange, SlotUse};
use ampgate_sim_driver::{Arrival, Observer, Run, SimError, Totals, check_memory_with};

use crate::packed::Packed;
use crate::replay::LogRows;
use crate::summary;

/// All the results of one simulation, in about a third of the memory of a [`Run`].
#[derive(Debug, Clone)]
pub struct PackedRun {
    pub(crate) results: Results,
    /// The indexes of the records in order of their starts. It is empty if that is their order.
    order: Vec<u32>,
    /// The log that a prediction's records get their logged times from.
    log: Option<Arc<LogRows>>,
    /// The results that concern the run as a whole.
    pub totals: Totals,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Results {
    /// The records in the order in which the simulation had them arrive.
    pub records: Packed<(Arrival, Record)>,
    pub events: Vec<Event>,
    pub slots: Packed<SlotUse>,
    pub limits: Vec<LimitChange>,
}

impl PackedRun {
    /// Keeps all the results of a simulation, which `simulate` runs with the given observer.
    ///
    /// # Errors
    /// Fails if `simulate` does.
    pub fn collect(
        simulate: impl FnOnce(&mut dyn Observer) -> Result<Totals, SimError>,
    ) -> Result<Self, SimError> {
        let mut results = Results::default();
        let totals = simulate(&mut results)?;
        Ok(Self { results, order: Vec::new(), log: None, totals })
    }

    /// Returns a record for each request, in order of arrival.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        (0..self.results.records.len()).map(|place| {
            let index = self.order.get(place).map_or(place, |&index| index as usize);
            let (arrival, mut record) = self.results.records.get(index);
            if let Some(log) = &self.log {
                log.restore(&mut record, arrival.put_off);
            }
            record
        })
    }

    /// Returns who waited for and held each throttle's slots, if the simulation traced them.
    pub fn slots(&self) -> impl Iterator<Item = SlotUse> + Clone {
        self.results.slots.iter()
    }

    /// Marks the records as anchored to a log, and puts them in their new `order`.
    pub(crate) fn anchor_to(&mut self, log: Arc<LogRows>, order: Vec<u32>) {
        (self.log, self.order) = (Some(log), order);
    }
}

impl From<&Run> for PackedRun {
    fn from(run: &Run) -> Self {
        let results = Results {
            records: run.records.iter().map(|it| (Arrival::default(), it.clone())).collect(),
            events: run.events.clone(),
            slots: run.slots.iter().cloned().collect(),
            limits: run.limits.clone(),
        };
        Self { results, order: Vec::new(), log: None, totals: run.totals.clone() }
    }
}

impl Observer for Results {
    fn record(&mut self, arrival: Arrival, record: Record) {
        self.records.set(arrival.index, &(arrival, record));
    }

    fn event(&mut self, event: Event) {
        self.events.push(event);
    }

    fn slot(&mut self, index: usize, slot: SlotUse) {
        self.slots.set(index, &slot);
    }

    fn limit(&mut self, change: LimitChange) {
        self.limits.push(change);
    }

    fn make_room(&mut self, requests: u64) -> Result<(), SimError> {
        // A packed record and its claims take about as much as a summary does.
        check_memory_with(requests, 2 * summary::BYTES_PER_REQUEST, 0)
    }
}
