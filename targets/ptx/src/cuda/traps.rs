//! Collects the traps that kernels have recorded in their module's status word.
//!
//! The word stays set until a synchronization finds it. Until then it also ends the module's other kernels that poll it,
//! on whatever stream, and a graph may start those unseen. So every stream is told of a trap, once.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use cudarc::driver::{CudaStream, DriverError, result, sys};
use rustc_hash::FxHashMap;

use crate::text::Trap;

#[derive(Debug)]
pub struct Status {
    address: sys::CUdeviceptr,
    record: Mutex<Record>,
}

#[derive(Debug, Default)]
pub struct Record {
    /// How many traps have been collected, and the word of the last.
    count: u64,
    last: u64,
    /// For each stream, the count at its last synchronization, or else at its first launch.
    told: FxHashMap<(usize, Option<ThreadId>), u64>,
}

/// `CU_STREAM_PER_THREAD`, which stands for another stream on each thread.
const PER_THREAD: usize = 2;

fn identity(stream: &CudaStream) -> (usize, Option<ThreadId>) {
    let handle = stream.cu_stream().addr();
    (handle, (handle == PER_THREAD).then(|| thread::current().id()))
}

#[allow(unsafe_code)]
impl Status {
    pub fn new(address: sys::CUdeviceptr) -> Self {
        Self { address, record: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a stream that is about to get a kernel. The word is not cleared while the guard lives.
    pub fn admit(&self, stream: &CudaStream) -> MutexGuard<'_, Record> {
        let mut record = self.lock();
        let count = record.count;
        record.told.entry(identity(stream)).or_insert(count);
        record
    }

    /// The word, once the stream has done its work.
    fn read(&self, stream: &CudaStream) -> Result<u64, DriverError> {
        let mut word = [0u64];
        stream.context().bind_to_thread()?;
        // SAFETY: the word has this size, and the stream is waited for before `word` is read or dropped.
        unsafe { result::memcpy_dtoh_async(&mut word, self.address, stream.cu_stream()) }?;
        stream.synchronize().map(|()| word[0])
    }

    /// Waits for the stream, and gives the trap that it has not been told of.
    pub fn collect(&self, stream: &CudaStream) -> Result<Option<Trap>, DriverError> {
        let is_set = self.read(stream)? != 0;
        let mut record = self.lock();
        if is_set {
            // A kernel that still runs may need the word to get out of a loop.
            stream.context().synchronize()?;
            if let word @ 1.. = self.read(stream)? {
                (record.count, record.last) = (record.count + 1, word);
                // SAFETY: the word has this size.
                unsafe { result::memset_d8_async(self.address, 0, size_of::<u64>(), stream.cu_stream()) }?;
                stream.synchronize()?;
            }
        }
        let count = record.count;
        let told = record.told.insert(identity(stream), count).unwrap_or(0);
        Ok(Trap::from_status(record.last).filter(|_| told < count))
    }
}
