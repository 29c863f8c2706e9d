"""`stickwise explain`, in its three forms."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from stickwise.cli.explain.picture import STICK_WIDTH, render_picture
from stickwise.normalize.explanation import ValueReport

SOFTMAX = "softmax.ttir --layout 'x=M, N @ stick' --bind M=64 --bind N=100"
HOSTILE = """
func.func @"<script>f</script>"(%x: tensor<4xf32> loc("\\"><img src=x>")) -> tensor<4xf32> {
  %y = math.exp %x : tensor<4xf32> // </code><script>alert(1)</script>
  return %y : tensor<4xf32>
}"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def test_the_text_gives_each_value_its_line_shapes_layout_and_reason(stickwise):
    text = stickwise("explain mlp.mlir").out
    entry = next(entry for entry in text.split("\n\n") if entry.startswith("  product "))
    assert "48x100xf32 -> 4x48x32xf32" in entry
    assert "mlp.mlir:6:14" in entry
    assert "%product = linalg.matmul" in entry
    assert "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)" in entry
    assert "32-lane sticks along dim 1, 28 spare in the last" in entry
    assert re.search(r"why +\w", entry)
    assert "logical map" in text
    assert re.search(r"  mask .*\n(.*\n)+ +cause .*\n +cost +passes over [\d,]+ bytes", text)


def test_the_last_value_of_a_source_op_bears_its_name(stickwise):
    entries = re.findall(r"^  (shares\S*)  (\S+)", stickwise("explain mlp.mlir").out, re.MULTILINE)
    assert entries == [
        ("shares.maximumf", "48xf32"),
        ("shares.subf+exp", "48x100xf32"),
        ("shares.addf", "48xf32"),
        ("shares", "48x100xf32"),
    ]


def test_json_goes_where_it_is_told(stickwise):
    printed = stickwise(f"explain {SOFTMAX} --json").out
    stickwise(f"explain {SOFTMAX} --json first.json")
    stickwise(f"explain {SOFTMAX} --json -o second.json")
    assert Path("first.json").read_text() == Path("second.json").read_text() == printed
    (function,) = json.loads(printed)["functions"]
    block = next(value for value in function["values"] if value["name"] == "block")
    assert (block["shape"], block["physical_shape"]) == ([8, 256], [4, 8, 64])


@pytest.mark.parametrize("program", ["mlp.mlir", SOFTMAX])
def test_the_page_stands_alone_and_every_link_lands(stickwise, program):
    page = Page(stickwise(f"explain {program} --html").out)
    assert page.values("src") == []
    assert {link.removeprefix("#") for link in page.values("href")} <= set(page.values("id"))
    assert len(page.values("id")) == len(set(page.values("id")))
    assert {"graph", "picture stick0"} <= set(page.values("class"))


def test_names_stay_text(stickwise):
    page = Page(stickwise("explain - --html", HOSTILE).out)
    assert not {"script", "img"} & {tag for tag, _ in page.tags}
    assert (
        json.loads(stickwise("explain - --json", HOSTILE).out)["functions"][0]["name"] == "<script>f</script>"
    )


def test_a_picture_hatches_exactly_the_spare_lanes():
    layout = "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)"
    value = ValueReport(0, "x", "argument", "", "f16", (2, 80), (2, 2, 64), layout, "", ())
    picture = render_picture(value)
    spare = [float(tag["width"]) for _, tag in Page(picture).tags if tag.get("class") == "spare"]
    assert spare == [STICK_WIDTH * 48 / 64] * 2
    assert re.findall(r"\[.*?\]", picture) == ["[0,0,:]", "[0,1,:]", "[1,0,:]", "[1,1,:]"]
