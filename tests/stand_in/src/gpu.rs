//! What the stand-in keeps: memory, modules and graphs. Work is done as soon as it is queued.

use std::collections::BTreeMap;

use isleta_ptx::sim::{Limits, Program};
use isleta_ptx::{Argument, Kernel, Launch, LaunchError};

use crate::{Code, ILLEGAL_ADDRESS, INVALID_VALUE};

const STATUS_WORD: &str = "$trap_status";
/// Each allocation has this many addresses to itself.
const SPACING: u64 = 1 << 36;

pub struct Module {
    pub program: Program,
    /// The allocation that stands for its status word.
    pub status: Option<u64>,
    /// By how much each of its launches moves the clock.
    pub takes: f32,
}

pub struct Function {
    pub module: u64,
    pub kernel: Kernel,
    pub shared_limit: u32,
}

#[derive(Clone)]
pub struct Queued {
    pub function: u64,
    pub launch: Launch,
    pub values: Vec<Vec<u8>>,
}

#[derive(Default)]
pub struct Gpu {
    pub handles: u64,
    pub allocations: BTreeMap<u64, Vec<u8>>,
    pub modules: BTreeMap<u64, Module>,
    pub functions: BTreeMap<u64, Function>,
    pub events: BTreeMap<u64, f32>,
    /// The launches of each stream that is being captured, and of each graph.
    pub captures: BTreeMap<u64, Vec<Queued>>,
    pub graphs: BTreeMap<u64, Vec<Queued>>,
    pub stack_limit: Option<usize>,
    pub now: f32,
    /// A kernel has faulted, so every synchronization fails.
    pub is_broken: bool,
}

impl Gpu {
    pub fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        self.handles
    }

    /// Its address is a multiple of 256, and of nothing larger.
    pub fn allocate(&mut self, size: usize) -> u64 {
        let address = self.new_handle() * SPACING + 256;
        self.allocations.insert(address, vec![0; size]);
        address
    }

    /// The bytes from an address to the end of its allocation.
    fn rest(&mut self, address: u64) -> Option<&mut [u8]> {
        let (start, bytes) = self.allocations.range_mut(..=address).next_back()?;
        bytes.get_mut((address - start) as usize..)
    }

    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], Code> {
        self.rest(address).and_then(|rest| rest.get_mut(..size)).ok_or(INVALID_VALUE)
    }

    pub fn load(&mut self, text: &str) -> Result<u64, String> {
        let program = Program::parse(text).map_err(|error| format!("line {}: {}\n", error.line, error.message))?;
        let status = text.contains(STATUS_WORD).then(|| self.allocate(size_of::<u64>()));
        let takes = text.strip_prefix("// takes ").and_then(|rest| rest.lines().next()?.parse().ok()).unwrap_or(0.0);
        let handle = self.new_handle();
        self.modules.insert(handle, Module { program, status, takes });
        Ok(handle)
    }

    /// A value that is the address of device memory becomes a buffer, or a pointer into that of a lower address.
    pub fn run(&mut self, Queued { function, launch, values }: &Queued) -> Result<(), Code> {
        let address = |bytes: &Vec<u8>| bytes[..].try_into().ok().map(u64::from_le_bytes);
        let addresses: Vec<_> = values.iter().map(|it| address(it).filter(|&at| self.rest(at).is_some())).collect();
        let mut arguments = Vec::new();
        for (index, &address) in addresses.iter().enumerate() {
            let peers = (0..).zip(&addresses).filter_map(|(index, &other)| Some((other?, index)));
            arguments.push(
                match address.zip(peers.filter(|it| Some(it.0 / SPACING) == address.map(|at| at / SPACING)).min()) {
                    None => Argument::Scalar(values[index].clone()),
                    Some((at, (_, first))) if first == index => {
                        Argument::Buffer(self.rest(at).ok_or(INVALID_VALUE)?.to_vec())
                    }
                    Some((at, (start, buffer))) => Argument::Within { buffer, offset: (at - start) as usize },
                },
            );
        }
        let Function { module, kernel, .. } = &self.functions[function];
        let module = self.modules.get_mut(module).ok_or(INVALID_VALUE)?;
        let ended = module.program.launch(&kernel.name, launch, &mut arguments, &Limits::default());
        self.is_broken |= !matches!(ended, Ok(()) | Err(LaunchError::Trap(_)));
        self.now += module.takes;
        if let (Some(address), Some(word @ [.., 1..=255])) = (module.status, module.program.global(STATUS_WORD)) {
            self.allocations.insert(address, word.to_vec());
        }
        for (argument, address) in arguments.iter().zip(addresses) {
            if let (Argument::Buffer(bytes), Some(address)) = (argument, address) {
                self.bytes(address, bytes.len())?.copy_from_slice(bytes);
            }
        }
        Ok(())
    }

    pub fn wait(&self) -> Result<(), Code> {
        if self.is_broken { Err(ILLEGAL_ADDRESS) } else { Ok(()) }
    }
}
