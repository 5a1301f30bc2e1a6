//! The conclusions of a sweep.

use std::fmt;

const MOST_NAMED: usize = 5;

/// One conclusion of a sweep. It displays as a sentence, and compares equal to that sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    /// No workload has a goal.
    NoGoals,
    /// These configurations, of which there may be none, meet every goal.
    GoalsMet(Configurations),
    /// These configurations meet every goal, but some workload gets less done in each.
    GoalsMetWithLessDone(Configurations),
    /// No configuration meets every goal, but the named workload meets its own in these.
    WorkloadMeetsGoal(String, Configurations),
    /// The present configuration, which has this label, misses a goal that others meet.
    PresentMissesGoal(String),
    /// These configurations stall on at least one seed.
    Stalls(Configurations),
    /// In these configurations the mean peak of AWTs in use reaches the exhaustion point.
    AwtsExhausted(Configurations),
}

/// The configurations to which a finding applies.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Configurations {
    /// Their labels, in the sweep's order.
    pub labels: Vec<String>,
    /// How many configurations the sweep has.
    pub out_of: usize,
    /// On how many seeds each of them ran.
    pub seeds: usize,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seeds = |at: &Configurations| if at.seeds > 1 { " on every seed" } else { "" };
        match self {
            Self::NoGoals => write!(f, "No workload has a goal, so no configuration is judged."),
            Self::GoalsMet(at) if at.labels.is_empty() => {
                write!(f, "No configuration meets every goal{}.", seeds(at))
            }
            Self::GoalsMet(at) => write!(f, "Every goal is met{} {at}.", seeds(at)),
            Self::GoalsMetWithLessDone(at) => {
                write!(f, "Every goal is met{}, but some workload gets less done, {at}.", seeds(at))
            }
            Self::WorkloadMeetsGoal(name, at) => write!(f, "{name} meets its goal {at}."),
            Self::PresentMissesGoal(label) => {
                write!(f, "The present configuration, {label}, does not meet every goal.")
            }
            Self::Stalls(at) => write!(f, "The run stalls {at}."),
            Self::AwtsExhausted(at) => write!(f, "AWT use reaches the exhaustion point {at}."),
        }
    }
}

impl PartialEq<&str> for Finding {
    fn eq(&self, sentence: &&str) -> bool {
        self.to_string().as_str() == *sentence
    }
}

/// Writes a phrase such as `in 2 of 9 configurations: A=1; A=2`.
impl fmt::Display for Configurations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, all) = (self.labels.len(), self.out_of);
        let named = self.labels[..count.min(MOST_NAMED)].join("; ");
        match count {
            0 => write!(f, "in no configuration"),
            _ if count == all => write!(f, "in every configuration"),
            1..=MOST_NAMED => write!(f, "in {count} of {all} configurations: {named}"),
            _ => write!(f, "in {count} of {all} configurations, such as {named}"),
        }
    }
}
