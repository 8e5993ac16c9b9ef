//! A headless Chromium, driven over WebDriver. It is pointed only at pages that the tests serve.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::process::{Process, TempDir, run};
use crate::servers::free_port;
use crate::{http, secret, wait};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

pub struct Browser {
    session: String,
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let (port, profile) = (free_port(), TempDir::new().unwrap());
        let mut driver = Process::spawn(Command::new("chromedriver").arg(format!("--port={port}")))
            .expect("please install Chromium and ChromeDriver (Debian: chromium chromium-driver)");
        driver
            .wait_until("ChromeDriver", |_| TcpStream::connect(("127.0.0.1", port)).is_ok())
            .unwrap();
        let mut flags = Vec::from(FLAGS.map(String::from));
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start as root with its sandbox.
        let is_root = run(Command::new("id").arg("-u")).unwrap().trim() == "0";
        flags.extend(is_root.then(|| "--no-sandbox".into()));
        let wanted = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"},
        }}});
        let url = format!("http://127.0.0.1:{port}/session");
        let id = http::call("POST", &url, Some(&wanted)).unwrap()["value"]["sessionId"].take();
        let session = format!("{url}/{}", id.as_str().unwrap());
        let browser = Self { session, _driver: driver, _profile: profile };
        browser.emulate((1280, 860), "light");
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        http::call("POST", &format!("{}/{path}", self.session), Some(&body)).unwrap()["value"]
            .take()
    }

    #[track_caller]
    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    /// A narrow screen is a phone's. `scheme` is the theme that the system prefers.
    pub fn emulate(&self, (width, height): (u32, u32), scheme: &str) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features);
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.post("url", json!({"url": url}));
    }

    /// The value of a JavaScript expression, once it is settled if it is a promise.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// The text that the page shows, which is searched for the secret.
    #[track_caller]
    pub fn text(&self) -> String {
        let text = self.eval("document.body.innerText").as_str().unwrap().to_owned();
        assert_eq!(secret::find_leak(&text), None, "a value is on the page");
        text
    }

    #[track_caller]
    pub fn until_it_shows(&self, wanted: &str) {
        let shown =
            wait::poll(wanted, wait::TIMEOUT, || Ok(self.text().contains(wanted).then_some(())));
        assert!(shown.is_ok(), "the page lacks {wanted:?}: {}\n{:?}", self.text(), self.errors());
    }

    /// Clicks the first button or link with this text, once there is one that is enabled.
    #[track_caller]
    pub fn click(&self, text: &str) {
        let search = format!(
            "[...(document.querySelector('dialog[open]') ?? document).querySelectorAll('button, a')]
               .find((it) => it.textContent === {} && !it.disabled) ?? null",
            json!(text)
        );
        let found = wait::poll(text, wait::TIMEOUT, || Ok(self.eval(&search).as_object().cloned()));
        let found =
            found.unwrap_or_else(|_| panic!("nothing to click says {text}: {}", self.text()));
        let id = found.values().next().and_then(Value::as_str).unwrap();
        self.post(&format!("element/{id}/click"), json!({}));
    }

    /// Presses a key for each character.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let actions = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(actions)});
        self.post("actions", json!({"actions": [keyboard]}));
    }

    /// Presses Tab until the focus is on the element with this text or id.
    #[track_caller]
    pub fn tab_to(&self, wanted: &str) {
        let is_there = format!(
            "[document.activeElement.textContent, document.activeElement.id].includes({})",
            json!(wanted)
        );
        let tabs = (0..200).find(|_| {
            self.eval(&is_there) == true || {
                self.press(TAB);
                false
            }
        });
        assert!(tabs.is_some(), "the keyboard does not reach {wanted}");
    }

    /// The scripts' errors and the refusals under the page's policy, since the last call.
    pub fn errors(&self) -> Vec<String> {
        let entries = self.post("se/log", json!({"type": "browser"}));
        let ours = entries.as_array().unwrap().iter().filter(|entry| entry["source"] != "network");
        ours.map(|entry| entry["message"].to_string()).collect()
    }

    /// Saves a picture of the screen, if `SCREENSHOTS` names a folder.
    pub fn save_screenshot(&self, name: &str) {
        let Some(folder) = env::var_os("SCREENSHOTS") else { return };
        let picture = self.devtools("Page.captureScreenshot", json!({}))["data"].take();
        let picture = BASE64_STANDARD.decode(picture.as_str().unwrap()).unwrap();
        fs::write(Path::new(&folder).join(format!("{name}.png")), picture).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = http::call("DELETE", &self.session, None);
    }
}
