//! A lease as an advisory lock, which the server releases when its connection ends.

use tokio_postgres::error::SqlState;
use xxhash_rust::xxh3::xxh3_64;

use super::{error::query_failed, pool::Connection};
use crate::{Lease, StoreError, ThreadId};

/// The lock belongs to a transaction that stays open, because a pooler such as PgBouncer would pass
/// a session's lock on to another client. The transaction writes nothing and keeps no snapshot, so
/// it does not hold back vacuuming.
///
/// The keepalives free the lease of a machine that has vanished, within a minute. The short wait
/// covers the time that the server takes to notice a lease that was just dropped.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config(name, wanted, true) FROM pg_settings JOIN (VALUES
        ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0'),
        ('tcp_keepalives_idle', '20'), ('tcp_keepalives_interval', '10'),
        ('tcp_keepalives_count', '4'), ('lock_timeout', '1s')
    ) AS ours (name, wanted) USING (name)";

pub(super) async fn take(
    mut connection: Connection,
    tenant: &str,
    id: &ThreadId,
) -> Result<Lease, StoreError> {
    // Advisory locks span the database, so the table's own number keeps schemas apart.
    let key = xxh3_64(format!("{tenant}\0{id}").as_bytes()) >> 1;
    let lock = format!(
        "{BEGIN}; SELECT pg_advisory_xact_lock({key} # 'ctxkit_threads'::regclass::oid::bigint)"
    );
    match connection.client()?.batch_execute(&lock).await {
        Ok(()) => Ok(Lease::new(connection.detach())),
        Err(error) if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => {
            Err(StoreError::InUse(id.clone()))
        }
        Err(error) => Err(query_failed(error)),
    }
}
