//! A scenario that is built in code gets the same checks as a file, with the path of each error.

use std::sync::Arc;

use rstest::rstest;

use super::*;

fn valid() -> Scenario {
    let text = "request = [{ session = 1, count = 3, steps = [{}, { parallel = [{}, {}] }] }]
                stream = [{ sessions = 1, think = '1s', until = '1m', steps = [] }]";
    Scenario::from_toml(text).unwrap()
}

fn request(scenario: &mut Scenario, index: usize, change: impl FnOnce(&mut Request)) {
    let mut requests = Vec::from_iter(scenario.requests.iter());
    change(&mut requests[index]);
    scenario.requests = Arc::new(requests.into());
}

fn step(scenario: &mut Scenario, [stage, index]: [usize; 2], change: impl FnOnce(&mut Step)) {
    request(scenario, 1, |it| change(&mut Arc::make_mut(&mut it.job).stages[stage].steps[index]));
}

const NO_PAUSE: Arrivals = Arrivals::Sessions { count: 1, think: Amount::ZERO, retry: MAX_TIME };
const BACKWARDS: Amount = Amount::Uniform { min: 2.0, max: 1.0 };

#[rstest]
#[case("system.cores_per_node", |s: &mut Scenario| s.system.cores_per_node = 65_537)]
#[case("system.awts_per_amp", |s: &mut Scenario| s.system.awts_per_amp = 1)]
#[case("system.first_retry", |s: &mut Scenario| s.system.first_retry *= 100)]
#[case("system.longest_retry", |s: &mut Scenario| s.system.longest_retry /= 100)]
#[case("request[2].id", |s: &mut Scenario| request(s, 0, |it| it.id = 3))]
#[case("request[1].at", |s: &mut Scenario| request(s, 1, |it| it.at = 2 * MAX_TIME))]
#[case("request[1].steps[0].cpu.uniform", |s: &mut Scenario| {
    step(s, [0, 0], |it| it.cpu = BACKWARDS);
})]
#[case("request[1].steps[1].parallel[1].amp", |s: &mut Scenario| {
    step(s, [1, 1], |it| it.amps = Amps::One(4));
})]
#[case("stream[0].from", |s: &mut Scenario| s.streams[0].from = MAX_TIME)]
#[case("stream[0].id", |s: &mut Scenario| s.streams[0].first_id = Some(3))]
#[case("stream[1].id", |s: &mut Scenario| {
    s.streams[0].first_id = Some(10);
    s.streams.push(Stream { first_id: Some(5), requests: Some(6), ..s.streams[0].clone() });
})]
#[case("stream[0]", |s: &mut Scenario| s.streams[0].arrivals = NO_PAUSE)]
fn an_error_has_the_path_of_its_value(#[case] path: &str, #[case] spoil: fn(&mut Scenario)) {
    let mut scenario = valid();
    assert_eq!(scenario.validate(), Ok(()));
    spoil(&mut scenario);
    assert_eq!(scenario.validate().unwrap_err().path.to_string(), path);
}

#[test]
fn ranges_of_ids_may_touch() {
    let mut scenario = valid();
    let stream = |id| Stream { first_id: Some(id), requests: Some(6), ..valid().streams.remove(0) };
    scenario.streams = vec![stream(10), stream(4), stream(16)];
    assert_eq!(scenario.validate(), Ok(()));
}
