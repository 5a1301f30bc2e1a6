//! The scenarios of the cases of growth. Each has four AMPs, unless it starts with [`LARGE`].

use anyhow::Result;

use crate::folder::Folder;

const LARGE: &str = "system = { nodes = 28, amps_per_node = 36, cores_per_node = 72 }";

/// Saves the scenario from its parts, and returns `count`.
fn save(folder: &Folder, count: usize, parts: &[&str]) -> Result<usize> {
    folder.save("scenario.toml", &parts.join("\n"))?;
    Ok(count)
}

/// Writes copies of a request that has one step.
fn requests(count: usize, keys: &str, step: &str) -> String {
    format!("[[request]]\ncount = {count}\n{keys}\nsteps = [{{ {step} }}]\n")
}

/// Writes a stream of requests that have one step.
fn stream(count: usize, keys: &str, step: &str) -> String {
    format!("[[stream]]\nrequests = {count}\n{keys}\nsteps = [{{ {step} }}]\n")
}

pub fn shortage(folder: &Folder, count: usize) -> Result<usize> {
    save(folder, count, &[LARGE, &requests(count, "", "cpu = '20s', redistribute = true")])
}

pub fn single_amp(folder: &Folder, count: usize) -> Result<usize> {
    save(folder, count, &[LARGE, &stream(count, "rate = '1000/s'", "amp = 'any', cpu = '2ms'")])
}

pub fn one_row(folder: &Folder, count: usize) -> Result<usize> {
    let step = "amp = 1, cpu = '1ms', lock = { table = 't', mode = 'write', row = 1 }";
    save(folder, count, &[LARGE, &stream(count, &format!("sessions = {}", count.min(5000)), step)])
}

/// Sends one request an hour.
pub fn idle(folder: &Folder, hours: usize) -> Result<usize> {
    save(folder, hours, &[LARGE, &requests(hours, "every = '1h'", "cpu = '20s'")])
}

pub fn burst(folder: &Folder, count: usize) -> Result<usize> {
    save(folder, count, &[&requests(count, "", "cpu = '4ms'")])
}

pub fn throttled_burst(folder: &Folder, count: usize) -> Result<usize> {
    let rules = "rules.throttle = [{ name = 'All', limit = 10 }]";
    save(folder, count, &[rules, &requests(count, "", "cpu = '4ms'")])
}

pub fn named_users(folder: &Folder, count: usize) -> Result<usize> {
    workloads(folder, count, |workload| {
        format!("user = {:?}", Vec::from_iter((0..50).map(|user| format!("u{workload}_{user}"))))
    })
}

pub fn estimate_ranges(folder: &Folder, count: usize) -> Result<usize> {
    workloads(folder, count, |at| {
        format!("estimated_time = {{ min = '{}s', max = '{}s' }}", 2 * at, 2 * at + 1)
    })
}

/// Makes workloads with these criteria, and 100 requests for the first. The last workload is
/// tactical and takes all-AMP requests, so `check` warns of it.
fn workloads(folder: &Folder, count: usize, criteria: fn(usize) -> String) -> Result<usize> {
    let workload =
        |at| format!("[[rules.workload]]\nname = 'W{at}'\nlimit = 2\nmatch.{}\n", criteria(at));
    let rules = String::from_iter((0..count).map(workload));
    let work = requests(100, "user = 'u0_0'", "cpu = '1s'");
    save(folder, count, &[&rules, "priority = 'tactical'", &work])
}

pub fn backlog_under_exception(folder: &Folder, count: usize) -> Result<usize> {
    backlog(folder, count, "rules.exception = [{ name = 'Hog', when.cpu = '1000s' }]")
}

pub fn backlog_under_event(folder: &Folder, count: usize) -> Result<usize> {
    let rules = "rules.workload = [{ name = 'A', match.user = 'ann' }]
        rules.event = [{ name = 'Slow', when = { workload = 'A', awt_wait = '1h' } }]";
    backlog(folder, count, rules)
}

/// Sends over seven times the work that the system can do.
fn backlog(folder: &Folder, count: usize, rules: &str) -> Result<usize> {
    let work = requests(count, "user = 'ann'\nevery = '1s'", "cpu.exponential = '30s'");
    save(folder, count, &[rules, &work])
}

/// Half of the requests are one transaction, and the others wait for it to end. They hold their
/// AWTs on AMP 0, to which the table's name hashes, so a transaction on that AMP would stall.
pub fn row_after_row(folder: &Folder, count: usize) -> Result<usize> {
    let rows = count.max(4) / 2;
    let writes = String::from_iter((1..=rows).map(|row| {
        let keys = match row {
            1 => "session = 1\ntransaction = 'begin'",
            _ if row == rows => "session = 1\ntransaction = 'end'",
            _ => "session = 1",
        };
        let lock = format!("lock = {{ table = 't', mode = 'write', row = {row} }}");
        requests(1, keys, &format!("amp = 1, cpu = '1ms', {lock}"))
    }));
    let read = "cpu = '1ms', lock = { table = 't', mode = 'read' }";
    save(folder, 2 * rows, &[&writes, &stream(rows, "rate = '1000/s'", read)])
}

pub fn opening(folder: &Folder, count: usize) -> Result<usize> {
    daily_opening(folder, count, "", "")
}

pub fn fair_opening(folder: &Folder, count: usize) -> Result<usize> {
    daily_opening(folder, count, "settings.queue_order = 'fair'", "")
}

pub fn opening_by_priority(folder: &Folder, count: usize) -> Result<usize> {
    daily_opening(folder, count, "settings.queue_order = 'priority'", "priority.A = 'top'")
}

/// Lets 50 waiters start each day. `environment` has more keys for the minute in which they do.
fn daily_opening(
    folder: &Folder,
    count: usize,
    settings: &str,
    environment: &str,
) -> Result<usize> {
    let rules =
        "workload = [{ name = 'A', match.user = 'ann', limit = { default = 0, Open = 50 } }]
        event = [{ name = 'Minute', when = { from = '03:00', to = '03:01' } }]
        state = [{ name = 'Open', environment = 'Opening' }]
        [[rules.environment]]\nname = 'Opening'\nevents = 'Minute'";
    let work = requests(count, "user = 'ann'", "amp = 0, hold = '70s'");
    save(folder, count, &["[rules]", settings, rules, environment, &work])
}

/// Every AMP's work differs, and each task has CPU, I/O and a fixed time.
pub fn uneven_overload(folder: &Folder, count: usize) -> Result<usize> {
    let step = "cpu.exponential = '120s', spread = 0.3, io = '100MB', hold = '0.1s', repeat = 5";
    save(folder, count, &[LARGE, &stream(count, "rate = '50/s'", step)])
}
