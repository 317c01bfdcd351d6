//! A launch: its memory, and its blocks one after another. The threads of a block run in turn, each until it waits.

use std::collections::BTreeSet;

use isleta_dsl::Space;
use isleta_engine::ir::variables;
use isleta_ptx::{Argument, Launch};

use crate::code::Kind;
use crate::history::{BLOCK_STRIDE, WARP_SIZE};
use crate::memory::{Placement, Region};
use crate::thread::{Status, Thread};
use crate::value::{Byte, Value};
use crate::{Checked, Ending, Interpreter, outputs, undecided, undefined};

/// What CUDA promises of an allocation.
const BUFFER_ALIGN: u64 = 256;
const FIRST_FUNCTION: u64 = 0x1000;
const FUNCTION_STRIDE: u64 = 16;

pub fn function_address(index: usize, placement: Placement) -> u64 {
    (FIRST_FUNCTION + FUNCTION_STRIDE * index as u64) << (placement as u32)
}

pub struct Machine<'i, 'a> {
    pub program: &'i Interpreter<'a>,
    pub launch: &'i Launch,
    pub placement: Placement,
    pub steps_left: u64,
    pub global: Region,
    pub shared: Region,
    pub constant: Region,
    /// By data: its generic address.
    pub symbols: Vec<u64>,
    pub dynamic_shared: u64,
    pub heap: BTreeSet<u64>,
    pub params: Vec<Value>,
    pub block: [u32; 3],
    /// At the barrier that is opening: how many threads say yes, and how many there are.
    pub votes: (u32, u32),
    pub now: u32,
}

/// The position along each axis of the one with this index.
pub fn position(index: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let [x, y] = [x, y].map(u64::from);
    [index % x, index / x % y, index / (x * y)].map(|along| along as u32)
}

impl<'i, 'a> Machine<'i, 'a> {
    pub fn new(program: &'i Interpreter<'a>, launch: &'i Launch, placement: Placement, steps: u64) -> Checked<Self> {
        let [global, shared, constant] =
            [Space::Global, Space::Shared, Space::Constant].map(|space| Region::new(space, placement));
        let data = &program.module.data;
        let mut this = Self {
            program,
            launch,
            placement,
            steps_left: steps,
            global,
            shared,
            constant,
            symbols: vec![0; data.len()],
            dynamic_shared: 0,
            heap: BTreeSet::new(),
            params: Vec::new(),
            block: [0; 3],
            votes: (0, 0),
            now: 0,
        };
        this.renew_shared()?;
        for (index, data) in data.iter().enumerate().filter(|(_, data)| data.space != Space::Shared) {
            this.symbols[index] =
                this.region(data.space).add(data.layout.size.into(), data.layout.align.into(), 0.into())?;
        }
        for (index, own) in data.iter().enumerate().filter(|(_, data)| data.space != Space::Shared) {
            let mut bytes: Vec<Byte> = own.bytes.iter().flatten().map(|&byte| byte.into()).collect();
            bytes.resize(own.layout.size as usize, 0.into());
            for address in &own.addresses {
                let symbol =
                    data.iter().position(|other| other.name == address.target).map(|index| this.symbols[index]);
                let function = program.module.functions.iter().position(|function| function.name == address.target);
                let target = symbol
                    .or(function.map(|index| function_address(index, placement)))
                    .unwrap_or(0)
                    .wrapping_add_signed(address.addend);
                bytes[address.offset as usize..][..8].copy_from_slice(&target.to_le_bytes().map(Byte::from));
            }
            let start = this.symbols[index];
            let (object, _) = this.region(own.space).find(start, 0)?;
            (object.bytes, object.is_readonly) = (bytes, own.is_readonly);
        }
        Ok(this)
    }

    pub fn region(&mut self, space: Space) -> &mut Region {
        match space {
            Space::Shared => &mut self.shared,
            Space::Constant => &mut self.constant,
            _ => &mut self.global,
        }
    }

    fn renew_shared(&mut self) -> Checked<()> {
        self.shared.truncate(0);
        for (index, data) in self.program.module.data.iter().enumerate().filter(|(_, data)| data.space == Space::Shared)
        {
            self.symbols[index] =
                self.shared.add(data.layout.size.into(), data.layout.align.into(), Byte::UNWRITTEN)?;
        }
        self.dynamic_shared = self.shared.add(self.launch.shared_bytes.into(), 1024, Byte::UNWRITTEN)?;
        Ok(())
    }

    /// Gives the address of each argument that is a buffer.
    fn pass(&mut self, kernel: usize, arguments: &[Argument]) -> Checked<Vec<Option<u64>>> {
        let (module, mut buffers) = (self.program.module, Vec::new());
        let params = &module.functions[kernel].params;
        let align = params.iter().filter_map(|param| Some(param.pointer?.align.into())).fold(BUFFER_ALIGN, u64::max);
        for argument in arguments {
            let Argument::Buffer(bytes) = argument else {
                buffers.push(None);
                continue;
            };
            let start = self.global.add(bytes.len() as u64, align, Byte::OPEN)?;
            self.global.find(start, 0)?.0.bytes = bytes.iter().map(|&byte| byte.into()).collect();
            buffers.push(Some(start));
        }
        if variables(params).count() != arguments.len() {
            return undecided("its calling convention has changed the number of its parameters");
        }
        for ((_, parts), (argument, buffer)) in variables(params).zip(arguments.iter().zip(&buffers)) {
            let address = match *argument {
                Argument::Within { buffer, offset } => buffers[buffer].map(|start| start + offset as u64),
                _ => *buffer,
            };
            let bytes = address.map_or_else(|| argument.bytes().to_vec(), |address| address.to_le_bytes().into());
            let bytes: Vec<Byte> = bytes.into_iter().map(Byte::from).collect();
            for param in parts {
                let own = bytes.get(param.part.map_or(0, |part| part.offset as usize)..).unwrap_or_default();
                if (own.len() as u64) < module.aggregates.size(param.ty) {
                    return undecided("its calling convention has changed the size of a parameter");
                }
                self.params.push(Value::decode(param.ty, own, &module.aggregates));
            }
        }
        Ok(buffers)
    }

    pub fn launch(&mut self, kernel: usize, arguments: &[Argument]) -> Checked<Ending> {
        let (mut buffers, mut traps) = (self.pass(kernel, arguments)?, BTreeSet::new());
        for index in 0..self.launch.grid.iter().map(|&extent| u64::from(extent)).product() {
            self.block = position(index, self.launch.grid);
            self.renew_shared()?;
            self.run_block(kernel, index, &mut traps)?;
        }
        buffers.extend(outputs(self.program.module).map(|(index, _)| Some(self.symbols[index])));
        let contents = |buffer: Option<u64>| {
            buffer.map_or(Ok(Vec::new()), |start| Ok(self.global.find(start, 0)?.0.bytes.clone()))
        };
        if traps.is_empty() {
            buffers.into_iter().map(contents).collect::<Checked<_>>().map(Ending::Returned)
        } else {
            Ok(Ending::Trapped(traps))
        }
    }

    /// The others go on after a thread has trapped, since they might have come first.
    fn run_block(&mut self, kernel: usize, index: u64, traps: &mut BTreeSet<u64>) -> Checked<()> {
        let ids = (0..self.launch.block.iter().product::<u32>()).map(|thread| index * BLOCK_STRIDE + u64::from(thread));
        let mut threads: Vec<_> = ids.map(|id| Thread::new(id, self.placement, kernel)).collect();
        loop {
            let mut has_met = false;
            for warp in threads.chunks_mut(WARP_SIZE) {
                for thread in warp.iter_mut() {
                    self.run(thread)?;
                    traps.extend(if let Status::Trapped(code) = thread.status { Some(code) } else { None });
                }
                has_met |= self.meet_in_warp(warp)?;
            }
            let mut waiting: Vec<_> = threads.iter_mut().filter(|thread| thread.is_live()).collect();
            if waiting.is_empty() {
                return Ok(());
            } else if !has_met {
                self.open_barrier(&mut waiting)?;
            }
        }
    }

    /// Runs each instruction that all of its members have reached. Gives whether there was one.
    fn meet_in_warp(&mut self, warp: &mut [Thread]) -> Checked<bool> {
        let mut has_met = false;
        for first in 0..warp.len() {
            let Status::InWarp(mask) = warp[first].status else { continue };
            let members: Vec<_> =
                (0..warp.len()).filter(|&lane| mask >> lane & 1 == 1 && warp[lane].is_live()).collect();
            let is_here = |&lane: &usize| warp[lane].status == warp[first].status && warp[lane].is_beside(&warp[first]);
            if !members.contains(&first) {
                return undefined("a lane is not among those that it names");
            } else if !members.iter().all(is_here) {
                continue;
            }
            let (instruction, mut peers) = (self.instruction(&warp[first]), vec![None; WARP_SIZE]);
            for &lane in &members {
                peers[lane] = Some(warp[lane].operands(instruction.inst));
            }
            let is_barrier = instruction.kind == Kind::InWarp { is_barrier: true };
            self.now += u32::from(is_barrier);
            for &lane in &members {
                for (other, time) in warp[lane].clock.lanes.iter_mut().enumerate() {
                    *time = if is_barrier && mask >> other & 1 == 1 { self.now } else { *time };
                }
                self.finish_together(&mut warp[lane], instruction, &peers)?;
            }
            has_met = true;
        }
        Ok(has_met)
    }

    fn open_barrier(&mut self, threads: &mut [&mut Thread]) -> Checked<()> {
        if !threads.iter().all(|thread| thread.status == Status::AtBarrier && thread.is_beside(threads[0])) {
            return undefined("threads wait for each other at different instructions");
        }
        let (instruction, mut yeses) = (self.instruction(threads[0]), 0);
        for thread in threads.iter_mut() {
            yeses += u32::from(self.vote(thread, instruction)?);
        }
        (self.votes, self.now) = ((yeses, threads.len() as u32), self.now + 1);
        threads.iter_mut().try_for_each(|thread| {
            thread.clock.block = self.now;
            self.finish_together(thread, instruction, &[])
        })
    }

    /// The index of the function at an address.
    pub fn function_at(&self, address: u64) -> Checked<usize> {
        let found = (0..self.program.code.len()).find(|&index| function_address(index, self.placement) == address);
        found.map_or_else(|| undefined("it calls what is no function"), Ok)
    }
}
