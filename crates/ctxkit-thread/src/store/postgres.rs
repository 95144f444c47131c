mod error;
mod lease;
mod pool;
mod rows;
mod schema;
mod tls;
mod url;

use std::{fmt, sync::Arc};

use blocking::unblock;
use ctxkit_core::async_trait;
use deadpool_postgres::Transaction;
use error::query_failed;
use pool::Pool;
pub use pool::PostgresOptions;
use rows::{count, label_pairs, read_events, read_info, read_thread};
use tokio_postgres::{
    Row,
    types::{ToSql, Type},
};

use super::{
    Lease, Loaded, StoreError, ThreadInfo, ThreadQuery, ThreadStore, checksum, listing::fold_case,
    unstored,
};
use crate::{Event, ThreadId};

const MAX_TENANT_BYTES: usize = 256;

/// Creates the thread's row if need be, and locks it until the transaction ends.
const LOCK: &str = "
    INSERT INTO ctxkit_threads AS t (tenant, id) VALUES ($1, $2)
    ON CONFLICT (tenant, id) DO UPDATE SET length = t.length
    RETURNING length";
const OVERLAP: &str = "
    SELECT position, format, event FROM ctxkit_events
    WHERE tenant = $1 AND thread = $2 AND position >= $3 ORDER BY position LIMIT $4";
const INSERT: &str = "
    INSERT INTO ctxkit_events (tenant, thread, position, format, event)
    SELECT $1, $2, $3 + number - 1, $4, event FROM unnest($5) WITH ORDINALITY AS new (event, number)";
const UPDATE: &str = "
    UPDATE ctxkit_threads
    SET length = $3, changed = clock_timestamp(), origin = coalesce($4, origin),
        title = coalesce($5, title), title_key = coalesce($6, title_key),
        labels = coalesce($7, labels)
    WHERE tenant = $1 AND id = $2";
/// One statement, so that the length and the events are of one moment.
const LOAD: &str = "
    SELECT t.length, e.position, e.format, e.event
    FROM ctxkit_threads t LEFT JOIN ctxkit_events e ON (e.tenant, e.thread) = (t.tenant, t.id)
    WHERE t.tenant = $1 AND t.id = $2 ORDER BY e.position";
const LIST: &str = "
    SELECT id, title, origin, labels, changed FROM ctxkit_threads
    WHERE tenant = $1 AND position($2 IN title_key) > 0 AND labels @> $4
    ORDER BY changed DESC, id LIMIT $3";
const DELETE: &str = "DELETE FROM ctxkit_threads WHERE tenant = $1 AND id = $2 RETURNING id";

/// One tenant's threads in PostgreSQL, for many workers on many machines.
///
/// An append is one transaction. Clones share a pool of connections, and so do the stores of
/// [other tenants](Self::for_tenant). It needs a Tokio runtime with I/O and time enabled.
///
/// Every call ends within the [timeout](PostgresOptions::with_timeout), and dropping its future
/// cancels it. Either way an append can safely be made again. Each [`Lease`] holds a connection of
/// its own, outside the pool.
///
/// ```no_run
/// use ctxkit_thread::{PostgresStore, ThreadQuery, ThreadStore};
///
/// # async fn example() -> Result<(), ctxkit_thread::StoreError> {
/// let store = PostgresStore::connect("postgres://app@db.example.com/agents", "acme").await?;
/// let recent = store.list(&ThreadQuery::default().with_limit(20)).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct PostgresStore {
    pool: Pool,
    tenant: Arc<str>,
}

impl PostgresStore {
    /// Connects with the default [`PostgresOptions`].
    ///
    /// # Errors
    ///
    /// Those of [`connect_with`](Self::connect_with).
    pub async fn connect(url: &str, tenant: &str) -> Result<Self, StoreError> {
        Self::connect_with(url, tenant, &PostgresOptions::default()).await
    }

    /// Connects, and creates or upgrades the tables. Any number of workers may do so at once.
    ///
    /// `url` is a `postgres://` URL or a list of `key=value`. Its `sslmode`, `sslrootcert`,
    /// `sslcert` and `sslkey` mean what they do in libpq. Without `sslmode`, a server on another
    /// machine must offer TLS with a certificate that is valid for its name, as in `verify-full`.
    ///
    /// # Errors
    ///
    /// [`Failed`](StoreError::Failed), if the URL or the [tenant](Self::for_tenant) is malformed,
    /// the server cannot be reached, or its tables are of a later version. No error quotes the URL.
    pub async fn connect_with(
        url: &str,
        tenant: &str,
        options: &PostgresOptions,
    ) -> Result<Self, StoreError> {
        let tenant = check_tenant(tenant)?;
        let (url, options) = (url.to_owned(), options.clone());
        let pool = unblock(move || Pool::new(&url, &options)).await?;
        let upgrade = async {
            let mut connection = pool.connection().await?;
            schema::upgrade(&mut connection).await?;
            connection.finish();
            Ok(())
        };
        pool.in_time("connect to PostgreSQL", upgrade).await?;
        Ok(Self { pool, tenant })
    }

    /// The store of another tenant, on the same pool. No tenant sees another's threads.
    ///
    /// # Errors
    ///
    /// [`Failed`](StoreError::Failed), unless the name has 1 to 256 bytes and no NUL.
    pub fn for_tenant(&self, tenant: &str) -> Result<Self, StoreError> {
        Ok(Self { pool: self.pool.clone(), tenant: check_tenant(tenant)? })
    }

    async fn append_now(
        &self,
        id: &ThreadId,
        position: usize,
        events: &[Event],
    ) -> Result<(), StoreError> {
        let mut connection = self.pool.connection().await?;
        let transaction = connection.begin().await?;
        let (tenant, thread) = (&*self.tenant, id.as_str());
        let key = [(&tenant as _, Type::TEXT), (&thread as _, Type::TEXT)];

        let locked = transaction.query_typed(LOCK, &key).await.map_err(query_failed)?;
        let stored = locked.first().map_or(Ok(0), |row| count(id, row, "length"))?;
        let mut overlap = Vec::new();
        if let Some(last) = stored.checked_sub(1) {
            // The last event is read even if none overlaps, so that none follows a newer format.
            let from = position.min(last);
            let (start, limit) = (big(from), big(events.len().max(1)));
            let span = [(&start as _, Type::INT8), (&limit as _, Type::INT8)];
            let rows = transaction.query_typed(OVERLAP, &[key.clone(), span].concat()).await;
            overlap = read_events(id, from, &rows.map_err(query_failed)?)?;
        }
        let new = unstored(id, position, events, stored, &overlap)?;
        if new.is_empty() {
            transaction.rollback().await.map_err(query_failed)?;
        } else {
            self.write(&transaction, id, stored, new).await?;
            transaction.commit().await.map_err(query_failed)?;
        }
        connection.finish();
        Ok(())
    }

    async fn write(
        &self,
        transaction: &Transaction<'_>,
        id: &ThreadId,
        position: usize,
        events: &[Event],
    ) -> Result<(), StoreError> {
        // JSON has NUL as an escape, which `text` takes and `jsonb` would refuse.
        let json: Result<Vec<String>, _> = events.iter().map(checksum::to_json).collect();
        let json = json.map_err(encoding_failed)?;
        let origin = events.iter().find_map(Event::origin).map(serde_json::to_string);
        let origin = origin.transpose().map_err(encoding_failed)?;
        let title = events.iter().rev().find_map(Event::title).map(|it| it.replace('\0', " "));
        let title_key = title.as_deref().map(|title| fold_case(title).into_bytes());
        let labels = events.iter().rev().find_map(Event::labels).map(label_pairs);
        let (tenant, thread) = (&*self.tenant, id.as_str());
        let (start, end) = (big(position), big(position + events.len()));

        let insert = [
            (&tenant as _, Type::TEXT),
            (&thread as _, Type::TEXT),
            (&start as _, Type::INT8),
            (&Event::FORMAT.cast_signed() as _, Type::INT4),
            (&json as _, Type::TEXT_ARRAY),
        ];
        transaction.query_typed(INSERT, &insert).await.map_err(query_failed)?;
        let update = [
            (&tenant as _, Type::TEXT),
            (&thread as _, Type::TEXT),
            (&end as _, Type::INT8),
            (&origin as _, Type::TEXT),
            (&title as _, Type::TEXT),
            (&title_key as _, Type::BYTEA),
            (&labels as _, Type::TEXT_ARRAY),
        ];
        transaction.query_typed(UPDATE, &update).await.map(drop).map_err(query_failed)
    }

    async fn delete_now(&self, id: &ThreadId) -> Result<(), StoreError> {
        let mut connection = self.pool.connection().await?;
        let transaction = connection.begin().await?;
        let (tenant, thread) = (&*self.tenant, id.as_str());
        let key = [(&tenant as _, Type::TEXT), (&thread as _, Type::TEXT)];
        let deleted = transaction.query_typed(DELETE, &key).await.map_err(query_failed)?;
        transaction.commit().await.map_err(query_failed)?;
        connection.finish();
        if deleted.is_empty() { Err(StoreError::NotFound(id.clone())) } else { Ok(()) }
    }

    async fn select(
        &self,
        sql: &str,
        values: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Vec<Row>, StoreError> {
        let query = async {
            let mut connection = self.pool.connection().await?;
            let rows = connection.client()?.query_typed(sql, values).await.map_err(query_failed)?;
            connection.finish();
            Ok(rows)
        };
        self.pool.in_time("read from PostgreSQL", query).await
    }
}

#[async_trait]
impl ThreadStore for PostgresStore {
    async fn append(
        &self,
        id: &ThreadId,
        position: usize,
        events: &[Event],
    ) -> Result<(), StoreError> {
        self.pool.in_time("save to PostgreSQL", self.append_now(id, position, events)).await
    }

    async fn load(&self, id: &ThreadId) -> Result<Loaded, StoreError> {
        let (tenant, thread) = (&*self.tenant, id.as_str());
        let key = [(&tenant as _, Type::TEXT), (&thread as _, Type::TEXT)];
        let rows = self.select(LOAD, &key).await?;
        let id = id.clone();
        unblock(move || read_thread(&id, &rows)).await
    }

    async fn list(&self, query: &ThreadQuery) -> Result<Vec<ThreadInfo>, StoreError> {
        let (tenant, title) = (&*self.tenant, fold_case(&query.title).into_bytes());
        let (limit, labels) = (query.limit.map(big), label_pairs(&query.labels));
        let wanted = [
            (&tenant as _, Type::TEXT),
            (&title as _, Type::BYTEA),
            (&limit as _, Type::INT8),
            (&labels as _, Type::TEXT_ARRAY),
        ];
        let rows = self.select(LIST, &wanted).await?;
        let read = |row: &Row| read_info(row).map_err(query_failed).transpose();
        rows.iter().filter_map(read).collect()
    }

    async fn delete(&self, id: &ThreadId) -> Result<(), StoreError> {
        self.pool.in_time("delete from PostgreSQL", self.delete_now(id)).await
    }

    async fn lease(&self, id: &ThreadId) -> Result<Lease, StoreError> {
        let take = async { lease::take(self.pool.connection().await?, &self.tenant, id).await };
        self.pool.in_time("take a lease in PostgreSQL", take).await
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").field("tenant", &self.tenant).finish_non_exhaustive()
    }
}

fn big(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn encoding_failed(cause: serde_json::Error) -> StoreError {
    StoreError::failed("encode an event", cause)
}

fn check_tenant(tenant: &str) -> Result<Arc<str>, StoreError> {
    match (1..=MAX_TENANT_BYTES).contains(&tenant.len()) && !tenant.contains('\0') {
        true => Ok(tenant.into()),
        false => Err(StoreError::failed("name the tenant", "a name has 1 to 256 bytes and no NUL")),
    }
}
