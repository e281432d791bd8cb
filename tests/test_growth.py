from tests.support.growth import is_linear


def test_it_tells_linear_work_from_quadratic_work_that_is_quick():
    assert is_linear(lambda size: sum(range(size)), 200_000)
    assert not is_linear(lambda size: [sum(range(size)) for _ in range(size)], 2000)
