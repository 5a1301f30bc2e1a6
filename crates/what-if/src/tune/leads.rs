//! Turns the causes of missed goals into the changes that are worth a simulation.

use ampgate::Ruleset;
use ampgate::ruleset::{ExceptionAction, Id, Rule, RuleKind, WorkloadId};
use ampgate_classify::{Truth, fold};
use ampgate_sim_driver::Scenario;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::causes::{Causes, Shares};
use super::space::Space;
use crate::growth::jobs;
use crate::replay::Router;
use crate::sweep::Setting;

/// A cause that explains less than this is not followed.
const LEAST_WEIGHT: f64 = 0.005;
/// A tighter limit counts for this much less if it holds the slow requests themselves.
const SELF_HARM: f64 = 0.7;
/// A threshold reaches only the larger requests of a workload, so it counts for this much.
const BY_THRESHOLD: f64 = 0.5;

/// A direction in which one setting may mend some goals.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Lead {
    pub axis: usize,
    pub is_up: bool,
    /// Whether it raises a limit that held the slow requests.
    pub lifts: bool,
    /// The goals that it bears on, by their indexes in a score.
    pub goals: Vec<usize>,
}

/// The requests that one setting acts on, and when it does. All names are folded.
#[derive(Debug, Default)]
struct Reach {
    rule: String,
    workloads: HashSet<String>,
    /// The users whose requests the rule takes, if it goes by criteria of its own.
    users: Option<HashSet<String>>,
    /// The states or environments in which the rule has a value of its own.
    overridden: HashSet<String>,
    /// Whether the rule is an exception that moves requests.
    moves: bool,
}

/// Knows what each setting of a search acts on.
pub(super) struct Reaches<'a> {
    space: &'a Space,
    rules: &'a Ruleset,
    by_axis: Vec<Reach>,
}

impl<'a> Reaches<'a> {
    pub(super) fn new(space: &'a Space, scenario: &'a Scenario) -> Self {
        let rules = &*scenario.rules;
        let by_kind = rules.rules().into_group_map_by(|rule| rule.kind);
        let users = users_by_rule(scenario);
        let reach = |setting: &Setting| {
            let (kind, index) = setting.locate(rules.spec())?;
            let rule = by_kind.get(&kind).and_then(|all| all.get(index));
            let mut reach = Reach::new(rules, setting, (kind, index), rule);
            if matches!(kind, RuleKind::Throttle | RuleKind::Meter) && reach.workloads.is_empty() {
                reach.users = Some(users.get(&reach.rule).cloned().unwrap_or_default());
            }
            Some(reach)
        };
        let by_axis = space.0.iter().map(|axis| reach(&axis.setting).unwrap_or_default()).collect();
        Self { space, rules, by_axis }
    }

    /// Returns the leads for some goals, each of which comes with its index and its causes. Those
    /// with the most evidence over all the goals come first.
    pub(super) fn leads(&self, goals: &[(usize, &Causes)]) -> Vec<Lead> {
        let mut leads = Vec::new();
        for (axis, reach) in self.by_axis.iter().enumerate() {
            let setting = &self.space.0[axis].setting;
            let weights = goals.iter().map(|&(goal, causes)| {
                let in_force = reach.time_in_force(self.rules, setting, causes);
                (goal, reach.weights(setting, causes).map(|weight| weight * in_force))
            });
            let weights = weights.collect_vec();
            for is_up in [true, false] {
                let own = weights.iter().map(|(goal, both)| (*goal, both[usize::from(is_up)]));
                let (goals, weights): (_, Vec<_>) = own.filter(|it| it.1 >= LEAST_WEIGHT).unzip();
                let lifts = is_up && is_limit(setting);
                leads.push((Lead { axis, is_up, lifts, goals }, weights.iter().sum::<f64>()));
            }
        }
        leads.retain(|(lead, _)| !lead.goals.is_empty());
        leads.sort_by(|a, b| b.1.total_cmp(&a.1));
        leads.into_iter().map(|(lead, _)| lead).collect()
    }
}

impl Reach {
    /// `rule` is `None` for a `WD-Default` that the ruleset leaves out.
    fn new(
        rules: &Ruleset,
        setting: &Setting,
        (kind, index): (RuleKind, usize),
        rule: Option<&Rule<'_>>,
    ) -> Self {
        let all = rules.workloads();
        let workloads: Vec<WorkloadId> = match kind {
            RuleKind::Workload => vec![Id::from_index(index)],
            RuleKind::Partition => {
                all.ids().filter(|&it| all[it].partition.index() == index).collect()
            }
            _ => rule.map_or(Vec::new(), |rule| rule.workloads.to_vec()),
        };
        let environments = rules.environments();
        let overridden = if is_limit(setting) {
            let limits = rule.and_then(|rule| rule.limit).into_iter().flat_map(|it| &it.overrides);
            folded(limits.map(|&(state, _)| &rules.states()[state].name))
        } else if kind == RuleKind::Partition {
            let shares = &rules.partitions()[Id::from_index(index)].share.overrides;
            folded(shares.iter().map(|&(environment, _)| &environments[environment].name))
        } else {
            let names_it = |own: &_| workloads.contains(own);
            let naming = environments.iter().filter(|it| it.priorities.keys().any(names_it));
            folded(naming.map(|environment| &environment.name))
        };
        Self {
            rule: fold(rule.map_or_else(|| &*all[workloads[0]].name, |rule| rule.name))
                .into_owned(),
            workloads: folded(workloads.iter().map(|&id| &all[id].name)),
            users: None,
            overridden,
            moves: kind == RuleKind::Exception
                && matches!(rules.exceptions()[index].action, ExceptionAction::MoveTo(_)),
        }
    }

    /// Returns the evidence for lowering a setting and for raising it, each from 0 to 1.
    fn weights(&self, setting: &Setting, causes: &Causes) -> [f64; 2] {
        let has_slow = self.workloads.contains(&causes.workload);
        let (load, slow) = match &self.users {
            Some(users) => (part(&causes.users, users), part(&causes.senders, users)),
            None => (part(&causes.workloads, &self.workloads), f64::from(has_slow)),
        };
        match setting {
            Setting::Limit { .. } | Setting::Rate { .. } => {
                [load * (1.0 - SELF_HARM * slow), causes.held_by.of(&self.rule)]
            }
            Setting::Priority { .. } | Setting::Share { .. } if has_slow => {
                let others = causes.workloads.iter().filter(|it| !self.workloads.contains(it.0));
                [0.0, others.map(|it| it.1).sum::<f64>().min(1.0)]
            }
            Setting::Priority { .. } | Setting::Share { .. } => [load, 0.0],
            Setting::Estimate { .. } => [if has_slow { 1.0 } else { BY_THRESHOLD * load }, 0.0],
            Setting::Exception { .. } => {
                [f64::from(self.moves) * BY_THRESHOLD * load, slow * causes.excepted]
            }
            Setting::Reserve | Setting::Nodes | Setting::Scale | Setting::Grow { .. } => [0.0; 2],
        }
    }

    /// Returns the fraction of the slow requests' time in which a setting is the one that applies.
    fn time_in_force(&self, rules: &Ruleset, setting: &Setting, causes: &Causes) -> f64 {
        let applying = causes.periods.iter().filter(|(state, environment, _)| {
            let name = fold(match setting {
                Setting::Limit { .. } | Setting::Rate { .. } => state,
                Setting::Priority { .. } | Setting::Share { .. } => {
                    &rules.environments()[*environment].name
                }
                _ => return true,
            });
            setting.scope().map_or(!self.overridden.contains(&*name), |scope| fold(scope) == name)
        });
        applying.map(|period| period.2).sum()
    }
}

fn is_limit(setting: &Setting) -> bool {
    matches!(setting, Setting::Limit { .. } | Setting::Rate { .. })
}

fn part(shares: &Shares, names: &HashSet<String>) -> f64 {
    shares.iter().filter(|it| names.contains(it.0)).map(|it| it.1).sum::<f64>().min(1.0)
}

fn folded(names: impl Iterator<Item: AsRef<str>>) -> HashSet<String> {
    names.map(|name| fold(name.as_ref()).into_owned()).collect()
}

/// Returns the users whose requests each throttle's or meter's criteria take.
fn users_by_rule(scenario: &Scenario) -> HashMap<String, HashSet<String>> {
    let rules = &*scenario.rules;
    let mut router = Router::new(rules);
    let mut pairs = HashSet::<(&str, String)>::default();
    for job in jobs(scenario) {
        let route = rules.route(router.prepare(&job.source), &job.query);
        let throttles =
            route.throttles_by_criteria().map(|(id, it)| (&rules.throttles()[id].name, it));
        let meters = route.meters().map(|(id, truth)| (&rules.meters()[id].name, truth));
        let taking = throttles.chain(meters).filter(|(_, truth)| *truth != Truth::No);
        pairs.extend(taking.map(|(rule, _)| (&**rule, job.source.user.clone())));
    }
    let mut users = HashMap::<_, HashSet<_>>::default();
    for (rule, user) in pairs {
        users.entry(fold(rule).into_owned()).or_default().insert(fold(&user).into_owned());
    }
    users
}
