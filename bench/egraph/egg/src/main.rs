//! Runs a workload (see ../workload.h) on egg and prints the final numbers of nodes and classes.

use egg::*;
use std::time::Duration;

define_language! {
    enum Math {
        "+" = Add([Id; 2]),
        "-" = Sub([Id; 2]),
        "*" = Mul([Id; 2]),
        "/" = Div([Id; 2]),
        "d" = Derivative([Id; 2]),
        "i" = Integral([Id; 2]),
        "pow" = Pow([Id; 2]),
        "ln" = Ln(Id),
        "sqrt" = Sqrt(Id),
        "sin" = Sin(Id),
        "cos" = Cos(Id),
        Number(i32),
        Variable(Symbol),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Facts {
    value: Option<i64>,
    positive: bool,
}

#[derive(Default)]
struct Numbers;

impl Analysis<Math> for Numbers {
    type Data = Facts;

    fn make(egraph: &mut EGraph<Math, Self>, node: &Math, _: Id) -> Facts {
        let (a, b) = match (node, node.children()) {
            (Math::Number(n), _) => return Facts { value: Some((*n).into()), positive: *n > 0 },
            (Math::Variable(name), _) => {
                let positive = name.as_str().starts_with(char::is_uppercase);
                return Facts { value: None, positive };
            }
            (_, children) => (egraph[children[0]].data, egraph[children[children.len() - 1]].data),
        };
        let value = match (node, a.value, b.value) {
            (Math::Add(_), Some(a), Some(b)) => Some(a + b),
            (Math::Mul(_), Some(a), Some(b)) => Some(a * b),
            _ => None,
        };
        Facts { value: value.filter(|&v| v <= 1_000_000), positive: a.positive && b.positive }
    }

    fn merge(&mut self, a: &mut Facts, b: Facts) -> DidMerge {
        let before = *a;
        *a = Facts { value: a.value.or(b.value), positive: a.positive || b.positive };
        DidMerge(*a != before, *a != b)
    }

    fn modify(egraph: &mut EGraph<Math, Self>, id: Id) {
        if let Some(value) = egraph[id].data.value {
            let literal = egraph.add(Math::Number(value as i32));
            egraph.union(id, literal);
        }
    }
}

fn run<A: Analysis<Math> + Default + 'static>(text: &str, positive: fn(&A::Data) -> bool) {
    let mut runner = Runner::<Math, A>::default()
        .with_scheduler(SimpleScheduler)
        .with_node_limit(usize::MAX)
        .with_time_limit(Duration::from_secs(3600));
    let mut rules = Vec::new();
    for (keyword, rest) in text.lines().filter_map(|line| line.split_once(' ')) {
        match keyword {
            "iterations" => runner = runner.with_iter_limit(rest.parse().unwrap()),
            "term" => runner = runner.with_expr(&rest.parse().unwrap()),
            "rule" => {
                let (equation, variable) = rest.split_once(" if ").unwrap_or((rest, ""));
                let (left, right) = equation.split_once(" => ").unwrap();
                let left: Pattern<Math> = left.parse().unwrap();
                let applier: Pattern<Math> = right.parse().unwrap();
                let rule = match variable.parse::<Var>() {
                    Ok(variable) => {
                        let condition = move |egraph: &mut EGraph<Math, A>, _, subst: &Subst| {
                            positive(&egraph[subst[variable]].data)
                        };
                        Rewrite::new(equation, left, ConditionalApplier { condition, applier })
                    }
                    Err(_) => Rewrite::new(equation, left, applier),
                };
                rules.push(rule.unwrap());
            }
            _ => {}
        }
    }
    let runner = runner.run(&rules);
    println!("{} {}", runner.egraph.total_number_of_nodes(), runner.egraph.number_of_classes());
    // Freeing the e-graph is not part of the measurement.
    std::process::exit(0);
}

fn main() {
    let path = std::env::args().nth(1).expect("usage: saturate-egg WORKLOAD");
    let text = std::fs::read_to_string(path).unwrap();
    if text.lines().any(|line| line == "analysis") {
        run::<Numbers>(&text, |facts| facts.positive);
    } else {
        run::<()>(&text, |_| false);
    }
}
