//! The Model Context Protocol server: the tools in `tools.json`, on top of a [`Client`].
//!
//! A tool's result is read by a model. It never holds cookies or an approval's link.

mod invite;
mod need_human;

use std::{sync::Arc, time::Duration};

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use self::need_human::OpenRequest;
use crate::{
    client::{self, Client},
    handoff::options::{Fields, TabChoice},
    human_port::HumanArgs,
    limits,
};

#[derive(Debug, clap::Args)]
pub struct McpSettings {
    /// How long a handoff waits for the person [default: 5m]
    #[arg(long, env = "HANDBACK_TIMEOUT", value_parser = limits::duration, value_name = "DURATION")]
    timeout: Option<Duration>,

    /// How long one call waits before it tells the model to call again; many hosts give up at 60s
    #[arg(long, env = "HANDBACK_MAX_WAIT", default_value = "50s", value_parser = limits::duration, value_name = "DURATION")]
    max_wait: Duration,

    /// The login of every takeover, whichever the model names
    #[arg(long, env = "HANDBACK_LOGIN", value_name = "NAME")]
    login: Option<String>,

    /// Have the host show links by elicitation, which MCP forbids as the host could open them itself
    #[arg(long, env = "HANDBACK_ELICIT_LINK", value_parser = limits::switch)]
    elicit_link: bool,

    /// Never open a link in this machine's browser
    #[arg(long, env = "HANDBACK_NO_OPEN", value_parser = limits::switch)]
    no_open: bool,

    #[command(flatten)]
    client: client::Args,

    #[command(flatten)]
    human: HumanArgs,
}

pub struct Server {
    settings: McpSettings,
    /// Made on first use, as hosts start their servers long before any browser.
    client: Mutex<Option<Arc<Client>>>,
    /// The handoff whose ending the model has yet to be told.
    open: Mutex<Option<OpenRequest>>,
    /// Up to where the model has been told of what rules refused.
    blocks_cursor: Mutex<String>,
}

impl Server {
    pub fn new(settings: McpSettings) -> Self {
        Self {
            settings,
            client: Mutex::default(),
            open: Mutex::default(),
            blocks_cursor: Mutex::new("0".into()),
        }
    }

    /// Cancels a handoff that nobody is left to wait for.
    pub async fn withdraw(&self) {
        // It stays listed, in case this future is dropped before the proxy has heard.
        if let Some(open) = &*self.open.lock().await {
            open.cancel().await;
        }
    }

    pub async fn close(&self) {
        self.withdraw().await;
        if let Some(client) = self.client.lock().await.take() {
            client.close().await;
        }
    }

    async fn client(&self) -> anyhow::Result<Arc<Client>> {
        let mut client = self.client.lock().await;
        if let Some(client) = &*client {
            return Ok(client.clone());
        }
        let made = self.settings.client.connect(Some(self.settings.human.clone())).await?;
        Ok(client.insert(Arc::new(made)).clone())
    }

    async fn detect_wall(&self, mut fields: Fields) -> anyhow::Result<CallToolResponse> {
        let TabChoice { target_id, page_url } = TabChoice::take(&mut fields)?;
        fields.finish()?;
        let tab = client::TabArgs { page_url, target_id: target_id.map(Into::into) };
        let client = self.client().await?;
        let mut result = self.news_of_rules(&client, self.settings.max_wait).await;
        // A page whose navigation is held does not answer.
        if !result.contains_key("waiting") {
            result.insert("walls".into(), json!(client.walls(&tab).await?.walls));
        }
        Ok(CallToolResult::structured(result.into()).into())
    }

    /// Fields for a tool's result. There are none unless a rule has refused or is holding something.
    async fn news_of_rules(&self, client: &Client, most: Duration) -> Map<String, Value> {
        const WAITING: &str = "A rule is holding a request until a person approves it. Leave the \
                               page alone, and call detect_wall to keep waiting.";
        let (cursor, mut news) = (self.blocks_cursor.lock().await.clone(), Map::new());
        let Ok(report) = client.blocks(&cursor, most).await else { return news };
        *self.blocks_cursor.lock().await = report.cursor;
        news.extend(
            (!report.blocked.is_empty()).then(|| ("blocked".into(), json!(report.blocked))),
        );
        news.extend((report.waiting > 0).then(|| ("waiting".into(), WAITING.into())));
        news
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("handback", env!("CARGO_PKG_VERSION")))
            .with_instructions(
                "When a browser step needs a person (a code, a sign-in, a captcha, or consent to \
                 something costly), call need_human rather than guessing or giving up. If a \
                 request fails or hangs, call detect_wall, which tells whether a rule stopped it.",
            )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = serde_json::from_str(include_str!("tools.json"));
        tools
            .map(ListToolsResult::with_all_items)
            .map_err(|fault| ErrorData::internal_error(fault.to_string(), None))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut fields = Fields(request.arguments.take().unwrap_or_default());
        // Models often fill an argument that they do not need with an empty string.
        fields.0.retain(|_, value| !value.as_str().is_some_and(|text| text.trim().is_empty()));
        let answer = match &*request.name {
            "need_human" => self.need_human(fields, &request, &context).await,
            "detect_wall" => self.detect_wall(fields).await,
            _ => {
                let message = "the tools are need_human and detect_wall";
                return Err(ErrorData::invalid_params(message, None));
            }
        };
        // As a result rather than a protocol error, so that the model can correct itself.
        Ok(answer.unwrap_or_else(|fault| {
            CallToolResult::error(vec![ContentBlock::text(format!("{fault:#}"))]).into()
        }))
    }
}
