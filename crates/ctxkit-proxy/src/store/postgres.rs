//! A table with a row for each conversation, which replicas share.

use std::sync::Arc;

use ctxkit::{async_trait, thread::PostgresStore};
use uuid::Uuid;

use super::{Backend, Part, Retention, StoreError};
use crate::{
    head::{Head, Wanted},
    outline::Mark,
};

/// Replicas that start together take turns. If the tables exist, no right to create any is needed.
const CREATE: &str = r#"
    DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(x'6374786b6974'::bigint);
        IF NOT EXISTS (
            SELECT FROM pg_catalog.pg_class
            WHERE relname = 'ctxkit_proxy_salt' AND pg_catalog.pg_table_is_visible(oid)
        ) THEN
            CREATE TABLE ctxkit_proxy_salt AS SELECT gen_random_uuid() AS salt;
            CREATE TABLE ctxkit_proxy_conversations (
                id uuid PRIMARY KEY,
                changed timestamptz NOT NULL DEFAULT clock_timestamp(),
                revision bigint NOT NULL DEFAULT 0,
                caller text COLLATE "C",
                marks text[] COLLATE "C",
                head text,
                record text,
                archive text,
                summary text
            );
            CREATE INDEX ON ctxkit_proxy_conversations USING gin (marks) WITH (fastupdate = off);
        END IF;
    END $$"#;
const SALT: &str = "SELECT salt::text FROM ctxkit_proxy_salt";
const RELATED: &str = "
    SELECT head FROM ctxkit_proxy_conversations
    WHERE caller = $1 AND marks && string_to_array($2, ',')";
const NEWEST: &str = "
    SELECT head FROM ctxkit_proxy_conversations
    WHERE head IS NOT NULL AND $1 IN ('', caller) ORDER BY changed DESC LIMIT $2::bigint";
/// A slow replica does not overwrite what a faster one wrote after it.
const SAVE: &str = "
    INSERT INTO ctxkit_proxy_conversations AS old (id, revision, caller, marks, head, record)
    VALUES ($1::uuid, $2::bigint, $3, string_to_array($4, ','), $5, $6)
    ON CONFLICT (id) DO UPDATE
    SET changed = excluded.changed, revision = excluded.revision, caller = excluded.caller,
        marks = excluded.marks, head = excluded.head, record = excluded.record
    WHERE old.revision <= excluded.revision";
const SWEEP: &str = "
    DELETE FROM ctxkit_proxy_conversations WHERE id IN (
        SELECT id FROM (
            SELECT id, changed, row_number() OVER newest AS number,
                sum(coalesce(octet_length(record), 0)::bigint + coalesce(octet_length(archive), 0))
                    OVER newest AS bytes
            FROM ctxkit_proxy_conversations WINDOW newest AS (ORDER BY changed DESC, id)
        ) AS ranked
        WHERE extract(epoch FROM clock_timestamp() - changed) > $1::numeric
            OR number > $2::numeric OR bytes > $3::numeric
    )";

/// The store of threads lends its pool of connections, with its TLS settings and its deadlines.
pub(super) struct Postgres(PostgresStore);

impl Postgres {
    pub(super) async fn connect(url: &str) -> Result<(Self, Uuid), StoreError> {
        let postgres = Self(PostgresStore::connect(url, "proxy").await.map_err(failed)?);
        postgres.query(CREATE, &[]).await?;
        let salt = postgres.query(SALT, &[]).await?.concat().parse().map_err(failed)?;
        Ok((postgres, salt))
    }

    async fn query(&self, statement: &str, values: &[&str]) -> Result<Vec<String>, StoreError> {
        self.0.query_texts(statement, values).await.map_err(failed)
    }
}

#[async_trait]
impl Backend for Postgres {
    async fn heads(&self, wanted: Wanted<'_>) -> Result<Vec<Head>, StoreError> {
        let (statement, caller, which) = match wanted {
            Wanted::Related(caller, request) => (RELATED, Some(caller), list(&request.marks)),
            Wanted::Newest(caller) => (NEWEST, caller, Wanted::NEWEST.to_string()),
        };
        let heads = self.query(statement, &[caller.map_or("", |it| it.as_str()), &which]).await?;
        Ok(heads.iter().filter_map(|head| serde_json::from_str(head).ok()).collect())
    }

    async fn save(&self, head: &Head, record: Arc<str>) -> Result<(), StoreError> {
        let (id, revision) = (head.id.to_string(), head.revision.to_string());
        let (marks, json) = (list(&head.marks), serde_json::to_string(head).map_err(failed)?);
        let values = [&id, &revision, head.caller.as_str(), &marks, &json, &record];
        self.query(SAVE, &values).await.map(drop)
    }

    async fn put(&self, id: Uuid, part: Part, json: Arc<str>) -> Result<(), StoreError> {
        let column = part.name();
        let statement = format!(
            "INSERT INTO ctxkit_proxy_conversations (id, {column}) VALUES ($1::uuid, $2)
            ON CONFLICT (id) DO UPDATE SET {column} = excluded.{column}"
        );
        self.query(&statement, &[&id.to_string(), &json]).await.map(drop)
    }

    async fn get(&self, id: Uuid, part: Part) -> Result<Option<Vec<u8>>, StoreError> {
        let column = part.name();
        let statement = format!(
            "SELECT {column} FROM ctxkit_proxy_conversations
            WHERE id = $1::uuid AND {column} IS NOT NULL"
        );
        Ok(self.query(&statement, &[&id.to_string()]).await?.pop().map(String::into_bytes))
    }

    async fn sweep(&self, retention: Retention) -> Result<(), StoreError> {
        let Retention { max_age, max_conversations, max_bytes } = retention;
        let bounds =
            [max_age.as_secs(), max_conversations as u64, max_bytes].map(|it| it.to_string());
        self.query(SWEEP, &bounds.each_ref().map(|it| &**it)).await.map(drop)
    }
}

fn list(marks: &[Mark]) -> String {
    marks.iter().map(|mark| format!("{:x}", mark.hash)).collect::<Vec<_>>().join(",")
}

fn failed(cause: impl std::fmt::Display) -> StoreError {
    StoreError::new("PostgreSQL", cause)
}
