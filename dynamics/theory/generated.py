"""Generated from symbolic/stable_forms.py by symbolic/generate.py. Do not edit."""

from typing import Any

import numpy


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def relax(*, k: Any, t: Any) -> Any:
    return numpy.where(numpy.equal(k, 0), t, -numpy.expm1(-k * t) / k)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def shallow_strength(*, a0: Any, d: Any, gamma: Any, s: Any, t: Any) -> Any:
    x0 = d + gamma
    x1 = -t * x0
    return a0 * numpy.exp(x1) + s * numpy.where(numpy.equal(x0, 0), t, -numpy.expm1(x1) / x0)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def balanced_strength(*, a0: Any, d: Any, gamma: Any, s: Any, t: Any) -> Any:
    x0 = gamma - s * numpy.sign(a0)
    x1 = -x0
    x2 = 2 * t
    x3 = abs(x0)
    return (
        a0
        * numpy.exp(x2 * numpy.minimum(0, x1))
        / (
            2 * d * numpy.where(numpy.equal(x3, 0), t, -1 / 2 * numpy.expm1(-x2 * x3) / x3) * abs(a0)
            + numpy.exp(-x2 * numpy.maximum(0, x1))
        )
    )


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def unbalanced_z(*, d: Any, q: Any, s: Any, t: Any, z0: Any) -> Any:
    x0 = d**2 * q
    x1 = 4 * x0
    x2 = numpy.sqrt(s**2 + x1)
    x3 = -2 * t * x2
    x4 = (s + x2) ** (-1.0)
    x5 = numpy.expm1(x3) / x2
    return (-d * q * x5 + z0 * (2 * x0 * x4 * x5 + 1)) / (
        -1 / 2 * x5 * (2 * d * z0 + x1 * x4) + numpy.exp(x3)
    )


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def deep_null_strength(*, D: Any, a0: Any, d: Any, t: Any) -> Any:
    x0 = 2 * D - 2
    return a0 * (d * t * x0 * abs(a0) ** (2 - 2 / D) + 1) ** (-D / x0)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def shallow_time(*, a0: Any, d: Any, f: Any, gamma: Any, s: Any) -> Any:
    x0 = d + gamma
    return numpy.log((-a0 * x0 / s + 1) / (1 - f)) / x0


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def balanced_time(*, a0: Any, d: Any, f: Any, gamma: Any, s: Any) -> Any:
    x0 = -gamma + s
    return (numpy.log((-a0 * d / x0 + 1) / (1 - f)) + numpy.log(f * x0 / (a0 * d))) / (-2 * gamma + 2 * s)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def unbalanced_time(*, d: Any, f: Any, q: Any, s: Any, z0: Any) -> Any:
    x0 = s**2
    x1 = 4 * d**2 * q
    x2 = numpy.sqrt(x0 + x1)
    x3 = d ** (-1.0)
    x4 = s + x2
    x5 = (1 / 2) * x3
    x6 = x5 * (f * s + numpy.sqrt(f**2 * x0 + x1))
    x7 = 2 * d * q / x4
    return (
        (1 / 2)
        * (numpy.log((x6 + x7) / (x7 + z0)) + numpy.log(((1 / 2) * x3 * x4 - z0) / (x4 * x5 - x6)))
        / x2
    )


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def observed_strength(*, c: Any, theta: Any) -> Any:
    x0 = theta**2
    return numpy.where(
        numpy.less(c, theta**4), numpy.sqrt(c + x0) * numpy.sqrt(x0 + 1) / theta, numpy.sqrt(c) + 1
    )


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def overlaps(*, c: Any, theta: Any) -> Any:
    x0 = theta ** (-2.0)
    x1 = theta**4
    x2 = numpy.sqrt(-c / x1 + 1)
    x3 = numpy.less(c, x1)
    return numpy.where(x3, x2 / numpy.sqrt(c * x0 + 1), 0), numpy.where(x3, x2 / numpy.sqrt(x0 + 1), 0)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def coherence(*, K_in: Any, K_out: Any, N_in: Any, N_out: Any, p: Any, p_0: Any, v: Any) -> Any:
    return K_in * K_out * (p - p_0) ** 2 / (numpy.sqrt(N_in) * numpy.sqrt(N_out) * v)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def hidden_distance(*, H: Any, alpha: Any, beta: Any, d: Any, s: Any, t: Any) -> Any:
    x0 = d**2
    x1 = (1 / 4) * alpha + (1 / 4) * beta
    x2 = x1**2
    x3 = x0 * x2
    x4 = 4 * x3
    x5 = s**2 + x4
    x6 = numpy.sqrt(x5)
    x7 = 2 * t
    x8 = -x6 * x7
    x9 = numpy.exp(x8)
    x10 = 2 * x1
    x11 = s + x6
    x12 = x11 ** (-1.0)
    x13 = d * x10 + x12 * x4
    x14 = x6 ** (-1.0)
    x15 = numpy.expm1(x8)
    x16 = x14 * x15
    x17 = (1 / 2) * x16
    x18 = -x13 * x17 + x9
    x19 = x18 ** (-1.0)
    x20 = x12 * x3
    x21 = x16 * x20
    x22 = -d * x16 * x2 + x1 * (2 * x21 + 1)
    x23 = x22 ** (-1.0)
    x24 = x2 * x23
    x25 = (1 / 2) * alpha - 1 / 2 * beta + x18 * x24 + x19 * x22
    x26 = x25 ** (-2.0)
    x27 = x21 + 1 / 2
    x28 = (1 / 2) * d
    x29 = x16 * x28
    x30 = x22 / x18**2
    x31 = x18 * x2 / x22**2
    x32 = d**3
    x33 = x5 ** (-3 / 2)
    x34 = x1**3
    x35 = x15 * x34
    x36 = x33 * x35
    x37 = x5 ** (-1.0)
    x38 = x37 * x9
    x39 = d**4
    x40 = x39 / x11**2
    x41 = x12 * x39
    x42 = 4 * x34
    x43 = t * x38
    x44 = (
        -x1 * x16 * x28
        + x1 * (x0 * x1 * x12 * x14 * x15 - 2 * x35 * x37 * x40 - 2 * x36 * x41 - x41 * x42 * x43)
        + x17 * x20
        + x32 * x34 * x38 * x7
        + x32 * x36
        + 1 / 4
    )
    x45 = (1 / 2) * x1
    x46 = x0 * x13
    x47 = (
        -t * x0 * x10 * x14 * x9
        + x1 * x43 * x46
        + x15 * x33 * x45 * x46
        - x17 * (x0 * x10 * x12 - x14 * x40 * x42 + x28)
    )
    x48 = x18 * x23 * x45 + x19 * x44 + x24 * x47 - x30 * x47 - x31 * x44
    x49 = 2 * x26
    return x25, (
        alpha**2 * x49 * (x48 + 1 / 2) ** 2
        + alpha * beta * x26 * (x19 * x27 - x24 * x29 - x27 * x31 + x29 * x30) ** 2
        + beta**2 * x49 * (x48 - 1 / 2) ** 2
    ) / H


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def bias_score(*, D_C: Any, D_S: Any, v_C: Any, v_S: Any) -> Any:
    return numpy.log(D_S / D_C) / numpy.sqrt(v_C + v_S)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def choice_slope(*, kappa_C: Any, kappa_S: Any, v_C: Any, v_S: Any) -> Any:
    return numpy.sqrt(
        (v_C * (1 - kappa_C) + v_S * (1 - kappa_S)) / (v_C * (kappa_C + 1) + v_S * (kappa_S + 1))
    )


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def switch_losses(*, first: Any, second: Any, similarity: Any) -> Any:
    x0 = (1 / 2) * first**2 - first * second * similarity
    return (1 / 2) * second**2 + x0, -x0


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def reversed_start(*, d: Any, q: Any, s: Any) -> Any:
    return 2 * d * q / (s + numpy.sqrt(4 * d**2 * q + s**2))


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def deep_below_ratio(*, x: Any) -> Any:
    return (1 + numpy.exp(-x)) ** (-1.0)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def deep_below_clock(*, D: Any, x: Any) -> Any:
    return (1 + numpy.exp(-x)) ** (1 - 2 / D)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def deep_above_ratio(*, x: Any) -> Any:
    return 1 + numpy.exp(-x)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def deep_above_clock(*, D: Any, x: Any) -> Any:
    return (1 + numpy.exp(-x)) ** (-2 + 2 / D)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def deep_negative_ratio(*, x: Any) -> Any:
    return -numpy.exp(-x)


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def deep_negative_clock(*, D: Any, x: Any) -> Any:
    return numpy.exp(x * (1 - 2 / D)) / (1 + numpy.exp(-x))


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def erf_product(*, C11: Any, C12: Any, C22: Any) -> Any:
    return 2 * numpy.arcsin(C12 / numpy.sqrt((C11 + 1) * (C22 + 1))) / numpy.pi


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def erf_slopes(*, C11: Any, C12: Any, C22: Any) -> Any:
    x0 = C11 + 1
    x1 = C22 + 1
    return 2 / (numpy.pi * numpy.sqrt(x0 * x1) * numpy.sqrt(-(C12**2) / (x0 * x1) + 1))


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def erf_drift(*, C11: Any, C12: Any, C13: Any, C23: Any, C33: Any) -> Any:
    x0 = C11 + 1
    x1 = C33 + 1
    x2 = 1 / (x0 * x1)
    x3 = 1 / (numpy.pi * numpy.sqrt(x0 * x1) * numpy.sqrt(-(C13**2) * x2 + 1))
    return 4 * C12 * C13 * x2 * x3 * (-1 / 2 * C33 - 1 / 2) + 2 * C23 * x3


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def erf_spread(
    *, C11: Any, C12: Any, C13: Any, C14: Any, C22: Any, C23: Any, C24: Any, C33: Any, C34: Any, C44: Any
) -> Any:
    x0 = C11 + 1
    x1 = C22 + 1
    x2 = C12**2
    x3 = (C11 * C22 + C22 + x0 - x2) ** (-1.0)
    x4 = -C12 * C23 + C13 * x1
    x5 = -C12 * C13 + C23 * x0
    return (
        4
        * numpy.arcsin(
            (C34 - x3 * (C14 * x4 + C24 * x5))
            / numpy.sqrt(
                (C33 - x3 * (C13 * x4 + C23 * x5) + 1)
                * (C44 - x3 * (C14 * (-C12 * C24 + C14 * x1) + C24 * (-C12 * C14 + C24 * x0)) + 1)
            )
        )
        / (numpy.pi**2 * numpy.sqrt(x0 * x1) * numpy.sqrt(1 - x2 / (x0 * x1)))
    )


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def linear_product(*, C12: Any) -> Any:
    return C12


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def linear_slopes() -> Any:
    return 1


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def linear_drift(*, C23: Any) -> Any:
    return C23


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def linear_spread(*, C34: Any) -> Any:
    return C34


@numpy.errstate(divide="ignore", invalid="ignore", over="ignore")
def regression_terms(*, d: Any, gamma: Any, noise: Any, signal: Any, start: Any, t: Any) -> Any:
    x0 = d + gamma
    x1 = -t * x0
    x2 = start * numpy.exp(2 * x1)
    x3 = numpy.equal(x0, 0)
    x4 = numpy.expm1(x1)
    x5 = (d * numpy.where(x3, t, -x4 / x0) - 1) ** 2
    x6 = signal * x5
    return d * noise * numpy.where(x3, t**2, x4**2 / x0**2) + x2 + x6, d * x2 + d * x6 + noise * x5
