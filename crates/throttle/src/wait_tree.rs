//! Finds the first waiter that fits, without looking at those that do not.
//!
//! A waiter's claims spell a path from the root, the most widely needed counter first. Waiters with
//! the same path and priority stand in one line, at a leaf. Each inner node keeps its branches in a
//! heap by their best waiter, so following the heaps' tops leads to the first waiter of all.
//!
//! When that descent meets a full counter, it parks the whole branch on the counter and restarts.
//! The branch returns when the counter has room. A full system throttle is thus one parked branch,
//! however many users wait under it. Two common counters that are full by turns pass one branch
//! between them, and do not touch its waiters.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::HashMap;

use crate::counters::{Claim, Claims, Counters};
use crate::heap::{Heap, Positions};
use crate::slab::{NONE, Slab};

/// A waiter's rank in the queue: by priority, highest first, then by arrival.
pub(crate) type Rank<P> = (Reverse<P>, u64);

const ROOT: u32 = 0;

/// Where a node hangs, and what all the waiters under it claim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Edge<P> {
    parent: u32,
    claim: Claim,
    /// The priority of a leaf's line. `None` for an inner node.
    line: Option<P>,
}

#[derive(Debug, Clone, Copy)]
struct Links {
    before: u32,
    after: u32,
}

#[derive(Debug, Clone)]
struct Node<P> {
    edge: Edge<P>,
    /// How many branches hang here, parked or not.
    branches: u32,
    /// The branches that lead to a waiter without passing a parked node.
    open: Heap<Rank<P>>,
    /// The ends of a leaf's line.
    first: Waiter,
    last: u32,
    /// Its neighbours among the nodes parked on its counter.
    parked: Option<Links>,
}

impl<P: Ord + Copy> Node<P> {
    fn new(edge: Edge<P>) -> Self {
        Self { edge, branches: 0, open: Heap::default(), first: NOBODY, last: NONE, parked: None }
    }
}

/// A waiter's links in its line. The first waiter leaves without touching the links of the second,
/// which in a long queue are far away in memory.
#[derive(Debug, Clone, Copy)]
struct LineLinks {
    leaf: u32,
    /// This is meaningless for the first waiter in the line.
    before: u32,
    after: Waiter,
}

#[derive(Debug, Clone, Copy)]
struct Waiter {
    index: u32,
    arrival: u64,
}

const NOBODY: Waiter = Waiter { index: NONE, arrival: u64::MAX };

/// Returns the claims that lead to a waiter's line.
///
/// A weight above 1 comes last and is reached by its binary digits, as 13 is by 8, 12 and 13. So
/// the waiters that are too heavy for a counter's room are few branches, whatever their weights.
#[inline]
fn path<K>(claims: &[Claim], counters: &Counters<K>) -> Claims {
    let mut path = Claims::from_slice(claims);
    path.sort_unstable_by_key(|claim| (Reverse(counters[claim.counter].waiting), claim.counter));
    for at in 0..claims.len() {
        let Claim { counter, weight } = path[at];
        if weight > 1 {
            path[at].weight = 1;
            let digits = (0..=weight.ilog2()).rev().filter(|digit| weight >> digit & 1 == 1);
            path.extend(digits.map(|digit| Claim { counter, weight: weight >> digit << digit }));
        }
    }
    if path.is_empty() {
        path.push(counters.always_fits());
    }
    path
}

/// The tree knows each waiter by its index among the queue's requests.
#[derive(Debug, Clone)]
pub(crate) struct WaitTree<P> {
    nodes: Slab<Node<P>>,
    by_edge: HashMap<Edge<P>, u32>,
    /// Each node's position in its parent's heap.
    positions: Positions,
    line_links: Vec<LineLinks>,
}

impl<P: Ord + Copy + Hash> WaitTree<P> {
    pub(crate) fn new() -> Self {
        let mut nodes = Slab::default();
        let claim = Claim { counter: NONE, weight: 0 };
        nodes.take(|| Node::new(Edge { parent: NONE, claim, line: None }));
        Self {
            nodes,
            by_edge: HashMap::default(),
            positions: Positions::default(),
            line_links: Vec::new(),
        }
    }

    /// Returns false if [`Self::first_fit`] is sure to find nobody.
    #[inline]
    pub(crate) fn may_fit(&self) -> bool {
        self.nodes[ROOT].open.first().is_some()
    }

    /// Adds a waiter, in constant time if it is first or last in line.
    pub(crate) fn insert<K>(
        &mut self,
        waiter: u32,
        claims: &[Claim],
        (priority, arrival): Rank<P>,
        counters: &Counters<K>,
    ) {
        let path = path(claims, counters);
        let mut leaf = ROOT;
        for (depth, &claim) in (1..).zip(&path) {
            let line = (depth == path.len()).then_some(priority.0);
            leaf = self.branch(Edge { parent: leaf, claim, line });
        }
        let Node { first, last, .. } = self.nodes[leaf];
        let (mut before, mut after) =
            if arrival < first.arrival { (NONE, first) } else { (last, NOBODY) };
        while before != NONE {
            let earlier = self.before(before);
            let other = *self.after(leaf, earlier);
            if other.arrival < arrival {
                break;
            }
            (before, after) = (earlier, other);
        }
        let links = LineLinks { leaf, before, after };
        if self.line_links.len() <= waiter as usize {
            self.line_links.resize(waiter as usize + 1, links);
        }
        self.line_links[waiter as usize] = links;
        *self.after(leaf, before) = Waiter { index: waiter, arrival };
        self.set_before(leaf, after, waiter);
        if before == NONE {
            self.refresh(leaf);
        }
    }

    pub(crate) fn remove<K>(&mut self, waiter: u32, counters: &mut Counters<K>) {
        let LineLinks { leaf, after, .. } = self.line_links[waiter as usize];
        let before = self.before(waiter);
        *self.after(leaf, before) = after;
        if before != NONE || after.index == NONE {
            self.set_before(leaf, after, before);
        }
        if before == NONE {
            self.refresh(leaf);
            self.prune(leaf, counters);
        }
    }

    /// Finds the first waiter in queue order whose counters all have room.
    pub(crate) fn first_fit<K>(&mut self, counters: &mut Counters<K>) -> Option<u32> {
        let mut at = ROOT;
        loop {
            (_, at) = self.nodes[at].open.first()?;
            let Node { edge: Edge { claim, line, .. }, first, .. } = self.nodes[at];
            if !counters[claim.counter].has_room(claim.weight) {
                self.park(at, counters);
                at = ROOT;
            } else if line.is_some() {
                return Some(first.index);
            }
        }
    }

    /// Brings back the branches for which `counter` now has room.
    #[inline]
    pub(crate) fn reopen<K>(&mut self, counter: u32, counters: &mut Counters<K>) {
        if counters[counter].parked != NONE {
            self.reopen_parked(counter, counters);
        }
    }

    fn reopen_parked<K>(&mut self, counter: u32, counters: &mut Counters<K>) {
        let mut at = counters[counter].parked;
        while let Some(&Node { edge, parked: Some(links), .. }) = self.nodes.get(at) {
            if counters[counter].has_room(edge.claim.weight) {
                self.unpark(at, counters);
                self.refresh(at);
            }
            at = links.after;
        }
    }

    fn branch(&mut self, edge: Edge<P>) -> u32 {
        *self.by_edge.entry(edge).or_insert_with(|| {
            let node = self.nodes.take(|| Node::new(edge));
            self.nodes[node].edge = edge;
            // The room is reserved now, so that reopening a branch never allocates.
            let parent = &mut self.nodes[edge.parent];
            parent.branches += 1;
            parent.open.reserve(parent.branches as usize);
            node
        })
    }

    /// Returns the waiter before this one in its line, or `NONE`.
    fn before(&self, waiter: u32) -> u32 {
        let links = &self.line_links[waiter as usize];
        if self.nodes[links.leaf].first.index == waiter { NONE } else { links.before }
    }

    fn set_before(&mut self, leaf: u32, waiter: Waiter, before: u32) {
        match waiter.index {
            NONE => self.nodes[leaf].last = before,
            index => self.line_links[index as usize].before = before,
        }
    }

    /// Returns the link to the waiter after this one. For `NONE`, it is the link to the first.
    fn after(&mut self, leaf: u32, waiter: u32) -> &mut Waiter {
        match waiter {
            NONE => &mut self.nodes[leaf].first,
            _ => &mut self.line_links[waiter as usize].after,
        }
    }

    /// Returns the rank of the best waiter that can be reached through this node.
    fn best(&self, node: u32) -> Option<Rank<P>> {
        let node = &self.nodes[node];
        match node.edge.line {
            _ if node.parked.is_some() => None,
            Some(_) if node.first.index == NONE => None,
            Some(priority) => Some((Reverse(priority), node.first.arrival)),
            None => node.open.first().map(|(rank, _)| rank),
        }
    }

    /// Carries a change in a node's best waiter towards the root, for as far as it matters.
    fn refresh(&mut self, mut node: u32) {
        while node != ROOT {
            let (best, parent) = (self.best(node), self.nodes[node].edge.parent);
            let open = &mut self.nodes[parent].open;
            let before = open.first();
            open.set(node, best, &mut self.positions);
            if open.first() == before {
                break;
            }
            node = parent;
        }
    }

    /// Frees a node that nobody waits under, and then its ancestors likewise.
    fn prune<K>(&mut self, mut node: u32, counters: &mut Counters<K>) {
        while node != ROOT && self.nodes[node].first.index == NONE && self.nodes[node].branches == 0
        {
            let edge = self.nodes[node].edge;
            self.unpark(node, counters);
            self.by_edge.remove(&edge);
            self.nodes.free(node);
            self.nodes[edge.parent].branches -= 1;
            node = edge.parent;
        }
    }

    fn park<K>(&mut self, node: u32, counters: &mut Counters<K>) {
        let head = &mut counters[self.nodes[node].edge.claim.counter].parked;
        let after = std::mem::replace(head, node);
        if let Some(links) = self.parked_links(after) {
            links.before = node;
        }
        self.nodes[node].parked = Some(Links { before: NONE, after });
        self.refresh(node);
    }

    fn unpark<K>(&mut self, node: u32, counters: &mut Counters<K>) {
        let Some(Links { before, after }) = self.nodes[node].parked.take() else { return };
        match self.parked_links(before) {
            Some(links) => links.after = after,
            None => counters[self.nodes[node].edge.claim.counter].parked = after,
        }
        if let Some(links) = self.parked_links(after) {
            links.before = before;
        }
    }

    fn parked_links(&mut self, node: u32) -> Option<&mut Links> {
        if node == NONE { None } else { self.nodes[node].parked.as_mut() }
    }
}
