//! Sessions: the store, its verbs and the report contract.

mod serve;
mod support;
mod verbs;
