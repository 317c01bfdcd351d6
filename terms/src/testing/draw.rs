//! Random terms of the right sorts, many of which have the pattern of a rule.
//!
//! Each term takes its numbers and its names from a few that are drawn for it. So equal ones meet often, as the shapes of
//! two matrices must, or a variable and its binder.

use std::sync::Arc;

use fastrand::Rng;
use isleta_dsl::language::{Candidates, Field, Language, Rational, SetOperation, SortId, TermPrimitive};
use isleta_dsl::{Expr, OpId, Primitive, Register, Rule, RuleId, RuleSet, Step};

use crate::rewriter::Rewriter;
use crate::term::{Item, Term};

const NAMES: [&str; 8] = ["x", "y", "z", "u", "v", "w", "s", "t"];
/// What `fresh_name` gives first, and so may capture.
const FRESH_NAMES: [&str; 2] = ["_0", "_1"];
const FLOATS: [f64; 6] = [0.1, 0.5, -0.0, 1e16, 1e-300, 1.0 + f64::EPSILON];
/// Once a term has this many parts, the rest of it is as small as can be.
const ENOUGH_PARTS: usize = 60;

/// What there is to draw from in a language.
pub(super) struct Grammar {
    pub language: Arc<Language>,
    rules: Arc<RuleSet>,
    /// By constructor: the least depth of a term that starts with it, if there is any.
    depths: Vec<Option<u32>>,
    /// The rules of phases and of facts that are enabled.
    pub patterns: Vec<RuleId>,
    /// The numbers that rules write.
    constants: Vec<i128>,
    /// Every name that can be drawn.
    pub names: Vec<Arc<str>>,
}

impl Grammar {
    pub fn of(rewriter: &Rewriter) -> Self {
        let (language, rules) = (rewriter.language.clone(), rewriter.rules.clone());
        let has_pattern = |id: RuleId| {
            let defines =
                |fact: usize| language.facts[fact].rules.is_some_and(|it| rules.helper(it).rules.contains(&id));
            rules.is_enabled(id) && (rules.phase_of(id).is_some() || rules.fact_of(id).is_some_and(defines))
        };
        let patterns = rules.rule_ids().filter(|&id| has_pattern(id)).collect();
        let tested = rules
            .rules()
            .flat_map(|rule| &rule.steps)
            .filter_map(|step| if let Step::Is(_, word) = step { Some(word) } else { None });
        let made = rules
            .rules()
            .flat_map(Rule::expressions)
            .filter_map(|expr| if let Expr::Constant(word) = expr { Some(word) } else { None });
        let constants = tested.chain(made).map(|&word| word as i128).chain([0]).collect();
        let is_fresh =
            |it: &Expr| matches!(it, Expr::Primitive(Primitive::Term(TermPrimitive::Set(SetOperation::FreshName)), _));
        let fresh = FRESH_NAMES.into_iter().filter(|_| rules.rules().flat_map(Rule::expressions).any(is_fresh));
        let names =
            NAMES.into_iter().chain(fresh).chain(language.names.iter().map(|name| &**name)).map(Arc::from).collect();
        let mut this =
            Self { depths: vec![None; language.constructors().count()], language, rules, patterns, constants, names };
        loop {
            let depth = |fields: &[Field]| {
                fields.iter().try_fold(0, |depth, field| match *field {
                    Field::Term(sort) => Some(depth.max(this.least_depth(sort)? + 1)),
                    _ => Some(depth),
                })
            };
            let depths = this.language.constructors().map(|(_, constructor)| depth(&constructor.fields)).collect();
            if std::mem::replace(&mut this.depths, depths) == this.depths {
                return this;
            }
        }
    }

    fn constructors(&self, sort: SortId) -> impl Iterator<Item = (OpId, u32)> {
        let own = self.language.constructors().filter(move |(_, constructor)| constructor.sort == sort);
        own.filter_map(|(op, _)| Some((op, self.depths[op.index()]?)))
    }

    pub fn least_depth(&self, sort: SortId) -> Option<u32> {
        self.constructors(sort).map(|(_, depth)| depth).min()
    }

    /// The sorts that have terms, other than those of lists.
    pub fn sorts(&self) -> Vec<SortId> {
        let sorts = self.language.sorts.iter().enumerate().filter(|(_, sort)| sort.list.is_none());
        sorts.map(|(index, _)| index).filter(|&sort| self.least_depth(sort).is_some()).collect()
    }

    /// A term of a sort, unless it has none.
    pub fn term(&self, sort: SortId, rng: &mut Rng) -> Option<Term> {
        let depth = rng.u32(1..=4);
        Drawer::new(self, rng).term(sort, depth).map(|items| Term { language: self.language.clone(), items })
    }

    /// A term that has the pattern of a rule, as far as its shape goes.
    pub fn instance(&self, rule: RuleId, rng: &mut Rng) -> Option<Term> {
        let depth = rng.u32(0..=2).min(rng.u32(0..=3));
        let items = Drawer::new(self, rng).instance(self.rules.rule(rule), depth, true);
        items.map(|items| Term { language: self.language.clone(), items })
    }
}

struct Drawer<'a> {
    grammar: &'a Grammar,
    rng: &'a mut Rng,
    numbers: Vec<i128>,
    names: Vec<Arc<str>>,
    /// The terms so far, which may be used again.
    drawn: Vec<(SortId, Vec<Item>)>,
    parts: usize,
}

impl<'a> Drawer<'a> {
    fn new(grammar: &'a Grammar, rng: &'a mut Rng) -> Self {
        let style = rng.u8(0..4);
        let number = |rng: &mut Rng| match (style, rng.u8(0..8)) {
            (0 | 1, _) => rng.i128(1..=3),
            (2, _) | (_, 0..=2) => rng.i128(-2..=4),
            (_, 3..=6) => grammar.constants[rng.usize(..grammar.constants.len())].wrapping_add(rng.i128(-1..=1)),
            _ => (if rng.bool() { 1 } else { -1 } << rng.u32(..64)) - rng.i128(0..=1),
        };
        let numbers = (0..rng.u8(1..=4)).map(|_| number(rng)).collect();
        let mut names = grammar.names[..rng.usize(2..=NAMES.len())].to_vec();
        names.extend(rng.choice(&grammar.names[NAMES.len()..]).cloned());
        Self { grammar, rng, numbers, names, drawn: Vec::new(), parts: 0 }
    }

    fn name(&mut self) -> Arc<str> {
        self.names[self.rng.usize(..self.names.len())].clone()
    }

    fn field(&mut self, field: &Field, depth: u32) -> Option<Vec<Item>> {
        self.parts += 1;
        let number = self.numbers[self.rng.usize(..self.numbers.len())];
        Some(vec![match field {
            &Field::Term(sort) => return self.term(sort, depth),
            Field::Integer(ty) => Item::Number(if ty.holds(number) { number } else { number.rem_euclid(2) }),
            Field::Rational => {
                let fraction = Rational::new(number, self.rng.i128(-6..=3).max(1));
                Item::Number(fraction.map_or(0, |it| it.to_word() as i128))
            }
            Field::Float => {
                let float = FLOATS.get(self.rng.usize(..2 * FLOATS.len())).map_or(number as f64, |&float| float);
                Item::Number(float.to_bits().into())
            }
            Field::Choice(names) => Item::Number(self.rng.choice(0..names.len())? as i128),
            Field::Name => Item::Name(self.name()),
            Field::Set => Item::set((0..self.rng.u8(0..8).div_ceil(3)).map(|_| self.name()).collect()),
            Field::Tuple(_) => return None,
        }])
    }

    fn term(&mut self, sort: SortId, depth: u32) -> Option<Vec<Item>> {
        let (grammar, depth) = (self.grammar, if self.parts < ENOUGH_PARTS { depth } else { 0 });
        let earlier: Vec<_> = self.drawn.iter().filter(|drawn| drawn.0 == sort && self.parts < ENOUGH_PARTS).collect();
        if let Some((_, items)) = self.rng.choice(earlier).filter(|_| self.rng.u8(0..6) == 0) {
            self.parts += items.len();
            return Some(items.clone());
        }
        let rule = self.rng.choice(&grammar.patterns).map(|&id| grammar.rules.rule(id));
        let items = match rule.filter(|rule| rule.sort == sort && depth > 0 && self.rng.bool()) {
            Some(rule) => self.instance(rule, depth.saturating_sub(2), false)?,
            None => {
                // Lists would be short if each cell took a level.
                let is_list = grammar.language.sorts[sort].list.is_some() && self.parts < ENOUGH_PARTS;
                let most = depth.max(grammar.least_depth(sort)?);
                let fits = grammar.constructors(sort).filter(|&(_, least)| least <= most || is_list);
                let (op, _) = self.rng.choice(fits.collect::<Vec<_>>())?;
                self.node(op, |this, _, field| this.field(field, if is_list { depth } else { most.saturating_sub(1) }))?
            }
        };
        Some(self.drawn.push_mut((sort, items)).1.clone())
    }

    fn node(
        &mut self,
        op: OpId,
        mut fill: impl FnMut(&mut Self, usize, &Field) -> Option<Vec<Item>>,
    ) -> Option<Vec<Item>> {
        let mut items = vec![Item::Op(op)];
        for (index, field) in self.grammar.language.constructor(op).fields.iter().enumerate() {
            items.extend(fill(self, index, field)?);
        }
        Some(items)
    }

    /// With `is_whole`, the other classes that the rule asks for are put beside it, in a term of any sort.
    fn instance(&mut self, rule: &Rule, depth: u32, is_whole: bool) -> Option<Vec<Item>> {
        let mut filled = vec![None; rule.registers];
        let mut items = self.fill(rule, (0, &Field::Term(rule.sort)), depth, &mut filled)?;
        for step in rule.steps.iter().filter(|_| is_whole) {
            let language = &self.grammar.language;
            let (sort, out) = match candidates(step) {
                Some((Candidates::Classes(sort), _, out)) => (sort, out),
                Some((Candidates::Users(op, _), _, out)) => (language.constructor(op).sort, out),
                _ => continue,
            };
            let other = self.fill(rule, (out, &Field::Term(sort)), depth, &mut filled)?;
            items = self.pair([items.clone(), other]).unwrap_or(items);
        }
        Some(items)
    }

    /// A term that has both among its fields, if a constructor can take them.
    fn pair(&mut self, terms: [Vec<Item>; 2]) -> Option<Vec<Item>> {
        let language = &self.grammar.language;
        let kinds = [0, 1].map(|index| Field::Term(language.constructor(terms[index][0].op()).sort));
        let places = language.constructors().filter_map(|(op, constructor)| {
            let first = constructor.fields.iter().position(|field| *field == kinds[0])?;
            let second =
                constructor.fields.iter().enumerate().position(|(at, field)| *field == kinds[1] && at != first)?;
            Some((op, [first, second]))
        });
        let (op, places) = self.rng.choice(places.collect::<Vec<_>>())?;
        self.node(op, |this, index, field| match places.iter().position(|&place| place == index) {
            Some(which) => Some(terms[which].clone()),
            None => this.field(field, 0),
        })
    }

    /// What a register of a rule holds. Steps only read registers below those that they write, so this ends.
    fn fill(
        &mut self,
        rule: &Rule,
        (register, field): (Register, &Field),
        depth: u32,
        filled: &mut [Option<Vec<Item>>],
    ) -> Option<Vec<Item>> {
        let twin = rule.steps.iter().find_map(|step| match *step {
            Step::Same(a, b) | Step::SameValue(a, b) if a == register => filled[b].clone(),
            Step::Same(a, b) | Step::SameValue(a, b) if b == register => filled[a].clone(),
            _ => None,
        });
        let is_about_it = |step: &&Step| match **step {
            Step::Node { value, .. } | Step::Is(value, _) => value == register,
            _ => candidates(step).is_some_and(|it| (it.0, it.1) == (Candidates::Suffixes, Some(register))),
        };
        let items = match (rule.steps.iter().find(is_about_it), field) {
            _ if let Some(items) = twin => items,
            (Some(&Step::Node { op, out, .. }), _) => {
                self.node(op, |this, index, field| this.fill(rule, (out + index, field), depth, filled))?
            }
            (Some(&Step::Is(_, word)), Field::Name) => {
                vec![Item::Name(self.grammar.language.names.get(word as usize)?[..].into())]
            }
            (Some(&Step::Is(_, word)), _) => vec![Item::Number(word as i128)],
            (Some(&Step::Compute { out, .. }), _) => {
                let mut before = self.field(field, depth)?;
                before.pop();
                [before, self.fill(rule, (out, field), depth, filled)?].concat()
            }
            _ => self.field(field, depth)?,
        };
        Some(filled[register].insert(items).clone())
    }
}

/// What a step tries one after the other, with the register that it reads, if any, and the one that it writes.
fn candidates(step: &Step) -> Option<(Candidates, Option<Register>, Register)> {
    let Step::Compute { expr: Expr::Primitive(Primitive::Term(TermPrimitive::Each(candidates)), parts), out } = step
    else {
        return None;
    };
    Some((*candidates, if let [Expr::Register(input)] = parts[..] { Some(input) } else { None }, *out))
}
