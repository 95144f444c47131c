//! The exact counter, and the estimate beside it.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ctxkit_core::{Estimate, O200k, TokenCounter};
use serde_json::json;

const ENGLISH: &str = "The build failed again last night, and nobody could say why. The test that \
    signs a user in passes on every laptop, yet on the server it times out about once in ten runs. \
    Before changing anything, please read the logs of the last three failures and tell me what \
    they have in common. If the cause is a race between the two workers, propose the smallest fix.";
const GERMAN: &str = "Der Build ist gestern Nacht wieder fehlgeschlagen, und niemand konnte sagen, \
    warum. Bitte lies zuerst die Protokolle der letzten drei Läufe und beschreibe, was sie \
    gemeinsam haben. Falls die Ursache ein Wettlauf ist, schlage die kleinste Änderung vor.";
const RUSSIAN: &str = "Вчера ночью сборка снова упала, и никто не смог объяснить почему. Сначала \
    прочитай журналы трёх последних запусков и расскажи, что у них общего. Если причина в гонке \
    между двумя процессами, предложи самое простое исправление.";
const CHINESE: &str = "昨天晚上构建又失败了，没有人知道原因。登录测试在每台笔记本上都能通过，\
    但在服务器上大约每十次就会超时一次。在修改任何内容之前，请先阅读最近三次失败的日志，并告诉我它们有什么共同点。";
const JAPANESE: &str = "昨夜またビルドが失敗しましたが、誰も理由を説明できませんでした。\
    何かを変更する前に、直近三回の失敗のログを読んで、共通点を教えてください。";
const CODE: &str = r#"
/// Reads the settings, or explains which line is wrong.
pub fn load(path: &Path) -> Result<Settings, Error> {
    let text = fs::read_to_string(path).map_err(|cause| Error::Read(path.into(), cause))?;
    let mut settings = Settings::default();
    for (number, line) in text.lines().enumerate().filter(|(_, line)| !line.is_empty()) {
        match line.split_once('=') {
            Some(("max_retries", value)) => settings.max_retries = value.trim().parse()?,
            _ => return Err(Error::Syntax { line: number + 1 }),
        }
    }
    Ok(settings)
}
"#;

fn samples() -> Vec<(&'static str, String)> {
    let mut rng = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..3_000).map(|_| rng.u8(..)).collect();
    let numbers: Vec<u32> = (0..200).map(|_| rng.u32(..100_000)).collect();
    let records = numbers.iter().map(|id| json!({ "id": id, "name": "widget", "in_stock": true }));
    let log = |n: &u32| {
        format!("2026-01-05T10:{:02}:07Z INFO GET /api/users/{n} took {}ms\n", n % 60, n % 900)
    };
    vec![
        ("English", ENGLISH.into()),
        ("German", GERMAN.into()),
        ("Russian", RUSSIAN.into()),
        ("Chinese", CHINESE.into()),
        ("Japanese", JAPANESE.into()),
        ("code", CODE.into()),
        ("JSON", json!(records.collect::<Vec<_>>()).to_string()),
        ("log", numbers.iter().map(log).collect()),
        ("numbers", format!("{numbers:?}")),
        ("base64", BASE64_STANDARD.encode(&bytes)),
        ("hex", bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
    ]
}

#[test]
fn the_estimate_is_within_a_fifth_of_the_exact_count_on_each_kind_of_text() {
    let ratios = samples().into_iter().map(|(kind, text)| {
        (kind, Estimate.text(&text).get() as f64 / O200k.text(&text).get() as f64)
    });
    let ratios: Vec<_> = ratios.collect();
    assert!(ratios.iter().all(|(_, ratio)| (0.8..=1.2).contains(ratio)), "{ratios:.2?}");
}

#[test]
fn counting_in_pieces_gives_the_tokenizers_own_count() {
    for (kind, text) in samples() {
        let text = format!("{text}\nA. ").repeat(20_000 / text.len() + 1);
        let whole = tiktoken_rs::o200k_base_singleton().count_ordinary(&text) as u64;
        let slack = if kind == "hex" { text.len() as u64 / 4_096 } else { 0 };
        assert!(O200k.text(&text).get().abs_diff(whole) <= slack, "{kind}");
    }
}

#[test]
fn a_special_token_is_ordinary_text() {
    assert_eq!(O200k.text("<|endoftext|>").get(), 7);
}

#[test]
fn a_million_of_one_character_count_in_proportion() {
    for unit in ["A", "^", " ", "\n", "語"] {
        let [few, many] =
            [100_000, 1_000_000].map(|bytes| O200k.text(&unit.repeat(bytes / unit.len())).get());
        assert!(few > 0 && many.abs_diff(10 * few) < few / 10, "{unit:?}: {few} and {many}");
    }
}
