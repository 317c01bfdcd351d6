//! `isleta explain --html` for terms: the chain, the rounds and the e-graph, on one page that needs nothing else.

use std::fmt::{Display, Write};

use isleta::terms::{ClassTrace, FieldTrace, Term, Trace};

/// Of one e-graph. A browser is slow on more.
const MAX_NODES: usize = 5000;

const START: &str = concat!(
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>isleta explain</title>\n",
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<style>\n",
    include_str!("../../inspect/colors.css"),
    include_str!("page.css"),
    "</style>\n<body>\n",
);

/// Every name of a user's reaches the page through this, and only between tags.
fn text(value: impl Display) -> String {
    value.to_string().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn table(out: &mut String, title: &str, columns: &[&str], rows: impl Iterator<Item = Vec<String>>) {
    _ = writeln!(out, "<h2>{title}</h2>\n<table>\n<tr><th>{}", columns.join("<th>"));
    rows.for_each(|row| _ = writeln!(out, "<tr><td>{}", row.join("<td>")));
    *out += "</table>\n";
}

pub fn page(traces: &[(Term, Trace)]) -> String {
    let mut out = START.to_owned();
    for (number, (term, Trace { rewritten, chain, rounds, classes, .. })) in traces.iter().enumerate() {
        _ = writeln!(
            out,
            "<h1>{}</h1>\n<p>The cheapest form is <b>{}</b>, which costs {}.",
            text(term),
            text(&rewritten.term),
            rewritten.cost
        );
        rewritten
            .saturations
            .iter()
            .for_each(|saturation| _ = writeln!(out, "<p class=\"faint\">{}", text(saturation)));
        let links = chain
            .iter()
            .map(|link| vec![text(&link.term), text(&link.rule) + if link.is_backward { ", backwards" } else { "" }]);
        table(&mut out, "Chain", &["Term", "Rule"], [vec![text(term), String::new()]].into_iter().chain(links));
        let rounds = rounds.iter().map(|it| {
            let counts = [text(it.round), text(it.nodes), text(it.classes), text(it.cost)];
            [vec![text(it.phases.join(", "))], counts.into(), vec![text(&it.term), text(super::applied_text(it))]]
                .concat()
        });
        table(&mut out, "Rounds", &["Phases", "Round", "Nodes", "Classes", "Cost", "Cheapest form", "Rules"], rounds);
        graph(&mut out, number, classes);
    }
    out + "</body>\n</html>\n"
}

fn graph(out: &mut String, number: usize, classes: &[ClassTrace]) {
    let mut nodes = 0;
    let has_room = |class: &&ClassTrace| {
        nodes += class.nodes.len();
        nodes - class.nodes.len() < MAX_NODES
    };
    let shown = classes.iter().take_while(has_room).count();
    _ = writeln!(
        out,
        "<h2>E-graph</h2>\n<p class=\"faint\">{shown} of the {} classes that the input reaches. Beside a node are its own cost, and that of its cheapest term. The result is green, and what a rule has replaced is struck out.",
        classes.len()
    );
    for (index, class) in classes[..shown].iter().enumerate() {
        _ = writeln!(out, "<section id=\"c{number}-{index}\"><h3>#{index}</h3>");
        class
            .facts
            .iter()
            .for_each(|(name, value)| _ = writeln!(out, "<p class=\"faint\">{} = {}", text(name), text(value)));
        for (place, node) in class.nodes.iter().enumerate() {
            let field = |field: &FieldTrace| match *field {
                FieldTrace::Class(other) if other < shown => format!(" <a href=\"#c{number}-{other}\">#{other}</a>"),
                FieldTrace::Class(other) => format!(" #{other}"),
                FieldTrace::Atom(ref atom) => format!(" {}", text(atom)),
            };
            let style = if place == 0 && class.is_extracted {
                "extracted"
            } else if node.is_hidden {
                "hidden"
            } else {
                "other"
            };
            let costs = node.costs.map_or("no cost".to_owned(), |(own, whole)| format!("{own}, {whole}"));
            let fields: String = node.fields.iter().map(field).collect();
            _ = writeln!(
                out,
                "<p class=\"{style}\">({}{fields}) <span class=\"faint\">{costs}</span>",
                text(&node.head)
            );
        }
        *out += "</section>\n";
    }
}
