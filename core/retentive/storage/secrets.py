"""Finding keys, tokens and passwords in text.

Every pattern starts at a word boundary with a literal, and repeats only possessively or within a bound, so matching
takes linear time.
"""

import re
from collections.abc import Iterable
from typing import Any

from retentive.errors import InvalidInputError

MASK = "[REDACTED]"

_TOKENS = (
    # The prefixes of a kind of token, and a pattern for what follows.
    (("sk-",), r"(?=[\w-]{0,200}?[\dA-Z])[\w-]{20,}+"),  # OpenAI, Anthropic, OpenRouter, DeepSeek
    (("sk_live_", "sk_test_", "rk_live_", "rk_test_"), r"\w{16,}+"),  # Stripe
    (("whsec_",), r"\w{24,}+"),
    (("AKIA", "ASIA"), r"[A-Z\d]{16}(?![A-Za-z\d])"),  # AWS
    (("AIza",), r"[\w-]{35}(?![\w-])"),  # Google
    (("ya29.", "GOCSPX-", "glpat-"), r"[\w-]{20,}+"),  # Google, GitLab
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"[A-Za-z\d]{30,}+"),  # GitHub
    (("github_pat_",), r"\w{22,}+"),
    (("xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-"), r"[\w-]{10,}+"),  # Slack
    (("xapp-",), r"\d-[\w-]{10,}+"),
    (("hf_", "gsk_", "npm_", "r8_", "shpat_", "dop_v1_", "ntn_", "lin_api_"), r"[A-Za-z\d]{30,}+"),
    (("rtv_", "xai-", "pplx-", "tvly-", "nvapi-"), r"[\w-]{30,}+"),
    (("lsv2_pt_", "lsv2_sk_", "pcsk_"), r"\w{30,}+"),  # LangSmith, Pinecone
    (("pypi-AgE",), r"[\w-]{40,}+"),
    (("dapi",), r"[a-f\d]{32}(?!\w)"),  # Databricks
    (("SG.",), r"[\w-]{16,64}+\.[\w-]{16,}+"),  # SendGrid
    (("eyJ",), r"(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*+"),  # JSON Web Tokens
)
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[\da-fA-F]{4})"  # a line break or a non-ASCII character inside a JSON string
_BOUNDARY = rf"(?:(?<![A-Za-z\d])|{_AFTER_ESCAPE})"
_NAME = (
    r"pass(?:word|wd|phrase)|(?-i:_PASS)|pwd|secret(?:[_-]?(?:access[_-]?)?key)?|(?:api|account|private)[_ -]?key"
    r"|(?:access|refresh|auth|api|session|bearer)[_-]?token|(?-i:TOKEN)"
)
_IS = r"(?:\\?[\"']?\]?\*{0,2}[ \t]{0,8}[:=]\*{0,2}\s{0,8}| is:? )"  # as in code, JSON, Markdown or a sentence
_NOT_CODE = r"(?=[^\s\"'\\]{0,200}?(?:\d|[!#%*+/@]\w))"  # tells a value from a variable or an ordinary word
_NOT_A_REFERENCE = r"(?![/$<{\[]|https?://|(?-i:[a-z_.]{1,60})[(\[]|(?:self|this|config|process|os)\.)"
"""A path, a placeholder, a link, a call or an attribute."""
_RULES = (
    # Each rule is the words of which one must occur, as a quick test, and a pattern whose last group is the secret.
    (
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[\w\s+/=:,]|\\{1,4}[nr]|-(?!----))*+"
        r"(?:-----END [A-Z ]{0,50}-----)?)",
    ),
    (("://",), r"://[^\s:/@\"']{0,200}+:([^\s/\"']{1,200})@"),
    (("hooks.slack",), r"hooks\.slack\.com/services/([\w/]{20,}+)"),
    (("bearer",), rf"(?i)(?=b)(?:\b|{_AFTER_ESCAPE})bearer +" + _NOT_CODE + r"([\w.~+/=-]{12,}+)"),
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
        rf"(?i)(?:(?=t)(?:\b|{_AFTER_ESCAPE})token|authorization|secret_access_key){_IS}"
        rf"\\?[\"']?(?=[\w/+=-]{{0,200}}?\d)([\w/+=-]{{16,}}+)",
    ),
    (("<password>",), r"(?i)<password>([^<\n]{1,500}+)<"),
    (("password=", "passwd="), r"(?:PASSWORD|PASSWD|[?&;-][Pp]assword)=([^\s\"'\\,;&$()\[\]{}<>]{3,}+)"),
)
_WORDING = re.compile(
    r"[^\w]{0,8}$|\W*\*{3}|[/~.][\w./~-]*$|(?:\$\{?|\{\{?|%[(s]|<)[\w. -]*[}>)s]*$"  # a sign, a path or a placeholder
    r"|[A-Z]+(?:_[A-Z]+)+$|(?i:[a-z_.-]*(?:password|passphrase|secret|token|api.?key)[a-z_.-]*[:?]?$)"  # a name
    r"|(?=[^\W\d_a-z]\S* )[^\d_@#%]+$|[^\W\d_]+(?: \S+)* (?i:password|secret|token|key)\b"  # a label or a sentence
    r"|\s|.*\s$"  # the code between two strings
)
"""Quoted values that code and interfaces have under such names, as in `"forgot_password": "Forgot your password?"`."""
_JSON_FIELD = re.compile(
    rf'(?i)({_NAME}|authorization)"\s{{0,8}}:\s{{0,8}}'
    r'([1-9]\d{3,40}+(?=\s{0,40}[,}])|"[^"\\\s]{1,500}+"|\[(?:\s{0,40}+"[^"\\\s]{1,500}+",?){1,50}+\s{0,40}+\])'
)
"""A field of JSON text, whose value is judged as it would be in a dict: a number, a word or a list of words."""
_IN_BASE64 = re.compile(r"[\w+/-]{120}", re.ASCII)
_WORDS = {word for words, _ in _RULES for word in words}
_SECRET_FIELD = re.compile(rf"(?i)(?:{_NAME}|authorization)$")


class Masker:
    """A callable that masks the secrets in a text."""

    def __init__(self, patterns: Iterable[str | re.Pattern[str]] = ()) -> None:
        """Compiles the rules. `patterns` are the application's own: the whole of each match is masked."""
        self._tokens = _token_pattern()
        self._rules = [(words, re.compile(pattern)) for words, pattern in _RULES]
        try:
            self.patterns = [re.compile(pattern) for pattern in patterns]
        except (re.error, TypeError) as error:
            raise InvalidInputError(f"A pattern given as `redact` is not a regular expression: {error}.") from error

    def __call__(self, text: str) -> str:
        for pattern in self.patterns:
            text = pattern.sub(lambda match: match[0] and MASK, text)
        if len(text) < 8:
            return text
        text = self._tokens.sub(_mask_token, text)
        lowered = text.lower()
        present = {word for word in _WORDS if word in lowered}
        for words, pattern in self._rules if present else ():
            if not present.isdisjoint(words):
                text = pattern.sub(_mask_group, text)
        return _JSON_FIELD.sub(self._mask_field, text) if present and '"' in text else text

    def hides(self, name: str, value: object) -> bool:
        """Tells whether a dict entry's name says that its value is a secret."""
        if type(value) is int:
            return name.lower().endswith("password")
        if name.lower() == "token":
            return isinstance(value, str) and MASK in self(f"token={value[:200]}")
        values: list[Any] = value if isinstance(value, list) else [value]
        if name == "pwd" or not _SECRET_FIELD.search(name[-32:]) or not all(isinstance(each, str) for each in values):
            return False
        return not all(_WORDING.match(each[:500]) for each in values)

    def _mask_field(self, match: re.Match[str]) -> str:
        name, value = match.groups()
        if MASK in value or not self.hides(name, int(value) if value.isdecimal() else value.split('"')[1::2]):
            return match[0]
        return f'{match[0].removesuffix(value)}"{MASK}"'


def _token_pattern() -> re.Pattern[str]:
    # Testing the first letter before anything else makes the search several times quicker.
    first_letters = "".join({prefix[0] for prefixes, _ in _TOKENS for prefix in prefixes})
    kinds = "|".join(f"(?:{'|'.join(map(re.escape, prefixes))}){rest}" for prefixes, rest in _TOKENS)
    return re.compile(f"(?=[{first_letters}]){_BOUNDARY}(?:{kinds})", re.ASCII)


def _mask_token(match: re.Match[str]) -> str:
    """Spares what only looks like a token by chance, deep in encoded bytes."""
    start = match.start()
    return match[0] if _IN_BASE64.fullmatch(match.string, max(start - 120, 0), start) else MASK


def _mask_group(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    if match.string[start - 1 : start] in ("'", '"') and _WORDING.match(match.string[start:end][:500]):
        return match[0]
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]
