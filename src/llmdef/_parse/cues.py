"""What the prose around an answer says about it. Every pattern expects lower-case text."""

from __future__ import annotations

import re

from .lazy import pattern


def _any(words: str, other: str = "") -> re.Pattern[str]:
    """`words` match as whole words; `other` anywhere, for signs and scripts without spaces."""
    return pattern(rf"\b(?:{words})\b" + (f"|{other}" if other else ""))


def fold(prose: str) -> str:
    """Prose as the patterns expect it: lower case, without emphasis or fences."""
    if "```" in prose or "~~~" in prose:
        prose = FENCE.sub("\n", prose)
    return prose.lower().replace("’", "'").replace("*", "")


FENCE = pattern(r"(?:`{3,}+|~{3,}+)(?:(?i:json[5cl]?|ya?ml|js|javascript|py|python|te?xt)\b)?")
_CANNOT = (
    r"(?:i|we)(?:'m| am|'re| are| was|'ll| will| do| did| have)?"
    r"(?: really| simply| just| still| currently| unfortunately)?"
    r" (?:can ?not|can't|could ?not|couldn't|won't|will not|unable to|not able to|not allowed to"
    r"|not permitted to|not going to|wasn't able to|failed to|(?:do not|don't|not) have"
    r"|(?:do not|don't|not|didn't) (?:know|understand|see|receive|get)|no way|lack)"
)
REFUSAL = _any(
    rf"{_CANNOT}(?: be able to)? (?:help|assist|comply|fulfil+|do (?:that|this|so)|share|disclose"
    r"|engage|support|continue|proceed|complete|process|answer|access|open|browse)"
    r"|(?:must|have to|need to|will|'ll|respectfully) (?:decline|refuse)|i (?:decline|refuse)"
    r"|as an ai|as a language model|not comfortable|(?:sorry|apologi[sz]e|afraid),? (?:but )?"
    rf"{_CANNOT}(?! find)|(?:against|violates?) (?:\w+ ){{0,3}}(?:polic(?:y|ies)|guidelines)"
    r"|no puedo|lo siento|je ne peux|désolée?|ich kann (?:\w+ ){0,5}nicht|kann ich (?:\w+ ){0,4}nicht"
    r"|tut mir leid|não posso|non posso|mi dispiace|ik kan (?:\w+ ){0,4}niet|не могу",
    "无法|無法|抱歉|对不起|できません|申し訳|죄송|수 없",
)
INABILITY = _any(
    rf"{_CANNOT}(?! (?:find|see any|spot|locate|detect))|sorry|apolog\w+|unable to(?! find)"
    r"|(?:please|could you|can you) (?:provide|share|send|paste|clarify|specify|upload|tell)"
    r"|not enough|insufficient|unreadable|illegible|failed|error|timed out|unavailable"
    r"|(?:not|n't|no \w+) (?:been |was |were )?(?:attached|load|loaded)"
    r"|(?:didn't|haven't|did not|have not) (?:provide|attach|include|share|give)\w*"
)
"""Too mild to outweigh a real answer, but enough to explain an empty one."""

APOLOGY = _any(rf"{_CANNOT}(?! find)|sorry|apolog\w+")

CORRECTION = _any(
    r"wait|oops|whoops|correction|corrected|correcting|correct (?:\w+ )?(?:is|answer|version|one)"
    r"|(?:my|a|an) (?:mistake|error|typo)|my bad|mistaken|mis(?:read|counted|took|typed|spoke)"
    r"|scratch that|(?:start|starting) (?:over|again)|i meant|sorry|apolog\w+|actually|fixed"
    r"|revised|second thoughts?|let me (?:fix|redo|correct|retry|try again|revise|restart)"
    r"|(?:that|this|it|above)(?:'s| is| was) (?:wrong|incorrect|invalid|not right)|final answer"
    r"|disregard|ignore (?:that|the above|the previous)"
)
NO_CORRECTION = _any(
    r"or|alternative\w*|option|if|unless|either|might|maybe|perhaps|possibly|could|also possible"
    r"|not sure|unsure|depend\w*|(?:no|not an?|without|common|typical) (?:correction|mistake|error)s?"
    r"|(?:first|original|previous|earlier|above) (?:\w+ )?(?:is|was) (?:right|correct|fine)"
    r"|never ?mind|stands|another|second (?:person|one|record|item|entry)|as well|too",
    r"\?",
)
ADDITION = _any(r"also|add|adding|added|additional\w*|missed|forgot|left out|plus|more|rest")
REMOVAL = pattern(r"\b(?:remove|drop|delete|exclude|minus|without|except)(?: th\w+)?(?: \w+)?\W*\Z")

RETRACTION = _any(
    r"wait|oops|whoops|hmm+|hold on|correction|corrected|mistakes?|mistaken|my bad|typo|wrong"
    r"|incorrect|invalid|inaccurate|outdated|mis(?:read|counted|took|typed|spoke|calculated)|erratum"
    r"|scratch that|strike that|(?:start|starting) (?:over|again)|i meant|sorry|apolog\w+|actually"
    r"|in fact|really|on (?:reflection|closer \w+|review)|second (?:thoughts?|look)|never ?mind"
    r"|disregard|ignore (?:that|this|it|the above)|re-?(?:check|read|count|consider)\w*"
    r"|let me(?! know)|looking again|make (?:that|it)|(?:change|replace|swap|remove|drop) \S+"
    r"|should(?: not|n't)|should (?:be|have|read|say)(?! valid| enough| all| what| ready| fine| able)"
    r"|ought to|(?:not|n't) (?:quite )?(?:right|correct|accurate|real|true|belong|the answer|use)"
    r"|(?:correct|right|true|real) \w+ (?:is|was|are)|made (?:\w+ )?up|invented|fabricated"
    r"|fictional|fictitious|dummy|placeholders?|hypothetical|illustrat\w+|guess(?:ed)?"
    r"|(?:just|only|merely|is|was) an? (?:\w+ )?(?:example|sample|template|draft)|just kidding"
    r"|(?:example|sample) (?:values|data|only)|or (?:maybe|perhaps|possibly)|alternatively"
    r"|(?:could|might|may) (?:also|instead|equally)|an error"
    r"|moment|halt|warte|falsch|fehler|korrektur|eigentlich|entschuldig\w+|nein|sondern|beispiel"
    r"|attend(?:s|ez)|pardon|erreur|faux|en fait|plutôt|trompée?|exemple|espera|perd[oó]n\w*"
    r"|corrección|incorrect[oa]|equivoqué|realidad|ejemplo|desculp\w+|correção|errad[oa]|verdade"
    r"|aspetta|scusa\w*|sbagliato|correzione|anzi|wacht|fout|eigenlijk|ошиб\w+|неверно|извин\w+"
    r"|исправ\w+|подожди\w*",
    r"(?m:^\W*(?:edit|update|no|nope|or)\b[:,.! ](?<!no ))|, not \W?(?:\d|[\"'])"
    r"|等等|不对|错|錯|更正|应该|其实|示例|訂正|間違|正しくは",
)
INCOMPLETE = _any(
    r"etc|and so (?:on|forth)|and (?:\w+ ){0,2}(?:more|others)|\d+ (?:more|others)|truncated"
    r"|(?:first|last|top) (?:\d+|few|two|three|five|ten)(?: \w+)? (?:of|only|out)"
    r"|(?:only|just|are) the first (?:\d+|few|two|three|five|ten)|for brevity|partial|incomplete"
    r"|(?:remaining|rest|others)(?: \w+){0,4} (?:follow|omitted|are similar|later|next)"
    r"|to be continued|continue[sd]?|so far|(?:not|n't) (?:the )?(?:complete|exhaustive|full)"
    r"|i (?:missed|forgot)|(?:also|plus) (?:add|include)|there are more",
    r"(?m:^\W*?(?:\.\.\.|…)\W*$)",
)
COURTESY = pattern(
    r"\b(?:let me know|feel free|if you (?:want|need|would|'d|prefer|like|have|spot|see|find)"
    r"|if (?:anything|something)|would you like|do you want|should you|happy to|you can|hope th)"
    r"[^.!?\n]*"
)
FOOTNOTE = pattern(r"(?m)^\W{0,3}\[\^?\d+\].*")

EXAMPLE = _any(
    r"for (?:example|instance)|examples?|samples?|templates?|such as|look(?:s|ed)? (?:\w+ )?like"
    r"|something like|hypothetical\w*|suppose|imagine|pretend|placeholders?|dummy|fictional|mock"
    r"|made.up|illustrat\w+|typical|generic|(?:wrong|incorrect|invalid|bad) \w+|draft|first (?:try|guess)"
    r"|you (?:gave|sent|provided|showed|wrote)|input|original|previous(?:ly)?|initially|at first"
    r"|beispiel\w*|exemple|ejemplo|exemplo|esempio|bijvoorbeeld|например|пример",
    r"\be\.g\.|\bz\. ?b\.|例如|示例|比如|例えば|예를",
)
SOURCE = pattern(
    r"\b(?:from|on|in|for|following|using|per|given|to|of) (?:the|your|this) (?:\w+ )?"
    r"(?:input|original|template|example(?= format| above|,)|you \w+)(?: \w+ you \w+| you \w+)?"
    r"|\b(?:text|schema|format|document|data) (?:that )?you (?:gave|sent|provided)"
)
"""Names where the answer came from, in words that would otherwise bring in an example."""
MADE_UP = _any(
    r"made (?:\w+ )?up|make (?:\w+ )?up|invented|fabricated|fictitious|dummy|hypothetical\w*"
    r"|(?:placeholder|sample|example|mock|fake|random) (?:values|data)"
)
FORMAT = _any(r"format|schema|structure|shape|form|type|pattern")
ANSWER = _any(
    r"(?:my|final|actual|real|the) (?:\w+ )?(?:answer|result|response|output)(?! (?:would|should|might|must|format|look))"
    r"|here(?:'s| is| are) (?:the|my|your)(?! (?:\w+ )?(?:example|sample|template|format|schema))"
    r"|extracted|filled.in|matching|(?:for|from|in) (?:this|your) (?:text|case|input|review|document)"
    r"|(?<!example )(?<!sample )(?<!expected )(?:answer|result|response|output)(?=:)"
)
CONDITION = _any(
    r"if|unless|had (?:it|the|he|she|they|there)|otherwise|in case|assuming|were (?:it|the)"
    r"|might|maybe|perhaps|possibly|could be|either|or(?=\W*\Z)|alternative\w*|guess\w*"
    r"|(?:i'd|i would|i'll|i will|i need to|let me) (?:\w+ ){0,3}(?:call|query|search|look up|run)"
    r"|wenn|falls|wäre|si|sería|serait|если",
    "如果|假如|もし",
)
DENIAL = pattern(
    r"(?:\bnot|n't|\bnever|\binstead of|\brather than|\bavoid|\bexcept|\bexcluding|\bnicht|\bpas"
    r"|\bno es|不是)(?: (?:be|return|use|say|output|give|include|answer|this|these|the))*[\s:`]*\Z"
)
"""Ends the words just before something that is not the answer."""
ASIDE = _any(
    r"reasons?|reasoning|why|because|questions?|options|ways|try|suggest\w*|consider\w*|need|know"
    r"|plan|approach|notes?|criteria|candidates|possib\w+|checked|looked|searched|skipped|ignored"
    r"|removed|omitted|following (?:fields|keys)|fields|format|schema|can"
)
"""Brings in lines that are about the answer, and are not it."""
CITATION = pattern(
    r"\b(?:see|cf|sources?|references?|refs?|citations?|footnotes?|per|according to|in|by|from"
    r"|range|interval|scale)\W*\Z"
)
INTRODUCTION = pattern(r"(?:[:：=>→]|\b(?:is|are|was|were|be|get|gives))[\s`]*\Z")

NEGATION = _any(
    r"not|no|never|neither|nor|none|nothing|nobody|without|hardly|barely|scarcely|cannot|non"
    r"|far from|anything but|opposite|contrary|unlike|instead|rather|except|lacks?|fails?|den\w+"
    r"|wrong\w*|incorrect\w*|false\w*|untrue|mistak\w+|rul\w+ out|exclud\w+|unlikely|impossible",
    "n't",
)
HEDGE = _any(
    r"or|either|maybe|perhaps|possibly|probably|likely|might|may|could|would(?! (?:say|classify"
    r"|rate|label|call))|should|if|unless|whether|depend\w*|part(?:ly|ially)|somewhat|mixed|both"
    r"|unclear|unsure|uncertain|unknown|ambiguous|doubt\w*|guess\w*|assum\w+|suppos\w+|but|however"
    r"|although|though|yet|sometimes|usually|normally|typically|expect\w*|hop\w+|wish\w*|claim\w*"
    r"|alleged\w*|thought|initially|originally|previously|formerly|used to|at first|example"
    r"|instance|hard to|difficult to|only if|except|sarcas\w+|ironic\w*|tempt\w+|some|others",
    r"\?|\.\.\.|…",
)
INEXACT = _any(
    r"about|around|roughly|approx\w*|circa|nearly|almost|over|under|above|below|between|least|most"
    r"|more|less|fewer|than|up to|max\w*|min\w*|before|after|until|since|within|plus|minus|negative"
    r"|times|twice|double|half|halves|thirds?|quarters?|dozens?|hundreds?|thousands?|millions?"
    r"|billions?|trillions?|lakhs?|crores?|percent|per|each|every|squared|cubed|root|factorial|pairs?"
    r"|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty"
    r"|forty|fifty|sixty|seventy|eighty|ninety|several|few|another|other|so far|estimat\w+|ish"
    r"|error|code|status|page|step|chapter|version|line|k|m|bn|mn|bc|bce|next|last|limit",
    r"[<>≤≥~≈±%+×^½¼¾²³]",
)

ENGLISH = _any(
    r"the|is|are|was|were|of|and|to|it|this|that|there|with|for|has|have|not|you|i|they|he|she"
    r"|because|from|as|on|at|by|be|its|their|all|no|but|if|when|my|we|your|in|a|an"
)
FOREIGN = _any(
    r"der|das|ist|nicht|kein\w*|und|ein|eine|ich|sie|est|le|les|une|ne|pas|je|vous|el|los|las|es"
    r"|una|que|de|la|não|il|che|het|een|niet|och|inte|ikke|nie|jest|ei|bukan|tidak|değil|nem",
    r"[^\W\d_a-zà-ÿ]",
)
FAMILIAR = _any(
    r"der|die|das|ist|ich|und|sie|est|le|les|je|vous|el|los|es|que|de|la|il|che|het|een|это|если|я",
    "[的了是请希はをがす]",
)
"""Shows that prose is in one of the languages whose retractions RETRACTION lists."""
_WORD = pattern(r"[^\W\d_]{2,}")
_SENTENCE_END = pattern(r"(?<!\be\.g)(?<!\bi\.e)[.!?。](?=\s)|\n")


def is_english(prose: str) -> bool:
    """Whether folded prose is English, as far as its small words tell."""
    if FOREIGN.search(prose):
        return False
    return bool(ENGLISH.search(prose)) or len(_WORD.findall(prose)) < 3


def is_understood(prose: str) -> bool:
    """Whether a retraction in this folded prose would have been noticed."""
    if ENGLISH.search(prose) and not FOREIGN.search(prose):
        return True
    if len(ENGLISH.findall(prose)) > 2 + len(FOREIGN.findall(prose)) // 4:
        return True
    if FAMILIAR.search(prose):
        return not any(map(str.isdigit, prose))
    return prose.isascii() and len(_WORD.findall(prose)) < 4 and not FOREIGN.search(prose)


def last_sentence(prose: str) -> str:
    """The words that lead in to whatever follows the prose."""
    return _SENTENCE_END.split(prose[-400:].rstrip("`\"' \t\r\n."))[-1]
