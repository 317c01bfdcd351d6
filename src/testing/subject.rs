//! A function under test, compiled and loaded, and the claims about what it gives.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;

use isleta_dsl::{Operator, RuleId, Space, Type};
use isleta_engine::Trace;
use isleta_engine::ir::Function;
use isleta_frontend::Program;
use isleta_frontend::claim::{Claim, Constant};
use isleta_ptx::sim::{Fault, FaultKind, LaunchError};
use isleta_ptx::{Argument, Launch};

use super::harness::{Harnessed, RESULT_STRIDE, call};
use super::replay::{Expected, Replay};
use super::{Outcome, launch};
use crate::backend::Backend;
use crate::device::{Device, Executable};
use crate::ptx::{Ptx, RunError};

pub(crate) struct Subject {
    pub applied: BTreeSet<RuleId>,
    pub ptx: Ptx,
    /// The name of the module's only kernel.
    kernel: String,
    /// It on its device, once it has been loaded. A claim that launches nothing holds even where that is refused.
    executable: Option<Result<RefCell<Executable>, crate::Error>>,
    /// The types of its results, or why it cannot be called.
    results: Result<Vec<Type>, String>,
    is_kernel: bool,
    /// Its global data or its heap would keep what an earlier claim has left, so they are reset for each.
    has_state: bool,
    /// It does float arithmetic, so a NaN that it returns may be any NaN.
    makes_any_nan: bool,
}

impl Subject {
    /// Compiles one function of a program, by the index of its heading.
    pub fn compile(program: &dyn Program, heading: usize, backend: &Backend) -> Result<Self, Outcome> {
        Self::of(Harnessed::of(program, heading, &backend.rules.set)?, backend)
    }

    pub fn of(Harnessed { module, kernel, results, is_kernel }: Harnessed, backend: &Backend) -> Result<Self, Outcome> {
        let rules = &backend.rules.set;
        let insts = module.functions.iter().flat_map(Function::insts);
        let makes_any_nan =
            insts.flat_map(|inst| &rules.op(inst.op).means).any(|meaning| meaning.uses(&Operator::makes_any_nan));

        let has_state = module.data.iter().any(|data| data.space == Space::Global);

        let mut trace = Trace::default();
        let ptx = backend.to_ptx(module, None, &AtomicBool::new(false), Some(&mut trace))?;
        Ok(Self {
            applied: trace.applied().collect(),
            ptx,
            kernel,
            executable: None,
            results,
            is_kernel,
            has_state,
            makes_any_nan,
        })
    }

    /// The same function, whose claims are checked on this device.
    pub fn on(self, device: &Device) -> Result<Self, Outcome> {
        // The driver would refuse a call to an external function, and the claims say why they are skipped.
        let simulator = Device::simulator();
        let device = if self.is_kernel || self.results.is_ok() { device } else { &simulator };
        let executable = match self.ptx.load(device) {
            Ok(executable) => Ok(RefCell::new(executable.keeping_output())),
            Err(RunError::Compile(error)) => Err(error),
            Err(error) => return Err(Outcome::Failed(error.to_string())),
        };
        // Starting afresh costs nothing on the simulator. A GPU's heap belongs to the context, and cannot be reset.
        let has_state = self.has_state || matches!(device, Device::Simulator(_));
        Ok(Self { executable: Some(executable), has_state, ..self })
    }

    /// Those that its device runs by their declarations.
    pub fn declared_operations(&self) -> BTreeSet<String> {
        self.executable.iter().flatten().flat_map(|loaded| loaded.borrow().declared_operations().clone()).collect()
    }

    /// Checks a claim about what a call or a launch gives. Any other claim makes no launch.
    pub fn run(&self, claim: &Claim) -> Result<Option<Replay>, Outcome> {
        let types = || self.results.as_ref().map_err(|reason| Outcome::Skipped(reason.clone()));
        let checked = match claim {
            Claim::Launch(_) if !self.is_kernel => Err("only a kernel can be launched".into()),
            Claim::Launch(claim) => {
                let kernel = self.ptx.kernel(&self.kernel).map_err(|error| Outcome::Failed(error.to_string()))?;
                launch::check(claim, self, &kernel)
            }
            Claim::Returns { arguments, results, is_equal } => {
                self.check_results(arguments, results, *is_equal, types()?)
            }
            Claim::Traps { arguments, code } => {
                let call = call(arguments, types()?.len());
                match self.launch(&call.launch, &mut call.arguments.clone()) {
                    Err(error) if trap_code(&error) == Some(code) => Ok(Replay { traps: true, ..call }),
                    Err(error) => Err(format!("expected the trap {code}, got {error}")),
                    Ok(()) => Err(format!("expected the trap {code}, but it returned")),
                }
            }
            Claim::Applies { .. } | Claim::Snapshot { .. } | Claim::Property { .. } => return Ok(None),
        };
        checked.map(Some).map_err(Outcome::Failed)
    }

    /// Launches the module's only kernel.
    pub(super) fn launch(&self, launch: &Launch, arguments: &mut [Argument]) -> Result<(), RunError> {
        let loaded = self.executable.as_ref().ok_or_else(|| LaunchError::UnknownKernel(self.kernel.clone()))?;
        let mut executable = loaded.as_ref().map_err(|error| RunError::Compile(error.clone()))?.borrow_mut();
        if self.has_state {
            executable.reset()?;
        }
        executable.launch(&self.kernel, launch, arguments.iter_mut().map(Into::into))
    }

    /// What the last launch has left in global data, if its device tells.
    pub(super) fn data(&self, name: &str) -> Option<Vec<u8>> {
        self.executable.as_ref()?.as_ref().ok()?.borrow().data(name).map(<[u8]>::to_vec)
    }

    fn check_results(
        &self,
        arguments: &[Constant],
        results: &[Constant],
        is_equal: bool,
        types: &[Type],
    ) -> Result<Replay, String> {
        let mut call = Replay { is_equal, ..call(arguments, types.len()) };
        let mut after = call.arguments.clone();
        self.launch(&call.launch, &mut after).map_err(|error| error.to_string())?;
        let actual = types.iter().zip(after[0].bytes().chunks(RESULT_STRIDE));
        let actual: Vec<_> = actual.map(|(&ty, bytes)| Constant::from_bytes(ty, bytes)).collect();
        let mut agrees = true;
        for (index, (actual, claimed)) in actual.iter().zip(results).enumerate() {
            for (lane, (actual, claimed)) in actual.lanes().zip(claimed.lanes()).enumerate() {
                let (bytes, is_any_nan) = (claimed.to_bytes(), self.makes_any_nan && claimed.is_nan());
                agrees &= actual == claimed || (is_any_nan && actual.is_nan());
                let offset = index * RESULT_STRIDE + lane * bytes.len();
                call.expected.push(Expected { argument: 0, offset, bytes, is_any_nan });
            }
        }
        if agrees != is_equal {
            let not = if is_equal { "" } else { "anything but " };
            return Err(format!("expected {not}{}, got {}", list(results), list(&actual)));
        }
        Ok(call)
    }
}

pub(super) fn trap_code(error: &RunError) -> Option<&str> {
    let RunError::Launch(error) = error else { return None };
    match error {
        LaunchError::Fault(Fault { kind: FaultKind::Trap { note: Some(note) }, .. }) => note.split(' ').next(),
        LaunchError::Trap(trap) => trap.code.as_deref(),
        _ => None,
    }
}

/// Results, as a claim would have them.
pub(super) fn list(values: &[Constant]) -> String {
    let text = values.iter().map(Constant::to_string).collect::<Vec<_>>().join(", ");
    if values.len() == 1 { text } else { format!("[{text}]") }
}
