//! What the dispatcher reads from a batch between two windows.
//!
//! Sums are made node by node, so that they do not depend on how the nodes are divided.

use super::Batch;
use crate::node::at_work::Reader;
use crate::node::state::NodeRequest;
use crate::node::{Node, UseByWorkload};
use crate::protocol::{ActiveId, Used};
use crate::time::Nanos;

impl Batch {
    /// Adds what a request's finished phases have used.
    pub(crate) fn add_used(&self, request: ActiveId, used: &mut Used) {
        self.parts_of(request).iter().for_each(|part| used.add(part.used()));
    }

    /// Returns the most CPU that a request's finished phases have used on one AMP.
    pub(crate) fn max_amp_cpu(&self, request: ActiveId) -> f64 {
        self.parts_of(request).iter().map(|part| part.cpu_by_amp.largest()).fold(0.0, f64::max)
    }

    fn parts_of(&self, request: ActiveId) -> &[NodeRequest] {
        self.common.key_of.get(&request).map_or(&[], |&key| &self.common.requests[key].parts)
    }

    /// Adds what a request's running tasks have used so far. Nothing may be due by `now`.
    pub(crate) fn add_progress(&mut self, request: ActiveId, now: Nanos, used: &mut Used) {
        self.dismiss_followers();
        self.on_request(request, now, |node, _, _| node.move_to(now.max(node.now)));
        for (node, key) in self.nodes_with(request) {
            used.add(node.used_in_progress(key, &self.common));
        }
    }

    /// Sets a request's CPU on each AMP that it has reached, as [`Self::add_progress`] found it.
    pub(crate) fn read_cpu_by_amp(&self, request: ActiveId, by_amp: &mut [f64]) {
        for (node, key) in self.nodes_with(request) {
            let own = &mut by_amp[node.amps.start as usize..node.amps.end as usize];
            node.read_cpu_by_amp(key, own, &self.common);
        }
    }

    /// Lists the nodes that a request has reached, each with the request's key.
    fn nodes_with(&self, request: ActiveId) -> impl Iterator<Item = (&Node, usize)> {
        self.common.key_of.get(&request).into_iter().flat_map(move |&key| {
            let parts = self.common.requests[key].parts.iter();
            parts.map(move |part| (&self.nodes[part.node as usize - self.first_node], key))
        })
    }

    /// Lists the CPU that each node has handed out up to `now`. Nothing may be due before then.
    pub(crate) fn cpu_handed_out(&mut self, now: Nanos) -> impl Iterator<Item = f64> {
        self.dismiss_followers();
        self.nodes.iter().map(move |node| node.cpu.handed_out(now))
    }

    /// Lists the requests that can have used a node since the last call.
    pub(crate) fn take_unchecked(&mut self) -> Vec<ActiveId> {
        self.take_at_work(Reader::Check)
    }

    /// Adds to `all` what the workloads have done since the last call, which begins the counting.
    /// Waits that still go on are left out. Nothing may be due by `now`.
    pub(crate) fn take_workload_use(&mut self, now: Nanos, all: &mut UseByWorkload) {
        self.counts_workloads = true;
        let at_work = self.take_at_work(Reader::Sample);
        self.nodes.iter_mut().for_each(|node| node.prepare_reading(now, &mut self.common));
        for request in at_work {
            self.on_request(request, now, Node::count_cpu);
        }
        self.nodes.iter_mut().for_each(|node| node.take_workload_use(all));
    }

    /// Lists in order the requests that can have used a node since the reader last asked.
    fn take_at_work(&mut self, reader: Reader) -> Vec<ActiveId> {
        self.dismiss_followers();
        let runs = |part: &NodeRequest| {
            let node = &self.nodes[part.node as usize - self.first_node];
            node.cpu.has_tasks(part.index as usize) || node.io.has_tasks(part.index as usize)
        };
        let requests = &self.common.requests;
        let has_tasks = |key| requests.get(key).is_some_and(|it| it.parts.iter().any(runs));
        let keys = self.common.at_work.take(reader, has_tasks).into_iter();
        let mut found = Vec::from_iter(keys.filter_map(|key| Some(requests.get(key)?.id)));
        found.sort_unstable();
        found
    }
}
