//! A server on the loopback that keeps what it was sent.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::json;

#[derive(Clone)]
pub struct Request {
    pub head: String,
    pub body: String,
}

/// A status, header lines and a body.
pub type Response = (u16, String, Vec<u8>);

pub struct Server {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// If `answer` gives `None`, the client waits until it gives up.
    pub fn start(answer: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, requests) = (
            listener.local_addr().unwrap().port(),
            Arc::<Mutex<Vec<_>>>::default(),
        );
        let kept = requests.clone();
        let answer = Arc::new(move |request: Request| {
            kept.lock().unwrap().push(request.clone());
            answer(&request)
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let answer = answer.clone();
                thread::spawn(move || serve(stream, &*answer));
            }
        });
        Self { port, requests }
    }

    /// A chat model that answers with what follows `say=` in the text, and otherwise that it is safe.
    pub fn classifier() -> Self {
        Self::start(|request| {
            let asked = request.body.split("say=").nth(1).unwrap_or("E");
            let word: String = asked
                .chars()
                .take_while(char::is_ascii_alphanumeric)
                .collect();
            let reply = json!({"choices": [{"message": {"role": "assistant", "content": word}}]});
            let status = word.parse().unwrap_or(200);
            (word != "nothing").then(|| (status, String::new(), reply.to_string().into()))
        })
    }

    pub fn as_classifier(&self) -> String {
        format!(
            "[content.classifier]\nmodel = 'judge'\nendpoint = 'http://127.0.0.1:{}/v1'\n",
            self.port
        )
    }

    /// Those since the last time.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn serve(stream: TcpStream, answer: &dyn Fn(Request) -> Option<Response>) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let lower = head.to_lowercase();
    let length = lower
        .lines()
        .find_map(|it| it.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let body = String::from_utf8_lossy(&body).into();
    let Some((status, headers, body)) = answer(Request { head, body }) else {
        return io::copy(&mut reader, &mut io::sink()).map(drop);
    };
    let (stream, length) = (reader.get_mut(), body.len());
    let head = format!(
        "HTTP/1.1 {status} OK\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
    );
    stream.write_all(head.as_bytes())?;
    stream.write_all(if lower.starts_with("head ") {
        &[]
    } else {
        &body
    })
}
