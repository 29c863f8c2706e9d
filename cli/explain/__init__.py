"""`stickwise explain`: the normalizer's account of its layouts, as text, JSON or a page."""

import argparse
import dataclasses
import json
import sys

from ...normalize import explain as explain_module
from ..files import display_name, write_text
from ..source import NUMERIC_FLAGS, PROGRAM_FLAGS, load_module, options
from ..terminal import Style
from .page import render_page
from .text import render_text
from .wording import Quoter


def explain(args: argparse.Namespace) -> int:
    module = load_module(args, value_names=True)
    explanation = explain_module(module, **options(args, *PROGRAM_FLAGS, *NUMERIC_FLAGS))
    own_path = args.json or args.html or "-"
    path = args.output if own_path == "-" else own_path
    name = display_name(args.file)
    quoter = Quoter(name, args.sources[name])
    if args.json:
        text = json.dumps(dataclasses.asdict(explanation), indent=2)
    elif args.html:
        text = render_page(explanation, quoter)
    else:
        text = render_text(explanation, quoter, Style(sys.stdout if path == "-" else None))
    write_text(path, text)
    return 0
