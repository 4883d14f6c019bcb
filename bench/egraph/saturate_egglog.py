"""Runs a workload (see workload.h) on egglog. Prints the final number of nodes and the CPU time."""

import re
import sys
import time
from pathlib import Path

from egglog import bindings

BINARY = {
    "+": "Add",
    "-": "Sub",
    "*": "Mul",
    "/": "Div",
    "d": "Diff",
    "i": "Integral",
    "pow": "Pow",
}
UNARY = {"ln": "Ln", "sqrt": "Sqrt", "sin": "Sin", "cos": "Cos"}
OPERATORS = BINARY | UNARY

PRELUDE = f"""
(datatype Math (Num i64) (Var String)
  {" ".join(f"({name} Math Math)" for name in BINARY.values())}
  {" ".join(f"({name} Math)" for name in UNARY.values())})
(relation positive (Math))
(ruleset analysis)
"""

ANALYSIS = """
(rule ((= e (Num n)) (> n 0)) ((positive e)) :ruleset analysis)
(rule ((= e (Add a b)) (positive a) (positive b)) ((positive e)) :ruleset analysis)
(rule ((= e (Mul a b)) (positive a) (positive b)) ((positive e)) :ruleset analysis)
(rule ((= e (Div a b)) (positive a) (positive b)) ((positive e)) :ruleset analysis)
(rewrite (Add (Num a) (Num b)) (Num (+ a b)) :when ((<= (+ a b) 1000000)) :ruleset analysis)
(rewrite (Mul (Num a) (Num b)) (Num (* a b)) :when ((<= (* a b) 1000000)) :ruleset analysis)
"""


def translate_word(match: re.Match[str]) -> str:
    word = match[0]
    if word in OPERATORS:
        return OPERATORS[word]
    if word.startswith("?"):
        return word[1:]
    return f"(Num {word})" if word.lstrip("-").isdigit() else f'(Var "{word}")'


def translate(term: str) -> str:
    return re.sub(r"[^\s()]+", translate_word, term)


def translate_workload(text: str) -> tuple[str, str]:
    """Returns the declarations, and the command that runs them."""
    program = [PRELUDE]
    iterations, analyze = "0", ""
    for line in text.splitlines():
        keyword, _, rest = line.partition(" ")
        if keyword == "iterations":
            iterations = rest
        elif keyword == "analysis":
            program.append(ANALYSIS)
            analyze = "(saturate (run analysis))"
        elif keyword == "term":
            program.append(translate(rest))
            program += [f"(positive {translate(name)})" for name in re.findall("[A-Z]", rest)]
        elif keyword == "rule":
            equation, _, variable = rest.partition(" if ")
            sides = " ".join(map(translate, equation.split(" => ")))
            condition = f":when ((positive {translate(variable)}))" if variable else ""
            program.append(f"(rewrite {sides} {condition})")
    return "\n".join(program), f"(run-schedule {analyze} (repeat {iterations} (run) {analyze}))"


def main() -> None:
    egraph = bindings.EGraph()
    declarations, schedule = translate_workload(Path(sys.argv[1]).read_text())
    egraph.run_program(*egraph.parse_program(declarations))
    start = time.process_time()
    egraph.run_program(*egraph.parse_program(schedule))
    seconds = time.process_time() - start
    queries = "".join(f"(print-size {name})" for name in ["Num", "Var", *OPERATORS.values()])
    sizes = egraph.run_program(*egraph.parse_program(queries))
    print(sum(int(str(size)) for size in sizes), seconds)


if __name__ == "__main__":
    main()
