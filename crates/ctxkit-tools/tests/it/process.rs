//! Watches the processes that a test starts.

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

/// Set in a second run of a test, which plays the host. It holds the folder to work in.
const HOST: &str = "CTXKIT_TEST_HOST";

async fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    for _ in 0..1_000 {
        match look() {
            Some(found) => return found,
            None => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    }
    panic!("waited in vain for {what}");
}

/// The text of the file, once a whole line is there.
pub(crate) async fn written(path: &Path) -> String {
    eventually("a file", || fs::read_to_string(path).ok().filter(|it| it.ends_with('\n'))).await
}

pub(crate) async fn assert_ends(pid: &str) {
    eventually("a process to end", || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();
        matches!(state.stdout.trim_ascii(), [] | [b'Z', ..]).then_some(())
    })
    .await;
}

/// Waits for the processes whose ids are in the folder's file `pids`.
pub(crate) async fn assert_all_end(folder: &Path) {
    for pid in written(&folder.join("pids")).await.split_whitespace() {
        assert_ends(pid).await;
    }
}

/// The command that runs the current test again, as the host.
fn host(folder: &Path) -> Command {
    // If the tests run under `nohup`, the host would ignore SIGHUP too. GNU's `env` undoes that.
    let mut test = Command::new("env");
    test.args(cfg!(target_os = "linux").then_some("--default-signal=HUP"));
    test.arg(env::current_exe().unwrap());
    test.args(["--exact", std::thread::current().name().unwrap()]).env(HOST, folder);
    test
}

/// Runs `test` in a process of its own that has these variables.
pub(crate) async fn as_host(variables: &[(&str, &str)], test: impl AsyncFnOnce()) {
    if env::var_os(HOST).is_some() {
        test().await;
    } else {
        let output = host(".".as_ref()).envs(variables.iter().copied()).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains("1 passed"), "{printed}");
    }
}

/// Runs `start` in a process of its own, which is killed with each signal in turn once `pids` is
/// written. The processes named there must then end.
pub(crate) async fn assert_ends_with_its_host(start: impl AsyncFnOnce(&Path)) {
    if let Some(folder) = env::var_os(HOST) {
        start(folder.as_ref()).await;
    } else {
        let kill = async |signal| {
            let folder = tempfile::tempdir().unwrap();
            let mut host = host(folder.path()).stdout(Stdio::null()).spawn().unwrap();
            written(&folder.path().join("pids")).await;
            let kill = format!("kill -s {signal} {}", host.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
            assert_ends(&host.id().to_string()).await;
            assert_eq!(host.wait().unwrap().code(), None);
            assert_all_end(folder.path()).await;
        };
        futures::future::join_all(["TERM", "HUP", "KILL"].map(kill)).await;
    }
}
