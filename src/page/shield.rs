//! Has `shield.js` watch the secret fields of one document.

use chromiumoxide_cdp::cdp::{
    browser_protocol::{dom, page},
    js_protocol::runtime::{CallArgument, CallFunctionOnParams, ExecutionContextId},
};
use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::json;

use crate::{
    cdp::WORLD_NAME,
    handoff::{field::FieldPlace, shield::PageReport},
    relay::{
        CdpError, Session,
        watcher::{self, Reply},
    },
};

#[derive(Clone)]
pub struct Watcher {
    pub session: Session,
    /// The execution context, which is the same on every session.
    pub world: i64,
    /// The number of the last sent value that the vault has been told of.
    pub last_sent: u64,
    document: String,
}

impl Watcher {
    /// A document that an earlier takeover had watched keeps its script.
    pub async fn open(session: &Session, place: &FieldPlace) -> Result<Self, CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            execution_context_id: i64,
        }
        let mut create = page::CreateIsolatedWorldParams::new(place.frame.clone());
        create.world_name = Some(WORLD_NAME.into());
        let Created { execution_context_id: world } = session.call(create).await?;
        let start = format!("{}.claim({})", watcher::start(), json!(place.document));
        // If this fails, so does each order behind it.
        session.send_and_forget(watcher::evaluate(world, start));
        Ok(Self { session: session.clone(), world, last_sent: 0, document: place.document.clone() })
    }

    /// `nodes` are the field's boxes, or empty if the script has them. `None` if the document has gone.
    pub async fn watch(
        &self,
        field: &str,
        nodes: &[i64],
        is_shown: bool,
    ) -> Result<Option<PageReport>, CdpError> {
        let elements = try_join_all(nodes.iter().map(|node| self.element(*node))).await?;
        let order = watcher::order(
            &self.document,
            &format!("watch({}, {is_shown}, {}, ...boxes)", json!(field), self.last_sent),
        );
        let mut call = CallFunctionOnParams::new(format!("(...boxes) => {order}"));
        call.execution_context_id = Some(ExecutionContextId::new(self.world));
        (call.arguments, call.return_by_value, call.silent) =
            (Some(elements), Some(true), Some(true));
        watcher::report_in(self.session.call::<Reply, _>(call).await)
    }

    /// Masks the fields, now that the person has left.
    pub async fn hand_back(&self) -> Result<Option<PageReport>, CdpError> {
        let mut call = watcher::evaluate(self.world, watcher::order(&self.document, "handBack()"));
        call.await_promise = Some(true);
        watcher::report_in(self.session.call::<Reply, _>(call).await)
    }

    async fn element(&self, node: i64) -> Result<CallArgument, CdpError> {
        #[derive(Deserialize)]
        struct Resolved {
            object: Object,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Object {
            object_id: String,
        }
        let resolve = dom::ResolveNodeParams::builder()
            .backend_node_id(dom::BackendNodeId::new(node))
            .execution_context_id(ExecutionContextId::new(self.world));
        let Resolved { object } = self.session.call(resolve.build()).await?;
        Ok(CallArgument::builder().object_id(object.object_id).build())
    }
}
