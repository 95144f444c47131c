//! A finder's answer. Each pointer that is taken from it exists, and reads back as itself.

#![no_main]

use ctxkit::{
    ToolContext, Trust, Workspace,
    assemble::MemoryFiles,
    async_trait,
    subagents::{Brief, Finder, Outcome, Pointer, Report, Runner, Subagents},
};
use futures::executor::block_on;

/// Each path, with its number of lines.
const FILES: [(&str, usize); 4] =
    [("a.rs", 3), ("src/b.rs", 60), ("(shop)/my page.tsx", 9), ("empty", 0)];

libfuzzer_sys::fuzz_target!(|answer: &str| {
    for pointer in find(answer) {
        let (_, length) = FILES.into_iter().find(|(path, _)| *path == pointer.path).unwrap();
        if let Some(lines) = &pointer.lines {
            assert!(1 <= *lines.start() && lines.start() <= lines.end() && *lines.end() <= length);
        }
        let again: Vec<_> = find(&format!("`{pointer}`")).iter().map(Pointer::to_string).collect();
        assert_eq!(again, [pointer.to_string()]);
    }
});

fn find(answer: &str) -> Vec<Pointer> {
    let files = MemoryFiles::from_iter(FILES.map(|(path, lines)| (path, "x\n".repeat(lines))));
    let finder = Finder::new(Workspace::new(files, Trust::Untrusted));
    let caller = ToolContext::default().with(Subagents::new(Says(answer.into())));
    block_on(finder.find("Where?", &caller)).map_or_else(|_| Vec::new(), |found| found.pointers)
}

struct Says(String);

#[async_trait]
impl Runner for Says {
    async fn run(&self, _: Brief, _: ToolContext) -> Report {
        Report::new(Outcome::Done, &*self.0)
    }
}
