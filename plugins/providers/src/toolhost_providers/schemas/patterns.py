"""The regular expressions that every server compiles.

llama.cpp serves the OpenAI and Anthropic APIs, and turns each pattern into a grammar. It knows few escapes, and one
pattern that it can't turn fails the whole request.
"""

import re

MAX_REPEATS = 1998  # A grammar spells out each repeat, and llama.cpp refuses one more than this.

_TOKEN = re.compile(
    r"""
      (?P<open>  \( (?:\?:)? )
    | (?P<close> \) )
    | (?P<bar>   \| )
    | (?P<atom>  \[\^? (?: \\d | [^\\\[\]"\x00-\x1f] )+ \]     # a class whose only escape is \d
               | \\[d/.()\[\]{}|*+?-]
               | [A-Za-z0-9 !#%&',./:;<=>@_`~-] )
    | (?P<repeat> [*+?] | \{ (?P<min>[0-9]{1,4}) (?: , (?P<max>[0-9]{0,4}) )? \} )
    | (?P<other> . )
    """,
    re.VERBOSE | re.DOTALL,
)
_RESPELT = {"(?:": "(", r"\d": "[0-9]", r"\/": "/", r"\-": "-"}


def portable_pattern(pattern: str) -> str | None:
    """Spell `pattern` so that every server compiles it, or give None if that can't be done."""
    if not (pattern.startswith("^") and pattern.endswith("$")):
        return None
    tokens = list(_TOKEN.finditer(pattern[1:-1]))
    if not tokens or not _compiles(tokens):
        return None
    return "^" + "".join(_RESPELT.get(token[0]) or token[0].replace(r"\d", "0-9") for token in tokens) + "$"


def _compiles(tokens: list[re.Match[str]]) -> bool:
    sizes = [0]  # This holds the size of the grammar so far, for each group that is still open.
    repeatable = 0  # This is the size of what a repeat would apply to, if there is such a thing.
    for token in tokens:
        kind, size = token.lastgroup, 0
        if kind == "open":
            sizes.append(0)
        elif kind == "atom":
            size = 1
        elif kind == "close" and len(sizes) > 1:
            size = sizes.pop()
        elif kind == "repeat" and repeatable:
            sizes[-1] += repeatable * int(token["max"] or token["min"] or 1)
        elif kind != "bar" or len(sizes) == 1:  # Outside a group, each alternative has only one of the anchors.
            return False
        sizes[-1] += size
        repeatable = size
    return len(sizes) == 1 and sizes[0] <= MAX_REPEATS
