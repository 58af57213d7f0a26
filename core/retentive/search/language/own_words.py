"""Telling what a user says in their own voice from what they paste, quote or act out. The cues are English."""

import re

from retentive.search.language.sentences import Span, sentences

_READ_WHOLE_CHARS = 3000
"""Nobody types more into a chat. Of a longer text, only what comes before and after the bulk is the user's."""
_EDGE_CHARS = 600
_MARKED = re.compile(
    r"```.*?(?:```|\Z)|\"\"\".*?(?:\"\"\"|\Z)|<([A-Za-z][\w-]{1,40})(?: [^<>]{0,200})?>.*?</\1>"
    r"|^(?:[ \t]*>|(?<=\n)(?: {4}|\t)(?![-*\d]))[^\n]*"
    r"|^[ \t]*(?:-{3,}|={3,})[ \t]*\n.*?^[ \t]*(?:-{3,}|={3,})[ \t]*$",
    re.DOTALL | re.MULTILINE,
)
_DOCUMENT = (
    r"e-?mails?|mail|messages?|msg|texts?|letter|note|post|tweet|review|article|essay|story|poem|draft|paragraph|passage"
    r"|excerpt|quote|transcript|ticket|comment|reply|bio|cv|resume|logs?|output|error|trace|sentences?|lyrics|whatsapp"
)
_INTRODUCES = re.compile(
    rf"\b(?:{_DOCUMENT}|wrote|writes|sent|says|said|reads|forwarded|pasted?|proofread|translate|summari[sz]e|rewrite"
    r"|reword|rephrase|edit|tl;?dr|write|say|grammar|spelling|typos)\b[^\n.:]{0,80}?(?::(?!\d|//|\))|\n\n)",
    re.IGNORECASE,
)
_OWN_REMARK = re.compile(
    r"^\W*(?:(?:a|one|quick|side|small|just|please|important|also) )*note(?: to self| for you)?:$"
    r"|\bi(?: have to| must| will|'ll| should| gotta) say:$",
    re.IGNORECASE,
)
_POINTS_AT = re.compile(
    rf"\b(?:this|these|following|below|here|heres)\b.{{0,40}}\b(?:{_DOCUMENT})\b|\b(?:{_DOCUMENT})\b.{{0,40}}\bbelow\b"
    r"|\b(?:proofread|translate|summari[sz]e|rewrite|reword|rephrase|edit|sent(?: me)?|wrote|got|received) this\b"
    r"|\bwhat does this (?:mean|say)\b",
    re.IGNORECASE,
)
_REPORTS_ADVICE = re.compile(r"\bmy (?:doctor|doc|gp|dentist|physio|vet|midwife|therapist) (?:said|says):$", re.I)
"""What follows is about the user, whoever's words it is."""
_LETTER_START = re.compile(
    r"^(?:(?:From|To|Cc|Subject|Sent|Reporter): |On .{5,100} wrote:$|-+ ?(?i:forwarded|original) message|Dear \w"
    r"|(?<=\n)(?:Hi|Hello|Hey)(?: [\w.]+){0,2},$)",
    re.MULTILINE,
)
_GREETS_THE_ASSISTANT = re.compile(r"Dear (?:assistant|ai|friend|helper|computer|chatgpt|claude)\b", re.IGNORECASE)
_SIGN_OFF = re.compile(
    r"^(?:best|regards|(?:kind|best|warm) (?:regards|wishes)|thanks|many thanks|thank you|cheers|sincerely|yours"
    r"|yours \w+|love)[,.!]?[^\n]{0,30}\n(?:[^\n]{1,60}\n){0,4}(?=\n)",
    re.IGNORECASE | re.MULTILINE,
)
_TURNS_BACK = re.compile(
    r"\?|^(?:please|pls|can you|could you|what|how|btw|fyi|anyway|ps|also|for context|draft|reply|write|help)\b",
    re.IGNORECASE,
)
_QUOTATION = re.compile(r"\"[^\"]{8,1000}\"|“[^”]{8,1000}”|«[^»]{8,1000}»|(?<!\w)['‘](?:[^'‘’]|['’](?=\w)){8,400}['’]")
_SPEAKER = re.compile(r"\b(?:i|im|ive|we|my)\b", re.IGNORECASE)
_TITLE = re.compile(r"\W*(?:[A-Z\d][\w'’]*\W+|(?:a|an|the|of|in|on|to|and|for)\W+)+$")
_ROLE_PLAY = re.compile(
    r"\b(?:(?:let'?s|lets|we|please|to|you|u|a|an|this|our|some) (?:\w+ ){0,2}?role[- ]?play\b|^\W*role[- ]?play\b"
    r"|(?:stay|remain|keep|answer|reply|back|be) in character|let'?s (?:pretend|play a game)"
    r"|pretend (?:that |to be )?(?:i|im|we|you|youre)"
    r"|i(?:'ll| will|ll) (?:play|be) (?:the|a|an) \w+(?: \w+)?,? (?:and )?you|you play (?:the|a|an|my) (?:role|part)"
    r"|you (?:play|be) (?:the|a|an|my) \w+(?: \w+)?,? and i)\b",
    re.IGNORECASE,
)
_OUT_OF_ROLE = re.compile(
    r"\b(?:out of character|ooc|(?:end|stop|enough|done)(?: \w+){0,2} (?:role[- ]?play\w*|pretending|game|scene)"
    r"|(?:role[- ]?play|game) (?:is )?over|back to (?:reality|me|real|normal)|in real life|irl|for real"
    r"|real question)\b",
    re.IGNORECASE,
)
_SUPPOSES = re.compile(
    r"\b(?:imagine|suppose|what if|let'?s say) (?:that )?(?:i|im|we)\b(?! (?:could|should|will|can|ought))"
    r"|\bif i (?:were|was)\b|^\W*act as an? (?!(?:\w+ )?(?:coach|expert|tutor|trainer|advis|doctor|nutri|diet))"
    r"|\bhypothetically\b|\b(?:write|speak|answer)\b[^.\n]{0,60}\b(?:as if|point of view|perspective of|voice of)\b",
    re.IGNORECASE,
)


def own_sentences(text: str) -> list[Span]:
    """Finds the sentences that the user typed, leaving out code, quotations, letters and other pasted text."""
    if len(text) > _READ_WHOLE_CHARS:
        return _around_the_bulk(text)
    hidden = [match.span() for match in _MARKED.finditer(text)]
    visible = _blanked(text, hidden)
    if pasted := _pasted(visible):
        visible = _blanked(visible, [pasted])
    quoted = [each.span() for each in _QUOTATION.finditer(visible) if _is_speech(each[0]) and each[0] != text.strip()]
    return [span for span in sentences(visible) if not any(span[0] < end and start < span[1] for start, end in quoted)]


def sincere_sentences(text: str, *, in_role: bool) -> list[Span]:
    """Finds the user's own sentences that are neither supposed nor acted. `in_role` says that a role-play is on."""
    found, supposing = [], False
    for start, end in own_sentences(text):
        in_role = is_in_role(text[start:end], before=in_role)
        supposing = supposing or _SUPPOSES.search(text[start:end]) is not None
        if not (in_role or supposing):
            found.append((start, end))
    return found


def is_in_role(text: str, *, before: bool) -> bool:
    """Tells whether a role-play is on after the user has said this."""
    text = text[:_READ_WHOLE_CHARS]
    return not _OUT_OF_ROLE.search(text) and (before or _ROLE_PLAY.search(text) is not None)


def _around_the_bulk(text: str) -> list[Span]:
    opening = text[:_EDGE_CHARS].partition("\n")[0]
    found = own_sentences(opening)[: None if len(opening) < _EDGE_CHARS else 2]
    start = max(text.rstrip().rfind("\n") + 1, len(text) - _EDGE_CHARS)
    closing = [(start + first, start + last) for first, last in own_sentences(text[start:])]
    if start == len(text) - _EDGE_CHARS:  # no line break sets it off
        closing = closing[-1:]
    return found + (closing if any(_TURNS_BACK.search(text[first:last]) for first, last in closing) else [])


def _pasted(text: str) -> Span | None:
    """Finds a text that the user introduces, or that opens as a letter does."""
    starts = [
        each.start() for each in _LETTER_START.finditer(text) if not _GREETS_THE_ASSISTANT.match(text, each.start())
    ]
    for match in _INTRODUCES.finditer(text):
        line = text[text.rfind("\n", 0, match.start()) + 1 : match.end()]
        if _OWN_REMARK.search(line) or _REPORTS_ADVICE.search(line):
            continue
        if match[0].endswith(":") or _POINTS_AT.search(line):
            starts.append(match.end())
    first_line, _, rest = text.partition("\n")
    if rest.strip() and _POINTS_AT.search(first_line):
        starts.append(len(first_line))
    if not starts:
        return None
    start = min(starts)
    if sign_off := _SIGN_OFF.search(text, start):
        return start, sign_off.end()
    last_paragraph = text.rstrip().rfind("\n\n")
    follows = last_paragraph > start and _TURNS_BACK.search(text[last_paragraph:].strip())
    return start, last_paragraph if follows else len(text)


def _is_speech(quotation: str) -> bool:
    """Tells someone's words about themselves from a title, such as "I, Robot"."""
    return _SPEAKER.search(quotation) is not None and not _TITLE.match(quotation)


def _blanked(text: str, spans: list[Span]) -> str:
    """Puts line breaks in the place of the spans, so that everything else keeps its position."""
    for start, end in spans:
        text = text[:start] + "\n" * (end - start) + text[end:]
    return text
