//! The usual semaphore in Redis: a sorted set of holders, each of which expires.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, Script};

/// Its arguments are the limit and the holder's name. It answers whether the holder got a slot.
const ACQUIRE: &str = "
    local now = tonumber(redis.call('TIME')[1]) ---@type integer
    redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)
    if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end
    return redis.call('ZADD', KEYS[1], now + 60, ARGV[2])
";

/// A replica's tasks share one connection, which sends their commands in batches.
#[derive(Clone)]
pub struct Semaphore {
    connection: MultiplexedConnection,
    acquire: Script,
    limit: u32,
}

impl Semaphore {
    pub async fn connect(url: &str, limit: u32) -> RedisResult<Self> {
        let connection = redis::Client::open(url)?.get_multiplexed_async_connection().await?;
        Ok(Self { connection, acquire: Script::new(ACQUIRE), limit })
    }

    /// Tries again each millisecond for as long as the tenant's semaphore is full.
    pub async fn acquire(&mut self, tenant: usize, holder: usize) -> RedisResult<()> {
        let mut call = self.acquire.key(tenant);
        call.arg(self.limit).arg(holder);
        while !call.invoke_async::<bool>(&mut self.connection).await? {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(())
    }

    pub async fn release(&mut self, tenant: usize, holder: usize) -> RedisResult<()> {
        redis::cmd("ZREM").arg(tenant).arg(holder).exec_async(&mut self.connection).await
    }
}
