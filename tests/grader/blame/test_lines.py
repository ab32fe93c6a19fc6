"""For each way of going wrong, the blame holds the guilty line, which is marked `# here`."""

import pytest
from support import COURSE, answer, kata

from grader.grading.setup import PRACTICE, open_grader

HEADS = "context, _ = attention(q, k, v)  # [B, H, T, d]"
VALUES = "v = split_heads(values, self.n_heads)"
VARIANCE = "variance = centred.square().mean(dim=-1, keepdim=True)  # [..., 1]"
SCALED = "import math\nimport torch\ndef dot_scores(q, k):\n    return q @ k.mT\n"
COUNTS = """
def attention_layers(c):
    q = c.n_heads * c.head_dim
    kv = c.n_kv_heads * c.head_dim
    return [(c.d_model, q), (c.d_model, kv), (c.d_model, kv), (c.d_model, c.d_model)]  # here
def ffn_layers(c):
    return [(c.d_model, c.hidden_dim)] * (3 if c.gated else 2)
def weights(layers):
    return sum(n * m for n, m in layers)
def block_weights(config, active=False):
    attention = weights(attention_layers(config))
    n_ffns = (config.top_k if active else config.n_experts) or 1
    ffn = n_ffns * weights(ffn_layers(config))
    return attention + ffn + config.d_model * config.n_experts
"""


def blamed(grade, choice, source):
    """The basis, and for each blamed line whether it is a guilty one."""
    blame = grade(choice, source).explained.blame
    return blame.basis, ["# here" in place.text for place in blame.places]


@pytest.mark.parametrize(
    "choice, old, new",
    [
        pytest.param("04", HEADS, "context, _ = attention(q, k, k)", id="a wrong name"),
        pytest.param("06", VARIANCE, "variance = centred.square().sum(-1, True)", id="a method"),
        pytest.param(
            "04",
            "self.w_k = nn.Linear(d_model, d_model)",
            "self.w_k = nn.Linear(d_model, d_model, bias=False)",
            id="a constructor",
        ),
        pytest.param(
            "04",
            "if d_model % n_heads != 0:",
            "if d_model // n_heads == 0:",
            id="a condition that should raise",
        ),
        pytest.param(
            "06",
            VARIANCE,
            "variance = centred.square().mean(dim=-2, keepdim=True)",
            id="a known mistake",
        ),
        pytest.param(
            "13",
            "logits = model(window)[:, -1]  # [B, V]",
            "logits = model(window)[:, 0]",
            id="in a loop",
        ),
    ],
)
def test_slip_is_pinned_to_its_line(grade, choice, old, new):
    assert blamed(grade, choice, answer(choice, (old, f"{new}  # here")))[1] == [True]


@pytest.mark.parametrize(
    "choice, old, new",
    [
        pytest.param(
            "04",
            VALUES,
            "v = values.view(len(x), self.n_heads, x.shape[1], -1)",
            id="numbers misplaced",
        ),
        pytest.param("04", VALUES, "v = values", id="an error that is raised later"),
        pytest.param("06", "transformed = self.ffn(h)", "transformed = h", id="a step left out"),
        pytest.param(
            "06", "centred = x - mean", "centred = x - mean.data.clone()", id="a gradient"
        ),
        pytest.param("06", "centred = x - mean", "centred = x.sub_(mean)", id="an input changed"),
        pytest.param("12", 'group["lr"] = lr', "optimizer.lr = lr", id="work that nothing uses"),
        pytest.param(
            "18",
            "cos, sin = angles.cos(), angles.sin()",
            "angles = angles.to(x.dtype)  # here\n    cos, sin = angles.cos(), angles.sin()",
            id="precision",
        ),
        pytest.param(
            "08",
            "key_positions = torch.arange(n_keys, device=lengths.device)  # [Tk]",
            "key_positions = torch.arange(n_keys)",
            id="a device",
        ),
        pytest.param(
            "24",
            "end = position + rows if causal else Tk  # none of them sees a key from here on",
            "end = max(i, 1) if causal else Tk",
            id="a loop that ends too soon",
        ),
        pytest.param(
            "24",
            "precise = torch.promote_types(q.dtype, torch.float32)  # float32, unless q is float64",
            "precise = torch.float32",
            id="float64 lowered",
        ),
        pytest.param(
            "07",
            "twin = copy.deepcopy(module).eval()  # .eval() and .to() change a module in place",
            "twin = copy.copy(module)  # here\n    twin.eval()",
            id="a layer that an earlier call moved",
        ),
        pytest.param(
            "12",
            "log_probabilities = predictions.log_softmax(dim=-1)",
            "log_probabilities = torch.log(torch.softmax(predictions, -1))",
            id="an overflow",
        ),
        pytest.param(
            "06",
            "centred = x - mean",
            "centred = x.contiguous()  # here\n        centred -= mean",
            id="a copy that is none",
        ),
    ],
)
def test_other_faults_are_among_three_lines(grade, choice, old, new):
    _, lines = blamed(
        grade, choice, answer(choice, (old, new if "# here" in new else f"{new}  # here"))
    )
    assert any(lines) and len(lines) <= 3


def test_lines_after_the_fault_are_cleared_without_a_repair(grade):
    """No small change mends this, and every later value is wrong too."""
    source = answer(
        "06",
        (
            "mean = x.mean(dim=-1, keepdim=True)  # [..., 1]",
            "mean = x[..., :2].sin().prod(-1)[..., None]  # here",
        ),
    )
    assert blamed(grade, "06", source) == ("flow", [True])


def test_call_that_only_leads_to_the_fault_is_not_blamed(grade):
    source = f"""{SCALED}
class Scale:
    @classmethod
    def of(cls, q):
        return math.sqrt(q.shape[-2])  # here
def scaled_scores(q, k):
    wide = torch.promote_types(q.dtype, torch.float32)
    scale = Scale.of(q)
    return (dot_scores(q.to(wide), k.to(wide)) / scale).to(q.dtype)
"""
    assert blamed(grade, "02", source)[1] == [True]


@pytest.mark.parametrize(
    "code",
    [
        "def scaled_scores(q):  # here\n    return q",
        "def scaled_scores(q, k):\n    return q @@ k  # here",
        "def scaled_score(q, k):  # here\n    return q",
        "@torch.no_grad()  # here\ndef scaled_scores(q, k):\n"
        "    return dot_scores(q / q.shape[-1] ** 0.5, k)",
        "POWER = 1.0  # here\ndef scaled_scores(q, k):\n"
        "    return dot_scores(q, k) / q.shape[-1] ** POWER",
    ],
)
def test_faults_outside_a_function_body(grade, code):
    assert any(blamed(grade, "02", SCALED + code)[1])


def test_steps_in_the_wrong_order_are_mended(grade):
    old = "torch.sqrt(variance + self.eps)"
    source = answer("06", (old, "(torch.sqrt(variance) + self.eps)  # here"))
    with open_grader(COURSE, PRACTICE) as grader:  # a class's search would stop sooner
        blame = grader.grade(kata("06"), {kata("06").name: source.encode()}).explained.blame
    assert blame.basis == "repair" and any("# here" in place.text for place in blame.places)


def test_counts_that_are_right_by_chance_clear_no_line(grade):
    """Each width is one that right code has too, so the stretch must reach back to the layers."""
    source = answer("23", add=COUNTS)
    assert any(blamed(grade, "23", source)[1])


def test_variable_named_saved_does_not_stop_the_repairs(grade):
    source = answer("04", (HEADS, "saved = k\n        context, _ = attention(q, k, -v)  # here"))
    assert blamed(grade, "04", source) == ("repair", [True])


def test_blame_repeats(grade):
    source = answer("04", (VALUES, "v = split_heads(values.flip(1).cumsum(0), self.n_heads)"))
    assert grade("04", source).explained.blame == grade("04", source).explained.blame
