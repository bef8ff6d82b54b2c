//! How the viewer, programs and chats reach a takeover's form.

use std::{sync::Mutex, time::Duration};

use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use crate::{
    handoff::{Code, Outcome, Refusal},
    person::ViewerHandle,
    viewer::form::{Form, FormAnswer, FormReply, FormResult, traffic::Traffic},
};

/// Calls that wait their turn. Past this they are refused.
const CALLS: usize = 32;
/// Enough for one form to be sent and judged first.
const READ_TIME: Duration = Duration::from_secs(14);

pub enum FormCall {
    Read(oneshot::Sender<Option<Form>>),
    Submit(FormAnswer, oneshot::Sender<Result<FormReply, Refusal>>),
}

/// The forms' part of a [`ViewerHandle`].
pub struct FormPort {
    calls: mpsc::Sender<FormCall>,
    pub traffic: Mutex<Traffic>,
}

impl FormPort {
    pub fn new() -> (Self, mpsc::Receiver<FormCall>) {
        let (calls, queue) = mpsc::channel(CALLS);
        (Self { calls, traffic: Mutex::default() }, queue)
    }
}

impl ViewerHandle {
    /// Reads the form that the tab shows now. The caller checks that its link may drive.
    pub async fn form(&self) -> Result<Form, Refusal> {
        let (reply, form) = oneshot::channel();
        self.call(FormCall::Read(reply))?;
        timeout(READ_TIME, form).await.ok().and_then(Result::ok).flatten().ok_or_else(no_form)
    }

    /// Fills the form in, sends it, and waits to see what comes of that. After a refusal nothing
    /// has been submitted. The caller checks that its link may drive.
    pub async fn submit_form(&self, answer: FormAnswer) -> Result<FormReply, Refusal> {
        let (reply, replied) = oneshot::channel();
        self.call(FormCall::Submit(answer, reply))?;
        replied.await.unwrap_or_else(|_| {
            // The takeover has ended meanwhile.
            let has_resumed =
                self.setup.options.auto_resume && self.setup.handoff.outcome() == Outcome::Resolved;
            let result = if has_resumed { FormResult::Passed } else { FormResult::Unknown };
            Ok(FormReply { result, message: None })
        })
    }

    fn call(&self, call: FormCall) -> Result<(), Refusal> {
        if self.setup.handoff.outcome() != Outcome::Pending {
            return Err(Code::AlreadyEnded.because("this handoff has ended"));
        }
        self.forms.calls.try_send(call).map_err(|error| match error {
            mpsc::error::TrySendError::Closed(_) => no_form(),
            mpsc::error::TrySendError::Full(_) => Code::ConcurrencyLimit
                .because(format!("{CALLS} calls are waiting for this form already")),
        })
    }
}

fn no_form() -> Refusal {
    Code::NoForm.because("the page shows no sign-in, code or card form that can be read")
}
