"""The check that katas 25 and 26 share: does a function's cost grow in a straight line with T?"""


def check_linear_growth(observe, cost_at, too_much_work):
    """`cost_at(T)` counts one call on T tokens. `too_much_work` is what the learner reads."""
    short, middle, long = (cost_at(T) for T in (64, 128, 256))
    # A straight line through the first two counts, or through 0 and the second. The first forgives
    # a cheap start, and the second a padded last block. A term in T squared outgrows both.
    line = max(3 * middle.work.value - 2 * short.work.value, 2 * middle.work.value)
    observe.within(long.work, 1.1 * line, too_much_work)

    # A [T, T] table that is built once can hide in those 10%, so look at the largest tensor too.
    # It may be as large as a table only if it grows in a line. From T = 128, a table grows 4 times,
    # and a line at most 3 times, which is when it leaves out a first block of 64 tokens.
    limit = max(256 * 256 - 1, 1.1 * 3 * middle.largest.value)
    complaint = "One tensor is a whole [T, T] table. Build only the part that each query needs."
    observe.within(long.largest, limit, complaint)
