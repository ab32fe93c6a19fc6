"""What an error, or a value of the wrong kind, means. Each gives the idea, and not the line."""

# `it` is a name from the learner's code, and `torch` is what torch has in place of that.
MEANINGS = {
    "no_super_init": "Call super().__init__() first in __init__: nn.Module needs it "
    "before it can hold layers.",
    "two_devices": "Tensors on two devices meet here. One was made on the CPU, or is "
    "not a registered parameter or buffer and so did not move.",
    "view": "view needs memory in order, and a transposed tensor's is not. "
    "reshape has no such need.",
    "in_place": "A tensor that backward needs was changed in place (by +=, /=, or a "
    "method that ends in _). Make a new tensor instead.",
    "numpy": "NumPy cannot carry gradients. Stay in torch.",
    "product": "The matrix product does not fit: the last axis on its left must "
    "equal the second-to-last on its right.",
    "broadcast": "These shapes do not broadcast. Axes are lined up from the right, "
    "and must be equal or 1.",
    "reshape": "The new shape does not hold the same number of values as the old one.",
    "none": "A value here is None. Is a `return` missing from the function that made it?",
    "unpack": "The names on the left do not match the number of values, or axes, on the right.",
    "t": ".t() is for matrices alone, and this tensor has leading axes too.",
    "dtypes": "Two dtypes meet here. A tensor made inside the function must follow the input's.",
    "max_pair": "With a `dim`, max and min return (values, indices), not one tensor.",
    "axis": "That axis does not exist. Negative axes count from the end, however many there are.",
    "caret": "In Python, ^ is not a power. Write **.",
    "number_for_tensor": "This function takes a tensor, and got a plain number. For those "
    "there is the math module.",
    "float_size": "A size must be a whole number, and / always gives a float. Divide with //.",
    "tuple": "A value here is a tuple. Does it come from a function that returns "
    "several values? Unpack it.",
    "recursion": "The function calls itself without end.",
    "no_device": "The code names a device that this machine lacks. Take the device from the input.",
    "other_files": "A kata can import other files in exercises/, and installed packages.",
    "confined": "Graded code may not use the network, other processes, or files "
    "outside its own folder.",
    "memory": "The code asks for more memory than it may have.",
    "forgot_self": "`{name}` is not defined here. Do you mean `self.{name}`?",
    "misspelt": "The code asks for `{name}`, but the name that exists is `{nearest}`.",
    "undefined": "`{name}` is used, but never defined or imported.",
    "dot_t": "Probably .T: it reverses every axis, and not just the last two.",
    "sorted_pair": "sort and topk return (values, indices), not one tensor.",
    "condition": "Python needs one True or False here, and a tensor holds many. `if`, `and`, `or` "
    "and `not` cannot work value by value: that takes a mask, with &, |, ~ or torch.where.",
    "logic": "`and`, `or` and `not` need one True or False, and a tensor holds many. Value by "
    "value they are &, | and ~, with each comparison in parentheses.",
    "chained_comparison": "A chain such as a < b < c has an `and` inside it, which cannot work on "
    "a tensor. Make two comparisons, each in parentheses, and join them with &.",
    "tensor_for_none": "`{it}` is a tensor, which is not one True or False, so `if` cannot test "
    "it. To ask whether there is one at all, compare it with None, using `is`. To ask about "
    "its values, there are any and all.",
    "is_on_tensor": "`is` asks whether two things are one object, and gives one True or False. To "
    "compare a tensor value by value there is ==, and ~ turns a mask round.",
    "python_function": "This `{it}` is Python's own, which knows nothing of a tensor's axes. "
    "Tensors have a method of that name.",
    "max_with_number": "torch's `{it}` compares a tensor with another tensor, and not with a "
    "plain number. To limit values by a number, there is clamp.",
    "math_function": "`{it}` takes one plain number, and is given a whole tensor. torch has its "
    "own functions, which work on every value.",
    "one_number": "`{it}` gives one plain number, and this tensor does not hold just one. Reduce "
    "it first or, to change its dtype, use its own methods.",
    "method_of_number": "This is a plain Python number, and `{it}` is for tensors. For numbers "
    "there are Python's operators and the math module.",
    "text_for_number": "In quotes, infinity is only text. The number is torch.inf.",
    "numpy_function": "`{it}` is NumPy's, and is given a tensor. NumPy loses a tensor's gradients "
    "and device, so use torch's own functions.",
    "numpy_call": "`{it}` is NumPy's, and refuses these arguments. The katas work on tensors, so "
    "use torch's own functions.",
    "numpy_array": "A NumPy array is used here as a tensor. NumPy's functions give arrays, which "
    "carry no gradients, so use torch's own.",
    "numpy_name": "`{it}` is NumPy's name. In torch, look up `{torch}`.",
    "numpy_keyword": "`{it}` is NumPy's name for that argument. In torch it is `{torch}`.",
    "numpy_dtype": "That dtype is NumPy's. torch has its own, such as torch.float32.",
    "transpose": "torch's transpose is not NumPy's: it takes exactly two axes, and swaps them. To "
    "put all the axes in a new order, there is permute.",
    "permute": "permute takes a new order for all the axes. To swap just two, there is transpose.",
    "repeat": "torch's repeat is not NumPy's: it tiles the whole tensor, and takes a count for "
    "every axis. To repeat each item along one axis, there is repeat_interleave.",
    "dot": "torch's dot is not NumPy's: it takes only two vectors. The matrix product is `@`.",
    "vectors": "Between two vectors, `@` and dot give one number, so their lengths must match. "
    "For a table of every pair, one must be a column and the other a row.",
    "two_vectors": "Two vectors are combined value by value, so their lengths must match. For a "
    "table of every pair, one must be a column and the other a row.",
    "holds_function": "`{it}` is a function or a method, where its result is needed. Here or "
    "earlier, one is named but never called with parentheses.",
    "bitwise": "& and | join masks, and here they meet numbers. They bind more tightly than a "
    "comparison does, so each comparison needs its own parentheses.",
    "fixed_axes": "mm takes exactly two axes on each side, and bmm exactly three. `@` allows any "
    "leading axes.",
    "star": "`*` multiplies value by value, and is not the matrix product, which is `@`. A matrix "
    "product of these two would give a shape that this task needs.",
    "backwards": "A tensor cannot be sliced with a negative step, as a list or a NumPy array can. "
    "To reverse an axis, there is flip.",
    "one_index": "One whole number is needed here, and this is a tensor of several values, or of "
    "floats. A slice or a size cannot differ from row to row: that takes a mask.",
    "index_dtype": "Indices must be whole numbers, and this tensor's dtype is not for those. Did "
    "a / make it a float?",
    "whole_numbers": "This operation needs floating-point numbers, and the tensor holds whole "
    "numbers or True and False. Convert it first.",
    "one_list": "`{it}` takes its tensors together, in one list or tuple, and then the axis.",
    "no_axis": "`{it}` must be told which axis to work along, with `dim`.",
    "mask_arithmetic": "A mask holds True and False, which cannot be subtracted or negated. ~ "
    "turns it round.",
    "mask_dtype": "A mask must hold True and False here, and this one holds numbers. A comparison "
    "gives such a mask, and arithmetic on it gives numbers again.",
    "whole_shape": "This is a tensor's whole shape, where one number is needed. Index it for the "
    "size of one axis.",
    "size_method": "A tensor's `size` is a method, and not a number as in NumPy. It is named "
    "here, but never called. The sizes of the axes are also in `shape`.",
    "not_called": "`{it}` is named, but never called. Without parentheses it is the function "
    "itself, and not its result.",
    "called_attribute": "`{it}` is a value and not a method, so it takes no parentheses. Items "
    "are picked with square brackets.",
    "called_tensor": "`{it}` is a tensor, which cannot be called as a layer can. A tensor is used "
    "in arithmetic, or indexed with square brackets.",
    "called_number": "`{it}` is a number, and the parentheses after it try to call it. Is a `*` "
    "missing, or was a layer meant?",
    "called_list": "`{it}` only holds layers, and cannot be called as one. Loop over them, or "
    "keep them in an nn.Sequential, which runs them in turn.",
    "class_for_layer": "`{it}` is a class, and not yet a layer. Calling the class, with "
    "parentheses and any settings, makes one.",
    "function_for_layer": "`{it}` is a function, which works on a tensor at once. Where a layer "
    "is needed, make one from its class in nn.",
    "layer_given_data": "`{it}(...)` makes a layer, and does not run one. It takes settings and "
    "not data: make the layer first, and then call that on the tensor.",
    "layer_for_tensor": "`{it}` is a layer, and is used here as a tensor. Call a layer on its "
    "input, and it applies its weights itself.",
    "indexed_layer": "`{it}` is a layer, which cannot be indexed. Call it on its input, with "
    "parentheses.",
    "layer_without_input": "`{it}` is called with nothing. A layer must be given the tensor to "
    "work on.",
    "copy_of_layer": "A module has no method that copies it. Python's copy.deepcopy does that.",
    "sequential_of_list": "nn.Sequential takes its layers one by one, and not in a list. A * "
    "before a list spreads it out.",
    "list_for_tensor": "`{it}` is a Python list, and is used here as a tensor. torch.stack or "
    "torch.cat joins a list of tensors into one.",
    "list_axes": "This is a Python list, which takes one index at a time. Only a tensor can be "
    "indexed on several axes.",
    "tensor_of_tensors": "`{it}` makes a tensor from plain numbers, and is given tensors. "
    "torch.stack joins those, and keeps their gradients.",
    "parameter_from": "nn.Parameter takes a tensor of starting values, and not a size or a NumPy "
    "array.",
    "not_parameter": "This name holds a parameter, so a plain tensor cannot be assigned to it. "
    "Keep the result under another name.",
    "linear_sizes": "nn.Linear needs two sizes: the width of its input, and that of its output.",
    "returns_nothing": "`{it}` does its work in place and returns None, and the code assigns that "
    "None. Call it without assigning its result.",
    "buffer_name": "register_buffer takes a name, as text, and then the tensor.",
    "buffer_twice": "Registering makes the attribute itself, so the name must not be assigned "
    "before that.",
    "super": "`super` and its `__init__` must both be called, each with its own parentheses.",
    "no_forward": "Calling a module runs its method `forward`, and this one has none. Check that "
    "name's spelling and indentation.",
    "no_self": "This method has no `self`. Python passes the object first, so that must be its "
    "first parameter.",
    "not_on_self": "`{it}` is defined outside the class, so it is not on `self`. Use its name "
    "alone.",
    "not_stored": "`{it}` exists only while __init__ runs. For other methods to see it, store it "
    "on `self` there.",
    "gives_layer": "That is the layer itself. It gives a tensor only when it is called on one.",
    "gives_function": "That is a function or a method itself: it is named, but never called with "
    "parentheses.",
    "gives_array": "That is NumPy's array, and the katas work on tensors. Use torch's own "
    "functions.",
    "gives_list": "A Python list is not a tensor. torch.stack or torch.cat joins a list of "
    "tensors into one.",
    "gives_pair": "A whole number after the tensor is an axis to max and min, which then return "
    "(values, indices). To limit values by a number, there is clamp.",
    "gives_tensor": "A tensor of one value is still a tensor. Its method `item` gives the plain "
    "number.",
}
IN_TORCH = {
    "astype": "to",
    "copy": "clone",
    "expand_dims": "unsqueeze",
    "array": "tensor",
    "power": "pow",
    "identity": "eye",
    "ddof": "correction",
    "k": "diagonal",
    "shape": "size",
    "newshape": "shape",
    "axes": "dims",
    "a_min": "min",
    "a_max": "max",
    "num": "steps",
}
