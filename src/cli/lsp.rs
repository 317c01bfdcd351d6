//! `isleta lsp`: a language server for rule files.
//!
//! One thread owns the open documents, and answers requests from their outlines, which need no valid text. Loading and
//! verifying rules take longer, so each has a worker, whose results come back as events.

mod answers;
mod builtins;
mod diagnostics;
mod document;
mod positions;
mod server;
mod uri;
mod workers;

use std::error::Error;
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;

use clap::Args;
use lsp_server::{Connection, Message};
use lsp_types::{CompletionOptions, OneOf, ServerCapabilities, TextDocumentSyncKind, TextDocumentSyncOptions};
use serde_json::json;

use super::RuleOptions;
use super::limits::Stack;
use server::Server;

#[derive(Args)]
pub struct Options {
    /// Changes nothing; some editors pass it
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    rules: RuleOptions,
}

/// What the server reacts to.
enum Event {
    Client(Message),
    Worker(workers::Report),
    Disconnected,
}

pub fn serve(options: &Options, stack: Stack) -> ExitCode {
    run(&options.rules, stack).map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run(options: &RuleOptions, stack: Stack) -> Result<(), Box<dyn Error>> {
    if options.rule_files.iter().any(|path| path.as_os_str() == "-") {
        return Err("`--rules -` cannot be read, since standard input carries the protocol".into());
    }
    let (connection, io_threads) = Connection::stdio();
    let greeting = json!({
        "capabilities": capabilities(),
        "serverInfo": { "name": "isleta", "version": env!("CARGO_PKG_VERSION") },
    });
    let (id, _) = connection.initialize_start()?;
    connection.initialize_finish(id, greeting)?;

    let (Connection { sender, receiver }, (events, inbox)) = (connection, mpsc::channel());
    let send = move |message| _ = sender.send(message);
    let server = Server::new(options.clone(), stack, Box::new(send), &events)?;
    thread::spawn(move || {
        receiver
            .into_iter()
            .map(Event::Client)
            .chain([Event::Disconnected])
            .try_for_each(|event| events.send(event).ok())
    });
    let was_shut_down = server.run(inbox);
    io_threads.join()?;
    if was_shut_down { Ok(()) } else { Err("the editor left without asking for a shutdown".into()) }
}

fn capabilities() -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(true.into()),
        ..Default::default()
    };
    let trigger_characters = Some(vec!["(".into(), "$".into(), ".".into()]);
    ServerCapabilities {
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Left(true)),
        completion_provider: Some(CompletionOptions { trigger_characters, ..Default::default() }),
        document_formatting_provider: Some(OneOf::Left(true)),
        ..Default::default()
    }
}
