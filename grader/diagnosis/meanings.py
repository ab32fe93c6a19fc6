"""Recognising common errors by what torch and Python say."""

import re

PATTERNS = {
    "no_super_init": r"cannot assign \w{1,12} before Module.__init__\(\) call|"
    r"object has no attribute '_(?:modules|parameters|buffers|backward_hooks)'",
    "two_devices": r"Expected all tensors to be on the same device|"
    r"found at least two devices|Placeholder storage has not been|"
    r"indices should be either on cpu",
    "view": r"view size is not compatible",
    "in_place": r"modified by an inplace operation",
    "numpy": r"Can't call numpy\(\) on Tensor that requires grad",
    "product": r"shapes cannot be multiplied|Expected size for first two dimensions|"
    r"size mismatch, got",
    "broadcast": r"The size of tensor a \(\d{1,6}\) must match the size of tensor b \(\d{1,6}\)|"
    r"The expanded size of the tensor",
    "reshape": r"is invalid for input of size \d{1,9}",
    "none": r"'NoneType' object|, not NoneType|and 'NoneType'|'NoneType' and|"
    r"non-iterable NoneType",
    "unpack": r"(?:too many|not enough) values to unpack",
    "t": r"t\(\) expects a tensor with <= 2 dimensions",
    "dtypes": r"expected scalar type|must have the same dtype|"
    r"to have the same dtype|mixed dtype",
    "max_pair": r"'torch.return_types.\w{1,8}'",
    "axis": r"Dimension out of range",
    "caret": r"bitwise_xor|for \^: '",
    "number_for_tensor": r"must be Tensor, not (?:int|float)",
    "float_size": r"(?:must be|expected) (?:tuple of )?ints?,? ?(?:but found|but got|"
    r"not) (?:element of type )?float|'float' object cannot be interpreted as an integer",
    "tuple": r"'tuple' object has no attribute|must be Tensor, not tuple",
    "recursion": r"maximum recursion depth exceeded",
    "no_device": r"not compiled with CUDA|Found no NVIDIA driver|"
    r"not linked with support for",
    "other_files": r"No module named '(?:exercises|solutions)|from 'exercises'",
    "confined": r"Permission denied|Operation not permitted|Function not implemented",
    "memory": r"can't allocate memory|not enough memory",
}
UNKNOWN_NAME = re.compile(r"(?:has no attribute|name) '(?P<name>\w{1,80})'")
ABSENT_MODULE = re.compile(r"No module named '(?P<name>[\w.]{1,80})'")


def meaning_of(text: str) -> str:
    return next((name for name, pattern in PATTERNS.items() if re.search(pattern, text)), "")


def name_in(text: str) -> str:
    """The name or the module that an error says is not there."""
    found = UNKNOWN_NAME.search(text) or ABSENT_MODULE.search(text)
    return found["name"] if found else ""
