//! A made-up DBQL export. Seven requests in ten are lookups on one AMP, and the other three use all
//! AMPs in five steps.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};

use jiff::SignedDuration;
use rand::{Rng, SeedableRng};
use rand_distr::{Exp1, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

const AMPS: f64 = 1008.0;
/// A million requests arrive each day.
const PER_SECOND: f64 = 1e6 / 86_400.0;
/// The mean CPU seconds of an all-AMP request, which keep one core for each AMP 70% busy.
const MEAN_CPU: f64 = 0.7 * AMPS / (0.3 * PER_SECOND);
const SESSIONS: usize = 2000;

struct Request {
    arrival: f64,
    all_amp: bool,
    cpu: f64,
    /// The seconds from the first step to the answer.
    run: f64,
}

/// Writes `count` requests. Any count has the same load, so a shorter log is a shorter time.
/// `has_bands` adds a query band of its own to each row, and changes no other column.
pub fn write(out: &mut impl Write, count: usize, has_bands: bool) -> io::Result<()> {
    let mut traces = Xoshiro256PlusPlus::seed_from_u64(2);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut requests = draw(&mut random, count);
    share_the_cores(&mut requests);

    let midnight = jiff::civil::date(2024, 1, 1).at(0, 0, 0, 0);
    let time = |seconds: f64| midnight + SignedDuration::from_millis((seconds * 100.0) as i64 * 10);
    writeln!(
        out,
        "QueryID,SessionID,UserName,ProfileName,WDName,StatementType,StartTime,FirstStepTime,\
         FirstRespTime,DelayTime,TDWMEstTotalTime,AMPCPUTime,MaxAMPCPUTime,\
         NumOfActiveAMPs,NumSteps,ReqPhysIOKB,SpoolUsage,ErrorCode{}",
        if has_bands { ",QueryBand" } else { "" },
    )?;
    let mut free_at = [[0.0; SESSIONS]; 2];
    for (id, Request { arrival, all_amp, cpu, run }) in
        (307_190_000_000_000_000_u64..).zip(requests)
    {
        let first_step = arrival + random.random_range(0.0..0.02);
        let pool = &mut free_at[usize::from(all_amp)];
        let wanted = random.random_range(0..SESSIONS);
        let session =
            (wanted..SESSIONS).chain(0..wanted).find(|&at| pool[at] <= arrival).unwrap_or(wanted);
        pool[session] = first_step + run;
        let estimate = cpu * random.random_range(10.0..100.0);
        let (session, user, profile, workload, amps, steps, skew) = match all_amp {
            false => (session, format!("web{}", session % 20), "shop", "Tactical", 1.0, 2, 1.0),
            true => {
                let workload = if estimate <= 10_000.0 { "Reports" } else { "Adhoc" };
                let skew = 1.02 + 0.2 * random.sample::<f64, _>(Exp1);
                (
                    SESSIONS + session,
                    format!("analyst{}", session % 500),
                    "analyst",
                    workload,
                    AMPS,
                    5,
                    skew,
                )
            }
        };
        write!(
            out,
            "{id},{},{user},{profile},{workload},Select,{:.2},{:.2},{:.2},?,{estimate:.0},\
             {cpu:.3},{:.3},{amps},{steps},{:.0},{:.0},0",
            session + 1,
            time(arrival),
            time(first_step),
            time(first_step + run),
            cpu / amps * skew,
            cpu * random.random_range(0.0..40_000.0),
            if all_amp { cpu * 5e6 } else { 0.0 },
        )?;
        if has_bands {
            let trace: u64 = traces.random();
            write!(out, ",=T> app=portal;page=p{};trace={trace:016x};", id % 40)?;
        }
        writeln!(out)?;
    }
    out.flush()
}

/// Draws the requests. The run time of an all-AMP request does not include its CPU yet.
fn draw(random: &mut impl Rng, count: usize) -> Vec<Request> {
    let mut arrival = 0.0;
    let one = |_| {
        arrival += random.sample::<f64, _>(Exp1) / PER_SECOND;
        let all_amp = random.random_bool(0.3);
        let (mean_cpu, mean_wait) = if all_amp { (MEAN_CPU, 2.0) } else { (0.004, 0.01) };
        let cpu = mean_cpu * (random.sample::<f64, _>(StandardNormal) - 0.5).exp();
        let waits = mean_wait * random.sample::<f64, _>(Exp1);
        Request { arrival, all_amp, cpu, run: waits + if all_amp { 0.0 } else { cpu } }
    };
    (0..count).map(one).collect()
}

/// Adds to each all-AMP request the time that it takes when all get equal CPU.
fn share_the_cores(requests: &mut [Request]) {
    // The key is the CPU that every running request will have had when this one ends. Positive
    // floats sort as their bits do.
    let mut running: BinaryHeap<Reverse<(u64, usize)>> = BinaryHeap::new();
    let mut now = 0.0;
    let mut served = 0.0;
    for next in 0..=requests.len() {
        let arrival = requests.get(next).map_or(f64::INFINITY, |request| request.arrival);
        while let Some(&Reverse((bits, first))) = running.peek() {
            let rate = AMPS / running.len() as f64;
            let end = now + (f64::from_bits(bits) - served) / rate;
            if end > arrival {
                served += (arrival - now) * rate;
                break;
            }
            now = end;
            served = f64::from_bits(bits);
            requests[first].run += end - requests[first].arrival;
            running.pop();
        }
        now = arrival;
        if let Some(request) = requests.get(next).filter(|request| request.all_amp) {
            running.push(Reverse(((served + request.cpu).to_bits(), next)));
        }
    }
}
