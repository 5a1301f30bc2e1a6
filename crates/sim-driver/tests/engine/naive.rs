//! The model of `docs/model.md`, one task at a time: no cohorts, virtual clocks, windows or
//! sleeping retries.
//!
//! It shares no code with the engine. Every rate is worked out afresh at every instant.

use std::collections::VecDeque;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Tier {
    /// It is demoted to medium on a node after this much CPU there.
    Tactical {
        budget: f64,
    },
    Slg {
        tier: u8,
        percent: u8,
    },
    Timeshare {
        weight: u8,
    },
}

/// Times and work are in nanoseconds.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    /// Each AMP, with its CPU and I/O.
    pub tasks: Vec<(usize, f64, f64)>,
    pub fixed_time: u64,
    pub redistribute: bool,
    pub fallback: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub at: u64,
    pub tier: Tier,
    pub stages: Vec<Vec<Step>>,
}

#[derive(Debug, Clone)]
pub(crate) struct World {
    pub nodes: usize,
    pub amps_per_node: usize,
    pub cores: usize,
    pub awts: usize,
    pub reserved: usize,
    pub latency: u64,
    pub limit: usize,
    /// The requests, in order of arrival.
    pub requests: Vec<Request>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct RequestResult {
    pub first_step: u64,
    pub end: u64,
    pub awt_wait: u64,
    pub cpu_by_amp: Vec<f64>,
    pub demoted_on: Vec<bool>,
    stage: usize,
    stage_wait: u64,
    unfinished: usize,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Amp {
    pub most_in_use: usize,
    pub flow_control_entries: usize,
    in_use: [usize; 16],
    /// The waiting tasks, in order of arrival.
    queue: Vec<usize>,
}

#[derive(Debug, Clone)]
struct Task {
    request: usize,
    amp: usize,
    /// The work type of each AWT that it needs, and how many of them it has.
    needs: Vec<usize>,
    held: usize,
    due: u64,
    work: ([f64; 2], u64),
    left: [f64; 2],
    fixed_time_ends: Option<u64>,
    fallback: bool,
    copy_of: Option<usize>,
}

#[derive(Debug)]
enum Message {
    Start { tasks: Vec<usize>, pause: u64 },
    Copied(usize),
}

#[derive(Debug)]
pub(crate) struct Naive<'w> {
    world: &'w World,
    pub results: Vec<RequestResult>,
    pub amps: Vec<Amp>,
    now: u64,
    tasks: Vec<Task>,
    running: Vec<usize>,
    /// Messages are ordered by arrival. At one instant the refused ones come first, in order of
    /// first refusal, and then the others in order of sending.
    messages: Vec<((u64, bool, usize), Message)>,
    numbered: usize,
    arrived: usize,
    delayed: VecDeque<usize>,
    active: usize,
}

impl<'w> Naive<'w> {
    pub(crate) fn run(world: &'w World) -> Self {
        let amps = world.nodes * world.amps_per_node;
        let result = RequestResult {
            cpu_by_amp: vec![0.0; amps],
            demoted_on: vec![false; world.nodes],
            ..RequestResult::default()
        };
        let mut naive = Self {
            world,
            results: vec![result; world.requests.len()],
            amps: vec![Amp::default(); amps],
            now: 0,
            tasks: Vec::new(),
            running: Vec::new(),
            messages: Vec::new(),
            numbered: 0,
            arrived: 0,
            delayed: VecDeque::new(),
            active: 0,
        };
        loop {
            while naive.deliver() || naive.admit() || naive.arrive() {}
            if !naive.pass_time() {
                return naive;
            }
        }
    }

    fn arrive(&mut self) -> bool {
        let due =
            self.world.requests.get(self.arrived).is_some_and(|request| request.at == self.now);
        if due {
            self.delayed.push_back(self.arrived);
            self.arrived += 1;
        }
        due
    }

    fn admit(&mut self) -> bool {
        let Some(request) = self.delayed.pop_front_if(|_| self.active < self.world.limit) else {
            return false;
        };
        self.active += 1;
        self.results[request].first_step = self.now;
        self.send_stage(request);
        true
    }

    fn send_stage(&mut self, request: usize) {
        let Some(stage) = self.world.requests[request].stages.get(self.results[request].stage)
        else {
            self.results[request].end = self.now;
            self.active -= 1;
            return;
        };
        let first =
            if matches!(self.world.requests[request].tier, Tier::Tactical { .. }) { 8 } else { 0 };
        for step in stage {
            let needs: Vec<usize> = (first..=first + usize::from(step.redistribute)).collect();
            let tasks = step.tasks.iter().map(|&(amp, cpu, io)| Task {
                request,
                amp,
                needs: needs.clone(),
                held: 0,
                due: 0,
                work: ([cpu, io], step.fixed_time),
                left: [cpu, io],
                fixed_time_ends: None,
                fallback: step.fallback,
                copy_of: None,
            });
            self.send_tasks(tasks.collect());
        }
    }

    fn send_tasks(&mut self, tasks: Vec<Task>) {
        self.results[tasks[0].request].unfinished += tasks.len();
        let numbers = (self.tasks.len()..).take(tasks.len()).collect();
        self.tasks.extend(
            tasks.into_iter().map(|task| Task { due: self.now + self.world.latency, ..task }),
        );
        self.send(Message::Start { tasks: numbers, pause: 0 });
    }

    fn send(&mut self, message: Message) {
        self.numbered += 1;
        self.messages.push(((self.now + self.world.latency, true, self.numbered), message));
    }

    fn depth(&self, amp: usize, work_type: usize) -> usize {
        self.amps[amp].queue.iter().filter(|&&task| self.wanted(task) == work_type).count()
    }

    fn wanted(&self, task: usize) -> usize {
        self.tasks[task].needs[self.tasks[task].held]
    }

    fn full_depth(&self) -> usize {
        (self.world.nodes + 5).max(20)
    }

    fn deliver(&mut self) -> bool {
        let due = (0..self.messages.len()).filter(|&index| self.messages[index].0.0 == self.now);
        let Some(index) = due.min_by_key(|&index| self.messages[index].0) else { return false };
        match self.messages.swap_remove(index) {
            ((_, fresh, number), Message::Start { tasks, pause }) => {
                if tasks.iter().all(|&task| {
                    self.depth(self.tasks[task].amp, self.wanted(task)) < self.full_depth()
                }) {
                    for task in tasks {
                        self.acquire(task);
                    }
                } else {
                    self.numbered += 1;
                    let pause = (2 * pause).clamp(40_000_000, 2_560_000_000);
                    let key = (
                        self.now + pause + self.world.latency,
                        false,
                        if fresh { self.numbered } else { number },
                    );
                    self.messages.push((key, Message::Start { tasks, pause }));
                }
            }
            (_, Message::Copied(task)) => {
                self.release(task);
                self.serve(self.tasks[task].amp);
                self.count_finished(task);
            }
        }
        true
    }

    fn can_start(&self, amp: usize, work_type: usize) -> bool {
        let (r, in_use) = (self.world.reserved, &self.amps[amp].in_use);
        let reserve = [3, 3, 3, 3, 0, 0, 0, 0, r, r, if r > 0 { 2 } else { 0 }, 0, 3, 3, 3, 3];
        let committed: usize = (0..16).map(|t| in_use[t].max(reserve[t])).sum();
        let capped = work_type.is_multiple_of(8) && in_use[work_type] >= 50;
        !capped && (in_use[work_type] < reserve[work_type] || committed < self.world.awts)
    }

    fn acquire(&mut self, task: usize) {
        let amp = self.tasks[task].amp;
        while let Some(&work_type) = self.tasks[task].needs.get(self.tasks[task].held) {
            if !self.can_start(amp, work_type) {
                self.amps[amp].queue.push(task);
                self.amps[amp].flow_control_entries +=
                    usize::from(self.depth(amp, work_type) == self.full_depth());
                return;
            }
            self.tasks[task].held += 1;
            self.amps[amp].in_use[work_type] += 1;
            self.amps[amp].most_in_use =
                self.amps[amp].most_in_use.max(self.amps[amp].in_use.iter().sum());
        }
        let result = &mut self.results[self.tasks[task].request];
        result.stage_wait = result.stage_wait.max(self.now - self.tasks[task].due);
        self.running.push(task);
    }

    fn serve(&mut self, amp: usize) {
        loop {
            let rank = |task: usize| match self.world.requests[self.tasks[task].request].tier {
                Tier::Tactical { .. } => 0,
                Tier::Slg { tier, .. } => tier,
                Tier::Timeshare { weight } => 100 - weight,
            };
            let queue = self.amps[amp].queue.iter().copied().enumerate();
            let startable = queue.filter(|&(_, task)| self.can_start(amp, self.wanted(task)));
            let Some((index, task)) =
                startable.min_by_key(|&(_, task)| (16 - self.wanted(task), rank(task)))
            else {
                return;
            };
            self.amps[amp].queue.remove(index);
            self.acquire(task);
        }
    }

    fn release(&mut self, task: usize) {
        let task = &self.tasks[task];
        for &work_type in &task.needs {
            self.amps[task.amp].in_use[work_type] -= 1;
        }
    }

    fn count_finished(&mut self, task: usize) {
        let request = self.tasks[task].request;
        let result = &mut self.results[request];
        result.unfinished -= 1;
        if result.unfinished == 0 {
            result.awt_wait += std::mem::take(&mut result.stage_wait);
            result.stage += 1;
            self.send_stage(request);
        }
    }

    fn tier_on(&self, request: usize, node: usize) -> Tier {
        match self.results[request].demoted_on[node] {
            true => Tier::Timeshare { weight: 2 },
            false => self.world.requests[request].tier,
        }
    }

    /// What a tactical request may still use on a node.
    fn budget_left(&self, request: usize, node: usize) -> f64 {
        let Tier::Tactical { budget } = self.tier_on(request, node) else { return f64::INFINITY };
        let amps = node * self.world.amps_per_node..(node + 1) * self.world.amps_per_node;
        budget - self.results[request].cpu_by_amp[amps].iter().sum::<f64>()
    }

    /// For each request on each node and resource (0 is CPU, 1 is I/O): its tasks there, and the
    /// rate of each.
    fn rates(&self) -> Vec<(usize, usize, Vec<usize>, f64)> {
        let mut rates = Vec::new();
        for (node, resource) in (0..self.world.nodes).flat_map(|node| [(node, 0), (node, 1)]) {
            let mut here = self.running.clone();
            here.retain(|&task| {
                let task = &self.tasks[task];
                task.amp / self.world.amps_per_node == node
                    && task.left.iter().position(|&left| left > 0.0) == Some(resource)
            });
            here.sort_by_key(|&task| self.tasks[task].request);
            let requests: Vec<&[usize]> =
                here.chunk_by(|&a, &b| self.tasks[a].request == self.tasks[b].request).collect();
            let claims: Vec<(Tier, f64)> = requests
                .iter()
                .map(|tasks| {
                    let most = if resource == 0 { tasks.len() as f64 } else { 1e6 };
                    (self.tier_on(self.tasks[tasks[0]].request, node), most)
                })
                .collect();
            let given = divide(if resource == 0 { self.world.cores as f64 } else { 1.0 }, &claims);
            rates.extend(
                requests
                    .iter()
                    .zip(given)
                    .map(|(tasks, all)| (node, resource, tasks.to_vec(), all / tasks.len() as f64)),
            );
        }
        rates
    }

    /// Moves to the next instant and ends what is due then. Returns false if nothing is left to
    /// happen.
    fn pass_time(&mut self) -> bool {
        for &task in &self.running {
            let task = &mut self.tasks[task];
            if task.left == [0.0; 2] {
                task.fixed_time_ends.get_or_insert(self.now + task.work.1);
            }
        }
        let rates = self.rates();
        let mut moments: Vec<u64> =
            self.running.iter().filter_map(|&task| self.tasks[task].fixed_time_ends).collect();
        moments.extend(self.messages.iter().map(|(key, _)| key.0));
        moments.extend(self.world.requests.get(self.arrived).map(|request| request.at));
        for (node, resource, tasks, rate) in rates.iter().filter(|rate| rate.3 > 0.0) {
            let mut least = tasks
                .iter()
                .map(|&task| self.tasks[task].left[*resource])
                .fold(f64::INFINITY, f64::min);
            if *resource == 0 {
                least = least.min(
                    self.budget_left(self.tasks[tasks[0]].request, *node) / tasks.len() as f64,
                );
            }
            moments.push(self.now.saturating_add((least / rate).round() as u64));
        }
        let Some(next) = moments.into_iter().min() else { return false };
        let elapsed = (next - std::mem::replace(&mut self.now, next)) as f64;
        for (node, resource, tasks, rate) in rates {
            let request = self.tasks[tasks[0]].request;
            for &task in &tasks {
                let task = &mut self.tasks[task];
                let left = task.left[resource];
                let done =
                    if left - rate * elapsed <= 0.501 * rate { left } else { rate * elapsed };
                task.left[resource] -= done;
                self.results[request].cpu_by_amp[task.amp] +=
                    if resource == 0 { done } else { 0.0 };
            }
            if resource == 0 && self.budget_left(request, node) <= 0.501 * rate * tasks.len() as f64
            {
                self.results[request].demoted_on[node] = true;
            }
        }
        self.complete();
        true
    }

    fn complete(&mut self) {
        let is_done = |task: &Task| {
            task.left == [0.0; 2] && (task.work.1 == 0 || task.fixed_time_ends == Some(self.now))
        };
        let mut done: Vec<usize> =
            self.running.extract_if(.., |task| is_done(&self.tasks[*task])).collect();
        done.sort_by_key(|&task| (self.tasks[task].request, self.tasks[task].fallback, task));
        let own: Vec<usize> =
            done.iter().copied().filter(|&task| !self.tasks[task].fallback).collect();
        for &task in &own {
            self.release(task);
        }
        for &task in &own {
            self.serve(self.tasks[task].amp);
        }
        for number in done {
            let task = self.tasks[number].clone();
            if task.fallback {
                let step = if self.world.nodes > 1 { self.world.amps_per_node } else { 1 };
                self.send_tasks(vec![Task {
                    amp: (task.amp + step) % self.amps.len(),
                    needs: vec![task.needs[task.held - 1] + 1],
                    held: 0,
                    left: task.work.0,
                    fixed_time_ends: None,
                    fallback: false,
                    copy_of: Some(number),
                    ..task
                }]);
                continue;
            }
            if let Some(primary) = task.copy_of {
                self.send(Message::Copied(primary));
            }
            self.count_finished(number);
        }
    }
}

/// Divides `supply` by weight among claims of (weight, most), by filling the smallest first.
fn fill(mut supply: f64, claims: &[(f64, f64)]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..claims.len()).collect();
    order.sort_by(|&a, &b| (claims[a].1 / claims[a].0).total_cmp(&(claims[b].1 / claims[b].0)));
    let mut weight: f64 = claims.iter().map(|claim| claim.0).sum();
    let mut given = vec![0.0; claims.len()];
    for index in order {
        given[index] = claims[index].1.min(supply * claims[index].0 / weight);
        supply = (supply - given[index]).max(0.0);
        weight -= claims[index].0;
    }
    given
}

/// Divides a node's capacity among requests of (tier, the most it can use).
fn divide(mut left: f64, claims: &[(Tier, f64)]) -> Vec<f64> {
    // A group is a level in the hierarchy and a percent of what reaches that level.
    let group_of = |tier: Tier| match tier {
        Tier::Tactical { .. } => (0, 100),
        Tier::Slg { tier, percent } => (tier, percent),
        Tier::Timeshare { .. } => (6, 100),
    };
    let mut groups: Vec<(u8, u8)> = claims.iter().map(|claim| group_of(claim.0)).collect();
    groups.sort_unstable();
    groups.dedup();
    let members = |group: usize| {
        (0..claims.len()).filter(|&c| group_of(claims[c].0) == groups[group]).collect::<Vec<_>>()
    };
    let demand = |group: usize| members(group).iter().map(|&claim| claims[claim].1).sum::<f64>();
    let level =
        |level: u8| (0..groups.len()).filter(|&group| groups[group].0 == level).collect::<Vec<_>>();

    let mut allotted = vec![0.0; groups.len()];
    for groups_here in (0..=6).map(level) {
        let reaching = left;
        for group in groups_here {
            allotted[group] = demand(group).min(reaching * (f64::from(groups[group].1) / 100.0));
            left = (left - allotted[group]).max(0.0);
        }
    }
    for groups_here in (1..=5).rev().map(level) {
        let unmet: Vec<_> = groups_here
            .iter()
            .map(|&g| (f64::from(groups[g].1), demand(g) - allotted[g]))
            .collect();
        for (group, more) in groups_here.into_iter().zip(fill(left, &unmet)) {
            allotted[group] += more;
            left = (left - more).max(0.0);
        }
    }
    let mut given = vec![0.0; claims.len()];
    for (group, allotted) in allotted.into_iter().enumerate() {
        let weight =
            |tier| if let Tier::Timeshare { weight } = tier { f64::from(weight) } else { 1.0 };
        let weighted: Vec<_> = members(group)
            .iter()
            .map(|&claim| (weight(claims[claim].0), claims[claim].1))
            .collect();
        for (claim, cores) in members(group).into_iter().zip(fill(allotted, &weighted)) {
            given[claim] = cores;
        }
    }
    given
}
