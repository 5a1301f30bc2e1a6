//! Holds Ampgate's shared limits across the replicas of a service, through Redis or Valkey.
//!
//! ```no_run
//! use ampgate::sharing::Sharing;
//! use ampgate::{Manager, Ruleset};
//! use ampgate_redis::RedisStore;
//!
//! let rules = Ruleset::from_toml("throttle = { name = 'Database', limit = 50, shared = true }")?;
//! let store = RedisStore::new(&std::env::var("REDIS_URL")?, "orders")?;
//! let manager = Manager::builder(rules).share(Sharing::new(store, 8)).try_start()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`ampgate::sharing`] says how the slots are leased. The default feature `tls` adds rustls.

mod wire;

use std::fmt;

use ampgate::sharing::{News, Store, StoreError, Update};
use redis::io::tcp::TcpSettings;
use redis::{Client, Connection, ConnectionInfo, IntoConnectionInfo, RedisError, Script};
#[cfg(feature = "tls")]
pub use redis::{ClientTlsConfig, TlsCertificates};

/// The version is that of the hash's layout. Replicas that disagree on it would share nothing.
const KEY_PREFIX: &str = "ampgate:1:";

/// A [`Store`] in one hash of a Redis or Valkey server.
///
/// It connects when it is first used, and again after any failure. Neither its errors nor its
/// `Debug` show the address, which may have a password in it.
pub struct RedisStore {
    client: Client,
    key: String,
    script: Script,
    connection: Option<Connection>,
}

/// Why a [`RedisStore`] could not be made or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address or the certificates are not valid.
    #[error(
        "the settings for Redis are not valid ({0}); an address is like \
         `redis://user:password@host:6379/0`, with the password percent-encoded"
    )]
    Settings(String),
    /// There is no connection, or the server refused the logon.
    #[error("cannot connect to Redis: {0}")]
    Connection(String),
    /// The connection broke, or the server did not run the script.
    #[error("the exchange with Redis failed: {0}")]
    Exchange(String),
}

impl RedisStore {
    /// Shares limits with the replicas that use the same server and the same `name`.
    ///
    /// `url` is like `redis://host:6379/0`, `rediss://user:password@host` for TLS with the system's
    /// certificates, or `unix:///run/redis.sock?pass=password`.
    ///
    /// # Errors
    /// Fails if `url` is not such an address.
    pub fn new(url: &str, name: &str) -> Result<Self, Error> {
        Self::with_client(address(url).and_then(Client::open), name)
    }

    /// Works like [`new`](Self::new), with a root certificate or a client certificate of your own.
    ///
    /// # Errors
    /// Fails if `url` is not a `rediss://` address, or if a certificate or key is not valid PEM.
    #[cfg(feature = "tls")]
    pub fn with_tls(url: &str, name: &str, certificates: TlsCertificates) -> Result<Self, Error> {
        let client = address(url).and_then(|it| Client::build_with_tls(it, certificates));
        Self::with_client(client, name)
    }

    fn with_client(client: Result<Client, RedisError>, name: &str) -> Result<Self, Error> {
        Ok(Self {
            client: client.map_err(|error| Error::Settings(without_secrets(&error)))?,
            key: format!("{KEY_PREFIX}{name}"),
            script: Script::new(include_str!("exchange.lua")),
            connection: None,
        })
    }

    fn connect(&self, update: &Update) -> Result<Connection, RedisError> {
        // rustls panics if it was built with two providers and none has been chosen.
        #[cfg(feature = "tls")]
        if let redis::ConnectionAddr::TcpTls { .. } = self.client.get_connection_info().addr() {
            let _already_chosen = rustls::crypto::aws_lc_rs::default_provider().install_default();
        }
        let connection = self.client.get_connection_with_timeout(update.patience)?;
        connection.set_read_timeout(Some(update.patience))?;
        connection.set_write_timeout(Some(update.patience))?;
        Ok(connection)
    }
}

fn address(url: &str) -> Result<ConnectionInfo, RedisError> {
    Ok(url.into_connection_info()?.set_tcp_settings(TcpSettings::default().set_nodelay(true)))
}

/// An error can quote a part of the address, and a server's answer to a logon the password.
fn without_secrets(error: &RedisError) -> String {
    match error.kind() {
        redis::ErrorKind::Io => error.to_string(),
        _ => error.category().to_owned(),
    }
}

impl Store for RedisStore {
    fn exchange(&mut self, update: &Update) -> Result<News, StoreError> {
        // A connection is kept only after a success. Another might still deliver a late answer.
        let connection = self.connection.take().map_or_else(|| self.connect(update), Ok);
        let mut connection = connection.map_err(|it| Error::Connection(without_secrets(&it)))?;
        let mut call = self.script.key(&self.key);
        wire::add_arguments(&mut call, update);
        let answer = call.invoke(&mut connection).map_err(|it| Error::Exchange(it.to_string()))?;
        self.connection = Some(connection);
        Ok(wire::news(answer).map_err(|error| Error::Exchange(error.to_string()))?)
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore").field("key", &self.key).finish_non_exhaustive()
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/replicas.md")]
struct Guide;
