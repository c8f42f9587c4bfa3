from dynamics.core import processor
from dynamics.core.compiling import compiled


def test_a_function_with_nowhere_to_cache_still_compiles():
    names = {}
    exec("def double(x): return 2 * x", names)  # it has no file, beside which or for which to cache
    assert compiled(names["double"])(21) == 42


def test_two_kinds_of_cpu_never_share_a_cache_file(monkeypatch):
    def double(x):
        return 2 * x

    # numba names its cache files after the function's qualified name.
    names = [compiled(double).py_func.__qualname__ for _ in range(2)]
    monkeypatch.setattr(processor, "FEATURES", "another")
    assert names[0] == names[1] != compiled(double).py_func.__qualname__
