//! How full the window is: the gauge in the prompt, and `/context`.

use std::io;

use ctxkit::{PinKind, Thread, Tokens, Usage, thread::View};

use crate::output;

/// The gauge, and how many outputs of commands wait for the message.
pub(super) fn prompt(view: &View, waiting: usize) -> String {
    let gauge = gauge(view.size(), view.limits().window(), 10);
    if waiting == 0 { format!("{gauge} > ") } else { format!("{gauge} [{waiting} attached] > ") }
}

pub(super) fn print(thread: &Thread, spent: Usage) -> io::Result<()> {
    let view = thread.view();
    let (size, window, limit) = (view.size(), view.limits().window(), view.limits().hard_limit());
    output::text(format_args!("{} on {}", thread.id(), view.model().id))?;
    output::text(format_args!("{size} of {window} tokens; a request may take {limit}"))?;
    // The parts are our own counts, and the size is corrected by what the provider has reported.
    let scale = size.get() as f64 / view.count().get().max(1) as f64;
    for (source, count) in view.breakdown().iter() {
        let (source, part) = (source.to_string(), count.scale(scale));
        output::text(format_args!("  {source:<22}{part:>9}  {}", gauge(part, window, 20)))?;
    }
    let tools: Vec<_> = view.preamble().tools.iter().map(|tool| &*tool.name).collect();
    output::text(format_args!("tools: {}", tools.join(", ")))?;
    let guidance = view.pins().filter(|pin| matches!(pin.kind, PinKind::Rule | PinKind::Skill));
    let guidance: Vec<_> = guidance.map(|pin| &*pin.key).collect();
    if !guidance.is_empty() {
        output::text(format_args!("guidance: {}", guidance.join(", ")))?;
    }
    let Usage { prompt, cache_read, output, .. } = spent;
    output::text(format_args!(
        "spent: {prompt} tokens in ({cache_read} from the cache), {output} out"
    ))
}

fn gauge(part: Tokens, whole: Tokens, width: u64) -> String {
    let out_of = |all: u64| (part.get() as f64 / whole.get() as f64 * all as f64).round() as u64;
    let bar: String = (0..width).map(|cell| if cell < out_of(width) { '█' } else { '░' }).collect();
    format!("{bar} {}%", out_of(100))
}
