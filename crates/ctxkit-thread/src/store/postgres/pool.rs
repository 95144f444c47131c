//! The pool of connections, and the deadline that every call keeps.

use std::time::Duration;

use deadpool_postgres::{Client, ClientWrapper, Manager, Transaction};
use tokio::time::timeout;
use tokio_postgres::types::Type;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    error::{failed, query_failed},
    tls, url,
};
use crate::StoreError;

/// An idle connection gets this fraction of a call's time to show that it still works.
const PING_DIVISOR: u32 = 6;

/// How a [`PostgresStore`](crate::PostgresStore) connects.
#[derive(Clone, Debug)]
#[must_use]
pub struct PostgresOptions {
    max_connections: usize,
    timeout: Duration,
    root_certificates: Option<String>,
}

impl Default for PostgresOptions {
    fn default() -> Self {
        Self { max_connections: 16, timeout: Duration::from_secs(30), root_certificates: None }
    }
}

impl PostgresOptions {
    /// The size of the pool: by default 16, and at least one. Leases do not count.
    pub fn with_max_connections(mut self, max_connections: usize) -> Self {
        self.max_connections = max_connections.max(1);
        self
    }

    /// How long one call of the store may take in all, from waiting for a connection to the
    /// server's last answer. By default 30 seconds.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Trusts the authorities in this PEM text, as if the URL named them with `sslrootcert`.
    pub fn with_root_certificates(mut self, pem: impl Into<String>) -> Self {
        self.root_certificates = Some(pem.into());
        self
    }
}

#[derive(Clone)]
pub(super) struct Pool {
    clients: deadpool_postgres::Pool,
    deadline: Duration,
}

impl Pool {
    /// Reads the files that the URL names, so it blocks. It makes no connection yet.
    pub(super) fn new(url: &str, options: &PostgresOptions) -> Result<Self, StoreError> {
        let (mut config, settings) = url::parse(url)?;
        let tls = tls::set_up(&mut config, &settings, options.root_certificates.as_deref())?;
        let manager = Manager::new(config, MakeRustlsConnect::new(tls));
        let clients = deadpool_postgres::Pool::builder(manager).max_size(options.max_connections);
        let clients = clients.build().map_err(|error| failed("connect to PostgreSQL", &error))?;
        Ok(Self { clients, deadline: options.timeout })
    }

    /// Runs `work` within the deadline. It must [finish](Connection::finish) its connections.
    pub(super) async fn in_time<T>(
        &self,
        action: &str,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        timeout(self.deadline, work).await.unwrap_or_else(|_| {
            let cause = format!("the server did not answer within {:?}", self.deadline);
            Err(StoreError::failed(action, cause))
        })
    }

    /// A connection that is new or has just answered.
    pub(super) async fn connection(&self) -> Result<Connection, StoreError> {
        loop {
            let client = self.clients.get().await;
            let client = client.map_err(|error| failed("connect to PostgreSQL", &error))?;
            let is_new = Client::metrics(&client).recycle_count == 0;
            let mut connection = Connection { client: Some(client), deadline: self.deadline };
            if is_new || connection.answers().await {
                return Ok(connection);
            }
            // A restart or a firewall has ended it, and so the other idle ones too. Asking each of
            // them in turn could use up the deadline.
            drop(self.clients.retain(|_, _| false));
        }
    }
}

/// A connection in use. Unless it is [finished](Self::finish), dropping it closes it: it may still
/// await an answer, which would hold up its next user.
pub(super) struct Connection {
    client: Option<Client>,
    deadline: Duration,
}

impl Connection {
    pub(super) fn client(&mut self) -> Result<&mut ClientWrapper, StoreError> {
        let closed = || StoreError::failed("query PostgreSQL", "the connection is closed");
        self.client.as_deref_mut().ok_or_else(closed)
    }

    /// Starts a transaction that does not depend on the server's defaults. It sees what the writer
    /// before it committed, its commit is on disk when it is acknowledged, and the server frees
    /// its locks once we would have given up on it.
    pub(super) async fn begin(&mut self) -> Result<Transaction<'_>, StoreError> {
        let millis = self.deadline.as_millis().clamp(1, i32::MAX.unsigned_abs().into());
        let settings = format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
             SET LOCAL idle_in_transaction_session_timeout = {millis};
             SET LOCAL lock_timeout = {millis};
             SELECT set_config('synchronous_commit', 'on', true)
             WHERE current_setting('synchronous_commit') = 'off'"
        );
        let transaction = self.client()?.transaction().await.map_err(query_failed)?;
        transaction.batch_execute(&settings).await.map_err(query_failed)?;
        Ok(transaction)
    }

    /// Returns the connection to the pool.
    pub(super) fn finish(mut self) {
        self.client = None;
    }

    /// Takes the connection out of the pool for good, which makes room for another.
    pub(super) fn detach(mut self) -> Option<ClientWrapper> {
        self.client.take().map(Client::take)
    }

    async fn answers(&mut self) -> bool {
        let patience = self.deadline / PING_DIVISOR;
        let Ok(client) = self.client() else { return false };
        matches!(timeout(patience, client.batch_execute("")).await, Ok(Ok(())))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        drop(self.client.take().map(Client::take));
    }
}

impl super::PostgresStore {
    /// Runs one statement on this store's pool, and gives the first column of each row. All values
    /// are text. It lets `ctxkit-proxy` share the handling of URLs, TLS and deadlines.
    #[doc(hidden)]
    pub async fn query_texts(&self, sql: &str, values: &[&str]) -> Result<Vec<String>, StoreError> {
        let values: Vec<_> = values.iter().map(|value| (value as _, Type::TEXT)).collect();
        let rows = self.select(sql, &values).await?;
        rows.iter().map(|row| row.try_get(0).map_err(query_failed)).collect()
    }
}
