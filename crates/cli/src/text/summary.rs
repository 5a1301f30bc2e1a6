//! The sentences of a run's summary.

use ampgate_sim_driver::run::AwtLog;
use ampgate_what_if::summary::{Note, Stuck, Summary, Warning};

use crate::words::{count, counted, duration, percent_of};

/// Replaces a summary's facts with their sentences, which are what JSON and a folder have.
pub(crate) fn put_into_words(summary: &mut Summary) {
    for note in &mut summary.warnings {
        *note = Note::Stored(warning(note));
    }
    for stuck in &mut summary.stall {
        stuck.waits_for = Note::Stored(waits_for(stuck));
    }
}

/// Returns the phrase that follows "waits for". The event log has the same phrase.
pub(crate) fn waits_for(stuck: &Stuck) -> String {
    stuck.waits_for.text(ToString::to_string)
}

/// Says what each of the first `most` requests of a stall waits for, and how many are left out.
pub(crate) fn stall(summary: &Summary, most: usize) -> Vec<String> {
    let sentence = |it: &Stuck| format!("Request {} waits for {}.", it.request, waits_for(it));
    let mut sentences: Vec<_> = summary.stall.iter().take(most).map(sentence).collect();
    if let more @ 1.. = summary.stall.len().saturating_sub(most) {
        sentences.push(format!("The JSON summary names {} more.", count(more as u64)));
    }
    sentences
}

pub(crate) fn warning(note: &Note<Warning>) -> String {
    note.text(|warning| match warning {
        Warning::FrequentDemotion { workload, demoted, requests } => format!(
            "{} of {} in {workload} ({}) passed a tactical threshold. A demoted step keeps its \
             expedited AWT, so frequent demotions drain the reserve. Narrow the workload's \
             criteria.",
            count(*demoted),
            counted(*requests, "request"),
            percent_of(*demoted as f64, *requests as f64),
        ),
        Warning::IgnoredActions { count, first_at, first_detail } => format!(
            "{} found nothing to act on, first at {}: {first_detail}",
            counted(*count, "action"),
            duration(*first_at),
        ),
        Warning::CoarserAwtLog(interval) => format!(
            "The AWT log would pass the limit of {} rows at the system's `log_interval`, so its \
             intervals are {} long.",
            count(AwtLog::MAX_ROWS),
            duration(*interval),
        ),
    })
}
