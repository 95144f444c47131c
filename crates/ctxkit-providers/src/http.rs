//! The edge where the codecs meet the network.

mod builder;
mod client;
mod endpoint;
mod key;
mod output_cap;
mod probe;
mod secrets;
mod stall;
mod transport;

pub use builder::{ClientBuilder, ClientError};
pub use client::Client;
