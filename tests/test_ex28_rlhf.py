"""Kata 28's tests. Extreme inputs are in float64 where rounding alone could change the result."""

import pytest
import torch

POINTS = {"sequence_log_prob": 3, "reward_loss": 1.5, "ppo_loss": 3.5, "dpo_loss": 2}


def responses(draw):
    B, T, V = draw.sizes(3, low=5)
    prompt_lengths = draw.integers(1, T - 1, B)
    lengths = prompt_lengths + draw.integers(1, 3, B)
    prompt_lengths[:3] = torch.tensor([1, 2, 3])
    lengths[:3] = torch.tensor([T, 4, 4])  # the first sequence has no padding
    tokens = draw.integers(0, V, B, T)
    tokens[0, 1], tokens[1, 4] = 0, 1  # token 0 may be real, and padding need not be 0
    return 2 * draw.normal(B, T, V), tokens, prompt_lengths, lengths


@pytest.mark.task("sequence_log_prob")
def test_only_the_response_counts(ex, draw, observe):
    observe.call(ex.sequence_log_prob, *responses(draw), gives="the log-probabilities")
    logits, *rest = responses(draw)
    for dtype in torch.bfloat16, torch.float16:  # the result may have either dtype
        result = ex.sequence_log_prob(logits.to(dtype), *rest)
        kept = result.dtype in (dtype, torch.float32)
        observe.fact(kept, "Half-precision logits must give their own dtype, or float32.")
        observe("the log-probabilities in half precision", result.float(), tolerance=5e-2)


@pytest.mark.task("sequence_log_prob")
def test_huge_logits_and_empty_responses(ex, draw, observe):
    logits, tokens, prompt_lengths, lengths = responses(draw)
    logits[0, 0, :2] = torch.tensor([-3.0, 3.0])  # the real token is far from the likeliest
    lengths[1] = prompt_lengths[1]
    batch = (500 * logits.double()).clamp(-1000, 1000), tokens, prompt_lengths, lengths
    observe.call(ex.sequence_log_prob, *batch, gives="the log-probabilities")
    observe.call(ex.sequence_log_prob, *(x[:1] for x in batch), gives="the log-probabilities")


@pytest.mark.task("sequence_log_prob")
def test_responses_of_one_token(ex, draw, observe):
    logits, tokens, _, _ = responses(draw)
    ones = torch.ones(len(tokens), dtype=torch.long)
    batch = logits[:, :2], tokens[:, :2], ones, 2 * ones
    observe.call(ex.sequence_log_prob, *batch, gives="the log-probabilities")


@pytest.mark.task("sequence_log_prob")
def test_gradients_reach_the_logits_on_the_device(ex, draw, observe, device):
    observe.gradients(ex.sequence_log_prob, *(x.to(device) for x in responses(draw)))


def pairs(draw):
    """The chosen response leads on average, so that swapping the two must show."""
    (B,) = draw.sizes(1, low=3)
    margins = draw.normal(B).abs() + 1
    margins[0] = -0.5
    rejected = draw.normal(B)
    return rejected + margins, rejected


@pytest.mark.task("reward_loss")
def test_chosen_should_beat_rejected(ex, draw, observe):
    observe.call(ex.reward_loss, *pairs(draw), gives="the loss")
    observe.call(ex.reward_loss, *(x[:1].double() for x in pairs(draw)), gives="the loss")
    observe.call(ex.reward_loss, *(x.half() for x in pairs(draw)), gives="the loss")


@pytest.mark.task("reward_loss")
def test_both_rewards_learn_at_any_margin(ex, draw, observe, device):
    observe.gradients(ex.reward_loss, *(x.to(device) for x in pairs(draw)))
    margins = torch.tensor([-100.0, 0, 1000, -1000])  # a tie must have a gradient too
    rejected = draw.normal(4)
    observe.gradients(ex.reward_loss, rejected + margins, rejected)


def rollout(draw):
    """Ratios below, inside and above the clipped range, each with advantages of both signs."""
    ratios = torch.tensor([0.5, 0.5, 0.95, 1.05, 2, 2, 3])
    signs = torch.tensor([1, -1, -1, 1, 1, -1, 1])
    old = -9 + draw.normal(7).clamp(-3, 3)
    ref = old - 0.5 * signs - 0.2 * draw.normal(7).clamp(-1, 1)
    rewards = 1 + 2 * signs + 0.2 * draw.normal(7).clamp(-1, 1)
    return old + ratios.log(), old, ref, rewards


@pytest.mark.task("ppo_loss")
def test_gains_are_clipped_and_losses_are_not(ex, draw, observe):
    for clip, beta in (0.2, draw.number(0.4, 0.7)), (draw.number(0.3, 0.4), 0.0):
        observe.call(ex.ppo_loss, *rollout(draw), clip, beta, gives="the loss")
    observe.call(ex.ppo_loss, *(x.half() for x in rollout(draw)), 0.2, 0.5, gives="the loss")


@pytest.mark.task("ppo_loss")
def test_ratios_survive_very_unlikely_responses(ex, draw, observe):
    *log_probs, rewards = (x.double() for x in rollout(draw))
    observe.call(ex.ppo_loss, *(x - 980 for x in log_probs), rewards, 0.1, 0.3, gives="the loss")


@pytest.mark.task("ppo_loss")
def test_ppo_trains_only_the_policy(ex, draw, observe, device):
    observe.gradients(ex.ppo_loss, *(x.to(device) for x in rollout(draw)), 0.2, 0.5)


@pytest.mark.task("ppo_loss")
def test_first_step_learns_though_every_ratio_is_one(ex, draw, observe):
    (B,) = draw.sizes(1, low=4)
    old, ref, rewards = draw.normal(3, B).double() - 5
    new = old.clone().requires_grad_()
    loss = ex.ppo_loss(new, old, ref, rewards, 0.2, 0.5)
    observe.fact(loss.requires_grad, "No gradient reaches `new`.")
    loss.backward()
    observe("the gradient of `new`", new.grad)


def compared_pairs(draw):
    chosen, rejected = pairs(draw)
    ref_chosen = draw.normal(len(chosen)) - 12
    ref_rejected = ref_chosen - 1 - draw.normal(len(chosen)).abs()
    return ref_chosen + chosen, ref_rejected + rejected, ref_chosen, ref_rejected


@pytest.mark.task("dpo_loss")
def test_policy_is_measured_against_the_reference(ex, draw, observe):
    for beta in draw.number(0.3, 0.6), draw.number(1.5, 2):
        observe.call(ex.dpo_loss, *compared_pairs(draw), beta, gives="the loss")
    observe.call(ex.dpo_loss, *(x.half() for x in compared_pairs(draw)), 0.4, gives="the loss")


@pytest.mark.task("dpo_loss")
def test_dpo_trains_only_the_policy(ex, draw, observe, device):
    observe.gradients(ex.dpo_loss, *(x.to(device) for x in compared_pairs(draw)), 0.4)


@pytest.mark.task("dpo_loss")
def test_dpo_survives_extreme_margins(ex, draw, observe):
    chosen, rejected, ref_chosen, ref_rejected = (x.double() for x in compared_pairs(draw))
    chosen[0] -= 900
    rejected[1] -= 900
    chosen[2], rejected[2] = ref_chosen[2], ref_rejected[2]  # as at the start of training
    observe.gradients(ex.dpo_loss, chosen, rejected, ref_chosen, ref_rejected, 1.5)


HINTS = {
    "sequence_log_prob": [
        "Find each token's log-probability, and add up those that belong to the response.",
        "Drop the last logits and the first token, so that they line up. Then log_softmax and "
        "gather give [B, T - 1] numbers, for the tokens at positions 1 to T - 1.",
        "Keep the positions that are at least the prompt's length and below the whole length. "
        "Create them on the tokens' device, zero the rest, and sum each row.",
    ],
    "reward_loss": [
        "Only the difference between the two rewards matters.",
        "A sigmoid followed by a log gives infinity for a very negative margin.",
        "Look up logsigmoid in torch.nn.functional. Average it over the margins, and negate.",
    ],
    "ppo_loss": [
        "Follow the lesson's four lines in order. Only new may carry a gradient.",
        "Subtract the log-probabilities before the exp, or both underflow. A negative advantage "
        "flips which product is smaller, so multiply before you take the minimum.",
        "Detach old, ref and rewards. Multiply the advantages by the ratio and by the clamped "
        "ratio, take torch.minimum of the two, and negate the mean.",
    ],
    "dpo_loss": [
        "You have already written the loss. All that it lacks is two rewards.",
        "A response's reward says how much likelier the policy finds it than the reference does.",
        "For each side, subtract the detached reference from the policy and multiply by beta. "
        "Hand both to reward_loss, the chosen first.",
    ],
}
