use std::time::Duration;

use ctxkit_core::{Delta, Limits, LlmError, Overflow, OverflowKind, Prices, Tokens, Usage};
use serde_json::{from_value, json};

#[test]
fn the_reply_has_a_fifth_of_the_window_and_at_most_8192_tokens() {
    let hard_limit = |window| Limits::new(window).unwrap().hard_limit().get();
    assert_eq!([64, 8_000, 200_000].map(hard_limit), [52, 6_400, 191_808]);
    assert_eq!(
        Limits::new(63).unwrap_err().to_string(),
        "`window` is 63 tokens, and must be at least 64"
    );
}

#[test]
fn narrowing_never_widens_and_leaves_room_for_a_prompt() {
    let limits = Limits::new(128_000).unwrap().with_reply_room(64_000).unwrap();
    assert_eq!(limits.narrowed(128_000.into()), limits);
    assert_eq!(limits.narrowed(8_000.into()).hard_limit().get(), 6_400);
    assert_eq!(limits.narrowed(Tokens::ZERO), Limits::new(64).unwrap());
}

#[test]
fn limits_are_read_back_as_written_and_need_only_a_window() {
    let plain = Limits::new(8_000).unwrap();
    let full = plain.with_reply_room(9).unwrap().with_max_input(7).with_max_output(5);
    let full = full.with_max_bytes(3).with_max_images(0).with_bound_reasoning();
    assert_eq!(from_value::<Limits>(json!(full)).unwrap(), full);
    assert_eq!(from_value::<Limits>(json!({ "window": 8_000 })).unwrap(), plain);
}

#[test]
fn impossible_limits_are_refused_when_read() {
    for (json, name) in [
        (json!({ "window": 0 }), "`window`"),
        (json!({ "window": 99, "reply_room": 99 }), "`reply_room`"),
    ] {
        assert!(from_value::<Limits>(json).unwrap_err().to_string().starts_with(name));
    }
}

#[test]
fn prices_are_plain_numbers_with_defaults() {
    let mut prices = Prices::default();
    assert_eq!(from_value::<Prices>(json!({})).unwrap(), prices);
    (prices.output, prices.cache_life) = (f64::NAN, Some(Duration::from_secs(2)));
    let written =
        json!({ "cache_read": 0.1, "cache_write": 1.25, "output": null, "cache_life_ms": 2_000 });
    assert_eq!(json!(prices), written);
    assert_eq!(from_value::<Prices>(written).unwrap().output, 5.0);
    prices.cache_life = None;
    assert_eq!(from_value::<Prices>(json!(prices)).unwrap().cache_life, None);
}

#[test]
fn a_price_tier_and_the_price_in_dollars_are_read_back() {
    let mut prices = Prices::default().with_tier(100_000, 5.0);
    prices.input_usd = Some(0.25);
    assert_eq!(from_value::<Prices>(json!(prices)).unwrap(), prices);
    assert_eq!(json!(prices)["tier"], json!({ "above": 100_000, "factor": 5.0 }));
}

#[test]
fn a_tier_that_is_not_dearer_is_no_tier() {
    for factor in [f64::NAN, f64::INFINITY, 1.0, -2.0] {
        assert_eq!(Prices::default().with_tier(10, factor).tier(), None);
    }
}

#[test]
fn errors_and_deltas_are_read_back_as_written() {
    let error = LlmError::Overflow(Overflow::default().with_kind(OverflowKind::Bytes));
    let delta = Delta::Retrying { error, wait: Duration::from_millis(1_500) };
    assert_eq!(from_value::<Delta>(json!(delta)).unwrap(), delta);
    let bare = from_value::<LlmError>(json!({ "overflow": {} })).unwrap();
    assert_eq!(bare, LlmError::Overflow(Overflow::new(None, None)));
}

#[test]
fn usage_adds_up_field_by_field() {
    let mut usage = Usage::new(100, 10).with_cache(50, 20).with_reasoning(3);
    usage += usage;
    assert_eq!(usage, Usage::new(200, 20).with_cache(100, 40).with_reasoning(6));
    assert_eq!(usage.total().get(), 220);
}
