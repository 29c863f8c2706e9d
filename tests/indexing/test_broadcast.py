import pytest
import sympy
from stickwise.indexing import Broadcast, BroadcastError


@pytest.mark.parametrize(
    ("source", "result", "added", "text"),
    [
        ("M", "MN", (1,), "(d0, d1) -> (d0)"),
        ("M", "NM", (0,), "(d0, d1) -> (d1)"),
        ("M", "BMN", (0, 2), "(d0, d1, d2) -> (d1)"),
        ("", "MN", (0, 1), "(d0, d1) -> ()"),
        ("NM", "MKN", (1,), "(d0, d1, d2) -> (d2, d0)"),
    ],
)
def test_the_map_and_the_added_dims_follow_from_the_names(source, result, added, text):
    broadcast = Broadcast.between(list(source), list(result))
    assert (broadcast.added, str(broadcast.map)) == (added, text)


def test_the_source_follows_from_the_added_dims():
    b, m, n = sympy.symbols("B M N")
    assert Broadcast.adding([b, m, n], [0, n]) == Broadcast.between([m], [b, m, n], added=[0, 2])


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Broadcast.between(["K"], ["M", "N"]), "dim K, which the result"),
        (lambda: Broadcast.between(["M"], ["M", "N"], added=[0]), r"adds dims \[1\], not the stated \[0\]"),
        (lambda: Broadcast.between(["M"], ["M", "N"], elements=("f16", "f32")), "f16 is not f32"),
        (lambda: Broadcast.between(["M"], ["M", "M"]), "one name"),
        (lambda: Broadcast.adding(["M", "N"], [2]), "has no dim 2"),
        (lambda: Broadcast.adding(["M", "N"], [1, "N"]), "stated twice"),
    ],
)
def test_refusals(attempt, cause):
    with pytest.raises(BroadcastError, match=cause):
        attempt()
