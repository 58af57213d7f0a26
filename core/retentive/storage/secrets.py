"""Finding keys, tokens and passwords in text.

Every pattern starts at a word boundary with a literal, and repeats only possessively or within a bound, so matching
takes linear time.
"""

import re
from collections.abc import Iterable

from retentive.errors import InvalidInputError

MASK = "[REDACTED]"

_TOKENS = (
    r"sk-(?=[\w-]{0,200}?[\dA-Z])[\w-]{20,}+",  # OpenAI, Anthropic, OpenRouter, DeepSeek
    r"[sr]k_(?:live|test)_\w{16,}+|whsec_\w{24,}+",  # Stripe
    r"(?:AKIA|ASIA)[A-Z\d]{16}(?![A-Za-z\d])",  # AWS
    r"AIza[\w-]{35}(?![\w-])|ya29\.[\w-]{20,}+|GOCSPX-[\w-]{20,}+",  # Google
    r"gh[pousr]_[A-Za-z\d]{30,}+|github_pat_\w{22,}+|glpat-[\w-]{20,}+",  # GitHub, GitLab
    r"xox[abeprs]-[\w-]{10,}+|xapp-\d-[\w-]{10,}+",  # Slack
    r"(?:hf|gsk|npm|r8|shpat|dop_v1|ntn|lin_api)_[A-Za-z\d]{30,}+|(?:xai|pplx|tvly|nvapi)-[\w-]{30,}+",
    r"(?:lsv2_(?:pt|sk)|pcsk)_\w{30,}+|pypi-AgE[\w-]{40,}+|dapi[a-f\d]{32}(?!\w)",
    r"SG\.[\w-]{16,64}+\.[\w-]{16,}+",  # SendGrid
    r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+",  # JSON Web Tokens
)
_BOUNDARY = r"(?:(?<![A-Za-z\d])|(?<=\\[nrt]))"  # the second case is a line break inside a JSON string
_NAME = (
    r"pass(?:word|wd|phrase)|(?-i:_PASS)|pwd|secret(?:[_-]?(?:access[_-]?)?key)?|(?:api|account|private)[_ -]?key"
    r"|(?:access|refresh|auth|api|session|bearer)[_-]?token|(?-i:TOKEN)"
)
_IS = r"(?:\\?[\"']?\]?\*{0,2}[ \t]{0,8}[:=]\*{0,2}\s{0,8}| is:? )"  # as in code, JSON, Markdown or a sentence
_NOT_CODE = r"(?=[^\s\"'\\]{0,200}?(?:\d|[!#%*+/@]\w))"  # tells a value from a variable or an ordinary word
_NOT_A_REFERENCE = r"(?![/$<{\[]|https?://|(?-i:[a-z_.]{1,60})[(\[])"  # a path, a placeholder, a link or a call
_RULES = (
    # Each rule is the words of which one must occur, as a quick test, and a pattern whose last group is the secret.
    (
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[\w\s+/=:,]|\\{1,4}[nr]|-(?!----))*+"
        r"(?:-----END [A-Z ]{0,50}-----)?)",
    ),
    (("://",), r"://[^\s:/@\"']{0,200}+:([^\s/\"']{1,200})@"),
    (("hooks.slack",), r"hooks\.slack\.com/services/([\w/]{20,}+)"),
    (("bearer",), r"(?i)\bbearer +" + _NOT_CODE + r"([\w.~+/=-]{12,}+)"),
    (("authorization",), r"(?i)authorization\\?[\"']?: {0,8}\\?[\"']?(?:basic|bearer|token) +([\w.~+/=-]{6,}+)"),
    (
        ("pass", "pwd", "secret", "key", "token"),
        rf"(?i)(?:{_NAME}){_IS}\\?"
        r"(?:\"((?:[^\"\\\n]|\\[^\"\n]){1,500}+)\\?\"|'([^'\n]{1,500}+)')",
    ),
    (
        ("pass", "pwd", "secret", "key", "token"),
        rf"(?i)(?:(?:{_NAME})(?![\"'\\]){_IS}|--password ){_NOT_CODE}{_NOT_A_REFERENCE}"
        r"((?:[^\s\"'\\,;&.]|[,;&.](?![\s\"']|$|\w{1,40}=)){6,}+)",
    ),
    (
        ("token", "authorization", "secret"),  # names that say less, so the value must be long and hold a digit
        rf"(?i)(?:\btoken|authorization|secret_access_key){_IS}\\?[\"']?(?=[\w/+=-]{{0,200}}?\d)([\w/+=-]{{16,}}+)",
    ),
    (("<password>",), r"(?i)<password>([^<\n]{1,500}+)<"),
    (("password=", "passwd="), r"(?:PASSWORD|PASSWD|[?&;-][Pp]assword)=([^\s\"'\\,;&$()\[\]{}<>]{3,}+)"),
)
_WORDS = {word for words, _ in _RULES for word in words}
_SECRET_FIELD = re.compile(rf"(?i)(?:{_NAME}|authorization)$")


class Masker:
    def __init__(self, patterns: Iterable[str | re.Pattern[str]] = ()) -> None:
        """`patterns` are the application's own: the whole of each match is masked."""
        self._tokens = re.compile(f"(?=[sSrwAyGgxhndlptae]){_BOUNDARY}(?:{'|'.join(_TOKENS)})", re.ASCII)
        self._rules = [(words, re.compile(pattern)) for words, pattern in _RULES]
        try:
            self._own = [re.compile(pattern) for pattern in patterns]
        except (re.error, TypeError) as error:
            raise InvalidInputError(f"A pattern given as `redact` is not a regular expression: {error}.") from error

    def __call__(self, text: str) -> str:
        for pattern in self._own:
            text = pattern.sub(lambda match: match[0] and MASK, text)
        if len(text) < 8:
            return text
        text = self._tokens.sub(MASK, text)
        lowered = text.lower()
        present = {word for word in _WORDS if word in lowered}
        for words, pattern in self._rules if present else ():
            if not present.isdisjoint(words):
                text = pattern.sub(_mask_group, text)
        return text

    def hides(self, name: str, value: object) -> bool:
        """Whether a dict entry's name says that its value is a secret."""
        if type(value) is int:
            return name.lower().endswith("password")
        if name.lower() == "token":
            return isinstance(value, str) and MASK in self(f"token={value[:200]}")
        textual = isinstance(value, str) or (isinstance(value, list) and all(isinstance(each, str) for each in value))
        return bool(textual and value and name != "pwd" and _SECRET_FIELD.search(name[-32:]))


def _mask_group(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]
