//! Who has touched a byte, so that an access can tell whether the schedule has a say in it.

use isleta_dsl::OpId;

use crate::{Checked, undecided, undefined};

pub const WARP_SIZE: usize = 32;
/// No block has more threads, so ids can count blocks in these steps.
pub const BLOCK_STRIDE: u64 = 1024;

/// A thread, and how far it knows the others to have come. Time counts the barriers that have opened.
#[derive(Clone, Default)]
pub struct Clock {
    pub thread: u64,
    pub now: u32,
    /// When it last passed a barrier of its block.
    pub block: u32,
    /// By lane: when it last passed a barrier of its warp with that one.
    pub lanes: [u32; WARP_SIZE],
}

/// How an access goes with one of another thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// They race, unless both read.
    Plain,
    /// It reads what nothing may write during the launch.
    Invariant,
    /// It is atomic, and what it reads is used.
    Observing,
    /// It is an atomic write that shows its thread nothing. With an operation and its first immediate, the order of two
    /// such writes does not matter.
    Blind(Option<(OpId, u8)>),
}

/// The least group of threads that holds some.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Thread,
    Warp,
    Block,
    Grid,
}

fn group_of(a: u64, b: u64) -> Group {
    match a ^ b {
        0 => Group::Thread,
        apart if apart < WARP_SIZE as u64 => Group::Warp,
        apart if apart < BLOCK_STRIDE => Group::Block,
        _ => Group::Grid,
    }
}

/// The last of some accesses that nothing has ordered among themselves.
#[derive(Clone, Copy)]
struct Mark {
    thread: u64,
    time: u32,
    group: Group,
    manner: Manner,
}

impl Mark {
    fn is_before(self, clock: &Clock) -> bool {
        let in_warp = || match self.group {
            Group::Thread => self.time < clock.lanes[self.thread as usize % WARP_SIZE],
            _ => clock.lanes.iter().all(|&time| self.time < time),
        };
        match self.group.max(group_of(self.thread, clock.thread)) {
            Group::Thread => true,
            Group::Warp => self.time < clock.block || in_warp(),
            Group::Block => self.time < clock.block,
            Group::Grid => false,
        }
    }

    fn after(rival: Option<Self>, clock: &Clock, manner: Manner) -> Self {
        let group = if manner == Manner::Invariant { Group::Grid } else { Group::Thread };
        let own = Self { thread: clock.thread, time: clock.now, group, manner };
        rival.map_or(own, |rival| {
            let manner = match (rival.manner, manner) {
                (earlier, own) if earlier == own => own,
                (Manner::Blind(_), Manner::Blind(_)) => Manner::Blind(None),
                _ => Manner::Plain,
            };
            Self { group: group.max(rival.group).max(group_of(rival.thread, clock.thread)), manner, ..own }
        })
    }
}

#[derive(Clone, Copy, Default)]
pub struct History {
    write: Option<Mark>,
    read: Option<Mark>,
}

fn clash<T>(earlier: Manner, own: Manner) -> Checked<T> {
    match (earlier, own) {
        (Manner::Invariant, _) | (_, Manner::Invariant) => undefined("it writes memory that it promises only to read"),
        (Manner::Plain, _) | (_, Manner::Plain) => undefined("two threads race"),
        _ => undecided("an atomic access shows which thread came first"),
    }
}

impl History {
    pub fn read(&mut self, clock: &Clock, manner: Manner) -> Checked<()> {
        if let Some(write) = self.write.filter(|write| manner == Manner::Invariant || !write.is_before(clock)) {
            return clash(write.manner, manner);
        }
        self.read = Some(Mark::after(self.read.filter(|read| !read.is_before(clock)), clock, manner));
        Ok(())
    }

    /// Gives whether the byte then holds the same under every schedule.
    pub fn write(&mut self, clock: &Clock, manner: Manner) -> Checked<bool> {
        if let Some(read) = self.read.filter(|read| !read.is_before(clock)) {
            return clash(read.manner, manner);
        }
        let rival = self.write.filter(|write| !write.is_before(clock));
        let is_certain = match (rival.map(|rival| rival.manner), manner) {
            (None, _) => true,
            (Some(Manner::Blind(earlier)), Manner::Blind(own)) => earlier == own && own.is_some(),
            (Some(earlier), _) => return clash(earlier, manner),
        };
        self.write = Some(Mark::after(rival, clock, manner));
        Ok(is_certain)
    }
}
