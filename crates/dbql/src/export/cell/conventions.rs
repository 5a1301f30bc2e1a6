//! What a file's values have shown about its decimal mark and the order of its dates.

use crate::export::error::Fault;
use crate::export::options::{DecimalMark, Options, Remedy};

#[derive(Debug, Clone, Copy)]
pub(in crate::export) struct Conventions {
    /// The possible marks, in the order of [`DecimalMark`].
    pub(super) marks: Candidates<2>,
    /// The possible date orders, in the order of [`DateOrder`](crate::export::DateOrder).
    pub(super) orders: Candidates<3>,
    /// True once the whole file has been seen. If no number had a comma, `8.064` has a fraction.
    pub trust_points: bool,
}

impl Conventions {
    pub(in crate::export) fn new(options: &Options) -> Self {
        Self {
            marks: Candidates::new(options.decimal_mark.map(|mark| mark as u8)),
            orders: Candidates::new(options.date_order.map(|order| order as u8)),
            trust_points: false,
        }
    }

    #[inline]
    pub(super) fn uses_point(self) -> bool {
        self.marks.possible == 1 << DecimalMark::Point as u8
    }

    /// Adds what another part of the file has shown.
    pub(in crate::export) fn learn_from(&mut self, other: Self) {
        self.marks.possible &= other.marks.possible;
        self.orders.possible &= other.orders.possible;
    }

    /// Fails if parts of the file have shown different conventions.
    pub(in crate::export) fn check(self) -> Result<(), Fault> {
        let (problem, remedy) = match (self.marks.possible, self.orders.possible) {
            (0, _) => ("it mixes decimal points with decimal commas", Remedy::DecimalMark),
            (_, 0) => ("its dates do not all have day and month in one order", Remedy::DateOrder),
            _ => return Ok(()),
        };
        Err(Fault::from(problem).with_remedy(remedy))
    }
}

/// The conventions, out of `N`, that fit every value so far.
#[derive(Debug, Clone, Copy)]
pub(super) struct Candidates<const N: usize> {
    /// A bit for each convention that is still possible.
    possible: u8,
    /// Whether the user has named the convention.
    pub is_given: bool,
}

pub(super) enum Reading<T> {
    Sure(T),
    /// The value has several different readings, and this is the first.
    Guess(T),
    /// The value has a reading, but only under a convention that the file does not follow.
    Contrary,
    None,
}

impl<const N: usize> Candidates<N> {
    fn new(given: Option<u8>) -> Self {
        let possible = given.map_or((1 << N) - 1, |index| 1 << index);
        Self { possible, is_given: given.is_some() }
    }

    /// Picks one of a value's readings, and rules out the conventions under which it has none.
    pub(super) fn choose<T: Copy + PartialEq>(&mut self, readings: [Option<T>; N]) -> Reading<T> {
        let fitting = readings.iter().rfold(0, |bits, one| bits << 1 | u8::from(one.is_some()));
        let left = self.possible & fitting;
        let mut open =
            (0..N).filter(|index| left >> index & 1 != 0).filter_map(|index| readings[index]);
        let Some(first) = open.next() else {
            return if fitting == 0 { Reading::None } else { Reading::Contrary };
        };
        self.possible = left;
        if open.all(|other| other == first) { Reading::Sure(first) } else { Reading::Guess(first) }
    }
}
