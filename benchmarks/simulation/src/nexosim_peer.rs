//! The benchmark's model on NeXosim: a dispatcher, a model for each node, and a task for each AMP.
//!
//! A node keeps one scheduled event, for its next task to end, and tasks that end together share
//! it.

use std::time::Duration;

use nexosim::model::{Context, Model, schedulable};
use nexosim::ports::{EventSinkReader, Output, SinkState, event_slot};
use nexosim::simulation::{EventKey, Mailbox, SimInit, SimulationError};
use nexosim::time::MonotonicTime;
use rand::{Rng, SeedableRng};
use rand_distr::Exp1;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::model::{self, Answer, Step, System};
use crate::processor::Processor;

#[derive(Serialize, Deserialize)]
struct Session {
    step: Step,
    requests_left: u32,
    arrived: MonotonicTime,
    nodes_left: usize,
}

#[derive(Serialize, Deserialize)]
struct Dispatcher {
    nodes: Vec<Output<(usize, Vec<f64>)>>,
    result: Output<Answer>,
    system: System,
    sessions: Vec<Session>,
    random: Xoshiro256PlusPlus,
    answer: Answer,
}

#[Model]
impl Dispatcher {
    #[nexosim(init)]
    async fn init(&mut self, cx: &Context<Self>) {
        (0..self.sessions.len()).for_each(|session| self.submit(session, cx));
    }

    fn submit(&mut self, session: usize, cx: &Context<Self>) {
        let state = &mut self.sessions[session];
        if state.requests_left > 0 {
            state.requests_left -= 1;
            (state.arrived, state.nodes_left) = (cx.time(), self.nodes.len());
            let latency = Duration::from_secs_f64(self.system.latency.0);
            cx.schedule_event(latency, schedulable!(Self::deliver), session)
                .expect("the latency is above zero");
        }
    }

    #[nexosim(schedulable)]
    async fn deliver(&mut self, session: usize) {
        let step = &self.sessions[session].step;
        let per_node = self.system.amps_per_node;
        let amps = self.nodes.len() * per_node;
        let mean = step.cpu.map_or(0.0, |cpu| cpu.exponential.0)
            * self.random.sample::<f64, _>(Exp1)
            / amps as f64;
        let (hot_amp, hot) = (self.random.random_range(0..amps), mean * step.skew.unwrap_or(1.0));
        let other = (mean * amps as f64 - hot) / (amps - 1) as f64;
        for (node, port) in self.nodes.iter_mut().enumerate() {
            let demand = |amp: usize| {
                let share = if amp == hot_amp { hot } else { other };
                match (&step.cpu_by_amp, step.spread) {
                    (Some(listed), _) => listed[amp].0,
                    (None, Some(spread)) => {
                        share * (1.0 + spread * (2.0 * self.random.random::<f64>() - 1.0))
                    }
                    (None, None) => share,
                }
            };
            let demands: Vec<f64> = (node * per_node..(node + 1) * per_node).map(demand).collect();
            self.answer.cpu += demands.iter().sum::<f64>();
            port.send((session, demands)).await;
        }
    }

    async fn node_done(&mut self, session: usize, cx: &Context<Self>) {
        let state = &mut self.sessions[session];
        state.nodes_left -= 1;
        if state.nodes_left == 0 {
            self.answer.completed += 1;
            self.answer.response += cx.time().duration_since(state.arrived).as_secs_f64();
            self.answer.end = cx.time().duration_since(MonotonicTime::EPOCH).as_secs_f64();
            self.result.send(self.answer).await;
            self.submit(session, cx);
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Node {
    done: Output<usize>,
    processor: Processor,
    updated: MonotonicTime,
    next_end: Option<EventKey>,
    ended: Vec<usize>,
}

#[Model]
impl Node {
    async fn start(&mut self, (session, demands): (usize, Vec<f64>), cx: &Context<Self>) {
        if let Some(event) = self.next_end.take() {
            event.cancel();
        }
        self.catch_up(cx);
        self.processor.start(session, demands);
        self.go_on(cx).await;
    }

    #[nexosim(schedulable)]
    async fn task_ends(&mut self, _: (), cx: &Context<Self>) {
        self.catch_up(cx);
        self.go_on(cx).await;
    }

    fn catch_up(&mut self, cx: &Context<Self>) {
        let now = cx.time();
        self.processor.advance(now.duration_since(self.updated).as_secs_f64(), &mut self.ended);
        self.updated = now;
    }

    async fn go_on(&mut self, cx: &Context<Self>) {
        self.next_end = self.processor.reschedule().map(|seconds| {
            let wait = Duration::from_nanos((seconds * 1e9) as u64 + 1);
            cx.schedule_keyed_event(wait, schedulable!(Self::task_ends), ())
                .expect("the wait is above zero")
        });
        while let Some(session) = self.ended.pop() {
            self.done.send(session).await;
        }
    }
}

/// Runs `model` to its end.
pub fn simulate(model: model::Model, threads: usize) -> Result<Answer, SimulationError> {
    let system = model.system;
    let sessions = model.stream.iter().flat_map(|stream| {
        (0..stream.sessions).map(|_| Session {
            step: stream.steps[0].clone(),
            requests_left: stream.requests / stream.sessions,
            arrived: MonotonicTime::EPOCH,
            nodes_left: 0,
        })
    });
    let mut dispatcher = Dispatcher {
        nodes: Vec::new(),
        result: Output::new(),
        system: system.clone(),
        sessions: sessions.collect(),
        random: Xoshiro256PlusPlus::seed_from_u64(1),
        answer: Answer::default(),
    };
    let (sink, mut result) = event_slot(SinkState::Enabled);
    dispatcher.result.connect_sink(sink);

    // Room for every message of one instant, so that no sender is ever suspended.
    let inbox = Mailbox::with_capacity(system.nodes * dispatcher.sessions.len());
    let mut bench = SimInit::with_num_threads(threads);
    for index in 0..system.nodes {
        let mailbox = Mailbox::with_capacity(dispatcher.sessions.len());
        let (mut port, mut done) = (Output::new(), Output::new());
        port.connect(Node::start, &mailbox);
        done.connect(Dispatcher::node_done, &inbox);
        dispatcher.nodes.push(port);
        let processor = Processor::new(system.cores_per_node, system.amps_per_node);
        let node = Node {
            done,
            processor,
            updated: MonotonicTime::EPOCH,
            next_end: None,
            ended: Vec::new(),
        };
        bench = bench.add_model(node, mailbox, &format!("node{index}"));
    }
    bench.add_model(dispatcher, inbox, "dispatcher").init(MonotonicTime::EPOCH)?.run()?;
    Ok(result.try_read().unwrap_or_default())
}
