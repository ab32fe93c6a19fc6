"""Learning from preferences: RLHF and DPO.

People find it easier to pick the better of two responses than to write a good one. These losses
turn such picks into a better model, called the policy. A frozen copy of it is the reference.

A response's log-probability is the sum over its tokens, not the mean. As in kata 12, the logits at
position t predict the token at t + 1. With a prompt length of 2 and a whole length of 4:

    tokens      7  3  5  8  0        the prompt is 7 3, the response 5 8, and the rest padding
    predicts    -  5  8  -  -        so the log-softmax at positions 1 and 2 counts

Half precision is too coarse for this sum. Near -500, bfloat16 counts in steps of 2, and the losses
below depend on much smaller differences between two sums. So the reference converts
half-precision logits to float32 before the log-softmax, and returns float32. You may do the same,
or keep the logits' dtype. float64 must stay float64.

RLHF first trains a reward model, which gives each response a number. The chance that the chosen
response wins is taken to be the sigmoid of its margin, so

    reward loss = mean of -log sigmoid(chosen reward - rejected reward)

Margins of 0 and -100 cost 0.693 and 100. But a sigmoid that small rounds to 0, so take the
log of the sigmoid in one step. Torch's functions for that are allowed.

PPO then samples responses, and takes a few steps towards those with high rewards. Here a whole
response is one action. Write new, old and ref for its log-probability under the policy now, the
policy that sampled it, and the reference:

    penalised = reward - beta * (old - ref)       on average, old - ref is the KL divergence
    advantage = penalised - its batch mean        not divided by the standard deviation
    ratio     = exp(new - old)
    PPO loss  = -mean of min(ratio * advantage, clipped ratio * advantage)

The KL penalty keeps the policy near the reference, where the reward model can be trusted. It goes
into the reward, as in InstructGPT, and is not a term of the loss, as in GRPO. The clipped ratio is
held between 1 - clip and 1 + clip, so moving further gains nothing, but still can lose. With a
clip of 0.2 and a ratio of 2, the min is 1.2 for an advantage of 1, and -2 for one of -1.

DPO aims at the same policy with no reward model and no sampling. It uses the reward loss, and takes
a response's reward to be beta * (new - ref).

In PPO and DPO only the policy's new log-probabilities get a gradient: detach everything else. Each
loss is a tensor with no axes. Logits, margins and log-probabilities may be 1000 in size, but new
stays close to old. Padding is a token of the vocabulary.

As always: leave the inputs unchanged, and keep their device. The losses keep their inputs' dtype.

Papers: InstructGPT, arxiv.org/abs/2203.02155, section 3.5. PPO, arxiv.org/abs/1707.06347, section
3. DPO, arxiv.org/abs/2305.18290, section 4.
"""

import torch
from torch import Tensor, nn


def sequence_log_prob(
    logits: Tensor, tokens: Tensor, prompt_lengths: Tensor, lengths: Tensor
) -> Tensor:
    """logits [B, T, V], tokens [B, T], both lengths [B] -> each response's log-probability [B].

    1 <= prompt_lengths <= lengths <= T. An empty response gets 0. Padding may be any token.
    The result has the logits' dtype, except that half precision may become float32.
    """
    ### BEGIN SOLUTION
    precise = torch.promote_types(logits.dtype, torch.float32)
    predicted = logits[:, :-1].to(precise).log_softmax(dim=-1)  # [B, T - 1, V]
    targets = tokens[:, 1:, None]  # [B, T - 1, 1]
    per_token = predicted.gather(-1, targets).squeeze(-1)  # [B, T - 1]
    places = torch.arange(1, tokens.shape[1], device=tokens.device)  # [T - 1], of the targets
    in_response = (places >= prompt_lengths[:, None]) & (places < lengths[:, None])  # [B, T - 1]
    return (per_token * in_response).sum(dim=1)
    ### END SOLUTION


def reward_loss(chosen: Tensor, rejected: Tensor) -> Tensor:
    """The rewards of B pairs of responses, each [B] -> the loss. Both get gradients."""
    ### BEGIN SOLUTION
    margins = chosen - rejected
    return -nn.functional.logsigmoid(margins).mean()
    ### END SOLUTION


def ppo_loss(
    new: Tensor, old: Tensor, ref: Tensor, rewards: Tensor, clip: float, beta: float
) -> Tensor:
    """Three log-probabilities and a reward for each of B responses, each [B] -> the loss."""
    ### BEGIN SOLUTION
    penalised = (rewards - beta * (old - ref)).detach()
    advantages = penalised - penalised.mean()
    ratios = (new - old.detach()).exp()  # subtract first: each probability alone may round to 0
    clipped = ratios.clamp(1 - clip, 1 + clip)
    gains = torch.minimum(ratios * advantages, clipped * advantages)
    return -gains.mean()
    ### END SOLUTION


def dpo_loss(
    chosen: Tensor, rejected: Tensor, ref_chosen: Tensor, ref_rejected: Tensor, beta: float
) -> Tensor:
    """Log-probabilities of B pairs, under the policy and the reference, each [B] -> the loss."""
    ### BEGIN SOLUTION
    chosen_rewards = beta * (chosen - ref_chosen.detach())
    rejected_rewards = beta * (rejected - ref_rejected.detach())
    return reward_loss(chosen_rewards, rejected_rewards)
    ### END SOLUTION
