//! The server's state, and what each message does to it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use isleta::{Diagnostic, Source};
use isleta_dsl::Outline;
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self, Notification as _};
use lsp_types::request::{self, Request as _};
use lsp_types::{Location, PublishDiagnosticsParams, TextDocumentPositionParams, Uri};
use serde_json::{Value, json};

use super::answers::{self, Question};
use super::builtins::Builtins;
use super::document::{Document, real_path};
use super::workers::{Job, Report, Workers};
use super::{Event, diagnostics, uri};
use crate::cli::RuleOptions;
use crate::cli::limits::{InputLimits, Stack};
use crate::cli::report::Failure;

pub struct Server {
    send: Box<dyn Fn(Message)>,
    /// The real paths of `--rules`. Each document is loaded with these, and with no other open document.
    rule_files: Vec<PathBuf>,
    limits: InputLimits,
    builtins: Builtins,
    workers: Workers,
    /// By URI.
    documents: BTreeMap<String, Document>,
    spellings: uri::Spellings,
    is_shut_down: bool,
}

impl Server {
    pub fn new(
        options: RuleOptions,
        stack: Stack,
        send: Box<dyn Fn(Message)>,
        events: &Sender<Event>,
    ) -> io::Result<Self> {
        let rule_files = options.subjects(&[]).unwrap_or_else(|_| options.rule_files.clone());
        Ok(Self {
            send,
            rule_files: rule_files.iter().map(|path| real_path(path)).collect(),
            limits: options.input,
            builtins: Builtins::new(!options.no_builtins),
            workers: Workers::start(&options, stack, events)?,
            documents: BTreeMap::new(),
            spellings: uri::Spellings::default(),
            is_shut_down: false,
        })
    }

    /// Serves until the editor leaves. Gives whether it asked for a shutdown first.
    pub fn run(mut self, inbox: Receiver<Event>) -> bool {
        for event in inbox {
            match event {
                Event::Client(Message::Request(mut request)) => {
                    self.spellings.escape(&mut request.params);
                    let mut response = self.respond(request);
                    if let Ok(result) = &mut response.response_result {
                        self.spellings.restore(result);
                    }
                    (self.send)(response.into());
                }
                Event::Client(Message::Notification(Notification { method, mut params })) => {
                    self.spellings.escape(&mut params);
                    if let Err(error) = self.take_notice(&method, params) {
                        eprintln!("warning: `{method}` is ignored: {error}");
                    }
                }
                Event::Client(Message::Response(_)) => {}
                Event::Worker(report) => self.take_report(report),
                // The connection stops reading at `exit`.
                Event::Disconnected => break,
            }
        }
        self.is_shut_down
    }

    fn respond(&mut self, request: Request) -> Response {
        let refuse = |code: ErrorCode, message: String| Response::new_err(request.id.clone(), code as i32, message);
        match request.method.as_str() {
            _ if self.is_shut_down => refuse(ErrorCode::InvalidRequest, "the server has been shut down".into()),
            request::Shutdown::METHOD => {
                self.is_shut_down = true;
                self.documents.clear();
                Response::new_ok(request.id, ())
            }
            request::HoverRequest::METHOD => answer::<request::HoverRequest>(request, |params| {
                self.ask(&params.text_document_position_params, |question| question.hover())
            }),
            request::GotoDefinition::METHOD => answer::<request::GotoDefinition>(request, |params| {
                self.ask(&params.text_document_position_params, |question| {
                    let (file, range) = question.definition()?;
                    Some(Location::new(self.uri_of(file)?, range).into())
                })
            }),
            request::References::METHOD => answer::<request::References>(request, |params| {
                self.ask(&params.text_document_position, |question| {
                    let all = question.references(params.context.include_declaration)?.into_iter();
                    Some(all.filter_map(|(file, range)| Some(Location::new(self.uri_of(file)?, range))).collect())
                })
            }),
            request::Rename::METHOD => {
                match serde_json::from_value(request.params.clone()).map(|params| self.rename(&params)) {
                    Ok(Ok(edit)) => Response::new_ok(request.id, edit),
                    Ok(Err(reason)) => refuse(ErrorCode::RequestFailed, reason),
                    Err(error) => refuse(ErrorCode::InvalidParams, error.to_string()),
                }
            }
            request::Completion::METHOD => answer::<request::Completion>(request, |params| {
                self.ask(&params.text_document_position, |question| Some(question.completions().into()))
            }),
            request::Formatting::METHOD => answer::<request::Formatting>(request, |params| {
                answers::formatting(
                    &self.documents.get(params.text_document.uri.as_str())?.text,
                    self.limits.max_nesting(),
                )
            }),
            method => refuse(ErrorCode::MethodNotFound, format!("`{method}` is not supported")),
        }
    }

    fn ask<T>(&self, at: &TextDocumentPositionParams, answer: impl FnOnce(Question<'_>) -> Option<T>) -> Option<T> {
        let document = self.documents.get(at.text_document.uri.as_str())?;
        let outline = |path| match self.open_at(path) {
            Some(open) => Some(open.outline.clone()),
            None => self.limits.read(path).ok().map(Outline::new).map(Arc::new),
        };
        let others: Vec<_> = self.other_files(document).filter_map(outline).collect();
        answer(Question::new(&document.outline, at.position, others.iter().map(|it| &**it), &self.builtins.outlines)?)
    }

    /// A `WorkspaceEdit`. Its type would hold the files in no fixed order.
    fn rename(&self, params: &lsp_types::RenameParams) -> Result<Value, String> {
        let edit = |question: Question<'_>| {
            let mut changes = BTreeMap::<_, Vec<_>>::new();
            for (file, edit) in question.rename(&params.new_name)? {
                changes
                    .entry(self.uri_of(file).ok_or(format!("{file} cannot be reached"))?.to_string())
                    .or_default()
                    .push(edit);
            }
            Ok(json!({ "changes": changes }))
        };
        self.ask(&params.text_document_position, |question| Some(edit(question)))
            .unwrap_or(Err("there is no name to rename here".into()))
    }

    fn take_notice(&mut self, method: &str, params: Value) -> serde_json::Result<()> {
        match method {
            notification::DidOpenTextDocument::METHOD => {
                let item = serde_json::from_value::<lsp_types::DidOpenTextDocumentParams>(params)?.text_document;
                let document = Document::new(item.uri.clone(), item.version, item.text, self.limits);
                let path = document.path.clone();
                self.documents.insert(item.uri.to_string(), document);
                self.check_after_change(&item.uri, path);
            }
            notification::DidChangeTextDocument::METHOD => {
                let params: lsp_types::DidChangeTextDocumentParams = serde_json::from_value(params)?;
                if let Some(document) = self.documents.get_mut(params.text_document.uri.as_str()) {
                    document.edit(params.text_document.version, params.content_changes, self.limits);
                    let path = document.path.clone();
                    self.check_after_change(&params.text_document.uri, path);
                }
            }
            notification::DidSaveTextDocument::METHOD => {
                self.verify(&serde_json::from_value::<lsp_types::DidSaveTextDocumentParams>(params)?.text_document.uri);
            }
            notification::DidCloseTextDocument::METHOD => {
                let uri = serde_json::from_value::<lsp_types::DidCloseTextDocumentParams>(params)?.text_document.uri;
                if let Some(document) = self.documents.remove(uri.as_str()) {
                    self.publish(PublishDiagnosticsParams::new(uri.clone(), Vec::new(), None));
                    self.check_after_change(&uri, document.path);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn open_at(&self, path: &Path) -> Option<&Document> {
        self.documents.values().find(|document| document.path.as_deref() == Some(path))
    }

    fn other_files(&self, document: &Document) -> impl Iterator<Item = &Path> {
        self.rule_files.iter().map(PathBuf::as_path).filter(|&path| document.path.as_deref() != Some(path))
    }

    /// The document's text, and that of the other files as the editor has them. `None` for a copy of built-in rules,
    /// which would only clash with itself.
    fn sources(&self, uri: &str) -> Option<(Source, Result<Vec<Source>, Failure>)> {
        let document =
            self.documents.get(uri).filter(|it| !it.path.as_ref().is_some_and(|path| self.builtins.holds(path)))?;
        let read =
            |path| self.open_at(path).map_or_else(|| self.limits.read(path), |it| Ok(it.outline.source().clone()));
        Some((document.outline.source().clone(), self.other_files(document).map(read).collect()))
    }

    /// Checks a document again, or all of them if it is among the files that each is loaded with.
    fn check_after_change(&mut self, changed: &Uri, path: Option<PathBuf>) {
        let is_shared = path.is_some_and(|path| self.rule_files.contains(&path));
        let affected: Vec<_> =
            self.documents.keys().filter(|&uri| is_shared || uri == changed.as_str()).cloned().collect();
        for uri in affected {
            let (Some((source, others)), Some(document)) = (self.sources(&uri), self.documents.get_mut(&uri)) else {
                continue;
            };
            document.verification.renew();
            document.verdicts.clear();
            let stub = document.check.renew();
            match others {
                Ok(others) => _ = self.workers.checker.send(Job { stub, document: source, others }),
                Err(Failure(diagnostics)) => self.take_report(Report { stub, diagnostics }),
            }
        }
    }

    fn verify(&mut self, uri: &Uri) {
        let Some((source, Ok(others))) = self.sources(uri.as_str()) else { return };
        let Some(document) = self.documents.get_mut(uri.as_str()) else { return };
        _ = self.workers.verifier.send(Job { stub: document.verification.renew(), document: source, others });
    }

    fn take_report(&mut self, Report { stub, diagnostics }: Report) {
        let is_waiting =
            |document: &&mut Document| document.check.matches(&stub) || document.verification.matches(&stub);
        let Some(document) = self.documents.values_mut().find(is_waiting) else { return };
        if document.check.matches(&stub) {
            (document.problems, document.checked_version) = (diagnostics, Some(document.version));
        } else {
            // Saving twice finds the same again.
            document.verdicts.retain(|verdict| !diagnostics.contains(verdict));
            document.verdicts.extend(diagnostics);
        }
        let uri = document.uri.clone();
        let document = &self.documents[uri.as_str()];
        if document.checked_version == Some(document.version) {
            let convert = |found: &Diagnostic| diagnostics::convert(found, document.name(), |name| self.uri_of(name));
            let all = document.problems.iter().chain(&document.verdicts).filter_map(convert).collect();
            self.publish(PublishDiagnosticsParams::new(uri, all, Some(document.version)));
        }
    }

    fn publish(&self, params: PublishDiagnosticsParams) {
        let mut notice = Notification::new(notification::PublishDiagnostics::METHOD.to_owned(), params);
        self.spellings.restore(&mut notice.params);
        (self.send)(notice.into());
    }

    /// Where the editor finds the file that messages call `name`.
    fn uri_of(&self, name: &str) -> Option<Uri> {
        match self.documents.values().find(|document| document.name() == name) {
            Some(document) => Some(document.uri.clone()),
            None if Path::new(name).is_absolute() => uri::from_path(Path::new(name)),
            None => self.builtins.uri(name),
        }
    }
}

fn answer<R: request::Request>(request: Request, handle: impl FnOnce(R::Params) -> R::Result) -> Response {
    match serde_json::from_value(request.params) {
        Ok(params) => Response::new_ok(request.id, handle(params)),
        Err(error) => Response::new_err(request.id, ErrorCode::InvalidParams as i32, error.to_string()),
    }
}
