use std::{collections::HashSet, env, fs, path::Path, process::Command};

use ctxkit_assemble::{Memories, MemoryError, Trust, Workspace, WorkspaceSettings};
use ctxkit_core::Tokens;
use ctxkit_thread::Thread;
use tempfile::{TempDir, tempdir};

use crate::fixture::*;

const SAMPLE: &str = include_str!("samples/memories-v1.json");

fn holding(content: &str) -> (TempDir, Memories) {
    let store = tempdir().unwrap();
    let memories = Memories::open(&store, ".").unwrap();
    fs::write(memories.path().unwrap(), content).unwrap();
    (store, memories)
}

fn texts(memories: &Memories) -> Vec<String> {
    memories.list().unwrap().into_iter().map(|memory| memory.text).collect()
}

#[test]
fn the_tool_only_proposes_and_an_approved_memory_enters_on_the_next_turn() {
    let memories = Memories::in_memory();
    let workspace = workspace(&[]).with_memories(memories.clone());
    let mut thread = start(&workspace);
    let output = call(&workspace, "remember", r#"{"text":" Use pnpm. "}"#);
    assert_eq!((&*output.effects.memories, texts(&memories)), (&["Use pnpm.".into()][..], vec![]));
    assert!(call(&workspace, "remember", r#"{"text":" "}"#).is_error);

    let saved = memories.save(&output.effects.memories[0]).unwrap();
    workspace.say(&mut thread, "Go.");
    assert_eq!(times(&thread, "- Use pnpm."), 1);
    memories.delete(saved.id).unwrap();
    workspace.say(&mut thread, "Go.");
    assert_eq!((times(&thread, "Withdrawn: the memories"), times(&thread, "pnpm")), (1, 0));
}

#[test]
fn memories_are_keyed_to_the_folder_and_kept_outside_it() {
    let (store, one, other) = (tempdir().unwrap(), tempdir().unwrap(), tempdir().unwrap());
    let open = |folder: &Path| Memories::open(store.path().join("new"), folder).unwrap();
    open(one.path()).save("A fact.").unwrap();
    assert_eq!(texts(&open(&one.path().join("."))), ["A fact."]);
    assert!(texts(&open(other.path())).is_empty());
    assert_eq!(fs::read_dir(&one).unwrap().count(), 0);
}

#[test]
fn the_sample_of_format_1_is_read_and_written() {
    let (_store, memories) = holding(SAMPLE);
    assert_eq!(texts(&memories), ["Deploy with `just ship`.", "Prices are in cents."]);
    assert_eq!(memories.save("More.").unwrap().id, 4);
    memories.delete(4).unwrap();
    assert!(matches!(memories.delete(4), Err(MemoryError::NotFound(4))));
    let written = fs::read_to_string(memories.path().unwrap()).unwrap();
    assert!(written.lines().eq(SAMPLE.replace("\"last_id\": 3", "\"last_id\": 4").lines()));
}

#[test]
fn a_damaged_or_newer_store_is_refused_and_left_as_it_is() {
    for (content, cause) in [(&SAMPLE[..90], "damaged"), (r#"{"version": 2}"#, "format 2")] {
        let (_store, memories) = holding(content);
        assert!(memories.save("More.").unwrap_err().to_string().contains(cause));
        assert_eq!(fs::read_to_string(memories.path().unwrap()).unwrap(), content);
        assert_reports(&workspace(&[]).with_memories(memories).opening().diagnostics, "", cause);
    }
}

#[test]
fn a_memory_and_a_store_have_limits() {
    let memories = Memories::in_memory();
    assert!(matches!(memories.save(&"x".repeat(2_001)), Err(MemoryError::TooLong(2_001))));
    for n in 0..1_000 {
        memories.save(&n.to_string()).unwrap();
    }
    assert!(matches!(memories.save("One more."), Err(MemoryError::Full)));
    memories.save("0").unwrap();
    assert_eq!(texts(&memories)[998..], ["999", "0"]);
}

#[test]
fn racing_threads_and_processes_lose_nothing() {
    const NAME: &str = "memories::racing_threads_and_processes_lose_nothing";
    let save_25 = |store: &Path, writer: &str| {
        let memories = Memories::open(store, store).unwrap();
        (0..25).for_each(|n| drop(memories.save(&format!("{writer} {n}")).unwrap()));
    };
    // The other processes are this very test, run again as a writer.
    if let Some(store) = env::var_os("CTXKIT_TEST_WRITER") {
        return save_25(store.as_ref(), &format!("process {}", std::process::id()));
    }
    let store = tempdir().unwrap();
    let store = store.path();
    std::thread::scope(|scope| {
        for n in 0..4 {
            scope.spawn(move || save_25(store, &format!("thread {n}")));
            scope.spawn(|| {
                let mut writer = Command::new(env::current_exe().unwrap());
                writer.args(["--exact", NAME]).env("CTXKIT_TEST_WRITER", store);
                assert!(writer.output().unwrap().status.success());
            });
        }
    });
    let all = texts(&Memories::open(store, store).unwrap());
    assert_eq!((all.len(), all.iter().collect::<HashSet<_>>().len()), (200, 200));
}

#[test]
fn the_newest_memory_enters_and_those_left_out_are_counted() {
    let memories = Memories::in_memory();
    for n in 0..50 {
        memories.save(&format!("Fact {n}: the port is 80.")).unwrap();
    }
    memories.save("Fact 0 was wrong: the port is 443.").unwrap();
    for budget in [40, 200] {
        let mut settings = WorkspaceSettings::default();
        settings.memories_budget = Tokens::new(budget);
        let workspace = workspace(&[]).with_settings(settings).with_memories(memories.clone());
        let text = workspace.explain(&[], None).text;
        let left_out = 51 - text.matches("- Fact").count();
        assert!(text.contains("443") && text.contains(&format!("[{left_out} older memories")));
    }
}

#[test]
fn a_memory_larger_than_the_whole_budget_is_cut_and_that_is_told() {
    let memories = Memories::in_memory();
    memories.save(&format!("{}END", "Many words. ".repeat(150))).unwrap();
    let mut settings = WorkspaceSettings::default();
    settings.memories_budget = Tokens::new(50);
    let workspace = workspace(&[]).with_settings(settings).with_memories(memories);
    let mut thread = start(&workspace);
    assert_reports(&workspace.say(&mut thread, "Go.").diagnostics, "memories", "1 is cut");
    assert_eq!((times(&thread, "END"), times(&thread, "Memory 1 is too long")), (0, 1));
}

#[test]
fn a_deleted_memory_is_gone_from_the_next_request_of_a_resumed_thread() {
    for (is_in_preamble, has_message) in
        [(true, true), (true, false), (false, true), (false, false)]
    {
        let (memories, files) = (Memories::in_memory(), files(&[("AGENTS.md", "OLD")]));
        let workspace =
            Workspace::new(files.clone(), Trust::Trusted).with_memories(memories.clone());
        let early = is_in_preamble.then(|| memories.save("DELETED").unwrap());
        let mut thread = start(&workspace);
        let deleted = early.unwrap_or_else(|| memories.save("DELETED").unwrap());
        workspace.say(&mut thread, "One.");
        memories.save("KEPT").unwrap();
        files.insert("AGENTS.md", "NEW");
        let before = request(&thread);
        workspace.say(&mut thread, "Two.");
        assert!(request(&thread).starts_with(&before), "a new memory keeps the cache");

        memories.delete(deleted.id).unwrap();
        let mut thread = Thread::from_events(thread.events(0).cloned()).unwrap();
        match has_message {
            true => drop(workspace.say(&mut thread, "Three.")),
            false => workspace.forget_deleted_memories(&mut thread),
        }
        assert_eq!(["DELETED", "KEPT", "NEW"].map(|it| times(&thread, it)), [0, 1, 1]);
    }
}

#[test]
fn the_model_can_find_a_memory_that_is_left_out_and_propose_to_forget_it() {
    let memories = Memories::in_memory();
    let oldest = memories.save("Staging deploys need the VPN.").unwrap();
    for n in 0..120 {
        memories.save(&format!("Fact {n}: {}", "some more words ".repeat(15))).unwrap();
    }
    let workspace = workspace(&[]).with_memories(memories.clone());
    assert!(!workspace.explain(&[], None).text.contains("VPN"));
    let remember = |arguments| call(&workspace, "remember", arguments);
    let day = oldest.saved.unwrap();
    assert!(day.parse::<jiff::civil::Date>().is_ok());
    let found = format!("<memories>\n- Staging deploys need the VPN. (id 1, {day})\n</memories>");
    assert_eq!(remember(r#"{"search":"vpn STAGING"}"#).text(), found);
    assert!(remember(r#"{"search":"fact"}"#).text().ends_with("[90 more are not shown.]"));
    assert!(remember(r#"{"search":"absent"}"#).text().starts_with("No memory"));

    assert_eq!(remember(r#"{"forget":1}"#).effects.forget, [1]);
    assert!(memories.get(1).is_ok() && remember(r#"{"forget":999}"#).is_error);
}

/// Puts the sample into `store` as the first release would have for `folder`.
fn store_sample(store: &Path, folder: &Path) {
    let folder = folder.canonicalize().unwrap().into_os_string().into_string().unwrap();
    let name = format!("{:032x}.json", xxhash_rust::xxh3::xxh3_128(folder.as_bytes()));
    let quoted = serde_json::to_string(&folder).unwrap();
    fs::write(store.join(name), SAMPLE.replace("\"/home/user/shop\"", &quoted)).unwrap();
}

#[test]
fn memories_that_were_stored_under_a_subfolder_are_still_found() {
    let (store, repo) = (tempdir().unwrap(), tempdir().unwrap());
    write(repo.path(), &[(".git/HEAD", ""), ("api/f", ""), ("other/.git/HEAD", "")]);
    for folder in ["", "api", "other"] {
        store_sample(store.path(), &repo.path().join(folder));
    }
    for folder in ["api", ""] {
        let all = Memories::open(&store, repo.path().join(folder)).unwrap().list().unwrap();
        let told: Vec<_> = all.iter().map(|it| (it.id, it.folder.as_deref())).collect();
        assert_eq!(told, [(1, None), (3, None), (4, Some("api")), (5, Some("api"))]);
    }
    assert_eq!(texts(&Memories::open(&store, repo.path().join("other")).unwrap()).len(), 2);
}

#[test]
fn memories_follow_a_renamed_project_but_not_a_new_one() {
    let (store, outer) = (tempdir().unwrap(), tempdir().unwrap());
    let at = |name| outer.path().join(name);
    fs::create_dir(at("old")).unwrap();
    store_sample(store.path(), &at("old"));
    let before = Memories::open(&store, at("old")).unwrap().list().unwrap();
    fs::rename(at("old"), at("new")).unwrap();
    assert_eq!(Memories::open(&store, at("new")).unwrap().list().unwrap(), before);
    fs::create_dir(at("unrelated")).unwrap();
    assert_eq!(Memories::open(&store, at("unrelated")).unwrap().list().unwrap(), []);
}

#[test]
fn memories_of_a_key_need_no_folder_and_stay_apart() {
    let store = tempdir().unwrap();
    let folder = store.path().canonicalize().unwrap();
    let keys = ["user-1", "../user-1", folder.to_str().unwrap()];
    for key in keys {
        Memories::for_key(&store, key).save(key).unwrap();
    }
    assert!(texts(&Memories::open(&store, &folder).unwrap()).is_empty());
    for key in keys {
        assert_eq!(texts(&Memories::for_key(&store, key)), [key]);
    }
}

#[cfg(unix)]
#[test]
fn only_their_owner_can_read_memories_old_or_new() {
    use std::os::unix::fs::PermissionsExt as _;
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let outer = tempdir().unwrap();
    let store = outer.path().join("store");
    Memories::for_key(&store, "user").save("A fact.").unwrap();
    store_sample(&store, outer.path());
    Memories::open(&store, &outer).unwrap();
    assert_eq!(mode(&store), 0o700);
    assert!(fs::read_dir(&store).unwrap().all(|entry| mode(&entry.unwrap().path()) == 0o600));
}
