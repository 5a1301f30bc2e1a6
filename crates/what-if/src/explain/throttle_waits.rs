//! Rebuilds, from the history of the throttles, which were full while a request waited and who filled them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::run::{LimitChange, SlotUse};
use foldhash::HashMap;
use serde::Serialize;

/// A rule that held a request.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ThrottleWait {
    /// The throttle, or the workload whose own limit it is.
    pub rule: Arc<str>,
    /// The user, account, profile or object, if the rule has a counter for each.
    pub key: Option<Arc<str>>,
    /// Its limits while it was full, in order of first occurrence.
    pub limits: Vec<u32>,
    /// For how long it was full while the request waited.
    pub seconds: f64,
    /// For how much of that no other rule was full too.
    pub alone: f64,
    /// How many requests held its slots during that time.
    pub holder_count: u64,
    /// Those that held them longest.
    pub holders: Vec<SlotHolder>,
}

/// A request that held a slot which another waited for.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SlotHolder {
    /// Its `QueryID`.
    pub query_id: u64,
    /// For how long it held a slot while the rule was full and the other waited.
    pub seconds: f64,
    /// Who sent it.
    pub user: Option<Arc<str>>,
    /// The workload in which it started.
    pub workload: Option<String>,
}

impl ThrottleWait {
    /// The rule's name with its key: `OnePerUser (ann)`.
    pub fn label(&self) -> String {
        match &self.key {
            Some(key) => format!("{} ({key})", self.rule),
            None => self.rule.to_string(),
        }
    }
}

/// A wait in the delay queue, taken apart.
pub(super) struct QueueWait {
    /// The longest first.
    pub holds: Vec<ThrottleWait>,
    /// Each set of rules that were full together, and for how long, in order of first occurrence.
    pub spells: Vec<(Vec<String>, Duration)>,
}

impl QueueWait {
    /// `slots` must have the request's own claims and every claim that was held while it waited.
    pub(super) fn of(
        request: u64,
        slots: &[SlotUse],
        limits: &[LimitChange],
        most_holders: usize,
    ) -> Self {
        let mut counters: Vec<_> = slots
            .iter()
            .filter(|slot| slot.request == request)
            .map(|slot| (&slot.rule, &slot.key))
            .collect();
        counters.sort_unstable();
        counters.dedup();
        let (mut holds, mut full_times) = (Vec::new(), Vec::new());
        for (rule, key) in counters {
            let on_counter = slots.iter().filter(|slot| (&slot.rule, &slot.key) == (rule, key));
            let (own, others): (Vec<_>, Vec<_>) =
                on_counter.partition(|slot| slot.request == request);
            let full =
                FullPeriods::of(&own, &others, limits.iter().filter(|change| change.rule == *rule));
            if full.spans.is_empty() {
                continue;
            }
            let mut holders = full.holders(&others);
            let holder_count = holders.len() as u64;
            holders.truncate(most_holders);
            let seconds = full.time_before(Duration::MAX).as_secs_f64();
            let (rule, key) = (rule.clone(), key.clone());
            holds.push(ThrottleWait {
                rule,
                key,
                limits: full.limits,
                seconds,
                alone: 0.0,
                holder_count,
                holders,
            });
            full_times.push(full.spans);
        }
        let spells = spells(&full_times);
        for (set, time) in &spells {
            if let [only] = set[..] {
                holds[only].alone = time.as_secs_f64();
            }
        }
        let labels = |set: Vec<usize>| set.into_iter().map(|index| holds[index].label()).collect();
        let spells = spells.into_iter().map(|(set, time)| (labels(set), time)).collect();
        holds.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        Self { holds, spells }
    }
}

/// When one counter had no room for the waiting request.
#[derive(Default)]
struct FullPeriods {
    /// In order and apart, each with the sum of the lengths before it.
    spans: Vec<(Range<Duration>, Duration)>,
    limits: Vec<u32>,
}

/// What changes at a moment.
enum Edge {
    RequestChoice(i64),
    Held(i64),
    Limit(Option<u32>),
}

impl FullPeriods {
    fn of<'a>(
        own: &[&SlotUse],
        others: &[&SlotUse],
        limits: impl Iterator<Item = &'a LimitChange>,
    ) -> Self {
        let mut edges: Vec<_> =
            limits.map(|change| (change.at, Edge::Limit(change.limit))).collect();
        for slot in own {
            let (weight, until) = (i64::from(slot.weight), slot.granted.unwrap_or(slot.until));
            edges.extend([
                (slot.from, Edge::RequestChoice(weight)),
                (until, Edge::RequestChoice(-weight)),
            ]);
        }
        for slot in others {
            let (Some(from), weight) = (slot.granted, i64::from(slot.weight)) else { continue };
            edges.extend([(from, Edge::Held(weight)), (slot.until, Edge::Held(-weight))]);
        }
        // Stable, so that the last of several limits at one instant is the one that stays.
        edges.sort_by_key(|edge| edge.0);

        let (mut full, mut wanted, mut held, mut limit) = (Self::default(), 0, 0, None);
        for [(now, edge), (next, _)] in edges.array_windows() {
            match *edge {
                Edge::RequestChoice(weight) => wanted += weight,
                Edge::Held(weight) => held += weight,
                Edge::Limit(new) => limit = new,
            }
            if let Some(limit) =
                limit.filter(|&limit| now < next && wanted > 0 && held + wanted > i64::from(limit))
            {
                full.extend(*now..*next, limit);
            }
        }
        full
    }

    fn extend(&mut self, span: Range<Duration>, limit: u32) {
        if !self.limits.contains(&limit) {
            self.limits.push(limit);
        }
        match self.spans.last_mut() {
            Some((last, _)) if last.end == span.start => last.end = span.end,
            Some(&mut (Range { start, end }, before)) => {
                self.spans.push((span, before + (end - start)))
            }
            None => self.spans.push((span, Duration::ZERO)),
        }
    }

    fn time_before(&self, moment: Duration) -> Duration {
        let begun = &self.spans[..self.spans.partition_point(|(span, _)| span.start < moment)];
        begun
            .last()
            .map_or(Duration::ZERO, |(span, before)| *before + (span.end.min(moment) - span.start))
    }

    /// The longest first.
    fn holders(&self, others: &[&SlotUse]) -> Vec<SlotHolder> {
        let mut held: HashMap<u64, Duration> = HashMap::default();
        for slot in others {
            let Some(from) = slot.granted else { continue };
            *held.entry(slot.request).or_default() +=
                self.time_before(slot.until).saturating_sub(self.time_before(from));
        }
        let mut held: Vec<_> = held.into_iter().filter(|(_, time)| !time.is_zero()).collect();
        held.sort_unstable_by_key(|&(request, time)| (std::cmp::Reverse(time), request));
        let holder = |(query_id, time): (u64, Duration)| SlotHolder {
            query_id,
            seconds: time.as_secs_f64(),
            user: None,
            workload: None,
        };
        held.into_iter().map(holder).collect()
    }
}

/// Each set of counters that were full together, and for how long, in order of first occurrence.
fn spells(full_times: &[Vec<(Range<Duration>, Duration)>]) -> Vec<(Vec<usize>, Duration)> {
    let mut edges = Vec::new();
    for (counter, spans) in full_times.iter().enumerate() {
        edges.extend(
            spans.iter().flat_map(|(span, _)| [(span.start, counter), (span.end, counter)]),
        );
    }
    edges.sort_unstable();
    let mut is_full = vec![false; full_times.len()];
    let mut spells = BTreeMap::new();
    for &[(now, counter), (next, _)] in edges.array_windows() {
        is_full[counter] ^= true;
        let set: Vec<_> = (0..is_full.len()).filter(|&counter| is_full[counter]).collect();
        if now < next && !set.is_empty() {
            spells.entry(set).or_insert((now, Duration::ZERO)).1 += next - now;
        }
    }
    let mut spells: Vec<_> = spells.into_iter().collect();
    spells.sort_unstable_by_key(|(_, (first, _))| *first);
    spells.into_iter().map(|(set, (_, time))| (set, time)).collect()
}
