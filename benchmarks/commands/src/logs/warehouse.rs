//! A scenario of a warehouse on 432 AMPs, whose days are all alike.

const HEAD: &str = "start = 2024-01-01T08:00:00
system = { nodes = 12, amps_per_node = 36, cores_per_node = 36 }\n";
pub const MINUTES_A_DAY: usize = 24 * 60;

const DASHBOARDS: &str = "user = 'viewer'\nusers = 200\napplication = 'tableau'";
const ANALYSTS: &str = "user = 'analyst'\nusers = 40\nprofile = 'analyst'";
const BATCH: &str = "user = 'etl'\nstatement = 'insert'\nquery_band = 'job=nightly;'";

/// The streams of all-AMP work. Each has the hours of its start and its end, counted from 08:00,
/// its sender, its arrivals, and the mean CPU and the estimate of each of its four steps.
const STREAMS: [([usize; 2], &str, &str, u32, &str); 6] = [
    ([0, 11], DASHBOARDS, "rate = '250/h'", 40, "0.3s"),
    ([0, 1], DASHBOARDS, "rate = '3600/h'", 40, "0.3s"),
    ([0, 24], "user = 'report'", "rate = '40/h'", 500, "2s"),
    ([0, 10], ANALYSTS, "sessions = 40\nthink.exponential = '15m'", 200, "1s"),
    ([1, 10], ANALYSTS, "rate = '15/h'", 3000, "20s"),
    ([14, 20], BATCH, "sessions = 10\nthink = '1s'", 5000, "30s"),
];

/// Writes a scenario that lasts so many minutes, and has about so many lookups a day.
pub fn scenario(minutes: usize, lookups: usize) -> String {
    let think = 20.0 * 86_400.0 / lookups as f64;
    let mut text = format!(
        "{HEAD}[[stream]]\nuser = 'web'\nsessions = 20\nthink.exponential = '{think:.3}s'
        until = '{minutes}m'\nsteps = [{{ amp = 'any', cpu.exponential = '4ms', repeat = 2 }}]\n"
    );
    for day in (0..minutes).step_by(MINUTES_A_DAY) {
        for (hours, sender, arrivals, cpu, estimate) in STREAMS {
            let [from, until] = hours.map(|hour| minutes.min(day + 60 * hour));
            if from < until {
                text += &format!(
                    "[[stream]]\n{sender}\n{arrivals}\nfrom = '{from}m'\nuntil = '{until}m'
                    [[stream.steps]]\ncpu.lognormal = {{ mean = '{cpu}s', sigma = 1.0 }}
                    io = '{cpu}MB'\nskew = 1.3\nhold = '0.3s'\nestimate = '{estimate}'
                    repeat = 4\n"
                );
            }
        }
    }
    text
}
