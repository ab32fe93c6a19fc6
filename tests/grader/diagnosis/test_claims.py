"""What a verdict says flatly is true."""

import pytest
from support import answer, kata

from grader.grading.setup import with_changes
from grader.present.messages import message


def said(grader, choice, source, seed=11):
    one = kata(choice)
    verdict = with_changes(grader, seed=seed).grade(one, {one.name: source.encode()}, blame=False)
    return message(verdict.unfinished[0])[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_right_variance_does_not_excuse_a_wrong_mean(grader, seed):
    source = answer(
        "06",
        ("x.mean(dim=-1", "x.mean(dim=1"),
        ("centred.square().mean(dim=-1,", "x.var(dim=-1, correction=0,"),
    )
    text = said(grader, "06", source, seed)
    assert "Right up to" not in text
    assert "mean" in text


def test_a_step_that_is_not_used_is_not_called_right(grader):
    source = answer("06", ("normalised * self.weight", "centred * self.weight"))
    text = said(grader, "06", source)
    assert text.endswith("Your code computes the normalised x, but never uses that result.")


def test_numbers_that_were_never_split_are_not_right_heads(grader):
    split = "torch.stack([output[..., h::n_heads] for h in range(n_heads)], 1).flip(2)[None]"
    source = answer("30", ("split_heads(output, n_heads)", f"{split}.flatten(0, 2)"))
    source = source.replace("torch.stack(heads[:L])", "torch.stack(heads[:L]).flatten(0, 1)")
    source = source.replace("torch.stack(heads[L:])", "torch.stack(heads[L:]).flatten(0, 1)")
    assert "Right up to" not in said(grader, "30", source.replace("keys, mask)", "keys)"))


def test_right_distances_do_not_excuse_wrong_offsets(grader):
    edit = "places[None, :] - places[:, None]", "(places[:, None] - places[None, :]).abs()"
    assert "Right up to" not in said(grader, "17", answer("17", edit))


def test_half_precision_proves_no_step_right(grader):
    edit = "return weighted + bias", "return weighted + bias * (1 + (x.element_size() == 2))"
    assert "Right up to" not in said(grader, "01", answer("01", edit))


def test_a_step_with_the_other_sign_is_not_called_wrong(grader):
    code = """
    def sequence_log_prob(logits, tokens, prompt_lengths, lengths):
        loss = torch.nn.functional.cross_entropy(logits[:, :-1].mT, tokens[:, 1:], reduction="none")
        at = torch.arange(1, tokens.size(1), device=tokens.device)
        return -(loss * (at > prompt_lengths[:, None]) * (at < lengths[:, None])).sum(1)
    """
    assert "log-softmax" not in said(grader, "28", answer("28", add=code))


def test_the_balance_loss_is_not_blamed_for_a_wrong_output(grader):
    source = answer(
        "22",
        ("load = picked.mean(dim=0)", "load = picked.sum(dim=0)"),
        ("(load * probability).sum()", "(load * probability).sum() / len(logits)"),
        ("mixed = dispatch(tokens,", "mixed = dispatch(tokens.tanh(),"),
    )
    assert "load" not in said(grader, "22", source)
