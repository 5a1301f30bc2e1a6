//! Four replicas, each a process of its own, whose requests the test's process counts.
//!
//! A replica reports a request after it was admitted and again before it gives back its slot. All
//! reports go through one socket, so the count is never more than the slots that are held.

use std::io::Write;
use std::os::unix::net::UnixDatagram;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use ampgate::sharing::{Mode, Sharing};
use ampgate::{Manager, Query, Ruleset, Source};
use ampgate_redis::RedisStore;

use crate::server::{Cable, Server};
use crate::{ms, wait_until};

pub(crate) const REPLICAS: usize = 4;
pub(crate) const LEASE: Duration = ms(1500);
const MODES: [Mode; 4] = [Mode::Connecting, Mode::Leasing, Mode::Settling, Mode::CutOff];
const RUN_TIME: Duration = ms(40);
/// The kinds of report. Each is sent with its replica and one more number.
const START: u8 = 0;
const END: u8 = 1;
const MODE: u8 = 2;

pub(crate) struct Fleet {
    pub(crate) server: Server,
    pub(crate) cables: Vec<Cable>,
    processes: Vec<Child>,
    counts: Arc<Mutex<Counts>>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Counts {
    /// The requests that run, by replica and then by tenant.
    running: [[u32; 2]; REPLICAS],
    pub(crate) modes: [Option<Mode>; REPLICAS],
    /// The rest is counted from the last call of [`Fleet::take_counts`].
    pub(crate) peak: u32,
    pub(crate) peak_of_tenant: [u32; 2],
    pub(crate) peak_of_replica: [u32; REPLICAS],
    pub(crate) starts: Vec<Instant>,
    slot_seconds: [f64; REPLICAS],
    seconds: f64,
    counted_until: Option<Instant>,
}

impl Counts {
    pub(crate) fn running(&self, replica: usize) -> u32 {
        self.running[replica].iter().sum()
    }

    pub(crate) fn mean_of(&self, replica: usize) -> f64 {
        self.slot_seconds[replica] / self.seconds
    }

    pub(crate) fn mean(&self) -> f64 {
        (0..REPLICAS).map(|replica| self.mean_of(replica)).sum()
    }

    fn pass_time(&mut self) {
        let now = Instant::now();
        let seconds = self.counted_until.replace(now).map_or(0.0, |it| (now - it).as_secs_f64());
        self.seconds += seconds;
        for replica in 0..REPLICAS {
            self.slot_seconds[replica] += seconds * f64::from(self.running(replica));
        }
    }

    fn add(&mut self, [kind, replica, value]: [u8; 3]) {
        self.pass_time();
        let (replica, value) = (usize::from(replica), usize::from(value));
        match kind {
            MODE => self.modes[replica] = Some(MODES[value]),
            END => self.running[replica][value] -= 1,
            _ => {
                self.running[replica][value] += 1;
                self.starts.push(Instant::now());
                let of_tenant = self.running.iter().map(|tenants| tenants[value]).sum();
                self.peak = self.peak.max(self.running.iter().flatten().sum());
                self.peak_of_tenant[value] = self.peak_of_tenant[value].max(of_tenant);
                self.peak_of_replica[replica] =
                    self.peak_of_replica[replica].max(self.running(replica));
            }
        }
    }
}

impl Fleet {
    /// Starts the replicas, each of which runs the calling test again and never returns from here.
    pub(crate) fn start(rules: &str) -> Self {
        if let Ok(replica) = env::var("REPLICA") {
            serve(replica.parse().unwrap(), rules);
        }
        let server = Server::start(&[]);
        let reports = server.folder.path().join("reports");
        let socket = UnixDatagram::bind(&reports).unwrap();
        let counts = Arc::new(Mutex::new(Counts::default()));
        let (shared, mut report) = (counts.clone(), [0; 3]);
        thread::spawn(move || {
            while socket.recv(&mut report).is_ok() {
                shared.lock().unwrap().add(report);
            }
        });
        let cables: Vec<_> = (0..REPLICAS).map(|it| Cable::to(&server, &it.to_string())).collect();
        let spawn = |(replica, cable): (usize, &Cable)| {
            let mut command = Command::new(env::current_exe().unwrap());
            command.args(["--ignored", "--exact", thread::current().name().unwrap()]);
            command.env("REPLICA", replica.to_string()).env("REPORTS", &reports);
            command.env("STORE", &cable.url).stdin(Stdio::piped()).stdout(Stdio::null());
            command.stderr(Stdio::null()).spawn().unwrap()
        };
        let processes = cables.iter().enumerate().map(spawn).collect();
        Self { server, cables, processes, counts }
    }

    /// Starts the replicas, and waits until they lease by demand.
    pub(crate) fn leasing(rules: &str) -> Self {
        let fleet = Self::start(rules);
        fleet.wait_for_all(Mode::Leasing);
        fleet
    }

    /// Gives a replica this many clients in each of its first `tenants`, in place of those it had.
    pub(crate) fn load(&mut self, replica: usize, tenants: u8, clients: u32) {
        let stdin = self.processes[replica].stdin.as_mut().unwrap();
        writeln!(stdin, "{tenants} {clients}").unwrap();
    }

    pub(crate) fn signal(&self, replica: usize, signal: &str) {
        let line = format!("kill -{signal} {}", self.processes[replica].id());
        assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
    }

    #[track_caller]
    pub(crate) fn wait_until(&self, is_true: impl Fn(&Counts) -> bool) -> Duration {
        wait_until(|| is_true(&self.counts.lock().unwrap()))
    }

    #[track_caller]
    pub(crate) fn wait_for_all(&self, mode: Mode) -> Duration {
        self.wait_until(|counts| counts.modes == [Some(mode); REPLICAS])
    }

    /// Returns the counts since the last call.
    pub(crate) fn take_counts(&self) -> Counts {
        let mut counts = self.counts.lock().unwrap();
        counts.pass_time();
        let Counts { running, modes, counted_until, .. } = *counts;
        std::mem::replace(
            &mut counts,
            Counts { running, modes, counted_until, ..Counts::default() },
        )
    }

    /// Returns the counts of the coming time.
    pub(crate) fn watch(&self, time: Duration) -> Counts {
        self.take_counts();
        thread::sleep(time);
        self.take_counts()
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}

/// Runs one replica until its input ends. Each line of that input gives it another load.
fn serve(replica: u8, rules: &str) -> ! {
    static LOAD: AtomicU32 = AtomicU32::new(0);
    let store = RedisStore::new(&env::var("STORE").unwrap(), "test").unwrap();
    let sharing = Sharing::new(store, REPLICAS as u32).lease(LEASE);
    let manager = &Manager::builder(Ruleset::from_toml(rules).unwrap()).share(sharing).start();
    let socket = UnixDatagram::unbound().unwrap();
    socket.connect(env::var("REPORTS").unwrap()).unwrap();
    let report = |kind, value| _ = socket.send(&[kind, replica, value]).unwrap();
    let client = |tenant: u8, load| {
        while LOAD.load(Ordering::SeqCst) == load {
            let session = manager.log_on(Source::user(format!("t{tenant}"))).unwrap();
            let _permit = session.admit_blocking(Query::default()).unwrap();
            report(START, tenant);
            thread::sleep(RUN_TIME);
            report(END, tenant);
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            loop {
                let mode = manager.sharing_status().unwrap().mode;
                report(MODE, MODES.iter().position(|&it| it == mode).unwrap() as u8);
                thread::sleep(ms(10));
            }
        });
        for line in std::io::stdin().lines().map_while(Result::ok) {
            let (tenants, clients) = line.split_once(' ').unwrap();
            let load = LOAD.fetch_add(1, Ordering::SeqCst) + 1;
            for tenant in 0..tenants.parse().unwrap() {
                for _ in 0..clients.parse().unwrap() {
                    scope.spawn(move || client(tenant, load));
                }
            }
        }
        std::process::exit(0)
    })
}
