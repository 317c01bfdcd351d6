//! What helps with writing rules: `fmt`, the lints of `check`, and `lsp`.

mod client;
mod formatting;
mod lints;
mod plain_isle;
mod server;
