//! The agent port: CDP sockets, the browser's `/json/*` routes, and the handoff routes.

mod browserless;
mod cloudflare;
mod discovery;
mod guard;
mod sentinel;
mod socket;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    middleware,
    response::{IntoResponse, Response},
};

use self::guard::Guard;
pub use self::socket::AgentArgs;
use crate::{
    api::{self, Api},
    enforce::Enforcement,
    net::{token::Token, websocket},
    registry::{Caller, Registry},
    upstream::{self, UpstreamRequest},
};

pub fn routes(registry: Arc<Registry>, token: Option<Token>, args: AgentArgs) -> Router {
    let guard = Arc::new(Guard::new(token, &registry));
    let browser = Router::new().fallback(to_browser).with_state(registry.clone());
    let browser = browser.layer(axum::Extension(socket::Extras::new(&registry, args)));
    let browser = browser.layer(axum::Extension(Enforcement::start(registry.clone())));
    api::http::routes(Api::new(registry, Caller::Http))
        .fallback_service(browser)
        .layer(middleware::from_fn_with_state(guard, guard::check))
}

async fn to_browser(
    State(registry): State<Arc<Registry>>,
    axum::Extension(rules): axum::Extension<Arc<Enforcement>>,
    request: Request,
) -> Response {
    if websocket::is_upgrade(&request) {
        socket::connect(registry, &rules, request).await.into_response()
    } else if request.uri().path().split('/').nth(1) == Some("json") {
        discovery::answer(&registry, &rules, request).await.into_response()
    } else {
        api::http::not_found().await.into_response()
    }
}

/// What the upstream is asked for. The guard has taken the agent token out already.
fn wanted<B>(request: &http::Request<B>) -> UpstreamRequest {
    let mut headers = upstream::end_to_end(request.headers());
    for name in request.headers().keys() {
        if name.as_str().starts_with(api::headers::PREFIX) {
            headers.remove(name);
        }
    }
    let (path, query) = (request.uri().path(), request.uri().query());
    UpstreamRequest {
        path: (path != "/").then(|| path.into()),
        query: query.map(Into::into),
        headers,
    }
}
