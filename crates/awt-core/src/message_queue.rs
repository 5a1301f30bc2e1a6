//! The messages that wait for an AWT on one AMP.

use std::collections::VecDeque;

use crate::WorkType;

/// Returns how many queued messages of one type put an AMP into flow control, given the node count.
pub fn flow_control_depth(nodes: usize) -> usize {
    (nodes + 5).max(20)
}

/// One AMP's queue. The highest work type goes first, then the highest priority, then the oldest.
#[derive(Debug, Clone)]
pub struct MessageQueue<P, M> {
    /// One line for each type that has ever waited, highest type first.
    lines: Vec<(WorkType, VecDeque<(P, M)>)>,
}

impl<P, M> Default for MessageQueue<P, M> {
    fn default() -> Self {
        Self { lines: Vec::new() }
    }
}

impl<P: Ord, M> MessageQueue<P, M> {
    /// Queues a message behind all others of its type with the same or a higher priority.
    #[inline]
    pub fn push(&mut self, work_type: WorkType, priority: P, message: M) {
        let at = self.lines.partition_point(|(other, _)| *other > work_type);
        if self.lines.get(at).is_none_or(|(other, _)| *other != work_type) {
            self.lines.insert(at, (work_type, VecDeque::new()));
        }
        let line = &mut self.lines[at].1;
        match line.back() {
            Some((last, _)) if *last < priority => {
                let at = line.partition_point(|(other, _)| *other >= priority);
                line.insert(at, (priority, message));
            }
            _ => line.push_back((priority, message)),
        }
    }

    /// Takes the first message whose type `can_start`.
    pub fn pop(&mut self, can_start: impl FnMut(WorkType) -> bool) -> Option<(WorkType, M)> {
        self.pop_if(can_start, |_| true)
    }

    /// Works like [`pop`](Self::pop), but leaves the message in the queue unless it is `wanted`.
    #[inline]
    pub fn pop_if(
        &mut self,
        mut can_start: impl FnMut(WorkType) -> bool,
        wanted: impl FnOnce(&M) -> bool,
    ) -> Option<(WorkType, M)> {
        let (work_type, line) =
            self.lines.iter_mut().find(|(t, line)| !line.is_empty() && can_start(*t))?;
        line.pop_front_if(|(_, message)| wanted(message)).map(|(_, message)| (*work_type, message))
    }

    /// Takes the first `wanted` message of this type and priority, whether or not it could start.
    /// It looks at no message of another type or priority.
    pub fn remove(
        &mut self,
        work_type: WorkType,
        priority: &P,
        wanted: impl Fn(&M) -> bool,
    ) -> Option<M> {
        let (_, line) = self.lines.iter_mut().find(|(other, _)| *other == work_type)?;
        let first = line.partition_point(|(other, _)| other > priority);
        let mut equals = line.range(first..).take_while(|(other, _)| other == priority);
        let at = first + equals.position(|(_, message)| wanted(message))?;
        line.remove(at).map(|(_, message)| message)
    }

    /// Returns how many messages of this type wait.
    pub fn depth(&self, work_type: WorkType) -> usize {
        self.lines.iter().find(|(other, _)| *other == work_type).map_or(0, |(_, line)| line.len())
    }

    /// Returns how many messages wait.
    pub fn len(&self) -> usize {
        self.lines.iter().map(|(_, line)| line.len()).sum()
    }

    /// Whether no message waits.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::{fixture, rstest};

    #[fixture]
    fn queue() -> MessageQueue<u8, char> {
        let mut queue = MessageQueue::default();
        for (number, priority, name) in
            [(0, 1, 'e'), (0, 2, 'c'), (1, 0, 'b'), (0, 2, 'd'), (8, 0, 'a'), (0, 1, 'f')]
        {
            queue.push(WorkType::all().nth(number).unwrap(), priority, name);
        }
        queue
    }

    #[rstest]
    #[case::by_type_then_priority_then_arrival(None, "abcdef")]
    #[case::past_a_type_that_cannot_start(Some(WorkType::EXPEDITED), "bcdef")]
    fn serves(
        mut queue: MessageQueue<u8, char>,
        #[case] stuck: Option<WorkType>,
        #[case] order: &str,
    ) {
        let served: String =
            std::iter::from_fn(|| queue.pop(|t| Some(t) != stuck)).map(|(_, name)| name).collect();
        assert_eq!(served, order);
    }

    #[rstest]
    fn only_the_first_message_can_be_wanted(mut queue: MessageQueue<u8, char>) {
        assert_eq!(queue.pop_if(|_| true, |&name| name == 'b'), None);
        assert_eq!(queue.pop_if(|_| true, |&name| name == 'a'), Some((WorkType::EXPEDITED, 'a')));
    }

    #[rstest]
    fn removes_from_the_middle(mut queue: MessageQueue<u8, char>) {
        assert_eq!(queue.remove(WorkType::NEW, &2, |&name| name == 'e'), None);
        assert_eq!(queue.remove(WorkType::NEW, &2, |&name| name == 'd'), Some('d'));
        assert_eq!((queue.depth(WorkType::NEW), queue.len()), (3, 5));
    }

    #[rstest]
    #[case(1, 20)]
    #[case(15, 20)]
    #[case(28, 33)]
    fn larger_systems_queue_more(#[case] nodes: usize, #[case] depth: usize) {
        assert_eq!(flow_control_depth(nodes), depth);
    }
}
