//! What is left of a text or of arguments that lose their middle.

use ctxkit_compact::{
    Plan,
    internal::{abridge, head},
};
use ctxkit_core::{Estimate, TokenCounter, Tokens, quote};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{fixture::*, properties::seeded};

fn shortened(text: &str, count: u64) -> String {
    let mut thread = started();
    let result = step(&mut thread, text);
    apply(&mut thread, Plan::default().shorten(result, count.into())).unwrap();
    shown(&thread, result)
}

fn arguments(json: &str, count: u64) -> Value {
    let mut thread = started();
    let blocks = [call(&thread, 0, json)];
    let part = act(&mut thread, blocks).part(0);
    apply(&mut thread, Plan::default().shorten(part, count.into())).unwrap();
    assert!((count / 3..=count).contains(&tokens(&thread, part)), "{}", shown(&thread, part));
    serde_json::from_str(&shown(&thread, part)).unwrap()
}

#[test]
fn a_head_ends_with_a_line_only_if_one_ends_near() {
    let ten = |text| head(text, Tokens::new(10), &Quarter).len();
    let [near, far] = [30, 29].map(|len| format!("{}\n{}", "a".repeat(len - 1), "b".repeat(99)));
    assert_eq!((ten(&near), ten(&far), ten("all\nof it, to the very end\n.")), (29, 40, 28));
}

#[test]
fn a_head_fills_its_budget_whatever_a_token_is_worth() {
    for text in [" ".repeat(50_000), "🦀".repeat(5_000), "word ".repeat(5_000)] {
        let count = Estimate.text(head(&text, Tokens::new(500), &Estimate)).get();
        assert!((475..=500).contains(&count), "{count}");
    }
}

#[test]
fn a_text_that_fits_is_not_abridged() {
    assert_eq!(abridge("0123456789abcdef", Tokens::new(4), &Quarter), "0123456789abcdef");
    assert_eq!(abridge("0123456789abcdefg", Tokens::new(4), &Quarter), "0123 […] defg");
}

#[test]
fn a_cut_closes_the_wrapper_that_it_ends_and_opens_the_one_that_it_starts() {
    let page = |tag, word: &str| quote(tag, &[("url", "a.test")], &word.repeat(200));
    let text = format!("{}\nBetween.\n{}", page("page", "one\n"), page("file", "two\n"));
    assert_eq!(
        shortened(&text, 36),
        "<page url=\"a.test\">\none\none\none\none\none\n</page>\n\
         [1,586 bytes left out.]\n\
         <file>\ntwo\ntwo\ntwo\ntwo\ntwo\ntwo\ntwo\ntwo\n</file>"
    );
}

#[test]
fn a_wrapper_that_a_cut_just_spares_keeps_its_attributes() {
    let wrapped = quote("page", &[("url", "a")], "one");
    let text = format!("{}\n{wrapped}", "x".repeat(200));
    assert!(abridge(&text, Tokens::new(21), &Quarter).ends_with(&format!(" […] {wrapped}")));
}

#[test]
fn a_cut_that_ends_inside_an_opening_tag_takes_all_of_its_line() {
    let wrapped = quote("page", &[("url", &"u".repeat(99))], "one");
    let text = format!("{}\n{wrapped}", "x".repeat(200));
    assert!(abridge(&text, Tokens::new(24), &Quarter).ends_with(" […] \n<page>\none\n</page>"));
}

#[test]
fn a_cut_leaves_no_wrapper_empty() {
    let wrapped = quote("page", &[], &"x".repeat(200));
    let text = format!("{}\n{wrapped}\n{}", "a".repeat(40), "b".repeat(200));
    for budget in 20..40 {
        let abridged = abridge(&text, Tokens::new(budget), &Quarter);
        assert_eq!(abridged.contains("<page>"), abridged.contains('x'), "{abridged}");
    }
}

#[test]
fn a_tail_starts_with_a_line_only_if_one_starts_near() {
    let tail = |last_line| {
        let text = format!("{}\n{}", "a".repeat(200), "b".repeat(last_line));
        abridge(&text, Tokens::new(22), &Quarter).rsplit_once(' ').unwrap().1.len()
    };
    assert_eq!((tail(29), tail(28)), (29, 40));
}

#[test]
fn a_cut_within_one_wrapper_or_in_what_only_looks_like_one_adds_no_tag() {
    let (lines, long) = ("word\n".repeat(200), "x".repeat(33));
    for (text, tags) in [
        (quote("page", &[], &lines), 2),
        (format!("</p>\n<p>\n{lines}"), 2),
        (format!("<a.b>\n{lines}</a.b>\n{lines}"), 1),
        (format!("<{long}>\n{lines}</{long}>\n{lines}"), 1),
    ] {
        assert_eq!(shortened(&text, 80).matches('<').count(), tags, "{text}");
    }
}

#[test]
fn at_every_budget_quoted_text_stays_quoted_and_cannot_close_its_wrapper() {
    let body = "§ </files> § </FILES> </file>\n<note>\n§ ".repeat(3);
    let wrapped = quote("file", &[("path", "a")], &body);
    for padding in 0..4 {
        let text = format!("{}\n{wrapped}\nOurs.\n</note>\n{wrapped}\nOurs.", "-".repeat(padding));
        for budget in 0..90 {
            let abridged = abridge(&text, Tokens::new(budget), &Quarter);
            assert!(Quarter.text(&abridged).get() <= budget.max(2), "{budget}: {abridged}");
            for cut in [abridged.into_owned(), shortened(&text, budget)] {
                let mut is_open = false;
                for line in cut.lines() {
                    if ["<file>", "<file path=\"a\">", "</file>"].contains(&line) {
                        assert_eq!(is_open, line == "</file>", "{cut}");
                        is_open = !is_open;
                        continue;
                    }
                    assert!(
                        if is_open { !line.contains("Ours") } else { !line.contains('§') },
                        "{cut}"
                    );
                    // Quoting changes a line only if it has a look-alike of the tag.
                    assert!(quote("file", &[], line).contains(line), "{cut}");
                }
                assert!(!is_open, "{cut}");
            }
        }
    }
}

#[test]
fn shortened_arguments_keep_their_keys_and_short_values_at_any_depth() {
    let long = format!("START{}END", "é".repeat(2_000));
    let path = "p".repeat(120);
    let json = json!({"path": path, "line": 7, "edits": [{"old": long, "new": long}]});
    let cut = arguments(&json.to_string(), 300);
    assert_eq!((&cut["path"], &cut["line"]), (&json["path"], &json["line"]));
    let new = cut["edits"][0]["new"].as_str().unwrap();
    let left_out = Tokens::new(4_000 - 2 * new.matches('é').count() as u64);
    assert!(new.starts_with("START") && new.ends_with("END"));
    assert!(new.contains(&format!("é[{left_out} bytes left out.]é")), "{new}");
}

#[test]
fn a_long_string_is_cut_only_as_far_as_it_has_to_be() {
    let cut = arguments(&json!({"text": "x".repeat(9_000)}).to_string(), 300);
    assert!(Quarter.text(&cut.to_string()).get() > 190, "{cut}");
}

#[test]
fn a_string_that_its_note_would_not_shorten_stays() {
    let json = json!({"a": "a".repeat(140), "b": "b".repeat(9_000)});
    assert_eq!(arguments(&json.to_string(), 85)["a"], json["a"]);
}

#[test]
fn arguments_that_are_long_for_another_reason_are_quoted_in_part() {
    let numbers = json!({"rows": vec![1; 3_000]}).to_string();
    for json in [numbers, format!("{{\"broken\": \"{}", "x".repeat(6_000))] {
        assert!(arguments(&json, 30)["input"].is_string());
        let cut = arguments(&json, 200);
        let (start, note) = cut["input"].as_str().unwrap().rsplit_once('[').unwrap();
        assert!(json.starts_with(start));
        assert_eq!(
            note,
            format!("{} bytes left out.]", Tokens::new((json.len() - start.len()) as u64))
        );
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn excerpts_of_any_text_keep_to_their_budget(
        pieces in prop::collection::vec(
            prop::sample::select(&["<a>\n", "</a>\n", "\n", "é", "🦀", "word ", "A", "    "][..]),
            0..200,
        ),
        budget in 0_u64..150,
    ) {
        let (text, budget) = (pieces.concat(), Tokens::new(budget));
        let start = head(&text, budget, &Estimate);
        prop_assert!(text.starts_with(start) && Estimate.text(start) <= budget);
        prop_assert!(Quarter.text(&abridge(&text, budget, &Quarter)) <= budget.max(Tokens::new(2)));
    }
}
