"""Words for code that runs, and gives something wrong."""

from grader.present.meanings import MEANINGS
from grader.present.secrets import Show
from grader.present.text import line_of, quote, where
from grader.verdicts.findings import (
    CallsFailing,
    Cause,
    ChangesInput,
    Difference,
    FalseFact,
    NotFinite,
    OverCost,
    Recognised,
    ReturnsNone,
    SeenIn,
    Slip,
    StepName,
    Swapped,
    Trace,
    WrongDevice,
    WrongDtype,
    WrongForm,
    WrongGradient,
    WrongParameter,
    WrongShape,
    WrongStep,
    WrongValues,
)
from grader.verdicts.places import Place

FORMS = {
    "tensor": "a tensor",
    "huge_tensor": "a huge tensor",
    "number": "a number",
    "none": "None",
    "sequence": "{} values",
    "object": "an object of type {}",
}
RIGHT_BUT = {
    "size_one": "axes of size 1 differ",
    "swapped": "the axes are swapped",
    "merged": "their axes are merged or split",
}
PARAMETERS = {
    "absent": "{owner} has no parameter `{name}`. It counts only as an nn.Parameter, or inside a "
    "registered layer.",
    "absent_layer": "{owner} has no parameter `{name}`. Is a layer missing, or in a plain list and "
    "not an nn.ModuleList?",
    "renamed": "{owner} has no parameter `{name}`. Expected `{name}`, found `{other}`.",
    "tied": "In {owner}, `{name}` and `{other}` are one parameter. Each needs its own.",
    "untied": "In {owner}, `{name}` and `{other}` should be one and the same parameter.",
    "shape": "In {owner}, `{name}` has shape {shapes[0]}, and should have {shapes[1]}.",
    "extra": "{owner} has a parameter `{other}` that the stub does not ask for.",
    "tied_layers": "In {owner}, `{name}` and `{other}` are one layer under two names, so they "
    "share their weights. Make each with a call of its own.",
    "no_bias": "In {owner}, `{name}` has a weight but no bias, and should have both. bias=False "
    "leaves it out.",
    "extra_bias": "In {owner}, `{name}` has a bias, and should have none. A layer gets one unless "
    "its `bias` argument says otherwise.",
    "class": "In {owner}, `{name}` is a class, and not yet a layer. Calling the class, with "
    "parentheses and its sizes, makes one.",
    "tuple": "In {owner}, `{name}` is a tuple, in which torch sees no parameters. A comma, even at "
    "the end of a line, makes a tuple.",
    "list": "In {owner}, `{name}` is a plain list, in which torch sees no parameters. Layers "
    "belong in an nn.ModuleList, or in an nn.Sequential, which also runs them in turn.",
    "tensor": "In {owner}, `{name}` is a tensor, and should be a layer that holds its own weights.",
}
SLIPS = {
    "dropped_result": "{line} makes a new tensor and throws it away, so `{name}` stays as it was. "
    "Such an operation does not work in place: its result must be kept.",
    "not_called": "{line} names `{name}`, but never calls it: that takes parentheses.",
    "star_for_product": "{line} uses `*`, which multiplies value by value. The shape that is due "
    "is that of a matrix product, which is `@`.",
}
CLUES = {
    "": "",
    "scaled": " Your code has {:.4g} times the right values.",
    "misplaced": " Your code has its numbers, but in the wrong places.",
}
GRADIENTS = {"unwanted": "should not exist", "absent": "never arrives", "wrong": "is wrong"}
EXAMPLE = "at {at}, expected {wanted:.5g} and got {got:.5g}"
VALUES = {
    "count": "expected {wanted:,.16g} and got {got:,.16g}",
    "number": "expected {wanted:.6g} and got {got:.6g}",
    "factor": "every value is {v.amount:.4g} times what it should be",
    "zero": "every value is 0",
    "whole": "every value is rounded to a whole number, as by // or an integer dtype",
    "offset": "every value is off by {v.amount:+.4g}",
    "misplaced": "the values are right but in the wrong places: check which axes move, and when",
    "right_at": "only {indices} of axis {v.axis} (size {v.size}) {verb} right; " + EXAMPLE,
    "wrong_at": "only {indices} of axis {v.axis} (size {v.size}) {verb} wrong; " + EXAMPLE,
    "some": "{v.amount} of {v.size} values are wrong; " + EXAMPLE,
}


def cause(finding: Cause, show: Show) -> list[str]:
    match finding:
        case Recognised(_, message, certain, whole):
            rest = " That does not explain every test." * (not whole)
            return ["Probably: " * (not certain) + message + rest]
        case Slip(kind, place, name):
            return [SLIPS[kind].format(line=line_of(place).capitalize(), name=name), *quote(place)]
        case CallsFailing(task):
            return [f"Fix {task} first: this calls it."]
        case ReturnsNone(function, place):
            return [f"{function}{_aside(place)} returns None. Add a `return`."]
        case FalseFact(label):
            return [label]
        case OverCost(label, times, place, shape):
            blame = f"{line_of(place)}, which makes " if place else ""
            over = (
                f"It is {times:.2f} times the limit, mostly from {blame}a tensor of shape {shape}."
            )
            return [f"{label} {over}", *quote(place)]
        case WrongParameter(kind, owner, place, name, other, shapes):
            text = PARAMETERS[kind].format(owner=owner, name=name, other=show(other), shapes=shapes)
            return [text + _aside(place)]


def _aside(place: Place | None) -> str:
    return f" ({where(place)})" if place else ""


def trace(finding: Trace) -> list[str]:
    match finding:
        case ChangesInput(function, places):
            text = f"{function} changes its input in place. Make a new tensor instead."
            return [text, *quote(*places)]
        case WrongGradient(kind, label, cuts):
            text = f"The values are right, but {label} {GRADIENTS[kind]}."
            if cuts or kind == "absent":
                text += " It is probably cut off, by detach, .data, .item() or no_grad."
            return [text, *quote(*cuts)]
        case WrongStep():
            return [_step(finding)]
        case SeenIn(test, call):
            return [f"Seen in {test}" + f", calling {call}" * bool(call) + "."]


def _step(wrong: WrongStep) -> str:
    def name(step: StepName) -> str:
        return step.name + f" ({step.position} of {step.count})" * (step.position > 1)

    text = f"Right up to {name(wrong.last_right)}. " if wrong.last_right else ""
    if wrong.clue == "unused":
        return f"{text}Your code computes {name(wrong.step)}, but never uses that result."
    text += "The" if wrong.certain else "Probably the"
    return f"{text} first wrong step: {name(wrong.step)}.{CLUES[wrong.clue].format(wrong.factor)}"


def difference(finding: Difference, show: Show) -> str:
    match finding:
        case Swapped(_, label, other):
            return f"Where {label} should be, your code gives {other}. Check what goes where."
        case WrongShape(label, got, wanted, right_but):
            rest = f" The values are right, but {RIGHT_BUT[right_but]}." if right_but else ""
            return f"The shape of {label} is {got}, and should be {wanted}.{rest}"
        case WrongForm():
            forms = [
                FORMS.get(f.kind, "{}").format(show(f.detail))
                for f in (finding.wanted, finding.got)
            ]
            text = f"For {finding.label}, expected {forms[0]} and got {forms[1]}."
            return f"{text} {MEANINGS[finding.meaning]}" if finding.meaning else text
        case WrongDtype(label):
            return f"The dtype of {label} is {show(finding.got)}, and should be {finding.wanted}."
        case WrongDevice(label, wanted_cpu):
            sides = "the second device", "the CPU"
            return f"Expected {label} on {sides[wanted_cpu]}, not on {sides[not wanted_cpu]}."
        case NotFinite(label, is_nan):
            what = "NaN" if is_nan else "infinity"
            return f"There is {what} in {label}: look for an overflow, 0/0 or inf - inf."
        case WrongValues(pattern, label):
            verb = "is" if len(finding.indices) == 1 else "are"
            parts = {"v": finding, "indices": _indices(finding.indices), "verb": verb}
            example = dict(zip(("at", "wanted", "got"), finding.example, strict=True))
            return f"In {label}, {VALUES[pattern].format(**parts, **example)}."


def _indices(indices: list[int]) -> str:
    """All of them. More than a few are evenly spaced."""
    if len(indices) < 2:
        return "index " + "".join(map(str, indices))
    first, second, last = indices[0], indices[1], indices[-1]
    if len(indices) > 3 and indices == list(range(first, last + 1, second - first)):
        return f"indices {first}" + f", {second} and so on" * (second > first + 1) + f" to {last}"
    return f"indices {', '.join(map(str, indices[:-1]))} and {last}"
