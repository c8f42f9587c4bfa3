from dynamics.core.compiling import compiled


def test_a_function_with_nowhere_to_cache_still_compiles():
    names = {}
    exec("def double(x): return 2 * x", names)  # it has no file, beside which or for which to cache
    assert compiled(names["double"])(21) == 42
