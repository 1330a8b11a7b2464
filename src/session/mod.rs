//! Keeps track of sessions and what they report.
//!
//! The launcher calls [`begin`], which gives a [`Session`] to record in the [`Store`], and the
//! variables that name it. Each `umbel hook` below that launch hands its [`Report`]s to
//! [`deliver`], which runs them through the reducer, stores the result, and passes on to lich
//! whatever was news. `docs/hooks/` has the contract.
//!
//! The same delivery feeds the [`log`]. Token [`usage`] is read later, from the harness's records.

mod begin;
mod database;
mod deliver;
mod environment;
mod hosted;
mod http;
mod lich;
pub mod log;
mod network;
mod notify;
mod process;
mod record;
mod reducer;
mod report;
mod server;
mod store;
pub mod usage;
pub mod wire;

pub use begin::{NewSession, Unrecorded, begin, preview};
pub use deliver::{Delivery, deliver, log_refused_host};
pub use environment::VARIABLES;
pub use hosted::{Hosted, host_variables};
pub use lich::SESSION_ID as LICH_SESSION_ID;
pub use record::{Millis, Pane, Session, is_conversation_id, now};
pub use report::{Report, State};
pub use server::{Host, Server};
pub use store::Store;
