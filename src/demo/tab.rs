//! The little CDP client of the demo's agent: one tab, one command at a time. It stands where
//! Playwright would, and reaches the browser only through the agent port.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use chromiumoxide_cdp::cdp::{
    browser_protocol::{
        input::{DispatchMouseEventParams, DispatchMouseEventType, InsertTextParams, MouseButton},
        network,
        page::NavigateParams,
        target::{AttachToTargetParams, CreateTargetParams},
    },
    js_protocol::runtime::EvaluateParams,
};
use chromiumoxide_types::Command;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{net::TcpStream, time::Instant};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};

const POLL: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(60);

pub struct DemoTab {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    session: Option<String>,
    last_id: u64,
    /// The body of the page's latest POST, as the agent was told it.
    pub last_post: Option<String>,
}

impl DemoTab {
    pub async fn open(address: &str) -> Result<Self> {
        let (socket, _) = tokio_tungstenite::connect_async(address)
            .await
            .context("the agent could not connect to the browser")?;
        let mut tab = Self { socket, session: None, last_id: 0, last_post: None };
        let target = tab.send(CreateTargetParams::new("about:blank")).await?;
        let target_id = serde_json::from_value(target["targetId"].clone())?;
        let attached = tab.send(AttachToTargetParams { target_id, flatten: Some(true) }).await?;
        tab.session = attached["sessionId"].as_str().map(String::from);
        tab.send(network::EnableParams::default()).await?;
        Ok(tab)
    }

    pub async fn send(&mut self, command: impl Command) -> Result<Value> {
        self.send_named(&command.identifier(), json!(command)).await
    }

    /// For handback's own commands, which the browser's protocol does not have.
    pub async fn send_named(&mut self, method: &str, params: Value) -> Result<Value> {
        let mut reply = self.exchange(method, params).await?;
        match reply["error"]["message"].as_str() {
            Some(message) => bail!("{method} failed: {message}"),
            None => Ok(reply["result"].take()),
        }
    }

    async fn exchange(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        let mut command = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.as_str().into();
        }
        self.socket.send(Message::text(command.to_string())).await?;
        while let Some(message) = self.socket.next().await {
            let Message::Text(text) = message? else { continue };
            let message: Value = crate::cdp::decode(&text)?;
            if message["id"] == self.last_id {
                return Ok(message);
            }
            if let Some(body) = message["params"]["request"]["postData"].as_str() {
                self.last_post = Some(body.into());
            }
        }
        bail!("the browser closed the connection")
    }

    pub async fn goto(&mut self, url: &str) -> Result<()> {
        match self.send(NavigateParams::new(url)).await?["errorText"].as_str() {
            Some(cause) => {
                bail!("the browser cannot open the demo's site on this machine: {cause}")
            }
            None => Ok(()),
        }
    }

    /// Evaluates `property` of the element at `selector`, or gives `None` if that has not
    /// loaded within `patience`. A navigation fails an evaluation, which counts as not yet.
    async fn find(
        &mut self,
        selector: &str,
        property: &str,
        patience: Duration,
    ) -> Result<Option<Value>> {
        let expression = format!(
            "document.readyState === 'complete' ? document.querySelector({})?.{property} : null",
            json!(selector)
        );
        let read =
            EvaluateParams { return_by_value: Some(true), ..EvaluateParams::new(expression) };
        let deadline = Instant::now() + patience;
        loop {
            let reply = self.exchange(EvaluateParams::IDENTIFIER, json!(read)).await?;
            let value = &reply["result"]["result"]["value"];
            if !value.is_null() || Instant::now() >= deadline {
                return Ok(Some(value.clone()).filter(|value| !value.is_null()));
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn expect(&mut self, selector: &str, property: &str) -> Result<Value> {
        let found = self.find(selector, property, PATIENCE).await?;
        found.with_context(|| format!("the page never showed {selector}"))
    }

    pub async fn shows(&mut self, selector: &str, patience: Duration) -> Result<bool> {
        Ok(self.find(selector, "tagName", patience).await?.is_some())
    }

    pub async fn text(&mut self, selector: &str) -> Result<String> {
        Ok(serde_json::from_value(self.expect(selector, "textContent").await?)?)
    }

    pub async fn click(&mut self, selector: &str) -> Result<()> {
        let rect = self.expect(selector, "getBoundingClientRect().toJSON()").await?;
        let middle = |from, to| {
            (rect[from].as_f64().unwrap_or(0.0) + rect[to].as_f64().unwrap_or(0.0)) / 2.0
        };
        let (x, y) = (middle("left", "right"), middle("top", "bottom"));
        for kind in [DispatchMouseEventType::MousePressed, DispatchMouseEventType::MouseReleased] {
            let (button, click_count) = (Some(MouseButton::Left), Some(1));
            let event = DispatchMouseEventParams::new(kind, x, y);
            self.send(DispatchMouseEventParams { button, click_count, ..event }).await?;
        }
        Ok(())
    }

    pub async fn fill(&mut self, selector: &str, text: &str) -> Result<()> {
        self.click(selector).await?;
        self.send(InsertTextParams::new(text)).await.map(drop)
    }
}
