//! Measures short queries beside a flood of heavy ones, without a ruleset and with `rules.toml`.
//!
//! Given a file name, the program also writes the managed run's log there, for `ampgate replay`.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use ampgate::{BinaryLog, Manager, Ruleset};
use ampgate_postgres::{Gateway, Server};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

const ANALYSTS: usize = 32;
const LENGTH: Duration = Duration::from_secs(6);
const THINK_TIME: Duration = Duration::from_millis(10);

const SCHEMA: &str = "
    CREATE ROLE web LOGIN;
    CREATE ROLE analyst LOGIN;
    CREATE TABLE orders AS
        SELECT id, id % 5000 AS customer, id % 997 AS amount FROM generate_series(1, 500000) AS id;
    CREATE INDEX ON orders (id);
    GRANT SELECT ON orders TO web, analyst;
    ANALYZE orders;
";
const SHORT: &str = "SELECT sum(amount) FROM orders WHERE id BETWEEN 1000 AND 9000";
const HEAVY: &str =
    "SELECT customer, count(DISTINCT amount) FROM orders GROUP BY 1 ORDER BY 2 DESC LIMIT 5";

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main]
async fn main() -> Result<()> {
    let mut managed = Manager::builder(Ruleset::from_toml(include_str!("../rules.toml"))?);
    if let Some(path) = std::env::args_os().nth(1) {
        managed = managed.log(BinaryLog::create(path)?);
    }
    // Returning on Ctrl-C drops the server, which removes its files.
    tokio::select! {
        result = compare(managed.start()) => result,
        _ = tokio::signal::ctrl_c() => Err("interrupted".into()),
    }
}

async fn compare(managed: Manager) -> Result<()> {
    let server = Server::start().await?;
    let without = Gateway::new(Manager::new(Ruleset::default()), server.config()).await?;
    let with = Gateway::new(managed.clone(), server.config()).await?;
    without.administer(SCHEMA).await?;

    println!(
        "{:<24}{:>12}{:>12}{:>12}{:>12}",
        "", "short p50", "short p95", "heavy p95", "heavy/s"
    );
    measure("no flood", &without, 0).await?;
    measure("flood, no ruleset", &without, ANALYSTS).await?;
    measure("flood, with rules.toml", &with, ANALYSTS).await?;
    Ok(managed.close_log()?)
}

async fn measure(name: &str, gateway: &Arc<Gateway>, analysts: usize) -> Result<()> {
    let start = Instant::now();
    let mut flood = JoinSet::new();
    for _ in 0..analysts {
        flood.spawn(repeat(gateway.clone(), "analyst", HEAVY, start + LENGTH));
    }
    let mut short = repeat(gateway.clone(), "web", SHORT, start + LENGTH).await?;
    let mut heavy = flood.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let rate = heavy.len() as f64 / start.elapsed().as_secs_f64();
    let [p50, p95] = [50, 95].map(|percent| percentile(&mut short, percent));
    println!("{name:<24}{p50:>12}{p95:>12}{:>12}{rate:>12.1}", percentile(&mut heavy, 95));
    Ok(())
}

/// One client's response times, which include planning and any delay.
async fn repeat(
    gateway: Arc<Gateway>,
    user: &str,
    sql: &str,
    end: Instant,
) -> Result<Vec<Duration>> {
    let (mut connection, mut times) = (gateway.connect(user).await?, Vec::new());
    while Instant::now() < end {
        let start = Instant::now();
        connection.query(sql).await?;
        times.push(start.elapsed());
        sleep(THINK_TIME).await;
    }
    Ok(times)
}

fn percentile(times: &mut [Duration], percent: usize) -> String {
    times.sort_unstable();
    let rank = (times.len() * percent).div_ceil(100);
    times[..rank].last().map_or("-".into(), |time| format!("{:.1} ms", time.as_secs_f64() * 1e3))
}
