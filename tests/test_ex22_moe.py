"""Kata 22's tests. Logits are built well apart, so that rounding never changes a choice."""

import pytest
import torch
from torch import nn

POINTS = {"route": 2, "dispatch": 3, "balance_loss": 2, "MixtureOfExperts": 3}
ROUTING = "the weights", "the chosen experts"
RESULTS = "the output", "the balance loss"
DENSE = "This is too much work for k experts a token. Run each expert only on its own tokens."


def skewed_logits(draw, N, E):
    """[N, E]. Each expert is some token's favourite, and expert 1 is that of the last N - E."""
    favourites = list(range(E)) + [1] * (N - E)
    liking = draw.normal(N, E)
    liking[range(N), favourites] = 10
    ranks = liking.argsort().argsort()  # each row holds 0 to E - 1, with E - 1 at its favourite
    jitter = 0.1 * draw.normal(N, E).clamp(-1, 1)  # too small to change the order
    return 0.6 * (ranks - E / 2) + jitter


@pytest.mark.task("route")
def test_best_experts_share_the_weight(ex, draw, observe):
    E, N = sorted(draw.sizes(2, low=5))
    for k in (3, 2, 1, E):
        observe.call(ex.route, skewed_logits(draw, N, E), k, gives=ROUTING)
    for shift in (1000, -1000):
        observe.call(ex.route, skewed_logits(draw, N, E)[:1].double() + shift, 2, gives=ROUTING)
    observe.call(ex.route, skewed_logits(draw, N, E).half(), 2, gives=ROUTING)


@pytest.mark.task("route")
def test_routing_on_the_device(ex, draw, observe, device):
    E, N = sorted(draw.sizes(2, low=5))
    observe.gradients(ex.route, skewed_logits(draw, N, E).to(device), 3, tolerance=2e-2)


def routed(draw, N, D, E, k):
    """The arguments of dispatch. Every expert has a token."""
    chosen = skewed_logits(draw, N, E).argsort(descending=True)[:, :k].clone()
    experts = nn.ModuleList(nn.Sequential(nn.Linear(D, D), nn.Tanh()) for _ in range(E))
    return draw.normal(N, D), draw.normal(N, k), chosen, draw.weights(experts)


@pytest.mark.task("dispatch")
def test_each_token_mixes_its_own_experts(ex, draw, observe):
    k, E, D, N = sorted(draw.sizes(4))
    x, weights, chosen, experts = routed(draw, N, D, E, k)
    observe.call(ex.dispatch, x, weights, chosen, experts, gives="the output")
    # All tokens go to the last expert, and the others have none.
    crowded = torch.full((N, 1), E - 1)
    x, weights, experts = x.double(), weights[:, :1].double(), experts.double()
    observe.call(ex.dispatch, x, weights, crowded, experts, gives="the output")
    # Token 0, in slot 0, is the only one that its expert has.
    crowded[0] = 0
    observe.call(ex.dispatch, x, weights, crowded, experts, gives="the output")
    x, weights, chosen, experts = routed(draw, N, D, E, k)
    # Every token ranks the same experts alike, so all but one are in no token's first slot.
    observe.call(ex.dispatch, x, weights, chosen[:1].repeat(N, 1), experts, gives="the output")
    observe.call(ex.dispatch, x.half(), weights.half(), chosen, experts.half(), gives="the output")


@pytest.mark.task("dispatch")
def test_experts_run_only_on_their_own_tokens(ex, draw, observe):
    N, D, E, k = 13, 48, 10, 2
    cost = observe.cost(ex.dispatch, *routed(draw, N, D, E, k))
    observe.within(cost.work, 3 * N * k * D * D, DENSE)


@pytest.mark.task("dispatch")
def test_dispatch_on_the_device(ex, draw, observe, device):
    x, weights, chosen, experts = (part.to(device) for part in routed(draw, N=7, D=5, E=3, k=2))
    observe.gradients(ex.dispatch, x, weights, chosen, experts, tolerance=2e-2)
    observe("the gradient of expert 1's weight", experts[1][0].weight.grad, tolerance=2e-2)


@pytest.mark.task("balance_loss")
def test_uneven_load_costs_more(ex, draw, observe):
    E, N = sorted(draw.sizes(2, low=5))
    logits = skewed_logits(draw, N + E, E)
    for k in (2, 3, 1, E):
        observe.call(ex.balance_loss, logits, k, gives="the loss")
    logits[:, -1] = -9  # no token chooses the last expert
    observe.call(ex.balance_loss, logits.half(), 2, gives="the loss")
    observe.call(ex.balance_loss, logits[:1].double() + 1000, 2, gives="the loss")


@pytest.mark.task("balance_loss")
def test_loss_has_a_gradient_on_the_device(ex, draw, observe, device):
    E, N = sorted(draw.sizes(2, low=5))
    logits = skewed_logits(draw, N + E, E).to(device)
    observe.gradients(ex.balance_loss, logits, 2, tolerance=2e-2)


def layer_and_input(ex, draw, E, k, shared_dim=None, D=11, hidden_dim=7):
    if shared_dim is None:
        layer = draw.weights(ex.MixtureOfExperts(D, hidden_dim, E, k), "router", "experts")
    else:
        layer = ex.MixtureOfExperts(D, hidden_dim, E, k, shared_dim)
        draw.weights(layer, "router", "experts", "shared")
    # The router mostly reads a token's first E numbers, so we can set its logits apart.
    layer.router.weight.data = torch.eye(E, D) + 0.01 * layer.router.weight.data
    x = draw.normal(2, 9, D)
    x[..., :E] = skewed_logits(draw, 18, E).reshape(2, 9, E)
    return layer, x


@pytest.mark.task("MixtureOfExperts")
def test_layer_routes_every_token(ex, draw, observe):
    layer, x = layer_and_input(ex, draw, E=5, k=3)
    observe.call(layer, x, gives=RESULTS)
    observe.call(layer.eval().double(), x[:1, :1].double(), gives=RESULTS)


@pytest.mark.task("MixtureOfExperts")
def test_shared_expert_sees_every_token(ex, draw, observe):
    for k in (3, 1):
        layer, x = layer_and_input(ex, draw, E=4, k=k, shared_dim=6)
        observe.call(layer, x, gives=RESULTS)
    observe.call(layer.eval().half(), x.half().transpose(0, 1), gives=RESULTS)


@pytest.mark.task("MixtureOfExperts")
def test_layer_pays_for_k_experts(ex, draw, observe):
    E, k, D, hidden_dim = 10, 2, 16, 24
    layer, x = layer_and_input(ex, draw, E, k, D=D, hidden_dim=hidden_dim)
    one_expert = 3 * x.numel() * hidden_dim  # three matrices, if it ran on every token
    observe.within(observe.cost(layer, x).work, 3 * k * one_expert, DENSE)


@pytest.mark.task("MixtureOfExperts")
def test_router_and_experts_can_learn(ex, draw, observe):
    layer, x = layer_and_input(ex, draw, E=4, k=3, shared_dim=6)
    observe.gradients(layer, x)
    _, loss = layer(x)
    complaint = "The balance loss has no gradient, so it cannot train the router."
    observe.fact(loss.requires_grad, complaint)


@pytest.mark.task("MixtureOfExperts")
def test_layer_on_the_device(ex, draw, observe, device):
    layer, x = layer_and_input(ex, draw, E=3, k=2, shared_dim=6)
    observe.gradients(layer.to(device), x.to(device), tolerance=2e-2)


HINTS = {
    "route": [
        "First choose, and then weigh only what was chosen.",
        "topk gives the largest values along an axis and their indices, both best first.",
        "Take the top k along the experts' axis. The indices are the chosen experts, and one "
        "softmax of the values gives the weights. Return the weights first.",
    ],
    "dispatch": [
        "Loop over the experts, not the tokens. Each adds its part to an output of zeros.",
        "Compare chosen with an expert's number. torch.where, given only that [N, k] table, "
        "returns the rows and the columns where it is True: the tokens, and their slots.",
        "Run the expert on those rows of x. Pick the weights by token and slot, give them an "
        "axis for D, multiply, and add the result to the same rows of the output.",
    ],
    "balance_loss": [
        "Make two vectors of length E. Each is a mean over the tokens of an [N, E] table.",
        "One table is the softmax of all the logits. The other has a 1 where the token chose the "
        "expert, in any slot, and 0 elsewhere.",
        "Scatter ones into zeros at the chosen indices, or add up their one-hot rows. Average "
        "both tables over the tokens, take the dot product, and multiply by E.",
    ],
    "MixtureOfExperts": [
        "The three functions do the work. They take a flat list of tokens, [N, D].",
        "Keep k on self, and create each expert in a loop. The router's raw logits are needed "
        "twice: for the routing, and for the loss.",
        "Flatten, get the logits, route and dispatch. If there is a shared expert, add what it "
        "makes of the same tokens. Restore the shape of x, and return that with the loss.",
    ],
}
