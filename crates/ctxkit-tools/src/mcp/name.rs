//! The names under which a server's tools are offered.

use ctxkit_core::ToolSpec;
use xxhash_rust::xxh3::xxh3_64;

/// `server__tool`, or where that is invalid or could be another pair's, its likeness and a hash.
pub(super) fn qualified(server: &str, tool: &str) -> String {
    let plain = format!("{server}__{tool}");
    if ToolSpec::is_valid_name(&plain) && plain.find("__") == Some(server.len()) {
        return plain;
    }
    let hash = format!("_{:08x}", xxh3_64(format!("{server}\0{tool}").as_bytes()) >> 32);
    let lead = (!plain.starts_with(|c: char| c.is_ascii_alphabetic())).then_some('_');
    let mended = plain.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    let kept = lead.into_iter().chain(mended).take(ToolSpec::MAX_NAME_LEN - hash.len());
    kept.chain(hash.chars()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn names_are_valid_and_differ_however_a_text_is_split(text in "[a1_.é]{0,8}|\\PC{60,80}") {
            let splits = text.char_indices().map(|(at, _)| text.split_at(at));
            let names: Vec<_> = splits.map(|(server, tool)| qualified(server, tool)).collect();
            prop_assert!(names.iter().all(|name| ToolSpec::is_valid_name(name)), "{names:?}");
            prop_assert_eq!(names.iter().collect::<std::collections::HashSet<_>>().len(), names.len());
        }
    }
}
