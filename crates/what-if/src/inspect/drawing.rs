//! Makes an inspected log into one whose timeline agrees with the inspection's tables.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::export::Log;
use ampgate_dbql::{NameAndId, Record};
use foldhash::HashMap;

use super::window::{Life, Micros, date_time, overlap};
use super::{Grouping, Inspection, Options, Scope, Window};
use crate::reader::is_idle_call;

/// The name under which the smaller users of a log without workloads are drawn together.
const OTHER_USERS: &str = "(other users)";

impl Inspection {
    /// Prepares the inspected log to be drawn. Each request is cut at the edges of the `window`,
    /// calls leave it to their statements to run, and the top users stand in for missing workloads.
    pub fn prepare_to_draw(&self, log: &mut Log, window: Window) {
        let scope = Scope::new(log, &Options { window, ..Options::default() });
        log.records.retain(|record| !is_idle_call(record));
        for record in &mut log.records {
            let life = scope.life(record);
            if life.arrival < scope.period.start || life.run.end > scope.period.end {
                cut(record, &life, &scope.period);
            }
        }
        if self.grouped_by == Grouping::User {
            let named =
                |name: &str| Arc::new(NameAndId { id: None, name: name.into(), priority: None });
            let top =
                self.top.users.iter().map(|user| (scope.case.key(&user.name), named(&user.name)));
            let (top, others) = (HashMap::from_iter(top), named(OTHER_USERS));
            for record in &mut log.records {
                let own = record.user().and_then(|user| top.get(&*scope.case.key(user)));
                record.workload = Some(own.unwrap_or(&others).clone());
            }
        }
    }
}

/// Leaves a request only the part of its life that is in a period.
fn cut(record: &mut Record, life: &Life, period: &Range<Micros>) {
    let inside = |moment: Micros| moment.max(period.start).min(period.end);
    let arrival = inside(life.arrival);
    let after = |moment| Duration::from_micros(inside(moment) - arrival);
    record.first_step = record.run_start().map(|_| after(life.run.start)).into();
    if record.was_queued() {
        record.delay = Duration::from_micros(overlap(&life.wait, period)).into();
    }
    record.start = date_time(arrival);
    record.response = after(life.run.end).into();
    record.cpu = record.cpu.get().map(|cpu| cpu.mul_f64(life.fraction_in(period))).into();
    record.interventions = None;
}
