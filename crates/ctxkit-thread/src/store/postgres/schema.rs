//! The tables, and how a database of an earlier version gets them.

use super::{error::query_failed, pool::Connection};
use crate::StoreError;

/// Each takes the tables one version on. A released one never changes.
const MIGRATIONS: [&str; 2] = [TABLES, LABELS];

const TABLES: &str = r#"
    CREATE TABLE ctxkit_schema (version integer PRIMARY KEY);
    CREATE TABLE ctxkit_threads (
        tenant text COLLATE "C",
        id text COLLATE "C",
        length bigint NOT NULL DEFAULT 0,
        title text,
        title_key bytea NOT NULL DEFAULT '',
        origin text,
        changed timestamptz NOT NULL DEFAULT clock_timestamp(),
        PRIMARY KEY (tenant, id)
    );
    CREATE INDEX ctxkit_threads_by_change ON ctxkit_threads (tenant, changed DESC, id);
    CREATE TABLE ctxkit_events (
        tenant text COLLATE "C",
        thread text COLLATE "C",
        position bigint,
        format integer NOT NULL,
        event text NOT NULL,
        PRIMARY KEY (tenant, thread, position),
        FOREIGN KEY (tenant, thread) REFERENCES ctxkit_threads ON DELETE CASCADE
    );
    INSERT INTO ctxkit_schema VALUES (1)"#;

const LABELS: &str = "
    ALTER TABLE ctxkit_threads ADD COLUMN labels text[] NOT NULL DEFAULT '{}';
    INSERT INTO ctxkit_schema VALUES (2)";

/// `CREATE TABLE IF NOT EXISTS` fails under a race, so workers take turns. The key spells "ctxkit".
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(x'6374786b6974'::bigint)";
const EXISTS: &str = "
    SELECT FROM pg_catalog.pg_class
    WHERE relname = 'ctxkit_schema' AND pg_catalog.pg_table_is_visible(oid)";
const VERSION: &str = "SELECT version FROM ctxkit_schema ORDER BY version DESC LIMIT 1";

/// Brings the tables up to date. If they are, it needs no right to create any.
pub(super) async fn upgrade(connection: &mut Connection) -> Result<(), StoreError> {
    let transaction = connection.begin().await?;
    let version = async {
        transaction.batch_execute(TAKE_TURN).await?;
        if transaction.query_typed(EXISTS, &[]).await?.is_empty() {
            return Ok(0);
        }
        transaction.query_typed(VERSION, &[]).await?.first().map_or(Ok(0), |row| row.try_get(0))
    };
    let version: i32 = version.await.map_err(query_failed)?;
    let Some(missing) = usize::try_from(version).ok().and_then(|done| MIGRATIONS.get(done..))
    else {
        let known = MIGRATIONS.len();
        let cause = format!(
            "its tables are of version {version}, and this version of ctxkit knows up to version \
             {known}: upgrade it"
        );
        return Err(StoreError::failed("use this database", cause));
    };
    for migration in missing {
        transaction.batch_execute(migration).await.map_err(query_failed)?;
    }
    transaction.commit().await.map_err(query_failed)
}
