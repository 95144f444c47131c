//! The PostgreSQL store over TLS, and through a network that goes silent.

use std::{
    env,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use ctxkit_thread::{PostgresOptions, PostgresStore, ThreadQuery, ThreadStore};
use futures::future;
use tokio::{
    io::{AsyncReadExt as _, AsyncWriteExt as _},
    net::{TcpListener, TcpStream},
};

use crate::{
    fixture::*,
    postgres::{empty_schema, url_with},
};

fn file(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set"))
}

async fn connect(url: &str) -> Result<(), String> {
    PostgresStore::connect(url, "acme").await.map(drop).map_err(|error| error.to_string())
}

#[tokio::test]
#[ignore = "needs PostgreSQL with TLS, and its authority's PEM file at CTXKIT_POSTGRES_CA"]
async fn each_tls_mode_checks_what_it_does_in_libpq() {
    let (ca, stranger) = (file("CTXKIT_POSTGRES_CA"), file("CTXKIT_POSTGRES_CERT"));
    // The server's certificate is for 127.0.0.1, and not for this name of it.
    let misnamed = |settings: &str| {
        url_with(&format!("hostaddr=127.0.0.1&{settings}")).replace("@127.0.0.1", "@localhost")
    };
    for url in [
        url_with("sslmode=require"),
        url_with(&format!("sslrootcert={ca}")),
        url_with(&format!("sslmode=verify-full&sslrootcert={ca}")),
        misnamed(&format!("sslmode=verify-ca&sslrootcert={ca}")),
    ] {
        assert_eq!(connect(&url).await, Ok(()), "{url}");
    }
    for url in [
        url_with("sslmode=verify-full"),
        url_with(&format!("sslmode=require&sslrootcert={stranger}")),
        misnamed(&format!("sslmode=verify-full&sslrootcert={ca}")),
    ] {
        assert!(connect(&url).await.unwrap_err().contains("invalid peer certificate"), "{url}");
    }
    let options = PostgresOptions::default();
    let options = options.with_root_certificates(std::fs::read_to_string(ca).unwrap());
    PostgresStore::connect_with(&url_with("sslmode=verify-full"), "acme", &options).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL that trusts CTXKIT_POSTGRES_CERT, whose key is CTXKIT_POSTGRES_KEY"]
async fn the_server_gets_the_certificate_that_the_url_names() {
    let (url, name, client) = empty_schema().await;
    let (certificate, key) = (file("CTXKIT_POSTGRES_CERT"), file("CTXKIT_POSTGRES_KEY"));
    let url = format!("{url}&application_name={name}&sslmode=require&sslcert={certificate}");
    let _store = PostgresStore::connect(&format!("{url}&sslkey={key}"), "acme").await.unwrap();
    let subject = "
        SELECT client_dn FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = $1";
    assert_eq!(client.query_one(subject, &[&name]).await.unwrap().get::<_, &str>(0), "/CN=ctxkit");
    let error = connect(&format!("{url}&sslkey={certificate}")).await.unwrap_err();
    assert!(error.contains("holds no unencrypted key"), "{error}");
}

/// What becomes of the next COMMIT. After it, its connection is silent both ways.
#[derive(Clone, Copy)]
enum Commit {
    NeverArrives,
    IsNeverAnswered,
}

/// Stands between a store and the server, and can go silent without closing a connection.
#[derive(Default)]
struct Network {
    opened: AtomicUsize,
    /// Connections with a lower number are silent.
    silent_below: AtomicUsize,
    commit: Mutex<Option<Commit>>,
}

impl Network {
    async fn with_store() -> (Arc<Self>, PostgresStore) {
        let (network, url) = (Arc::<Self>::default(), empty_schema().await.0);
        let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
        let shared = network.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(shared.clone().carry(client, server.clone()));
            }
        });
        let options = PostgresOptions::default().with_timeout(Duration::from_secs(6));
        (network, PostgresStore::connect_with(&url, "acme", &options).await.unwrap())
    }

    async fn carry(self: Arc<Self>, mut client: TcpStream, server: String) -> std::io::Result<()> {
        let number = self.opened.fetch_add(1, SeqCst);
        let mut server = TcpStream::connect(server).await?;
        let (mut question, mut answer) = ([0; 8192], [0; 8192]);
        loop {
            tokio::select! {
                read = client.read(&mut question) => {
                    let bytes = &question[..read?];
                    let is_commit = bytes.ends_with(b"COMMIT\0");
                    let fate = self.commit.lock().unwrap().take_if(|_| is_commit);
                    if let Some(Commit::IsNeverAnswered) = fate {
                        server.write_all(bytes).await?;
                    }
                    if fate.is_some() || number < self.silent_below.load(SeqCst) {
                        return future::pending().await;
                    } else if bytes.is_empty() {
                        return Ok(());
                    }
                    server.write_all(bytes).await?;
                }
                read = server.read(&mut answer) => match read? {
                    0 => return Ok(()),
                    size => client.write_all(&answer[..size]).await?,
                },
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn a_save_succeeds_after_all_idle_connections_have_gone_silent() {
    let (network, store) = Network::with_store().await;
    let query = ThreadQuery::default();
    future::try_join_all((0..16).map(|_| store.list(&query))).await.unwrap();
    let idle = network.opened.load(SeqCst);
    assert!(idle > 6, "too few to use up the deadline: {idle}");
    network.silent_below.store(idle, SeqCst);
    store.save(&started(), 0).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn a_commit_without_an_answer_ends_at_the_deadline_and_can_be_made_again() {
    let case = async |fate| {
        let (network, store) = Network::with_store().await;
        *network.commit.lock().unwrap() = Some(fate);
        let thread = started();
        let error = store.save(&thread, 0).await.unwrap_err();
        assert!(error.to_string().contains("did not answer within 6s"), "{error}");
        store.save(&thread, 0).await.unwrap();
        assert_eq!(events(&store.load(thread.id()).await.unwrap().thread), events(&thread));
    };
    future::join(case(Commit::NeverArrives), case(Commit::IsNeverAnswered)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at CTXKIT_POSTGRES_URL"]
async fn a_save_that_awaits_its_commit_can_be_cancelled_and_made_again() {
    let (network, store) = Network::with_store().await;
    *network.commit.lock().unwrap() = Some(Commit::IsNeverAnswered);
    let thread = started();
    let sent = async {
        while network.commit.lock().unwrap().is_some() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    tokio::select! {
        saved = store.save(&thread, 0) => panic!("{saved:?}"),
        () = sent => {}
    }
    store.save(&thread, 0).await.unwrap();
    assert_eq!(events(&store.load(thread.id()).await.unwrap().thread), events(&thread));
}
