//! Runs a schedule, and shares each round fairly among the rules.
//!
//! A rule that uses up its quota of changes sits out some rounds, twice as many each time, and comes back with twice the
//! quota. So an explosive rule cannot fill the graph before the others have had their turn, and none is dropped for good.

use isleta_dsl::language::{Allowance, Task};
use isleta_dsl::{MatchTree, RuleId};

use crate::error::Error;
use crate::evaluate::{Evaluator, Halt, max_recursion};
use crate::extract::Cheapest;
use crate::graph::{Graph, Id};
use crate::host::Answers;
use crate::index::Index;
use crate::report::{End, RuleName, Saturation, Usage};
use crate::rewriter::Rewriter;
use crate::round::{Account, Round};
use crate::term::Term;

pub(crate) struct Run<'a> {
    pub rewriter: &'a Rewriter,
    pub graph: Graph,
    /// The terms that were given. With two, the run ends once they are equal.
    pub roots: Vec<Id>,
    pub saturations: Vec<Saturation>,
    /// A phase that lowers has run, so only terms with a spelling can be extracted.
    is_lowered: bool,
    accounts: Vec<Account>,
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
    pub fn new(rewriter: &'a Rewriter, terms: &[&Term], keeps_proofs: bool) -> Self {
        let mut graph = Graph::new(&rewriter.language, keeps_proofs);
        let roots = terms.iter().map(|term| graph.add_term(term)).collect();
        let accounts = rewriter.rules.rules().map(Account::of).collect();
        Self { rewriter, graph, roots, saturations: Vec::new(), is_lowered: false, accounts }
    }

    pub fn are_joined(&mut self) -> bool {
        matches!(self.roots[..], [a, b] if self.graph.find(a) == self.graph.find(b))
    }

    pub fn cheapest(&self) -> Cheapest {
        Cheapest::of(&self.graph, &self.rewriter.rules, self.is_lowered)
    }

    pub fn follow(&mut self, tasks: &[Task]) -> Result<(), Error> {
        for task in tasks {
            match task {
                _ if self.are_joined() => break,
                Task::Saturate(phases, allowance) => self.saturate(phases, self.rewriter.allowance(*allowance))?,
                Task::Restart => self.restart(),
            }
        }
        Ok(())
    }

    fn restart(&mut self) {
        let classes = self.roots.iter().map(|&root| self.graph.find(root)).collect();
        let is_kept = self.cheapest().reached_from(&self.graph, classes);
        self.graph.retain(|id| is_kept[id as usize]);
        self.accounts.iter_mut().for_each(|account| account.seen_until = 0);
    }

    fn saturate(&mut self, names: &[String], allowance: Allowance) -> Result<(), Error> {
        let rules = &*self.rewriter.rules;
        let phases = || rules.phases().iter().filter(|phase| names.contains(&phase.term.name));
        self.is_lowered |= phases().any(|phase| phase.lowers);
        let ids = phases().flat_map(|phase| &phase.term.rules).filter(|&&id| rules.is_enabled(id));
        let turn =
            |&rule: &RuleId| Turn { rule, cuts: 0, rests_until: 0, earlier_nodes: self.accounts[rule.index()].nodes };
        let mut turns: Vec<_> = ids.map(turn).collect();
        let (mut rounds, mut steps) = (0, u64::from(allowance.steps));
        let end = loop {
            if rounds == allowance.rounds {
                break End::Rounds;
            }
            let awake: Vec<_> = turns.iter().filter(|turn| turn.rests_until <= rounds).map(|turn| turn.rule).collect();
            let is_all = awake.len() == phases().map(|phase| phase.term.rules.len()).sum::<usize>();
            let own_tree = (!is_all).then(|| MatchTree::of(rules, &awake));
            let trees: Vec<_> = phases().filter(|_| is_all).map(|phase| &*phase.term.tree).chain(&own_tree).collect();
            // A round seldom makes more changes by one rule than four times the nodes.
            let are_short = allowance.quota as usize <= 4 * self.graph.members().len();
            for turn in &turns {
                let account = &mut self.accounts[turn.rule.index()];
                (account.quota_left, account.is_cut) =
                    (allowance.quota.saturating_mul(2u32.saturating_pow(turn.cuts)), false);
            }
            let changes = self.graph.changes;
            let early_end = self.round((&trees, are_short), &awake, allowance.nodes as usize, &mut steps)?;
            rounds += 1;
            for turn in turns.iter_mut().filter(|turn| self.accounts[turn.rule.index()].is_cut) {
                turn.cuts += 1;
                turn.rests_until = rounds.saturating_add(2u32.saturating_pow(turn.cuts));
            }
            match early_end {
                _ if self.are_joined() => break End::Joined,
                Some(end) => break end,
                None if self.graph.changes != changes => {}
                None if awake.len() == turns.len() => break End::Saturated,
                None => turns.iter_mut().for_each(|turn| turn.rests_until = 0),
            }
        };
        let growth = turns.iter().map(|turn| (self.accounts[turn.rule.index()].nodes - turn.earlier_nodes, turn.rule));
        let grower =
            growth.rev().max_by_key(|pair| pair.0).filter(|pair| pair.0 > 0).map(|pair| RuleName::of(rules, pair.1));
        let (members, mut is_counted) = (self.graph.members(), vec![false; self.graph.ids()]);
        let classes = members.iter().filter(|it| !std::mem::replace(&mut is_counted[it.class as usize], true)).count();
        let nodes = members.len();
        self.saturations.push(Saturation { phases: names.to_vec(), rounds, nodes, classes, end, grower });
        Ok(())
    }

    /// Gives the limit that has ended it early, if one has.
    fn round(
        &mut self,
        (trees, are_short): (&[&MatchTree], bool),
        awake: &[RuleId],
        max_nodes: usize,
        steps: &mut u64,
    ) -> Result<Option<End>, Error> {
        let rules = &*self.rewriter.rules;
        let (index, answers) = (Index::of(&mut self.graph, false), Answers::of(self.rewriter, &mut self.graph));
        self.graph.clock += 1;
        self.graph.reserve();
        let evaluator = Evaluator::new(rules, &mut self.graph, &index, &answers, *steps);
        let mut round = Round { evaluator, accounts: &mut self.accounts, max_nodes, path: Vec::new() };
        let is_whole =
            round.run(trees, awake.iter().map(|&id| rules.rule(id).registers).max().unwrap_or(1), are_short).is_some();
        let Evaluator { halt, steps_left, .. } = round.evaluator;
        *steps = steps_left;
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
