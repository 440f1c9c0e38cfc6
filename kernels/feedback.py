"""The columns that depend on lagged responses, computed for one occasion by a small stack machine."""

import math

import numpy as np

from .runtime import FloatMatrix, Floats, IntMatrix, Record, kernel

# A step is an operation, a number and a lag. After the first five, operations are NumPy's functions of those names.
OPERATIONS = (
    *("constant", "input", "previous", "table", "store"),
    *("negative", "logical_not", "abs", "ceil", "cos", "exp", "floor", "log", "log10", "log1p", "log2", "sin", "sqrt"),
    *("add", "subtract", "multiply", "divide", "power", "mod", "floor_divide", "logical_and", "logical_or"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
)
CONSTANT, INPUT, PREVIOUS, TABLE, STORE = range(5)
NEGATIVE, NOT, ABS, CEIL, COS, EXP, FLOOR, LOG, LOG10, LOG1P, LOG2, SIN, SQRT = range(5, 18)
ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MOD, FLOOR_DIVIDE, AND, OR = range(18, 27)
EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL = range(27, 33)


class Program(Record):
    steps: IntMatrix  # (steps, 3)
    numbers: Floats  # the constants, and the tables of what each level stands for
    inputs: FloatMatrix  # (inputs, occasions) what no lagged response bears on
    stack: Floats


@kernel
def _unary(operation: int, a: float) -> float:
    if operation == LOG:
        return math.log(a)
    if operation == LOG1P:
        return math.log1p(a)
    if operation == SQRT:
        return math.sqrt(a)
    if operation == ABS:
        return abs(a)
    if operation == NEGATIVE:
        return -a
    if operation == EXP:
        return math.exp(a)
    if operation == COS:
        return math.cos(a)
    if operation == SIN:
        return math.sin(a)
    if operation == LOG10:
        return math.log10(a)
    if operation == LOG2:
        return np.log2(a)
    if operation == CEIL:
        return np.ceil(a)
    if operation == FLOOR:
        return np.floor(a)
    return 1.0 * (a == 0.0)


@kernel
def _binary(operation: int, a: float, b: float) -> float:
    if operation == MULTIPLY:
        return a * b
    if operation == ADD:
        return a + b
    if operation == SUBTRACT:
        return a - b
    if operation == DIVIDE:
        return a / b
    if operation == POWER:
        return a * a if b == 2.0 else a**b
    if operation == MOD:
        return a % b
    if operation == FLOOR_DIVIDE:
        return a // b
    if operation == AND:
        return 1.0 * (a != 0.0 and b != 0.0)
    if operation == OR:
        return 1.0 * (a != 0.0 or b != 0.0)
    if operation in (EQUAL, NOT_EQUAL):
        return 1.0 * ((a == b) == (operation == EQUAL))
    if operation in (LESS, LESS_EQUAL):
        return 1.0 * (a < b or (operation == LESS_EQUAL and a == b))
    return 1.0 * (a > b or (operation == GREATER_EQUAL and a == b))


@kernel
def feed_back(
    program: Program, t: int, occasion: int, responses: FloatMatrix, row: int, cells: FloatMatrix, lane: int
) -> None:
    """Run the program for step t of a sequence, whose responses will go in responses[:, row].

    It stores in cells[:, lane], but not before a column's shortest lag reaches a response that was drawn.
    """
    stack, top = program.stack, -1
    for step in range(len(program.steps)):
        operation, number, back = program.steps[step, 0], program.steps[step, 1], program.steps[step, 2]
        if operation == PREVIOUS:
            top += 1
            stack[top] = responses[number, max(row - back, 0)]
        elif operation == STORE:
            if t >= back:
                cells[number, lane] = stack[top]
            top -= 1
        elif operation == TABLE:
            if stack[top] == stack[top]:
                stack[top] = program.numbers[number + int(stack[top])]
        elif operation in (CONSTANT, INPUT):
            top += 1
            stack[top] = program.numbers[number] if operation == CONSTANT else program.inputs[number, occasion]
        elif operation < ADD:
            stack[top] = _unary(operation, stack[top])
        else:
            top -= 1
            stack[top] = _binary(operation, stack[top], stack[top + 1])
