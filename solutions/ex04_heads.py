"""Many heads at once.

One attention gives each token one weighted average, so it can follow only one kind of relation.
Multi-head attention runs H of them side by side, at about the same cost: it cuts each token's D
numbers into H slices of width d = D / H, and lets each slice, or head, attend on its own.

Head h takes the numbers from h*d up to (h+1)*d of every token. With T = 2, D = 4 and H = 2:

    token 0: [1, 2, 3, 4]        head 0: [[1, 2],    head 1: [[3, 4],
    token 1: [5, 6, 7, 8]                 [5, 6]]             [7, 8]]

The heads become a leading axis, [B, H, T, d], so that kata 03's attention handles them all in one
call. The whole layer is:

    1. project x to q, k and v, as in kata 01          each [B, T, D]
    2. split each into heads                           each [B, H, T, d]
    3. attend within each head, scaling by sqrt(d)     [B, H, T, d]
    4. merge the heads, undoing the split              [B, T, D]
    5. mix them with one more linear layer, w_o        [B, T, D]

Remember that reshape never reorders numbers: it reads them out in order and only regroups them.
view does the same, but refuses a tensor whose memory is out of order, as after a transpose.

The built-in softmax is allowed from here on. Built-in attention is not.

As always: leave the inputs unchanged, keep their dtype, and let gradients flow.

Paper: Vaswani et al. 2017, "Attention Is All You Need", section 3.2.2. arxiv.org/abs/1706.03762
"""

from torch import Tensor, nn

from .ex03_softmax import attention


def split_heads(x: Tensor, n_heads: int) -> Tensor:
    """x [B, T, D] -> [B, H, T, d]."""
    ### BEGIN SOLUTION
    B, T, D = x.shape
    sliced = x.reshape(B, T, n_heads, D // n_heads)  # [B, T, H, d]
    return sliced.transpose(1, 2)  # [B, H, T, d]
    ### END SOLUTION


def merge_heads(x: Tensor) -> Tensor:
    """x [B, H, T, d] -> [B, T, D], undoing split_heads."""
    ### BEGIN SOLUTION
    B, H, T, d = x.shape
    by_token = x.transpose(1, 2)  # [B, T, H, d]
    return by_token.reshape(B, T, H * d)  # [B, T, D]
    ### END SOLUTION


class MultiHeadAttention(nn.Module):
    """Self-attention: every token attends to every token of its own sequence."""

    def __init__(self, d_model: int, n_heads: int) -> None:
        """Create `w_q`, `w_k`, `w_v` and `w_o`: each an nn.Linear, D to D, with a bias.

        Raise ValueError if d_model is not a multiple of n_heads. An assert will do too.
        """
        ### BEGIN SOLUTION
        super().__init__()
        if d_model % n_heads != 0:
            raise ValueError(f"d_model ({d_model}) must be a multiple of n_heads ({n_heads})")
        self.n_heads = n_heads
        self.w_q = nn.Linear(d_model, d_model)
        self.w_k = nn.Linear(d_model, d_model)
        self.w_v = nn.Linear(d_model, d_model)
        self.w_o = nn.Linear(d_model, d_model)
        ### END SOLUTION

    def forward(self, x: Tensor) -> Tensor:
        """x [B, T, D] -> [B, T, D]. Return the output alone, without the weights."""
        ### BEGIN SOLUTION
        queries, keys, values = self.w_q(x), self.w_k(x), self.w_v(x)  # each [B, T, D]
        q = split_heads(queries, self.n_heads)  # [B, H, T, d]
        k = split_heads(keys, self.n_heads)
        v = split_heads(values, self.n_heads)
        context, _ = attention(q, k, v)  # [B, H, T, d]
        merged = merge_heads(context)  # [B, T, D]
        return self.w_o(merged)
        ### END SOLUTION
