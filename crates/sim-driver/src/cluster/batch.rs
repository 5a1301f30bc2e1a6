//! The nodes that one thread runs.

use std::ops::Range;

use crate::node::{Node, NodeScratch};
use crate::protocol::Envelope;
use crate::time::Nanos;

/// The numbers of the nodes that have any of `amps`.
pub(super) fn nodes_of(amps: &Range<u32>, amps_per_node: u32) -> Range<usize> {
    (amps.start / amps_per_node) as usize..amps.end.div_ceil(amps_per_node) as usize
}

/// A batch is aligned so that two threads never write to one cache line.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(super) struct NodeBatch {
    /// When something next happens on any of the nodes.
    pub next: Nanos,
    pub queued: usize,
    pub inbox: Vec<Envelope>,
    pub scratch: NodeScratch,
    first_node: usize,
    amps_per_node: u32,
    pub nodes: Vec<Node>,
    /// A copy of each [`Node::next`], so that idle nodes are passed over without being touched.
    due: Vec<Nanos>,
}

impl NodeBatch {
    pub(super) fn new(first_node: usize, nodes: Vec<Node>, amps_per_node: u32) -> Self {
        let due = vec![Nanos::NEVER; nodes.len()];
        Self { next: Nanos::NEVER, first_node, amps_per_node, nodes, due, ..Self::default() }
    }

    /// Delivers the posted messages and runs every node through `end`.
    pub(super) fn run(&mut self, end: Nanos) {
        if self.inbox.is_empty() && self.next > end {
            return;
        }
        let mut inbox = std::mem::take(&mut self.inbox);
        for envelope in &inbox {
            let numbers = nodes_of(&envelope.to, self.amps_per_node);
            let ours = numbers.start.saturating_sub(self.first_node)
                ..self.nodes.len().min(numbers.end - self.first_node);
            for index in ours {
                self.on_node(index, |node, scratch| node.receive(envelope, scratch));
            }
        }
        inbox.clear();
        self.inbox = inbox;

        let mut next = Nanos::NEVER;
        for index in 0..self.due.len() {
            if self.due[index] <= end {
                self.on_node(index, |node, scratch| node.run_through(end, scratch));
            }
            next = next.min(self.due[index]);
        }
        self.next = next;
    }

    #[inline]
    fn on_node(&mut self, index: usize, work: impl FnOnce(&mut Node, &mut NodeScratch)) {
        let node = &mut self.nodes[index];
        self.queued -= node.awts.queued;
        work(node, &mut self.scratch);
        self.queued += node.awts.queued;
        self.due[index] = node.next;
    }
}
