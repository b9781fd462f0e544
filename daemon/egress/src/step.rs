//! What the connections of one step share.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use belay_secrets::Secrets;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::access::judge::Judge;
use crate::access::name::{Host, Target};
use crate::access::presets::{MODEL_HOSTS, is_model_host};
use crate::caller::Caller;
use crate::egress::Common;
use crate::error::Error;
use crate::inspect::turns::Turns;
use crate::inspect::vault::Vault;
use crate::inspector::Inspector;
use crate::known::Known;
use crate::outbound::route::Lookups;
use crate::refusal::{Kind, Refusal};
use crate::report::Recorder;
use crate::tls::trust::Trust;

/// From the step, and again to servers.
const MAX_CONNECTIONS: usize = 512;
/// Bytes of request bodies that are held at once, to be judged.
const MAX_HELD: usize = 256 << 20;
/// For each stage of setting a connection up.
pub(crate) const HANDSHAKE: Duration = Duration::from_secs(30);
/// How long closing waits for what a client has already written to reach its server.
const DELIVERING: Duration = Duration::from_secs(1);
/// Only an inspector that blocks can make closing take this long.
const CLOSING: Duration = Duration::from_secs(5);

pub(crate) struct Step {
    pub common: Arc<Common>,
    pub judge: Judge,
    pub caller: Caller,
    pub known: Arc<Known>,
    pub inspector: Option<Arc<dyn Inspector>>,
    pub recorder: Recorder,
    pub vault: Vault,
    pub lookups: Lookups,
    pub clients: Slots,
    pub servers: Slots,
    pub held: Arc<Semaphore>,
    pub turns: Turns,
    trust: OnceLock<Arc<Trust>>,
    inspects: OnceLock<bool>,
    deliveries: watch::Sender<()>,
    /// `None` once the step has ended.
    tasks: Mutex<Option<JoinSet<()>>>,
}

pub(crate) struct Slots(Arc<Semaphore>);

pub(crate) type Slot = OwnedSemaphorePermit;

/// Held while a client may have written something that its server does not yet have.
pub(crate) type Delivery = watch::Receiver<()>;

impl Slots {
    pub fn take(&self) -> Result<Slot, Refusal> {
        self.0.clone().try_acquire_owned().map_err(|_| {
            let reason = format!("the step already has {MAX_CONNECTIONS} connections open");
            Refusal::new(Kind::Limit, reason)
        })
    }
}

impl Step {
    pub fn new(
        common: Arc<Common>,
        judge: Judge,
        caller: Caller,
        secrets: Arc<Secrets>,
        inspector: Option<Arc<dyn Inspector>>,
    ) -> Self {
        let slots = || Slots(Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let known = Arc::new(Known::new(Secrets::clone(&secrets)));
        Self {
            common,
            judge,
            caller,
            recorder: Recorder::new(known.clone()),
            known,
            inspector,
            vault: Vault::default(),
            lookups: Lookups::default(),
            clients: slots(),
            servers: slots(),
            held: Arc::new(Semaphore::new(MAX_HELD)),
            turns: Turns::of_a_step(),
            trust: OnceLock::new(),
            inspects: OnceLock::new(),
            deliveries: watch::Sender::new(()),
            tasks: Mutex::new(Some(JoinSet::new())),
        }
    }

    /// Every socket of the step is owned by a task that began here. After the end, `task` is dropped.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(tasks) = &mut *self.tasks.lock()
            && let Ok(runtime) = self.common.runtime()
        {
            while tasks.try_join_next().is_some() {}
            tasks.spawn_on(task, &runtime);
        }
    }

    pub fn delivery(&self) -> Delivery {
        self.deliveries.subscribe()
    }

    /// Cancels every task. They are gone when the result has been shut down.
    pub fn cut(&self) -> JoinSet<()> {
        let mut tasks = self.tasks.lock().take().unwrap_or_default();
        tasks.abort_all();
        tasks
    }

    /// Lets deliveries finish, cancels every task, and returns once they are gone.
    pub fn close(self: &Arc<Self>) {
        let busy = {
            let mut tasks = self.tasks.lock();
            tasks.take_if(|tasks| tasks.is_empty());
            tasks.is_some()
        };
        if busy && let Ok(runtime) = self.common.runtime() {
            let (step, (done, gone)) = (self.clone(), mpsc::channel());
            runtime.spawn(async move {
                let _ = timeout(DELIVERING, step.deliveries.closed()).await;
                step.cut().shutdown().await;
                done.send(())
            });
            let _ = gone.recv_timeout(CLOSING);
            self.cut();
        }
    }

    /// Records a refusal, and returns it as it may be shown.
    pub fn refuse(&self, target: Option<&Target>, refusal: Refusal) -> Refusal {
        self.recorder.refused(target, None, refusal)
    }

    /// Whether `host` is inspected for being a model provider's.
    pub fn meters(&self, host: &Host) -> bool {
        let insists = || {
            self.inspector
                .as_ref()
                .is_some_and(|i| i.needs_model_hosts())
        };
        let Host::Name(name) = host else {
            return false;
        };
        is_model_host(name) && (!self.judge.rules.0.skip_models || insists())
            || self.other_model_hosts().contains(&&**name)
    }

    fn other_model_hosts(&self) -> &[&'static str] {
        (self.inspector.as_ref()).map_or(&[], |it| it.other_model_hosts())
    }

    /// Whether any host that the step may reach could be inspected.
    pub fn inspects(&self) -> bool {
        *self.inspects.get_or_init(|| {
            let models = MODEL_HOSTS.iter().chain(self.other_model_hosts());
            let models = models.map(|&name| Host::Name(name.into()));
            let mut models = models.chain(self.judge.telling_hosts());
            !self.judge.rules.0.hosts.is_empty()
                || models.any(|host| self.meters(&host) && self.judge.permits_on_some_port(&host))
        })
    }

    pub fn guards_names(&self) -> bool {
        !self.judge.rules.0.deny.is_empty() || self.inspects()
    }

    /// Whether `host` is inspected or denied, and so must not be reached under another name.
    pub fn guards(&self, host: &Host, port: u16) -> bool {
        let rules = &self.judge.rules.0;
        let inspected = rules.hosts.iter().flat_map(|host| &host.scopes);
        let mut scopes = inspected.chain(rules.deny.iter().map(|(scope, _)| scope));
        self.meters(host) || scopes.any(|scope| scope.covers(host, port))
    }

    pub fn trust(&self) -> Result<Arc<Trust>, Error> {
        if let Some(trust) = self.trust.get() {
            return Ok(trust.clone());
        }
        let trust = (self.common.trust).get(&self.caller, &self.judge.rules.0.ca_files)?;
        Ok(self.trust.get_or_init(|| trust).clone())
    }
}
