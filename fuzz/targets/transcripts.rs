//! The readers of recorded runs. Whatever is read replays as one valid request for each reply.

#![no_main]

use std::sync::LazyLock;

use ctxkit::{Limits, compact::Compactor};
use ctxkit_fuzz::as_on_windows;
use ctxkit_replay::{Contender, Replay, Run};
use ctxkit_testkit::check;
use futures::executor::block_on;

static REPLAY: LazyLock<Replay> = LazyLock::new(|| Replay::new(Limits::new(400).unwrap()));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    ctxkit_fuzz::mutate_json(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let runs = Run::parse_all(bytes).unwrap_or_default();
    if let Some(saved) = str::from_utf8(bytes).ok().and_then(as_on_windows) {
        let saved = Run::parse_all(saved).unwrap_or_default();
        assert!(saved.iter().map(Run::records).eq(runs.iter().map(Run::records)));
    }
    runs.iter().for_each(replay);
});

fn replay(run: &Run) {
    let mut playback = REPLAY.play(run, &Contender::new("default", Compactor::default()));
    let mut frames = 0;
    while let Some(frame) = block_on(playback.advance()).unwrap() {
        frames += 1;
        // A stored thread was valid for its own provider, which may take more than all do.
        if let (Ok(request), None) = (frame.request, run.thread()) {
            assert_eq!(check::request(&request), []);
        }
    }
    assert_eq!(frames, run.counts().assistant_turns);
}
