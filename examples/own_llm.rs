//! Your own `Llm`: two methods, over any client that you have.
//!
//! It sends tools and transient text, counts cached tokens as part of the prompt, and passes the
//! conformance suite. The engine here is scripted. Its window is smaller than declared, and the
//! agent recovers from that because `complete` gives the refusal as an `Overflow`.

use anyhow::Result;
use ctxkit::{
    Agent, Block, FnTool, Limits, Llm, LlmError, Model, ModelId, Overflow, Reply, Request, Role,
    ToolCall, Usage, async_trait,
};
use ctxkit_testkit::conformance;
use engine::{Engine, Generated, Output, TooLong};
use futures::executor::block_on;

struct MyLlm {
    model: Model,
    engine: Engine,
}

#[async_trait]
impl Llm for MyLlm {
    fn model(&self) -> &Model {
        &self.model
    }

    async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
        match self.engine.generate(prompt(request)).await {
            Ok(generated) => Ok(reply(generated)),
            Err(TooLong { read, limit }) => {
                Err(LlmError::Overflow(Overflow::new(Some(read.into()), Some(limit.into()))))
            }
        }
    }
}

/// This engine reads lines of text. For a provider's JSON, see `ctxkit_providers::Dialect`.
fn prompt(request: &Request) -> Vec<String> {
    let mut lines: Vec<_> = request.system.iter().map(|text| format!("system: {text}")).collect();
    for tool in request.tools.iter() {
        lines.push(format!("tool {}: {} {}", tool.name, tool.description, tool.parameters));
    }
    for message in request.messages.iter() {
        let speaker = if message.role == Role::Assistant { "model" } else { "user" };
        lines.extend(message.blocks.iter().filter_map(|block| match block {
            Block::Text(text) => Some(format!("{speaker}: {text}")),
            Block::ToolCall(it) => Some(format!("call {}: {} {}", it.id, it.name, it.arguments)),
            Block::ToolResult(it) => Some(format!("result {}: {}", it.call_id, it.text())),
            _ => None,
        }));
    }
    // Transient text goes last. Requests for a summary use it too, so it must not be left out.
    lines.extend(request.transient.iter().map(|text| format!("user: {text}")));
    lines
}

fn reply(Generated { output, fresh, cached, written }: Generated) -> Reply {
    let block: Block = match output {
        Output::Text(text) => text.into(),
        Output::Call { name, arguments } => ToolCall::new("call", name, arguments).into(),
    };
    // The engine counts cached tokens apart, but ctxkit needs the size of the whole prompt.
    Reply::new([block]).with_usage(Usage::new(fresh + cached, written).with_cache(cached, 0))
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct NoArguments {}

async fn run() -> Result<()> {
    let model = Model::new(ModelId::new("my-engine", "tiny"), Limits::new(engine::WINDOW)?);
    conformance::llm(&MyLlm { model, engine: Engine::default() }).await?;

    let model = Model::new(ModelId::new("my-engine", "tiny"), Limits::new(32_000)?);
    let turn_page = FnTool::new("turn_page", "Reads the next page.", |_: NoArguments, _| async {
        "It was a dark and stormy night. ".repeat(25)
    });
    let mut agent = Agent::builder(MyLlm { model, engine: Engine::default() })
        .system("Be brief.")
        .tool(turn_page)
        .transient(|| "It is Monday.".into())
        .build()?;
    for _ in 0..30 {
        assert_eq!(agent.run("Read on.").await?.text, "What a night.");
    }
    let window = agent.conversation().thread().view().limits().window();
    println!("30 pages were read, in a window of {window} tokens");
    assert!(window.get() <= engine::WINDOW);
    Ok(())
}

fn main() -> Result<()> {
    block_on(run())
}

/// Stands in for your client.
mod engine {
    use futures::lock::Mutex;

    pub const WINDOW: u64 = 4_000;

    /// It caches the last prompt.
    #[derive(Default)]
    pub struct Engine(Mutex<Vec<String>>);

    pub struct Generated {
        pub output: Output,
        pub fresh: u64,
        pub cached: u64,
        pub written: u64,
    }

    pub enum Output {
        Text(&'static str),
        Call { name: &'static str, arguments: &'static str },
    }

    pub struct TooLong {
        pub read: u64,
        pub limit: u64,
    }

    impl Engine {
        pub async fn generate(&self, prompt: Vec<String>) -> Result<Generated, TooLong> {
            let count = |line: &String| line.len() as u64 / 4;
            let read = prompt.iter().map(count).sum();
            if read > WINDOW {
                return Err(TooLong { read, limit: WINDOW });
            }
            let output =
                match prompt.ends_with(&["user: Read on.".into(), "user: It is Monday.".into()]) {
                    true => Output::Call { name: "turn_page", arguments: "{}" },
                    false => Output::Text("What a night."),
                };
            let mut last = self.0.lock().await;
            let shared = prompt.iter().zip(&*last).take_while(|(new, old)| new == old);
            let cached: u64 = shared.map(|(line, _)| count(line)).sum();
            *last = prompt;
            Ok(Generated { output, fresh: read - cached, cached, written: 5 })
        }
    }
}
