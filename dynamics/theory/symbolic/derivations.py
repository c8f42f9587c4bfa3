"""One mode's dynamics, from the loss to the solution (Saxe, McClelland and Ganguli 2014, 2019)."""

from functools import cache

import sympy as sp

from dynamics.core.checks import whole
from dynamics.theory.symbolic.solution import Solution
from dynamics.theory.symbols import D, R, a, a0, d, eta, f, gamma, q, s, t, z, z0

ALIGNED = (
    "linear network without biases, under gradient flow",
    "the input correlation is diagonal in the task's modes, with variance d in this one",
    "the initial weights are aligned with the modes",
)
# At other depths the logarithms' arguments need nested radicals or have no form in radicals.
ELEMENTARY_DEPTHS = (2, 3, 4, 6)


def mode_loss(depth: int = 2, weight_decay: bool = False) -> sp.Expr:
    """One mode's share of the loss, in its scalar weights ``w1(t)``, ..., one per layer.

    Parameters
    ----------
    depth : int
        Number of weight matrices.
    weight_decay : bool
        Add ``gamma / 2`` times the squared weights.

    Examples
    --------
    >>> dy.theory.mode_loss(depth=2)
    (-d*w1(t)*w2(t) + s)**2/(2*d)
    """
    weights = _weights(depth)
    penalty = gamma * sum(w**2 for w in weights) / 2 if weight_decay else 0
    return (s - d * sp.prod(weights)) ** 2 / (2 * d) + penalty


def mode_equations(depth: int = 2, weight_decay: bool = False) -> list[sp.Eq]:
    """Gradient flow on `mode_loss`: one differential equation per layer, first layer first.

    Examples
    --------
    >>> dy.theory.mode_equations(depth=2)[0]
    Eq(Derivative(w1(t), t), (-d*w1(t)*w2(t) + s)*w2(t))
    """
    loss = mode_loss(depth, weight_decay)
    return [sp.Eq(w.diff(t), -loss.diff(w)) for w in _weights(depth)]


@cache
def shallow(weight_decay: bool = False) -> Solution:
    """A mode of a network with no hidden layer: an exponential approach to ``s / d``.

    Examples
    --------
    >>> dy.theory.shallow().equation
    Eq(Derivative(a(t), t), -d*a(t) + s)
    """
    equation = _balanced_equation(1, weight_decay)
    curve = sp.dsolve(equation, ics={a(0): a0}, hint="1st_linear").rhs
    curve = sp.collect(sp.expand(curve), sp.exp(-d * t), sp.factor)
    return Solution(equation, sp.Eq(a(t), curve), _learning_time(equation), ALIGNED)


@cache
def balanced(weight_decay: bool = False) -> Solution:
    """A mode of a two-layer network whose layers are equally strong: a sigmoid.

    Examples
    --------
    >>> dy.theory.balanced().equation
    Eq(Derivative(a(t), t), 2*(-d*a(t) + s)*a(t))
    """
    equation = _balanced_equation(2, weight_decay)
    curve = _solve_riccati(equation, a0, fixed_point=sp.S.Zero)
    assumptions: tuple[str, ...] = (*ALIGNED, "both layers are equally strong, and a0 > 0")
    if weight_decay:
        assumptions += ("s differs from gamma (take the limit there); learning needs s > gamma",)
    return Solution(equation, sp.Eq(a(t), curve), _learning_time(equation), assumptions)


@cache
def unbalanced() -> Solution:
    """A mode of a two-layer network whose layers differ in strength.

    In ``z = (w1 + w2)**2 / 4`` the flow is a Riccati equation, since
    ``q = (w2**2 - w1**2)**2 / 16`` is conserved. The strength is ``a = z - q / z``.

    Examples
    --------
    >>> dy.theory.unbalanced().equation
    Eq(Derivative(z(t), t), 2*(d*q - d*z(t)**2 + s*z(t)))
    """
    first, second = mode_equations(2)
    w1, w2 = _weights(2)
    velocity = ((w1 + w2) ** 2 / 4).diff(t).subs({first.lhs: first.rhs, second.lhs: second.rhs})
    plus, minus = sp.sqrt(z(t)), sp.sqrt(q / z(t))
    coordinates = {w1: plus - minus, w2: plus + minus}
    equation = sp.Eq(z(t).diff(t), sp.factor(sp.expand(velocity.subs(coordinates))))
    strength = sp.expand((w1 * w2).subs(coordinates))

    # Trading q for R makes the fixed points rational.
    rate = sp.sqrt(s**2 + 4 * d**2 * q)
    rational = sp.Eq(equation.lhs, sp.factor(equation.rhs.subs(q, (R**2 - s**2) / (4 * d**2))))
    (end,) = (root for root in sp.solve(rational.rhs, z(t)) if root.is_positive)
    curve = _solve_riccati(rational, z0, end)
    z_f = sp.Symbol("z_f", positive=True)
    (reached,) = (x for x in sp.solve(strength - f * s / d, z(t)) if sp.simplify(x).is_positive)
    return Solution(
        equation,
        sp.Eq(z(t), curve),
        _travel_time(rational.rhs, z(t), z0, z_f),
        (*ALIGNED, "no weight decay", "q > 0: the layers differ in strength"),
        (sp.Eq(a(t), strength), sp.Eq(R, rate), sp.Eq(z_f, reached)),
    )


@cache
def deep(depth: int | None = None) -> Solution:
    """A mode of a network of equally strong layers, solved for the time.

    Parameters
    ----------
    depth : int, optional
        Number of weight matrices, at least 2. Left out, it is the symbol ``D``. The solution is
        elementary at depths 2, 3, 4 and 6, and otherwise an integral that sympy can evaluate
        numerically and differentiate.

    Examples
    --------
    >>> dy.theory.deep(3).equation
    Eq(Derivative(a(t), t), (-3*d*a(t) + 3*s)*a(t)**(4/3))
    """
    layers = D if depth is None else whole("depth", depth, least=2)
    equation = _balanced_equation(layers, weight_decay=False)
    b = sp.Symbol("b", positive=True)
    if layers in ELEMENTARY_DEPTHS:
        # With a = (s / d) u**power the integrand is rational in u.
        power = sp.Integer(layers) / sp.gcd(layers, 2)
        u, u0, u1 = sp.symbols("u u0 u1", positive=True)
        strength = s / d * u**power
        velocity = sp.factor(equation.rhs.subs(a(t), strength) / strength.diff(u))
        ends = {u0: (d * a0 / s) ** (1 / power), u1: (d * b / s) ** (1 / power)}
        time = _travel_time(velocity, u, u0, u1).subs(ends)
    else:
        x = sp.Symbol("x", positive=True)
        time = sp.Integral(1 / equation.rhs.subs(a(t), x), (x, a0, b))
    return Solution(
        equation,
        sp.Eq(t, time.subs(b, a(t)), evaluate=False),
        time.subs(b, f * s / d),
        (*ALIGNED, "all layers are equally strong, and a0 > 0", "no weight decay"),
    )


@cache
def descent_map() -> tuple[sp.Eq, sp.Rel]:
    """One step of gradient descent on a balanced two-layer mode, and the rates at which it settles.

    Examples
    --------
    >>> step, stable = dy.theory.descent_map()
    >>> stable
    eta < 1/s
    """
    before, after = sp.symbols("a_n a_{n+1}", positive=True)
    balance = dict.fromkeys(_weights(2), sp.sqrt(before))
    stepped = [(equation.lhs.expr + eta * equation.rhs).subs(balance) for equation in mode_equations(2)]
    step = sp.factor(sp.expand(sp.prod(stepped)))
    (limit,) = sp.solve(step.diff(before).subs(before, s / d) + 1, eta)
    return sp.Eq(after, step), eta < limit


def _weights(depth: int) -> list[sp.Expr]:
    layers = range(1, whole("depth", depth) + 1)
    return [sp.Function(f"w{layer}", real=True)(t) for layer in layers]


def _balanced_equation(depth: int | sp.Symbol, weight_decay: bool) -> sp.Eq:
    """The equation of a = w**depth when every layer's weight is w."""
    # By symmetry it is enough to differentiate the loss in one layer, with the others lumped.
    w = sp.Symbol("w", positive=True)
    own, others = _weights(2)
    velocity = mode_equations(2, weight_decay)[0].rhs.subs({own: w, others: w ** (depth - 1)})
    change = ((w**depth).diff(w) * velocity).subs(w, a(t) ** (sp.S.One / depth))
    return sp.Eq(a(t).diff(t), sp.powsimp(sp.factor(sp.expand(change))))


def _solve_riccati(equation: sp.Eq, start: sp.Symbol, fixed_point: sp.Expr) -> sp.Expr:
    """Solve x' = (quadratic in x), which is linear in 1 / (x - fixed_point)."""
    x, inverse = equation.lhs.expr, sp.Function("inverse")
    change = sp.expand(-(inverse(t) ** 2) * equation.rhs.subs(x, fixed_point + 1 / inverse(t)))
    # Naming the rate and its exponential keeps sympy from splitting them, or branching on a rate of 0.
    rate, k, e = sp.factor(-change.coeff(inverse(t))), sp.Dummy(positive=True), sp.Dummy(positive=True)
    linear = sp.Eq(inverse(t).diff(t), change.subs(inverse(t), 0) - k * inverse(t))
    solved = sp.dsolve(linear, ics={inverse(0): 1 / (start - fixed_point)}, hint="1st_linear").rhs
    solved = sp.expand(solved).subs(sp.exp(-k * t), e).subs(k, rate)
    top, bottom = (sp.collect(part, e, sp.factor) for part in sp.fraction(sp.cancel(1 / solved)))
    return fixed_point + (top / bottom).subs(e, sp.exp(-rate * t))


def _travel_time(velocity: sp.Expr, x: sp.Expr, start: sp.Expr, end: sp.Expr) -> sp.Expr:
    """∫ dx / velocity, with logarithms of ratios so that it is real on both sides of a root."""
    u = sp.Dummy(positive=True)
    scale, shape = sp.factor(1 / velocity.subs(x, u)).as_independent(u)
    time = sp.S.Zero
    for term in sp.Add.make_args(sp.expand_mul(sp.integrate(sp.apart(shape, u), u))):
        weight, part = term.as_independent(u)
        if isinstance(part, sp.log):
            time += weight * sp.log(sp.factor(part.args[0].subs(u, end) / part.args[0].subs(u, start)))
        else:
            time += weight * (part.subs(u, end) - part.subs(u, start))
    return scale * sp.factor_terms(time)


def _learning_time(equation: sp.Eq) -> sp.Expr:
    (final,) = (root for root in sp.solve(equation.rhs, a(t), check=False) if root != 0)
    return _travel_time(equation.rhs, a(t), a0, f * final)
