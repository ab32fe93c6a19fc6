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
    "max_pair": r"torch.return_types.(?:max|min)\b",
    "sorted_pair": r"torch.return_types.(?:sort|topk)\b",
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
    "condition": r"Boolean value of Tensor with",
    "numpy_array": r"can't assign a numpy.ndarray",
    "dot": r"1D tensors expected, but got",
    "vectors": r"inconsistent tensor size, expected tensor \[",
    "fixed_axes": r"(?:self|mat2) must be a matrix|batch[12] must be a 3D tensor",
    "permute": r"does not match the length of the desired ordering|"
    r"number of dims don't match in permute",
    "repeat": r"Number of dimensions of repeat dims",
    "backwards": r"step must be greater than zero",
    "one_index": r"only integer tensors of a single element can be converted to an index",
    "index_dtype": r"tensors used as indices must be|'indices' to have one of the following scalar",
    "whole_numbers": r"could not infer output dtype|not implemented for '(?:Long|Int)'",
    "mask_arithmetic": r"the `-` operator, (?:with|on) (?:a|two) bool tensor",
    "mask_dtype": r"only supports boolean masks|is only implemented on integer and Boolean|"
    r"expected condition to be a boolean tensor",
    "bitwise": r'"bitwise_(?:and|or)\w*" not implemented for',
    "list_axes": r"list indices must be integers or slices, not tuple",
    "whole_shape": r"(?:not|and|of type) '?torch\.Size\b",
    "super": r"descriptor '__init__' of 'super' object",
    "no_forward": r'Module \[(?!Module(?:List|Dict)\])\w{1,80}\] is missing the required "forward"',
    "buffer_name": r"register_buffer\(\) missing 1 required|buffer name should be a string",
    "buffer_twice": r"attribute '\w{1,80}' already exists",
    "linear_sizes": r"^Linear.__init__\(\) missing",
    "not_parameter": r"cannot assign '[\w.]{1,80}' as parameter",
}
# What NumPy has and torch lacks, as a method or a function, and as a keyword.
NUMPY_NAMES = {"astype", "copy", "expand_dims", "array", "power", "identity"}
NUMPY_KEYWORDS = {"ddof", "k", "shape", "newshape", "axes", "a_min", "a_max", "num"}
BINDS_NOTHING = {"register_buffer", "register_parameter", "add_module", "append", "extend"}
UNKNOWN_NAME = re.compile(r"(?:has no attribute|name) '(?P<name>\w{1,80})'")
ABSENT_MODULE = re.compile(r"No module named '(?P<name>[\w.]{1,80})'")


def meaning_of(text: str) -> str:
    return next((name for name, pattern in PATTERNS.items() if re.search(pattern, text)), "")


def name_in(text: str) -> str:
    """The name or the module that an error says is not there."""
    found = UNKNOWN_NAME.search(text) or ABSENT_MODULE.search(text)
    return found["name"] if found else ""
