//! What a replay tells of its progress.

use std::sync::Mutex;

use ampgate_sim_driver::Simulation;
use ampgate_what_if::replay::Watcher;

use super::*;

/// The steps done and planned, each time that a watcher told them.
type Told = Arc<Mutex<Vec<(u64, u64)>>>;

fn watcher() -> (Watcher, Told) {
    let told = Told::default();
    let own = told.clone();
    (Watcher::new(move |done, planned| own.lock().unwrap().push((done, planned))), told)
}

#[test]
fn each_phase_counts_up_to_all_that_it_planned() {
    let table =
        format!("UserName,AMPCPUTime,NumOfActiveAMPs,{TIMES}\na,9,1,@0,@0,@20\nb,9,1,@0,@0,@20");
    let [(preparing, trials), (predicting, simulations)] = [watcher(), watcher()];
    let replay = prepared(&table, &Settings { watcher: preparing, ..with_logged("", node(1, 1)) });

    let mut replayed = under(&replay, "throttle = [{ name = 'One', limit = 1 }]");
    replayed.watcher = predicting.clone();
    predicting.plan(1);
    let simulate = |it: &Scenario, observer: &mut dyn Observer| {
        Simulation::new(it, &Options::LEAN).with_progress(predicting.follow(it)).run(observer)
    };
    replay.predict(&mut replayed, simulate).unwrap();

    let [trials, simulations] = [trials, simulations].map(|told| told.lock().unwrap().clone());
    for told in [&trials, &simulations] {
        assert!(told.is_sorted() && told.iter().all(|(done, planned)| done <= planned), "{told:?}");
        assert!(told[0].0 == 0 && told.last().is_some_and(|(done, planned)| done == planned));
    }
    assert!(simulations.last().unwrap().1 > simulations[0].1, "the ranges take simulations too");
}
