//! Variables, branches and loops.
//!
//! Control flow is structured, so variables need no analysis: where paths meet, a block has a parameter for each that is
//! in scope. The compiler drops those that are needless.

use std::marker::PhantomData;

use super::{Code, Integer, IntoVal, Kind, Operand, State, Type, Val, Value};
use crate::builder::Block;

/// A variable, which lasts until the end of the closure that has made it.
#[derive(Clone, Copy, Debug)]
pub struct Var<'k, T> {
    code: Code<'k>,
    id: usize,
    kind: PhantomData<T>,
}

#[derive(Default)]
pub(super) struct Flow {
    /// Those in scope, oldest first: each one's number, and its value now.
    variables: Vec<(usize, Value)>,
    made: usize,
    /// Where `continue` and `break` lead in each loop, outermost first.
    loops: Vec<[Join; 2]>,
}

/// Where paths meet. Its block is made when the first of them arrives.
#[derive(Clone, Copy)]
struct Join {
    block: Option<Block>,
    /// How many variables are in scope there.
    variables: usize,
}

impl State<'_> {
    fn join(&self) -> Join {
        Join { block: None, variables: self.flow.variables.len() }
    }

    /// The block of a join, and what this path passes to it.
    fn edge_to(&mut self, join: &mut Join) -> (Block, Vec<Value>) {
        let values: Vec<_> = self.flow.variables[..join.variables].iter().map(|&(_, value)| value).collect();
        let types = || values.iter().map(|value| Type::plain(value.ty)).collect::<Vec<_>>();
        (*join.block.get_or_insert_with(|| self.body.block(&types())), values)
    }

    fn leave_for(&mut self, join: &mut Join) {
        if self.body.is_reachable {
            let (block, values) = self.edge_to(join);
            self.body.jump(block, &values);
            self.body.is_reachable = false;
        }
    }

    /// Goes on at a join. If no path has arrived, what follows is left out.
    fn enter(&mut self, join: Join) {
        self.flow.variables.truncate(join.variables);
        self.body.is_reachable = join.block.is_some();
        if let Some(block) = join.block {
            self.body.switch_to(block);
            self.flow
                .variables
                .iter_mut()
                .zip(self.body.params(block))
                .for_each(|(variable, value)| variable.1 = value);
        }
    }

    /// Goes on where `condition` holds, and leaves for `otherwise` where it does not.
    fn require(&mut self, condition: Value, otherwise: &mut Join) {
        if self.body.is_reachable {
            let (holds, next) = (self.body.op(Type::PRED, "nonzero", &[condition.into()]), self.body.block(&[]));
            let (block, values) = self.edge_to(otherwise);
            self.body.branch(holds, (next, &[]), (block, &values));
            self.body.switch_to(next);
        }
    }

    /// Does something with one of the two joins of the innermost loop.
    fn in_loop(&mut self, which: usize, work: impl FnOnce(&mut Self, &mut Join)) {
        let Some(mut joins) = self.flow.loops.pop() else { return self.body.refuse("this stands in no loop".into()) };
        work(self, &mut joins[which]);
        self.flow.loops.push(joins);
    }

    fn variable(&mut self, id: usize) -> Option<&mut Value> {
        let found = self.flow.variables.binary_search_by_key(&id, |variable| variable.0);
        if found.is_err() {
            self.body.refuse("a variable is used outside the closure that has made it".into());
        }
        found.ok().map(|index| &mut self.flow.variables[index].1)
    }
}

const CONTINUE: usize = 0;
const BREAK: usize = 1;

impl<'k, T: Kind> Var<'k, T> {
    /// Its value now.
    #[track_caller]
    pub fn get(self) -> Val<'k, T> {
        self.code
            .val(self.code.with(|state| state.variable(self.id).copied().unwrap_or_else(|| state.body.undef(T::ty()))))
    }

    /// Gives it a new value.
    #[track_caller]
    pub fn set(self, value: impl IntoVal<'k, T>) {
        let value = value.into_val(self.code).value;
        self.code.with(|state| state.variable(self.id).map(|variable| *variable = value));
    }
}

impl<'k, T: Kind> IntoVal<'k, T> for Var<'k, T> {
    fn into_val(self, _: Code<'k>) -> Val<'k, T> {
        self.get()
    }
}

impl<'k> Code<'k> {
    /// A new variable with this value.
    #[track_caller]
    pub fn var<T: Kind>(self, initial: impl IntoVal<'k, T>) -> Var<'k, T> {
        let value = initial.into_val(self).value;
        let id = self.with(|State { flow, .. }| {
            flow.made += 1;
            flow.variables.push_mut((flow.made, value)).0
        });
        Var { code: self, id, kind: PhantomData }
    }

    /// Rust's `if`.
    #[track_caller]
    pub fn if_then(self, condition: impl IntoVal<'k, bool>, then: impl FnOnce()) {
        self.if_else(condition, then, || {});
    }

    /// Rust's `if` with an `else`.
    #[track_caller]
    pub fn if_else(self, condition: impl IntoVal<'k, bool>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let condition = condition.into_val(self).value;
        let [mut other, mut end] = [self.with(|state| state.join()); 2];
        self.with(|state| state.require(condition, &mut other));
        then();
        self.with(|state| {
            state.leave_for(&mut end);
            state.enter(other);
        });
        otherwise();
        self.with(|state| {
            state.leave_for(&mut end);
            state.enter(end);
        });
    }

    /// Rust's `while`.
    #[track_caller]
    pub fn while_loop(self, condition: impl FnOnce() -> Val<'k, bool>, body: impl FnOnce()) {
        let head = self.begin_loop();
        self.stay_if(condition());
        body();
        self.end_trip();
        self.end_loop(head);
    }

    /// Runs `body` for each number from `start` up to, but without, `end`.
    #[track_caller]
    pub fn for_range<T: Integer>(
        self,
        start: impl IntoVal<'k, T>,
        end: impl IntoVal<'k, T>,
        body: impl FnOnce(Val<'k, T>),
    ) {
        self.for_step(start, end, self.constant(1u8).cast::<T>(), body);
    }

    /// The same in steps of `step`. As with C's `for`, the counter wraps if a step takes it past the greatest `T`.
    #[track_caller]
    pub fn for_step<T: Integer>(
        self,
        start: impl IntoVal<'k, T>,
        end: impl IntoVal<'k, T>,
        step: impl IntoVal<'k, T>,
        body: impl FnOnce(Val<'k, T>),
    ) {
        let (end, step, counter) = (end.into_val(self), step.into_val(self), self.var(start));
        let head = self.begin_loop();
        self.stay_if(counter.get().lt(end));
        body(counter.get());
        self.end_trip();
        counter.set(counter + step);
        self.end_loop(head);
        self.with(|state| state.flow.variables.pop());
    }

    #[track_caller]
    fn begin_loop(self) -> Join {
        self.with(|state| {
            let mut head = state.join();
            state.flow.loops.push([head; 2]);
            state.leave_for(&mut head);
            state.enter(head);
            head
        })
    }

    #[track_caller]
    fn stay_if(self, condition: Val<'k, bool>) {
        self.with(|state| state.in_loop(BREAK, |state, end| state.require(condition.value, end)));
    }

    /// What follows is where `continue` leads.
    #[track_caller]
    fn end_trip(self) {
        self.continue_loop();
        self.with(|state| state.in_loop(CONTINUE, |state, next| state.enter(*next)));
    }

    #[track_caller]
    fn end_loop(self, mut head: Join) {
        self.with(|state| {
            state.leave_for(&mut head);
            state.in_loop(BREAK, |state, end| state.enter(*end));
            state.flow.loops.pop();
        });
    }

    /// Rust's `break`.
    #[track_caller]
    pub fn break_loop(self) {
        self.with(|state| state.in_loop(BREAK, |state, end| state.leave_for(end)));
    }

    /// Rust's `continue`.
    #[track_caller]
    pub fn continue_loop(self) {
        self.with(|state| state.in_loop(CONTINUE, |state, next| state.leave_for(next)));
    }

    /// Ends the thread.
    #[track_caller]
    pub fn ret(self) {
        self.with(|state| {
            state.body.ret(&[]);
            state.body.is_reachable = false;
        });
    }

    /// Ends the launch with the trap `user1` unless `condition` holds.
    #[track_caller]
    pub fn assert(self, condition: impl IntoVal<'k, bool>) {
        self.effect("trapz", &[Operand::Word("user1"), condition.into_val(self).into()]);
    }
}
