//! Makes doctests of the code in the manual and the READMEs.
#![cfg(doctest)]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("agents.md")]
mod agents {}

#[doc = include_str!("assembly.md")]
mod assembly {}

#[doc = include_str!("bodies.md")]
mod bodies {}

#[doc = include_str!("compaction.md")]
mod compaction {}

#[doc = include_str!("limits.md")]
mod limits {}

#[doc = include_str!("manage.md")]
mod manage {}

#[doc = include_str!("experiments.md")]
mod experiments {}

#[doc = include_str!("embedding.md")]
mod embedding {}

#[doc = include_str!("own-llm.md")]
mod own_llm {}

#[doc = include_str!("providers.md")]
mod providers {}

#[doc = include_str!("proxy.md")]
mod proxy {}

#[doc = include_str!("replay.md")]
mod replay {}

#[doc = include_str!("skills-and-checks.md")]
mod skills_and_checks {}

#[doc = include_str!("storage.md")]
mod storage {}

#[doc = include_str!("subagents.md")]
mod subagents {}

#[doc = include_str!("testing.md")]
mod testing {}

#[doc = include_str!("threads.md")]
mod threads {}

#[doc = include_str!("tools.md")]
mod tools {}

#[doc = include_str!("../crates/ctxkit-assemble/README.md")]
mod ctxkit_assemble {}

#[doc = include_str!("../crates/ctxkit-compact/README.md")]
mod ctxkit_compact {}

#[doc = include_str!("../crates/ctxkit-core/README.md")]
mod ctxkit_core {}

#[doc = include_str!("../crates/ctxkit-providers/README.md")]
mod ctxkit_providers {}

#[doc = include_str!("../crates/ctxkit-subagents/README.md")]
mod ctxkit_subagents {}

#[doc = include_str!("../crates/ctxkit-testkit/README.md")]
mod ctxkit_testkit {}

#[doc = include_str!("../crates/ctxkit-thread/README.md")]
mod ctxkit_thread {}

#[doc = include_str!("../crates/ctxkit-tools/README.md")]
mod ctxkit_tools {}

#[doc = include_str!("../crates/ctxkit/README.md")]
mod ctxkit {}

/// The last release's manual, which `.ci/released-programs` puts into one file.
#[cfg(released)]
#[doc = include_str!(env!("CTXKIT_RELEASED_MANUAL"))]
mod released {}
