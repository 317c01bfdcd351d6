//! An editor's side of the Language Server Protocol, talking to the real program.

use std::collections::VecDeque;
use std::io::BufReader;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use lsp_server::{Message, Notification, Request, ResponseError};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Client {
    pub folder: TempDir,
    server: Child,
    input: ChildStdin,
    output: Receiver<Message>,
    /// Diagnostics that came while an answer was awaited.
    published: VecDeque<Value>,
    /// The last id of a request, or version of a document.
    count: i32,
}

impl Client {
    /// Starts `isleta lsp` in a folder with these files, which also holds its cache.
    pub fn start(options: &[&str], files: &[(&str, &str)]) -> Self {
        let folder = crate::shell::folder(files);
        let mut command = Command::new(env!("CARGO_BIN_EXE_isleta"));
        command.arg("lsp").args(options).current_dir(&folder).env("XDG_CACHE_HOME", folder.path().join("the cache"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut reader, (sender, output)) = (BufReader::new(server.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut reader).unwrap()).try_for_each(|it| sender.send(it).ok())
        });
        let input = server.stdin.take().unwrap();
        let mut client = Self { folder, server, input, output, published: VecDeque::new(), count: 0 };
        assert_eq!(
            client.request("initialize", json!({ "capabilities": {} })).unwrap()["serverInfo"]["name"],
            "isleta"
        );
        client.notify("initialized", json!({}));
        client
    }

    pub fn uri(&self, name: &str) -> String {
        format!("file://{}/{}", self.folder.path().canonicalize().unwrap().display(), name.replace(' ', "%20"))
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params)).write(&mut self.input).unwrap();
    }

    fn receive(&mut self) -> Option<Result<Value, ResponseError>> {
        match self.output.recv_timeout(Duration::from_secs(120)).expect("the server has stopped answering") {
            Message::Response(response) => return Some(response.response_result),
            Message::Notification(notification) => self.published.push_back(notification.params),
            Message::Request(request) => panic!("{request:?}"),
        }
        None
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        self.count += 1;
        Message::from(Request::new(self.count.into(), method.into(), params)).write(&mut self.input).unwrap();
        std::iter::repeat_with(|| self.receive()).flatten().next().unwrap()
    }

    /// Asks about a place in a document, given as a line and a column.
    pub fn ask(&mut self, method: &str, name: &str, (line, character): (u32, u32)) -> Value {
        let position = json!({ "line": line, "character": character });
        let params = json!({ "textDocument": { "uri": self.uri(name) }, "position": position });
        self.request(&format!("textDocument/{method}"), params).unwrap()
    }

    pub fn open(&mut self, name: &str, text: &str) {
        let document = json!({ "uri": self.uri(name), "languageId": "isle", "version": 0, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
    }

    /// Replaces a range, or with `null` the whole text.
    pub fn edit(&mut self, name: &str, range: Value, text: &str) {
        self.count += 1;
        let document = json!({ "uri": self.uri(name), "version": self.count });
        let changes = json!([{ "range": range, "text": text }]);
        self.notify("textDocument/didChange", json!({ "textDocument": document, "contentChanges": changes }));
    }

    /// Sends `didSave` or `didClose`.
    pub fn tell(&mut self, event: &str, name: &str) {
        self.notify(&format!("textDocument/{event}"), json!({ "textDocument": { "uri": self.uri(name) } }));
    }

    /// The next diagnostics that are published for a document.
    pub fn diagnostics(&mut self, name: &str) -> Vec<Value> {
        loop {
            if let Some(index) = self.published.iter().position(|params| params["uri"] == self.uri(name)) {
                return self.published.remove(index).unwrap()["diagnostics"].as_array().unwrap().clone();
            }
            self.receive();
        }
    }

    pub fn has_diagnostics_waiting(&self) -> bool {
        !self.published.is_empty()
    }

    /// Sends `exit`, and gives the program's status.
    pub fn exit(mut self) -> Option<i32> {
        self.notify("exit", Value::Null);
        self.server.wait().unwrap().code()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

pub fn range(line: u32, start: u32, end: u32) -> Value {
    json!({ "start": { "line": line, "character": start }, "end": { "line": line, "character": end } })
}

/// The line and the UTF-16 column of the first `part` in a text.
pub fn position(text: &str, part: &str) -> (u32, u32) {
    let before = &text[..text.find(part).unwrap()];
    (before.matches('\n').count() as u32, before.rsplit('\n').next().unwrap().encode_utf16().count() as u32)
}
