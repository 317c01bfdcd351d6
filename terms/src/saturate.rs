//! Runs a schedule, and shares each round fairly among the rules.
//!
//! A rule that uses up its quota of changes sits out some rounds, twice as many each time, and comes back with twice the
//! quota. So an explosive rule cannot fill the graph before the others have had their turn, and none is dropped for good.

use isleta_dsl::language::{Allowance, Task};
use isleta_dsl::{MatchTree, RuleId};

use crate::error::Error;
use crate::evaluate::{Evaluator, Halt, max_recursion};
use crate::extract::Cheapest;
use crate::facts::FactTrees;
use crate::goal::Goal;
use crate::graph::{Graph, Id};
use crate::host::Answers;
use crate::index::Index;
use crate::proof::Cause;
use crate::report::{End, RuleName, Saturation, Usage};
use crate::rewriter::Rewriter;
use crate::round::{Account, Purpose, Round};
use crate::term::Term;
use crate::trace::RoundTrace;

/// What a run is for.
pub(crate) enum Aim {
    /// It follows the whole schedule.
    Cheapest,
    /// The same, and it notes each round.
    Trace(Vec<RoundTrace>),
    /// It ends once its two roots are equal.
    Join,
    /// It ends once the class of its root has a term that matches.
    Reach(Goal),
}

pub(crate) struct Run<'a> {
    pub rewriter: &'a Rewriter,
    pub graph: Graph,
    /// The terms that were given.
    pub roots: Vec<Id>,
    pub aim: Aim,
    /// What the first root was to equal, once it does.
    pub reached: Option<Id>,
    pub saturations: Vec<Saturation>,
    /// That of the current saturation, or before any that of the first.
    pub allowance: Allowance,
    /// The index of the graph as it is, if finding the facts has left one that a round can use.
    pub index: Option<Index>,
    /// The facts are weaker than they could be.
    pub lacks_steps: bool,
    pub accounts: Vec<Account>,
    pub fact_trees: FactTrees,
    /// A phase that lowers has run, so only terms with a spelling can be extracted.
    is_lowered: bool,
}

/// A rule's place in one saturation.
struct Turn {
    rule: RuleId,
    /// How often it has used up its quota.
    cuts: u32,
    rests_until: u32,
    /// What it had added before.
    earlier_nodes: u64,
}

impl<'a> Run<'a> {
    pub fn new(rewriter: &'a Rewriter, terms: &[Term], aim: Aim, keeps_proofs: bool) -> Self {
        let mut graph = Graph::new(&rewriter.language, keeps_proofs, rewriter.max_parts());
        let mut accounts: Vec<_> = rewriter.rules.rules().map(Account::of).collect();
        let first = rewriter
            .language
            .schedule
            .iter()
            .find_map(|task| if let Task::Saturate(_, it) = task { Some(*it) } else { None });
        Self {
            rewriter,
            roots: terms.iter().map(|term| graph.add_term(term)).collect(),
            graph,
            aim,
            reached: None,
            saturations: Vec::new(),
            allowance: rewriter.allowance(first.unwrap_or_default()),
            index: None,
            lacks_steps: false,
            fact_trees: FactTrees::of(rewriter, &mut accounts),
            accounts,
            is_lowered: false,
        }
    }

    fn has_reached_aim(&mut self) -> bool {
        if self.reached.is_none() {
            let (graph, roots) = (&mut self.graph, &self.roots);
            self.reached = match &mut self.aim {
                Aim::Join => (graph.find(roots[0]) == graph.find(roots[1])).then_some(roots[1]),
                Aim::Reach(goal) => goal.find(self.rewriter, graph, roots[0], self.allowance.steps),
                _ => None,
            };
        }
        self.reached.is_some()
    }

    pub fn classes_of_roots(&mut self) -> Vec<Id> {
        self.roots.iter().map(|&root| self.graph.find(root)).collect()
    }

    pub fn cheapest(&self) -> Cheapest {
        Cheapest::of(&self.graph, &self.rewriter.rules, self.is_lowered)
    }

    pub fn start(&mut self, tasks: &[Task]) -> Result<(), Error> {
        self.assume()?;
        for task in tasks {
            match task {
                _ if self.has_reached_aim() => break,
                Task::Saturate(phases, allowance) => self.saturate(phases, self.rewriter.allowance(*allowance))?,
                Task::Restart => self.restart()?,
            }
        }
        self.has_reached_aim();
        Ok(())
    }

    /// Joins what is assumed to be equal, and finds the first facts.
    fn assume(&mut self) -> Result<(), Error> {
        for (index, sides) in (0..).zip(&self.rewriter.assumptions) {
            let [from, to] = sides.each_ref().map(|side| self.graph.add_term(side));
            self.graph.union(from, to, Some(Cause::Assumption(index)));
        }
        if !self.rewriter.assumptions.is_empty() {
            self.graph.rebuild();
        }
        self.settle()
    }

    fn restart(&mut self) -> Result<(), Error> {
        let classes = self.classes_of_roots();
        let is_kept = self.cheapest().reached_from(&self.graph, classes);
        self.graph.retain(|id| is_kept[id as usize]);
        self.accounts.iter_mut().for_each(|account| account.seen_until = 0);
        self.assume()
    }

    fn saturate(&mut self, names: &[String], allowance: Allowance) -> Result<(), Error> {
        let rules = &*self.rewriter.rules;
        self.allowance = allowance;
        let phases = || rules.phases().iter().filter(|phase| names.contains(&phase.term.name));
        self.is_lowered |= phases().any(|phase| phase.lowers);
        let ids = phases().flat_map(|phase| &phase.term.rules).filter(|&&id| rules.is_enabled(id));
        let turn =
            |&rule: &RuleId| Turn { rule, cuts: 0, rests_until: 0, earlier_nodes: self.accounts[rule.index()].nodes };
        let mut turns: Vec<_> = ids.map(turn).collect();
        let (mut rounds, mut steps) = (0, u64::from(allowance.steps));
        // The tree of the rules that were last awake, if those were not all.
        let mut partial: Option<(Vec<RuleId>, MatchTree)> = None;
        let end = loop {
            if rounds == allowance.rounds {
                break End::Rounds;
            }
            let awake: Vec<_> = turns.iter().filter(|turn| turn.rests_until <= rounds).map(|turn| turn.rule).collect();
            let is_all = awake.len() == phases().map(|phase| phase.term.rules.len()).sum::<usize>();
            partial.take_if(|(ids, _)| *ids != awake);
            let trees = match is_all {
                true => phases().map(|phase| &*phase.term.tree).collect(),
                false => vec![&partial.get_or_insert_with(|| (awake.clone(), MatchTree::of(rules, &awake))).1],
            };
            // A round seldom makes more changes by one rule than four times the nodes.
            let are_short = allowance.quota as usize <= 4 * self.graph.members().len();
            for turn in &turns {
                let account = &mut self.accounts[turn.rule.index()];
                (account.quota_left, account.is_cut) =
                    (allowance.quota.saturating_mul(2u32.saturating_pow(turn.cuts)), false);
            }
            let changes = self.graph.changes;
            let applied =
                matches!(self.aim, Aim::Trace(_)).then(|| Vec::from_iter(self.accounts.iter().map(|it| it.applied)));
            let early_end = self.round((&trees, are_short), &awake, &mut steps)?;
            if self.graph.changes != changes {
                self.settle()?;
            }
            rounds += 1;
            applied.into_iter().try_for_each(|applied| self.trace_round(names, rounds, &applied))?;
            for turn in turns.iter_mut().filter(|turn| self.accounts[turn.rule.index()].is_cut) {
                turn.cuts += 1;
                turn.rests_until = rounds.saturating_add(2u32.saturating_pow(turn.cuts));
            }
            match early_end.or(std::mem::take(&mut self.lacks_steps).then_some(End::Steps)) {
                _ if self.has_reached_aim() => break End::Joined,
                Some(end) => break end,
                None if self.graph.changes != changes => {}
                None if awake.len() == turns.len() => break End::Saturated,
                None => turns.iter_mut().for_each(|turn| turn.rests_until = 0),
            }
        };
        let growth = turns.iter().map(|turn| (self.accounts[turn.rule.index()].nodes - turn.earlier_nodes, turn.rule));
        let grower =
            growth.rev().max_by_key(|pair| pair.0).filter(|pair| pair.0 > 0).map(|pair| RuleName::of(rules, pair.1));
        let (nodes, classes) = (self.graph.members().len(), self.graph.count_classes());
        self.saturations.push(Saturation { phases: names.to_vec(), rounds, nodes, classes, end, grower });
        Ok(())
    }

    /// Gives the limit that has ended it early, if one has.
    fn round(
        &mut self,
        (trees, are_short): (&[&MatchTree], bool),
        awake: &[RuleId],
        steps: &mut u64,
    ) -> Result<Option<End>, Error> {
        let rules = &*self.rewriter.rules;
        let index = self.index.take().unwrap_or_else(|| Index::of(&mut self.graph, false));
        let answers = Answers::of(self.rewriter, &mut self.graph);
        self.graph.clock += 1;
        self.graph.reserve();
        let evaluator = Evaluator::new(rules, &mut self.graph, &index, &answers, *steps);
        let mut round = Round::new(evaluator, &mut self.accounts, Purpose::Rewrite, self.allowance.nodes as usize);
        let is_whole = round.run(trees, are_short).is_some();
        *steps = round.evaluator.steps_left;
        let halt = round.finish();
        self.graph.rebuild();
        for id in awake.iter().filter(|_| is_whole) {
            let account = &mut self.accounts[id.index()];
            account.seen_until =
                if account.is_cut || !account.is_local { account.seen_until } else { self.graph.clock };
        }
        match halt {
            Some(halt) => self.rewriter.end_of(halt).map(Some),
            None => Ok((!is_whole).then_some(End::Nodes)),
        }
    }

    /// The rules that have matched, by name.
    pub fn usage(&self) -> Vec<Usage> {
        let rules = &*self.rewriter.rules;
        let matched = rules.rule_ids().zip(&self.accounts).filter(|(_, account)| account.matched > 0);
        let usage = |(id, &Account { matched, applied, nodes, .. })| Usage {
            rule: RuleName::of(rules, id),
            matched,
            applied,
            nodes,
        };
        let mut all: Vec<_> = matched.map(usage).collect();
        all.sort_by(|a, b| a.rule.name.cmp(&b.rule.name));
        all
    }
}

impl Rewriter {
    /// Running out of steps only ends a saturation. Anything else is a fault of the rules.
    pub(crate) fn end_of(&self, halt: Halt) -> Result<End, Error> {
        match halt {
            Halt::Steps => Ok(End::Steps),
            Halt::Depth(helper) => {
                let (name, limit) = (&self.rules.helper(helper).name, max_recursion(&self.rules));
                let help = "it may recurse without end; if not, `--max-recursion` raises the limit";
                Err(Error::new(format!("the helper `{name}` recurses past the limit of {limit}"), help))
            }
            Halt::Missing(name) => Err(Error::new(
                format!("nothing provides the `extern` `{name}`"),
                "a program adds it with `with_primitive` or `with_analysis`",
            )),
        }
    }
}
