//! The browser's `/json/*` routes: held during a pause when they act, and with every address in
//! their answers pointing back at handback.

use std::sync::Arc;

use axum::{
    Json,
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use serde_json::{Value, json};
use url::Url;

use super::guard::{self, SentQuery};
use crate::{
    cdp::{self, TargetId},
    enforce::Enforcement,
    registry::Registry,
    upstream::{self, Address},
};

pub async fn answer(
    registry: &Arc<Registry>,
    rules: &Arc<Enforcement>,
    request: Request,
) -> Result<Response, Response> {
    let (request, _) = request.into_parts();
    let request = http::Request::from_parts(request, ());
    let base = registry.upstream.base().await.map_err(IntoResponse::into_response)?;
    let mut wanted = super::wanted(&request);
    // Judge the path that will be sent: `..` is resolved on the way.
    let path = base.with(request.uri().path(), None).path().trim_end_matches('/').to_owned();
    let (route, target) = match path.split('/').collect::<Vec<_>>()[1..] {
        ["json"] => ("list", None),
        ["json", route] => (route, None),
        ["json", route, target] => (route, Some(TargetId::new(target))),
        _ => return Err(crate::api::http::not_found().await.into_response()),
    };
    let allowed = rules.check_route(route, target.as_ref(), request.uri().query()).await;
    allowed.map_err(IntoResponse::into_response)?;
    if !matches!(route, "version" | "list" | "protocol") {
        let target = target.filter(|_| matches!(route, "close" | "activate"));
        registry.hold_request(target.as_ref()).await.map_err(IntoResponse::into_response)?;
    }
    wanted.path = Some(path.clone());
    let answer = registry.upstream.fetch(request.method().clone(), &wanted).await;
    let answer = answer.map_err(IntoResponse::into_response)?;
    let (home, status) = (Home::of(&request, route), answer.status());
    let json =
        str::from_utf8(answer.body()).ok().filter(|_| status.is_success() && route != "protocol");
    let mut json = json.and_then(|json| cdp::decode::<Value>(json).ok());
    let is_refusal = matches!(
        status,
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS
    );
    // Hosted browsers are often a socket and nothing else, and so is a desktop Chrome.
    let may_be_only_a_socket = (base.is_socket && !is_refusal) || status == StatusCode::NOT_FOUND;
    if route == "version" && may_be_only_a_socket && !json.as_ref().is_some_and(Value::is_object) {
        return Ok(Json(json!({"webSocketDebuggerUrl": home.socket("/")})).into_response());
    }
    match &mut json {
        Some(Value::Array(targets)) => targets.iter_mut().for_each(|target| home.rewrite(target)),
        Some(version @ Value::Object(_)) if route == "version" => {
            home.rewrite_version(version, &base)
        }
        Some(target) => home.rewrite(target),
        None => return Ok(upstream::relay(answer)),
    }
    let json = registry.scrub(format!("{:#}\n", json.unwrap_or_default()));
    Ok((status, [(header::CONTENT_TYPE, "application/json; charset=UTF-8")], json).into_response())
}

/// How the agent reached us, and so how it can again.
struct Home {
    scheme: &'static str,
    authority: String,
    query: String,
}

impl Home {
    fn of(request: &http::Request<()>, route: &str) -> Self {
        let headers = request.headers();
        let is_tls = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let sent = request.extensions().get().map(|SentQuery(sent)| sent.as_str());
        // The query of `/json/new` is the address to open.
        let is_setting = |pair: &&str| {
            route != "new"
                || ["handback_token=", "token="].iter().any(|name| pair.starts_with(name))
        };
        let query = upstream::address::pairs(sent).filter(is_setting).collect::<Vec<_>>().join("&");
        Self {
            scheme: if is_tls { "wss" } else { "ws" },
            authority: guard::authority(headers)
                .map_or_else(|| "localhost".into(), |host| host.to_string()),
            query: if query.is_empty() { query } else { format!("?{query}") },
        }
    }

    fn socket(&self, path: &str) -> String {
        format!("{}://{}{path}{}", self.scheme, self.authority, self.query)
    }

    /// Only a browser's own path is passed on. Any other is the upstream's default, or came with a
    /// query of its own, and the bare address dials either.
    fn rewrite_version(&self, version: &mut Value, base: &Address) {
        let is_default = base.path() == "/" || base.joins_running_browser();
        let advertised = advertised(version).filter(|url| is_default && url.query().is_none());
        version["webSocketDebuggerUrl"] =
            self.socket(advertised.as_ref().map_or("/", Url::path)).into();
    }

    fn rewrite(&self, target: &mut Value) {
        let socket = advertised(target).map(|url| self.socket(url.path()));
        let Some(target) = target.as_object_mut() else { return };
        target.shift_remove("devtoolsFrontendUrlCompat");
        let Some(socket) = socket else {
            target.shift_remove("devtoolsFrontendUrl");
            return;
        };
        if let Some(frontend) = target.get_mut("devtoolsFrontendUrl") {
            let page = frontend.as_str().and_then(|url| url.split('?').next()).unwrap_or_default();
            // One that the upstream serves itself would give its address away.
            let page = if page.starts_with("https://chrome-devtools-frontend.") {
                page
            } else {
                "devtools://devtools/bundled/inspector.html"
            };
            *frontend = format!("{page}?{}", socket.replacen("://", "=", 1)).into();
        }
        target.insert("webSocketDebuggerUrl".into(), socket.into());
    }
}

fn advertised(described: &Value) -> Option<Url> {
    Url::parse(described["webSocketDebuggerUrl"].as_str()?).ok()
}
