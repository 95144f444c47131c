//! The PostgreSQL store, on the server at `CTXKIT_POSTGRES_URL`.

use std::{env, time::Duration};

use ctxkit_testkit::conformance;
use ctxkit_thread::{
    PostgresOptions, PostgresStore, StoreError, ThreadId, ThreadQuery, ThreadStore,
};
use futures::future;
use tokio_postgres::{Client, NoTls};

use crate::{crashes, fixture::*, stores};

pub(crate) fn url_with(option: &str) -> String {
    let url = env::var("CTXKIT_POSTGRES_URL").expect("CTXKIT_POSTGRES_URL is not set");
    format!("{url}{}{option}", if url.contains('?') { '&' } else { '?' })
}

async fn client(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// The URL of a new, empty schema, with a default isolation level that must not matter; the name of
/// the schema; and a client in it.
pub(crate) async fn empty_schema() -> (String, String, Client) {
    let name = ThreadId::random().as_str().replace('-', "_").to_lowercase();
    let settings =
        format!("-csearch_path%3D{name}%20-cdefault_transaction_isolation%3Dserializable");
    let url = url_with(&format!("options={settings}"));
    let client = client(&url).await;
    client.batch_execute(&format!("CREATE SCHEMA {name}")).await.unwrap();
    (url, name, client)
}

async fn shared_store() -> (String, PostgresStore) {
    let tenant = crashes::place(|| ThreadId::random().to_string());
    let store = PostgresStore::connect(&url_with("application_name=tests"), &tenant).await.unwrap();
    (tenant, store)
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn the_store_conforms() {
    let store = PostgresStore::connect(&empty_schema().await.0, "acme").await.unwrap();
    conformance::thread_store(&store).await.unwrap();
    assert_eq!(format!("{store:?}"), r#"PostgresStore { tenant: "acme", .. }"#);
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn a_killed_writer_loses_nothing_acknowledged_and_blocks_no_other() {
    let (tenant, store) = shared_store().await;
    crashes::kill_200_writers(&store, &tenant).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn racing_writers_lose_nothing_and_store_nothing_twice() {
    let (tenant, store) = shared_store().await;
    crashes::race_8_writers(&store, &tenant).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn workers_that_start_at_once_create_the_tables_once() {
    let (url, _, client) = empty_schema().await;
    future::try_join_all((0..8).map(|_| PostgresStore::connect(&url, "acme"))).await.unwrap();
    assert_eq!(client.execute("INSERT INTO ctxkit_schema VALUES (3)", &[]).await.unwrap(), 1);
    let error = PostgresStore::connect(&url, "acme").await.unwrap_err();
    assert!(error.to_string().contains("its tables are of version 3"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn no_tenant_sees_anothers_threads() {
    let (tenant, ours) = shared_store().await;
    let theirs = ours.for_tenant(&format!("{tenant}'s neighbour")).unwrap();
    let mut thread = thread();
    let mut namesake = thread.clone();
    thread.say("ours");
    ours.save(&thread, 0).await.unwrap();
    assert!(matches!(theirs.load(thread.id()).await, Err(StoreError::NotFound(_))));
    assert!(matches!(theirs.delete(thread.id()).await, Err(StoreError::NotFound(_))));
    assert_eq!(theirs.list(&ThreadQuery::default()).await.unwrap(), []);

    namesake.say("theirs");
    theirs.save(&namesake, 0).await.unwrap();
    theirs.save(&namesake, 0).await.unwrap();
    assert_eq!(ours.list(&ThreadQuery::default()).await.unwrap()[0].title.as_deref(), Some("ours"));
    theirs.delete(thread.id()).await.unwrap();
    assert_eq!(shown(&ours.load(thread.id()).await.unwrap().thread), ["ours"]);
    assert!(ours.for_tenant(&"x".repeat(256)).is_ok());
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn damage_and_newer_formats_are_refused_by_name() {
    let (url, _, client) = empty_schema().await;
    let store = PostgresStore::connect(&url, "acme").await.unwrap();
    for (change, cause) in [
        ("DELETE FROM ctxkit_events WHERE position = 1", "event 1 is missing"),
        ("DELETE FROM ctxkit_events WHERE position = 2", "it has 2 events and should have 3"),
        ("DELETE FROM ctxkit_events", "event 0 is missing"),
        ("UPDATE ctxkit_events SET event = '{' WHERE position = 2", "event 2: it has changed"),
        (
            "UPDATE ctxkit_events SET event = replace(event, '\"go\"', '\"gn\"')",
            "event 1: it has changed",
        ),
        ("UPDATE ctxkit_events SET format = 3 WHERE position = 2", "stored in format 3"),
    ] {
        let thread = started();
        store.save(&thread, 0).await.unwrap();
        client.batch_execute(change).await.unwrap();
        let error = store.load(thread.id()).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let mut newer = started();
    let saved = store.save(&newer, 0).await.unwrap();
    client.batch_execute("UPDATE ctxkit_events SET format = 3").await.unwrap();
    newer.say("more");
    assert!(matches!(store.save(&newer, saved).await, Err(StoreError::NewerFormat { .. })));

    client
        .execute("UPDATE ctxkit_threads SET origin = '?' WHERE id = $1", &[&newer.id().as_str()])
        .await
        .unwrap();
    let listed = store.list(&ThreadQuery::default()).await.unwrap();
    assert_eq!((listed.len(), listed.iter().filter(|it| it.problem.is_some()).count()), (7, 1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn an_append_dropped_at_any_moment_is_whole_or_absent_and_spoils_no_connection() {
    let options = PostgresOptions::default().with_max_connections(0);
    let store =
        PostgresStore::connect_with(&empty_schema().await.0, "acme", &options).await.unwrap();
    let mut thread = started();
    let mut saved = store.save(&thread, 0).await.unwrap();
    for polls in 1..20 {
        thread.say("one");
        thread.say("two");
        let mut append = store.save(&thread, saved);
        for _ in 0..polls {
            if futures::poll!(&mut append).is_ready() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        drop(append);
        let stored = store.load(thread.id()).await.unwrap().thread.position();
        assert!([saved, saved + 2].contains(&stored));
        saved = store.save(&thread, saved).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn a_lost_connection_is_replaced() {
    let (url, name, client) = empty_schema().await;
    let store =
        PostgresStore::connect(&format!("{url}&application_name={name}"), "acme").await.unwrap();
    let end =
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = $1";
    assert_eq!(client.execute(end, &[&name]).await.unwrap(), 1);
    store.save(&started(), 0).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn a_running_thread_is_refused_until_its_holder_is_killed() {
    let (tenant, store) = shared_store().await;
    crashes::kill_a_lease_holder(&store, &tenant).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn a_lease_takes_no_place_in_the_pool_and_binds_no_other_tenant_or_schema() {
    let (url, name, client) = empty_schema().await;
    let options = PostgresOptions::default().with_max_connections(1);
    let url = format!("{url}&application_name={name}");
    let store = PostgresStore::connect_with(&url, "acme", &options).await.unwrap();
    stores::check_leases(&store).await;

    let id = ThreadId::random();
    let _lease = store.lease(&id).await.unwrap();
    let snapshots =
        "SELECT FROM pg_stat_activity WHERE application_name = $1 AND backend_xmin IS NOT NULL";
    assert_eq!(client.execute(snapshots, &[&name]).await.unwrap(), 0);
    drop(store.for_tenant("globex").unwrap().lease(&id).await.unwrap());
    let other = PostgresStore::connect(&empty_schema().await.0, "acme").await.unwrap();
    drop(other.lease(&id).await.unwrap());
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn rows_of_format_1_open_whole_and_can_be_appended_to() {
    let (url, _, client) = empty_schema().await;
    let store = PostgresStore::connect(&url, "acme").await.unwrap();
    let sample = include_str!("../format-1/T-sample.jsonl");
    let length = sample.lines().count() as i64;
    let insert = "INSERT INTO ctxkit_threads (tenant, id, length) VALUES ('acme', 'T-sample', $1)";
    client.execute(insert, &[&length]).await.unwrap();
    for (position, line) in (0_i64..).zip(sample.lines()) {
        let event = line.split_once("\"event\":").unwrap().1.strip_suffix('}').unwrap();
        let insert = "INSERT INTO ctxkit_events VALUES ('acme', 'T-sample', $1, 1, $2)";
        client.execute(insert, &[&position, &event]).await.unwrap();
    }
    let mut thread = store.load(&"T-sample".parse().unwrap()).await.unwrap().thread;
    thread.say("Years later");
    store.save(&thread, length as usize).await.unwrap();
    assert_eq!(events(&store.load(thread.id()).await.unwrap().thread), events(&thread));
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn commits_are_durable_even_where_the_default_is_not() {
    for (default, used) in [("off", "on"), ("remote_apply", "remote_apply")] {
        let (url, _, client) = empty_schema().await;
        let url = format!("{url}%20-csynchronous_commit%3D{default}");
        let store = PostgresStore::connect(&url, "acme").await.unwrap();
        // A deferred trigger runs as part of the commit.
        let spy = "
            CREATE TABLE seen (setting text);
            CREATE FUNCTION spy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL;
            END $$;
            CREATE CONSTRAINT TRIGGER spy AFTER INSERT OR DELETE ON ctxkit_threads
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION spy()";
        client.batch_execute(spy).await.unwrap();
        let thread = started();
        store.save(&thread, 0).await.unwrap();
        store.delete(thread.id()).await.unwrap();
        let seen = client.query("SELECT setting FROM seen", &[]).await.unwrap();
        assert_eq!(seen.iter().map(|row| row.get(0)).collect::<Vec<&str>>(), [used; 2]);
    }
}

#[tokio::test]
async fn bad_settings_are_named_and_the_password_is_not() {
    // It accepts and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://app:secret@{}/db", silent.local_addr().unwrap());
    let brief = PostgresOptions::default().with_timeout(Duration::from_millis(50));
    let no_roots = brief.clone().with_root_certificates("no PEM");
    for (url, tenant, options, cause) in [
        (
            &*url,
            "acme",
            &brief,
            "cannot connect to PostgreSQL: the server did not answer within 50ms",
        ),
        ("host=localhost password=top secret=1", "acme", &brief, "cannot read the PostgreSQL URL"),
        (&url, "acme", &no_roots, "holds no certificate"),
        (&format!("{url}?sslrootcert=/no/ca.pem"), "acme", &brief, "sslrootcert /no/ca.pem: "),
        (&format!("{url}?sslcert=client.pem"), "acme", &brief, "must be given together"),
        (&url, "", &brief, "cannot name the tenant"),
        (&url, "a\0", &brief, "cannot name the tenant"),
        (&url, &"x".repeat(257), &brief, "cannot name the tenant"),
    ] {
        let error = PostgresStore::connect_with(url, tenant, options).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!format!("{error} {error:?}").contains("secret"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn tables_of_the_first_release_gain_labels_and_keep_their_threads() {
    let (url, _, client) = empty_schema().await;
    let mut thread = ctxkit_thread::Thread::new(ctxkit_core::Limits::new(32_000).unwrap());
    let saved = PostgresStore::connect(&url, "acme").await.unwrap().save(&thread, 0).await.unwrap();
    let downgrade =
        "ALTER TABLE ctxkit_threads DROP labels; DELETE FROM ctxkit_schema WHERE version = 2";
    client.batch_execute(downgrade).await.unwrap();

    let store = PostgresStore::connect(&url, "acme").await.unwrap();
    assert!(store.list(&ThreadQuery::default()).await.unwrap()[0].labels.is_empty());
    thread.set_label("arm", "a");
    store.save(&thread, saved).await.unwrap();
    assert_eq!(store.list(&ThreadQuery::default().with_label("arm", "a")).await.unwrap().len(), 1);
}
