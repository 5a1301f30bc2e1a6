//! What a batch keeps for each request.

use std::ops::Range;

use smallvec::SmallVec;

use super::state::NodeRequest;
use crate::protocol::{ActiveId, ServiceClass, StepId};

#[derive(Debug, Default)]
pub(super) struct BatchRequest {
    pub id: ActiveId,
    /// The service classes that it has had. Each node notes which of them it goes by.
    service_classes: SmallVec<[ServiceClass; 1]>,
    pub steps: SmallVec<[StepId; 4]>,
    /// Whether it has had a step that writes spool under a limit.
    pub has_spool_files: bool,
    /// Its part on each node that it has reached, in the order of the nodes.
    pub parts: Vec<NodeRequest>,
    first_node: u32,
}

impl BatchRequest {
    pub(super) fn new(id: ActiveId) -> Self {
        Self { id, ..Self::default() }
    }

    /// Returns the number by which the nodes are to know this service class.
    pub(super) fn number_of(&mut self, service_class: &ServiceClass) -> u32 {
        let known = self.service_classes.iter().rposition(|known| known == service_class);
        known.unwrap_or_else(|| {
            self.service_classes.push(*service_class);
            self.service_classes.len() - 1
        }) as u32
    }

    #[inline]
    pub(super) fn service_class(&self, part: &NodeRequest) -> &ServiceClass {
        &self.service_classes[part.service_class as usize]
    }

    /// Makes a part for each of `nodes` that has none.
    #[inline]
    pub(super) fn reach(&mut self, nodes: Range<u32>, mut new: impl FnMut(u32) -> NodeRequest) {
        if self.parts.is_empty() {
            self.parts = nodes.map(new).collect();
        } else {
            for node in nodes {
                if let Err(position) = self.position(node) {
                    self.parts.insert(position, new(node));
                }
            }
        }
        self.first_node = self.parts[0].node;
    }

    /// Returns its part on a node that it has reached.
    #[inline]
    pub(super) fn on(&self, node: u32) -> &NodeRequest {
        &self.parts[self.position(node).expect("the request has reached the node")]
    }

    #[inline]
    pub(super) fn on_mut(&mut self, node: u32) -> &mut NodeRequest {
        let position = self.position(node).expect("the request has reached the node");
        &mut self.parts[position]
    }

    /// The nodes are usually neighbours, so that no search is needed.
    #[inline(always)]
    fn position(&self, node: u32) -> Result<usize, usize> {
        let guess = node.wrapping_sub(self.first_node) as usize;
        match self.parts.get(guess) {
            Some(part) if part.node == node => Ok(guess),
            _ => self.search(node),
        }
    }

    #[inline(never)]
    fn search(&self, node: u32) -> Result<usize, usize> {
        self.parts.binary_search_by_key(&node, |part| part.node)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn each_node_keeps_the_part_that_it_first_got() {
        let mut random = rand_xoshiro::SplitMix64::seed_from_u64(1);
        for _ in 0..200 {
            let (mut request, mut plain) = (BatchRequest::default(), BTreeMap::new());
            for index in 0..4 {
                let first = random.random_range(0..12);
                let nodes = first..first + random.random_range(1..5);
                request.reach(nodes.clone(), |node| NodeRequest { node, index, ..<_>::default() });
                nodes.for_each(|node| _ = plain.entry(node).or_insert(index));
                assert!(request.parts.iter().map(|part| &part.node).eq(plain.keys()));
                assert!(plain.iter().all(|(&node, &index)| request.on(node).index == index));
            }
        }
    }
}
