"""Where secrets stand inside a text: a command, a query, a URL, headers, or JSON.

A span covers a value and no more. Where it is unclear how far a value goes, it ends early, so that what a command did
stays readable.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from pydantic_core import SchemaValidator, core_schema

from toolhost._secrets.names import STEMS, own_words, secret_words, sounds_secret

_WORD = r"""[^\s"'`;&|<>\\]+"""
_ARGUMENT = rf"""["']?((?<=")[^"\n]+(?=")|(?<=')[^'\n]+(?=')|(?![-$]){_WORD})"""
_SAME_COMMAND = r"\b[^\n;&|]{0,200}? "
_BREAK = r"(?:\s|\\++[rn])*+"
_KEY_PREFIXES = ("sk-", "sk_live_", "sk_test_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "AIza")

# The one group of each pattern is the secret. It is tried only on a text that has one of its hints, in lower case.
# These forms are known for credentials, and have no room for a command or an address.
_CREDENTIALS = {
    # The lines of a PEM key. Only the last may be short.
    rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY-----{_BREAK}"
    rf"((?:{_BREAK}[A-Za-z0-9+/=]{{16,}}+)+(?:{_BREAK}[A-Za-z0-9+/=]++(?={_BREAK}-----END))?)": ["private"],
    # Keys with a vendor's prefix, and JSON Web Tokens.
    rf"(?<![\w-])((?:{'|'.join(_KEY_PREFIXES)})(?=[a-z_-]*[A-Z\d])[\w-]{{20,}})": [*map(str.lower, _KEY_PREFIXES)],
    r"\b(AKIA[A-Z0-9]{16})\b": ["akia"],
    r"(?<![\w-])(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)": ["eyj"],
    # A URL's password, and the token of an Authorization header.
    r"://[\w.%+-]{0,100}:([\w.%+~!*=-]{1,200})@": ["@"],
    r"\b(?i:authorization: (?:bearer|basic)) (\w[\w.~+/-]{7,}=*)": ["authorization"],
}
# The rest are secrets by what surrounds them.
_SHAPES = {
    # A URL's password, which may itself have an "@" or a "/". Digits in its place are a port.
    r"""://[^\s"'/:\[]{0,100}:(?!\d+[/?,;"'])((?:(?!://)[^\s"@])++(?:@[^\s"'/?@;&|,]*+)*)@""": ["@"],
    r"(?<![\w:/])\w{1,100}:([^\s:@]{1,200})@(?:tcp|unix)\(": ["@"],  # Go writes MySQL's address so.
    # A token in place of a URL's user, and a signed URL.
    r"://([\w-]{20,200})@": ["@"],
    r"(?i:[?&](?:[\w-]{0,20}signature|sig)=)([\w%+/=.~-]+)": ["sig=", "signature="],
    # A key of no known kind, in a query or a variable. Its length and a digit tell it from `SORT_KEY=name`.
    r"""(?:[?&]key|[A-Z\d]_KEY)=["']?((?=[\w+/-]*\d)[\w+/-]{16,}=*)""": ["key="],
    # Oracle's address, and ODBC's braces around a password.
    r"\b(?:jdbc:oracle:\w{1,10}:|sqlplus )\w{1,100}/([^\s@]{1,200})@": ["oracle", "sqlplus"],
    r"(?i:\b(?:pwd|password))=(\{(?:[^}\s]|\}\}){1,200}\})": ["={"],
    # A bearer token without its header, unless it is a plain word.
    r"\b(?i:bearer) +(?![a-z]+\b(?![.~+/-]\w))([\w.~+/-]{6,}=*)": ["bearer"],
    # Short flags, which mean a password only to certain programs. The first is curl's.
    rf"""(?<!\S)(?:-u ?|--user[ =]|--proxy-user[ =])["']?(?!\d+:)[\w.@-]{{1,100}}:(?!//)({_WORD})""": ["-u"],
    rf"\bcurl{_SAME_COMMAND}-b {_ARGUMENT}": ["curl"],
    rf"\b(?:mysql|mysqldump|mysqladmin|mariadb){_SAME_COMMAND}-p{_ARGUMENT}": ["mysql", "mariadb"],
    rf"\b(?:sshpass |(?:docker|podman) login{_SAME_COMMAND})-p ?{_ARGUMENT}": ["sshpass", "login"],
    rf"\bredis-cli{_SAME_COMMAND}-a {_ARGUMENT}": ["redis-cli"],
    rf"\bconfig(?:ure)? set [\w./:-]{{0,80}}(?i:password|token|secret|api.?key|access_key) {_ARGUMENT}": ["config"],
    rf"\blogin\s+\S{{1,100}}\s+password\s+{_ARGUMENT}": ["login"],  # This is a line of .netrc.
    # SQL that sets a user's password.
    r"""\b(?i:identified by) +"?((?<=")[^"\n]+(?=")|(?!(?i:password|random|values)\b)\w[\w$#]*)""": ["identified"],
    r"\b(?i:identified (?:with \w+ )?by|password) +'(?![\s,;)])((?:[^'\n]|'')+)'": ["identified", "password"],
    **_CREDENTIALS,
}
# Most texts have no hint and no stem at all, and need no other look.
_HINTS = [*STEMS.split("|"), *(hint for hints in _SHAPES.values() for hint in hints)]
_OTHER_CASES = {"İ": "i", "ı": "i", "ſ": "s", "\N{KELVIN SIGN}": "k"}  # `re` takes these for cases of Latin letters.

# What may stand between a secret word and its value.
_QUOTE = r"""\\{0,7}["']"""
_AFTER_WORD = rf"""(?x)
    (?P<rest>[\w-]{{0,40}}+)
    (?: (?P<equals> (?:{_QUOTE}|`)?\]? (?: [ \t]+ (?:=>|:=|[=!]?=) [ \t]* | =>[ \t]* | := | ==? (?:[ \t]+(?=["']))? ) )
      | (?P<json> {_QUOTE} \s* : \s* )
      | (?P<colon> [ \t]* :(?!:|//) [ \t]* )
      | (?P<listed> {_QUOTE} ,[ ]? (?={_QUOTE}[^-]) )
      | (?P<element> > (?=[^<>]+</) )
      | (?P<space> [ \t]++ (?:\\\r?\n[ \t]*+)? (?!-) ) )
"""
_MAX_WORD_CHARS = 16
_FLAG_START = r"""(?<![^\s"'])--?(?!no-)(?:\w[\w-]*)?$"""
_FLAG_ENDINGS = ("", "s", "-key", "_key")  # With any other, as in `--token-file`, the next word is no secret.

# The forms of a value.
_SUBSTITUTION = r"\$\( *[a-z./~][\w./-]*[ )]|`(?:[a-z./~][\w./-]*[ ]|[.~]*/[a-z./-]*`)"
_OPENING_QUOTE = rf"(?i:(?:crypt|password|md5|sha\d*|secretstr)\(|[benru])?({_QUOTE})"
# A call, an index, a variable or a subquery is what was done, and not a secret.
_CODE = r"""[A-Za-z_][\w.]*(?:\((?:["')]|[\w.]+[,)](?!\w))|\[["'])|\$\{?[A-Z_]+\b|\((?i:select)\b"""
# A bracket, quote or comma ends an unquoted value, unless the value plainly goes on after it.
_BARE = rf"""(?x)(?: (?!{_SUBSTITUTION}) [^\s"'`;&|<>\\,)\]}}]
    | [)\]}}"'](?=\w) | (?!{_SUBSTITUTION})`(?=\w) | ,(?=\w)(?![\w.-]{{1,40}}[=:]) | \\(?![nrt"'\\\s]) )++"""
_DATUM = r"""\s*(?:[\[\]{},:]|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\\+"[^"]*"|[\d.-]+|(?i:true|false|null|none)\b)"""
_SCHEME = r"(?i:bearer|basic|token|digest|negotiate|ntlm|oauth|api-?key|bot|aws4-hmac-sha256) +(?![-;&|])"
_OTHER_SCHEME = r"[A-Za-z-]{2,20} (?=(?!-)[\w.~+/=-]{8,}+(?!:))"
_PAIR = r"""[\w.%-]{1,100}=(?:"([^"\s]*)"(?=[;,\s"']|$)|(?!=)([^\s"'`;,&|<>\\$]+))(?:[;,] ?)?"""
# YAML may have a value on the lines below a name that begins its own. Lines of several words may be commands, and stay.
_LINE_START = r"(?m)^[ \t-]*+[\w.-]*+\Z"
_WORD_LINE = r"""[^\s"'`;&|<>\\():]++(?=["']?[ \t]*+(?:\r?\n|\Z))"""
_BELOW = rf"""(?:[|>][+-]?[ \t]*+)?\r?\n([ \t]++)["']?({_WORD_LINE}(?:\r?\n\1{_WORD_LINE})*+)"""
# SQL's INSERT names its columns first, and gives their values later.
_INSERT = r"""(?i)\binto\s++[^\s(]{1,200}+\s*+\(([\w\s,"`\[\]]++)\)\s*+values"""
_SQL_TOKEN = r"""\s*+(?:'(?P<text>(?:''|[^'])*+)'|(?P<mark>[(),])|[^\s'(),;]++)"""

# Compiling all of these takes longer than a call does, so each waits for its first use.
_compiled = cache(re.compile)


class Span(NamedTuple):
    """A secret's place. It is `doubtful` where prose looks the same, as in "invalid token: expired"."""

    start: int
    end: int
    doubtful: bool = False


def secret_spans(text: str, mask: frozenset[str], fields: frozenset[str]) -> list[Span]:
    """Find the secrets in `text`, in order; they may overlap. `mask` and `fields` add names to the built-in ones."""
    own = own_words(mask, fields) if mask or fields else None
    has_own_word = own is not None and own.search(text) is not None
    if not has_own_word and not has_hint(text):
        return []
    lowered = text.replace("İ", "i").lower()  # That letter alone would change the length.
    spans = list(_NamedValues(text, None if has_own_word else lowered, mask, fields))
    spans += _shaped(text, lowered, _SHAPES)
    if "values" in lowered:
        spans += _inserted(text, secret_words(mask, fields))
    return sorted(span for span in spans if span.end > span.start)


def credential_spans(text: str) -> list[Span]:
    """Find only the credentials of a well-known form."""
    return list(_shaped(text, text.lower(), _CREDENTIALS)) if has_hint(text) else []


def _shaped(text: str, lowered: str, shapes: dict[str, list[str]]) -> Iterator[Span]:
    for shape, hints in shapes.items():
        if any(hint in lowered for hint in hints):
            yield from (Span(*match.span(1)) for match in _compiled(shape).finditer(text))


def _inserted(text: str, words: re.Pattern[str]) -> Iterator[Span]:
    """Find the strings that an INSERT gives to secret-sounding columns. Those of a subquery are what was done."""
    position = 0
    while insert := _compiled(_INSERT).search(text, position):
        secret_columns = {number for number, name in enumerate(insert[1].split(",")) if words.search(name)}
        position, depth, column, in_subquery = insert.end(), 0, 0, False
        while (token := _compiled(_SQL_TOKEN).match(text, position)) and (depth or token["mark"] in ("(", ",")):
            position = token.end()
            if token["mark"] == "," and depth <= 1:
                column, in_subquery = column + 1 if depth else 0, False
            elif token["mark"] in ("(", ")"):
                depth += 1 if token["mark"] == "(" else -1
            elif token[0].strip().lower() == "select":
                in_subquery = True
            elif token["text"] and column in secret_columns and not in_subquery:
                yield Span(*token.span("text"))


def has_hint(text: str) -> bool:
    """Say whether a text has any trace of a built-in secret word or shape."""
    if not text.isascii():
        for letter, plain in _OTHER_CASES.items():
            text = text.replace(letter, plain)
    lowered = text.encode(errors="replace").lower()
    has_short, has_long = _hint_matchers()
    return has_short(lowered) or has_long(lowered)


@cache
def _hint_matchers() -> list[Callable[[bytes], bool]]:
    """Every string argument is searched, and pydantic's engine finds any of many words far sooner than `re` does.

    It is five times as quick again if the shortest words are kept apart.
    """
    groups = [hint for hint in _HINTS if len(hint) <= 2], [hint for hint in _HINTS if len(hint) > 2]
    patterns = ["|".join(map(re.escape, group)) for group in groups]
    return [SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python for pattern in patterns]


def takes_secret(flag: str, mask: frozenset[str]) -> bool:
    """Say whether a command's next argument is a secret. That is so after `--password`, but not `--password-stdin`."""
    if not _compiled(_FLAG_START).match(flag):
        return False
    return any(flag[word.end() :] in _FLAG_ENDINGS for word in secret_words(mask).finditer(flag))


class _NamedValues:
    """One pass over a text, which yields the value after each secret-sounding name.

    `lowered` is the text in lower case, for a quicker search. It is None if more than the built-in words must be found.
    """

    def __init__(self, text: str, lowered: str | None, mask: frozenset[str], fields: frozenset[str]) -> None:
        self._text, self._lowered, self._mask, self._fields = text, lowered, mask, fields
        self._quotes_before = {"'": (0, 0), '"': (0, 0)}  # For each kind of quote: a position, and the count up to it.

    def __iter__(self) -> Iterator[Span]:
        position = 0
        while word := self._next_word(position):
            position = word.end()
            link = _compiled(_AFTER_WORD).match(self._text, position)
            if link and self._leads_to_value(word, link):
                for span in self._values(word[0] + link["rest"], link):
                    position = max(position, span.end)
                    yield span

    def _next_word(self, position: int) -> re.Match[str] | None:
        words = secret_words(self._mask, self._fields)
        if self._lowered is None:
            return words.search(self._text, position)
        for stem in _compiled(STEMS).finditer(self._lowered, position):
            around = max(position, stem.start() - _MAX_WORD_CHARS), stem.end() + _MAX_WORD_CHARS
            word = words.search(self._text, *around)
            if word and word.start() <= stem.start():
                return word
        return None

    def _leads_to_value(self, word: re.Match[str], link: re.Match[str]) -> bool:
        if link.lastgroup not in ("space", "listed"):
            return True
        if link["rest"] not in _FLAG_ENDINGS:
            return False
        is_flag = _compiled(_FLAG_START).search(self._text, max(0, word.start() - 40), word.start())
        return bool(is_flag) or (link.lastgroup == "listed" and word[0].lower() in ("authorization", "cookie"))

    def _values(self, name: str, link: re.Match[str]) -> list[Span]:
        text, start = self._text, link.end()
        doubtful = link.lastgroup in ("colon", "space")
        if link.lastgroup == "element":
            return [Span(start, text.index("<", start))]
        if link.lastgroup == "colon" and (below := self._value_below(link)):
            return [below]
        if quote := _compiled(_OPENING_QUOTE).match(text, start):
            if self._closes_a_string(quote.end() - 1):
                return []
            start = quote.end()
            if quoted := _compiled(_quoted_value(quote[1])).match(text, start):
                return [Span(start, quoted.end(), doubtful)]
        elif text.startswith(("[", "{"), start) and (end := self._end_of_data(start)):
            return [Span(start, end, doubtful)]
        scheme = _compiled(_SCHEME).match(text, start)
        if not scheme and link.lastgroup == "colon" and name.lower().startswith("authori"):
            scheme = _compiled(_OTHER_SCHEME).match(text, start)
        elif scheme:
            doubtful = False
        if scheme:
            start = scheme.end()
        if (scheme or "cookie" in name.lower()) and (pairs := list(pair_values(text, start))):
            return pairs
        bare = _compiled(_BARE).match(text, start)
        if not bare or _compiled(_CODE).match(text, start):
            return []
        is_count = bare[0].isdigit() and name not in self._fields and not sounds_secret(name, 0, self._mask)
        return [] if is_count else [Span(start, bare.end(), doubtful)]

    def _value_below(self, link: re.Match[str]) -> Span | None:
        below = _compiled(_BELOW).match(self._text, link.end())
        if below and _compiled(_LINE_START).search(self._text, max(0, link.start() - 100), link.start()):
            return Span(*below.span(2), doubtful=True)
        return None

    def _closes_a_string(self, position: int) -> bool:
        """Say whether the quote at `position` ends a string, as the second one in `grep "token=" file` does."""
        text, quote = self._text, self._text[position]
        counted_to, count = self._quotes_before[quote]
        count += text.count(quote, counted_to, position)
        self._quotes_before[quote] = (position, count)
        return count % 2 == 1 and text[position + 1 : position + 2] in " \t\n;,)]}|&+"

    def _end_of_data(self, start: int) -> int | None:
        """Find the end of a JSON or Python list or dict, or of as much of it as is plain data."""
        depth, end = 0, start
        while datum := _compiled(_DATUM).match(self._text, end):
            end = datum.end()
            if datum[0][-1] in "[{":
                depth += 1
            elif datum[0][-1] in "]}":
                depth -= 1
            if depth == 0:
                break
        return end if end > start + 1 else None


def pair_values(text: str, start: int) -> Iterator[Span]:
    """Yield the values in a run of `name=value` pairs, as cookies and some kinds of authorization have them."""
    while pair := _compiled(_PAIR).match(text, start):
        yield Span(*pair.span(pair.lastindex or 0))
        start = pair.end()


def _quoted_value(quote: str) -> str:
    """Match what stands before the closing `quote`, or before a command that a shell would run inside it."""
    if quote == "'":  # SQL and shells have no `\'`, so one that could end the string does.
        return r"(?s)(?:''|\\(?!'[;\s]).|\\|[^'\\])*+(?=')"
    if quote == '"':
        return rf'(?s)(?:\\.|(?!{_SUBSTITUTION})[^"\\])*+(?="|{_SUBSTITUTION})'
    return rf"(?s).*?(?=(?<!\\){re.escape(quote)})"
