//! Times shared limits beside a semaphore that runs one Lua script for each request.
//!
//! Four replicas in this process each have their own connection to one `redis-server`, over a Unix
//! socket. A request holds its slot while its task yields once. Either side fails the benchmark if
//! it passes the limit, by a count that is kept outside it.

mod peer;

use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use ampgate::sharing::{Mode, Sharing};
use ampgate::{Manager, Query, Ruleset, Source};
use ampgate_redis::RedisStore;
use anyhow::{Context, Result, ensure};
use clap::Parser;
use peer::Semaphore;
use tokio::task::JoinSet;

const REPLICAS: usize = 4;

/// Time shared limits beside a semaphore in Redis
#[derive(Parser)]
struct Args {
    /// How long each side runs in each case
    #[arg(long, default_value_t = 3)]
    seconds: u64,
}

#[derive(Clone, Copy)]
struct Case {
    /// The limit of each tenant.
    limit: u32,
    tenants: usize,
    /// The tasks are dealt out to the replicas, and each goes round the tenants.
    tasks: usize,
}

const CASES: [Case; 6] = [
    Case { limit: 50, tenants: 1, tasks: 1 },
    Case { limit: 50, tenants: 1, tasks: 32 },
    Case { limit: 50, tenants: 1, tasks: 256 },
    Case { limit: 2, tenants: 1, tasks: 32 },
    Case { limit: 8, tenants: 100, tasks: 32 },
    Case { limit: 8, tenants: 2000, tasks: 32 },
];

/// One side's run of one case.
struct Run {
    case: Case,
    running: Vec<AtomicU32>,
    began: Instant,
    length: Duration,
}

impl Run {
    fn new(case: Case, length: Duration) -> Arc<Self> {
        let running = (0..case.tenants).map(|_| AtomicU32::new(0)).collect();
        Arc::new(Self { case, running, began: Instant::now(), length })
    }

    /// Lists the tenants of a task's requests, until the time is up.
    fn tenants(&self, task: usize) -> impl Iterator<Item = usize> {
        let Case { tenants, tasks, .. } = self.case;
        let endless = (task * tenants / tasks..).map(move |turn| turn % tenants);
        endless.take_while(|_| self.began.elapsed() < self.length)
    }

    async fn work(&self, tenant: usize) -> Result<()> {
        let before = self.running[tenant].fetch_add(1, Ordering::SeqCst);
        ensure!(before < self.case.limit, "the limit was passed");
        tokio::task::yield_now().await;
        self.running[tenant].fetch_sub(1, Ordering::SeqCst);
        Ok(())
    }

    /// Waits for the tasks, each of which returns its admissions, and returns those in a second.
    async fn rate(&self, tasks: JoinSet<Result<u64>>) -> Result<f64> {
        let admissions: u64 = tasks.join_all().await.into_iter().sum::<Result<_>>()?;
        Ok(admissions as f64 / self.began.elapsed().as_secs_f64())
    }
}

async fn time_leases(url: &str, case: Case, length: Duration) -> Result<f64> {
    let Case { limit, tenants, .. } = case;
    let text = format!("throttle = {{ name = 'T', limit = {limit}, per = 'user', shared = true }}");
    let mut replicas = Vec::new();
    for _ in 0..REPLICAS {
        let sharing = Sharing::new(RedisStore::new(url, "bench")?, REPLICAS as u32);
        let manager = Manager::builder(Ruleset::from_toml(&text)?).share(sharing).try_start()?;
        let sessions = (0..tenants).map(|tenant| manager.log_on(Source::user(tenant.to_string())));
        replicas.push((sessions.collect::<Result<Arc<[_]>, _>>()?, manager));
    }
    let is_leasing = |it: &Manager| it.sharing_status().is_some_and(|it| it.mode == Mode::Leasing);
    while !replicas.iter().all(|(_, manager)| is_leasing(manager)) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let (run, mut tasks) = (Run::new(case, length), JoinSet::new());
    for task in 0..case.tasks {
        let (run, sessions) = (run.clone(), replicas[task % REPLICAS].0.clone());
        tasks.spawn(async move {
            let (query, mut admissions) = (Arc::new(Query::default()), 0);
            for tenant in run.tenants(task) {
                let _permit = sessions[tenant].admit(query.clone()).await?;
                run.work(tenant).await?;
                admissions += 1;
            }
            Ok(admissions)
        });
    }
    run.rate(tasks).await
}

async fn time_peer(url: &str, case: Case, length: Duration) -> Result<f64> {
    let mut replicas = Vec::new();
    for _ in 0..REPLICAS {
        replicas.push(Semaphore::connect(url, case.limit).await?);
    }
    let (run, mut tasks) = (Run::new(case, length), JoinSet::new());
    for task in 0..case.tasks {
        let (run, mut semaphore) = (run.clone(), replicas[task % REPLICAS].clone());
        tasks.spawn(async move {
            let mut admissions = 0;
            for tenant in run.tenants(task) {
                semaphore.acquire(tenant, task).await?;
                run.work(tenant).await?;
                semaphore.release(tenant, task).await?;
                admissions += 1;
            }
            Ok(admissions)
        });
    }
    run.rate(tasks).await
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let length = Duration::from_secs(Args::parse().seconds);
    let folder = tempfile::tempdir()?;
    let socket = folder.path().join("socket");
    let mut command = Command::new("redis-server");
    command.args(["--port", "0", "--save", "", "--unixsocket"]).arg(&socket).stdout(Stdio::null());
    let mut server = Server(command.spawn().context("cannot start redis-server")?);
    while !socket.exists() {
        ensure!(server.0.try_wait()?.is_none(), "redis-server has stopped");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let url = format!("unix://{}", socket.display());

    println!("Admissions a second on {REPLICAS} replicas");
    println!("Limit  Tenants  Tasks     Ampgate  Lua semaphore  Ratio");
    for case @ Case { limit, tenants, tasks } in CASES {
        let ours = time_leases(&url, case, length).await?;
        let theirs = time_peer(&url, case, length).await?;
        let ratio = ours / theirs;
        println!("{limit:>5} {tenants:>8} {tasks:>6} {ours:>11.0} {theirs:>14.0} {ratio:>6.1}");
    }
    Ok(())
}
