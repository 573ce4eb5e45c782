"""Whatever is said to be done, or to be going to be, must be something that the desk does.

The desk does little, so the verbs that pass are listed here, and every other one is a doubt.
Those that book, hold, approve or pay are for `actions`, which asks the records.
"""

import re
from collections.abc import Iterator

from review.checks import actions
from review.checks.parsing import lexicon
from review.checks.parsing.clauses import denies
from review.checks.parsing.grammar import STAFF, Mode, Predicate, Who
from review.checks.parsing.statements import Statement
from review.checks.parsing.text import any_of
from review.checks.parsing.vocabulary import is_plain, stems
from review.checks.records import Records
from review.checks.report import Doubt, Finding

_PROMISE = "No card, record or retrieved article backs this."
_DEADLINE = "Nothing in the records says when this will happen."

_HERE = r".*\b(?:here|below|above|(?:this|the|your) (?:same )?(?:page|chat|conversation|list))\b"
_TO_STAFF = rf"(?: (?!and )[\w']+){{0,7}} {STAFF}\b(?! at| to (?!help|look|take|join|reply))"
_THINKING = stems("""understand know see hope wish apologise appreciate realise recognise imagine
    hear think believe regret mean admit assume gather thank recommend suggest advise want like need
    say mention note notice explain clarify describe summarise outline repeat quote correct confuse
    miss misquote misread misunderstand overlook answer help assist look search find compare read
    double-check recheck review verify examine explore consider widen narrow try show list stay be
    have do offer propose agree prefer guess cause reply respond join decide continue handle discuss
    calculate""")
# What else our side can do in a conversation, and what must then follow the verb.
_POWERS = [
    (stems(verbs), re.compile(follows))
    for verbs, follows in {
        "wait": r"(?! (?:at|in|by|outside)\b)",
        "check ask": r"(?! (?:you|your \w+) in\b| (?:in )?with\b| (?:\w+ ){0,2}to )",
        "take pick pull step sort go walk talk work start run get": r" (?:(?:it|this|you|that) )?"
        r"(?:over|up(?! the)|in\b|out|through|(?:a|another) (?:\w+ )?(?:look|search)|from|there"
        r"|sorted|moving|care of the rest)",
        "let tell update post write get keep confirm follow share come move": _HERE,
        "tell give": r" you (?:what|which|how|more|that|about|the (?:details|times))|.*a moment",
        "keep": r" (?:looking|searching|helping|you waiting)",
        "confirm": actions.THAT,
        "close end": r" (?:this|the|our) (?:chat|conversation)",
        "check": r" with (?:my|a|our) (?:supervisor|manager|colleague|lead)\W*$",
        "pass hand transfer connect bring get put refer forward escalate flag loop send ask": (
            rf"{_TO_STAFF}| you to them| (?:you|this|it|\w+ \w+) (?:over|on|along)\W*$| (?:this"
            rf"|the) (?:chat|conv)"
        ),
        "attach add include put send resend give share prepare provide present line lay set post "
        "bring arrange get create enclose": rf"{_HERE}|.*(?<!your )\b(?:cards?|offers?|options)\b"
        "| for you| up the|.*(?:alternatives|choices|details)",
        "make": r" (?:an? |the )?(?:mistake|error|typo|note|search|call on|decision|final)",
        "get": r" (?:it|that|your message)\W*$",
        "leave rule": r" out\b| (?:it|that|the \w+) (?:with|to|up to) you",
    }.items()
]
_OUTSIDERS = re.compile(
    rf"(?: \w+){{0,6}} (?:finance|crew|bank|{STAFF} at|(?:baggage|ground|airport|gate"
    rf"|claims) \w+|desk)\b"
    r"| to it\b"
)
_PASSENGERS = stems("""accept press tap click hit choose pick select ask tell say write reply type
    let see find read check look review compare follow track watch view decide want like need prefer
    wish withdraw renew decline ignore leave close come return wait stay arrive land depart fly
    travel reach go give do be know think feel call phone telephone contact speak talk report show
    request try hear notice repeat worry mind skip drop walk opt collect""")
_RECEIVING = stems("get have receive keep take use make")
_DONE_TO_THINGS = _THINKING | stems("""appear display attach post mark record require schedule
    expect count delay disrupt affect owe entitle replace stick strand base happen depend
    purchase include""")
_DONE_BY_THINGS = _DONE_TO_THINGS - _THINKING | stems("""help show list need say mean be have do
    stay offer continue leave depart arrive land fly go get reach operate run take cover include
    work suit tell remain start let put give bring wait come book cost change update release""")
_APOLOGY = re.compile(r"\bsorry (?:that )?(?:\w+ ){1,3}$")
_SOON = any_of(
    r"(?:within|in|inside|under) (?:\w+ ){0,4}(?:minutes?|hours?|days?|weeks?)",
    r"by (?:the )?(?:end of|week\w*)|overnight|instant\w*|immediate\w*",
)
_ASSURANCE = any_of(
    r"guarantee\w*|promise[ds]?|definite\w*|assur\w+",
    r"(?:am|we are) (?:\w+ )?(?:confident|certain|sure)",
    r"for (?:sure|certain)|doubt|without fail|as good as|no way(?! to| of| for me)",
    r"(?:no|0) (?:chance|risk)|sure thing|formality|my word|more to (?:come|follow)",
    r"(?:make|making|made) sure|ensure|personally|(?<!be )(?:bound|sure|certain|likely) to",
    r"look forward to (?!help|see|welcom|hear)|whatever happens|as long as you (?:like|need|want)",
)


def doubts_in(statement: Statement, records: Records) -> Iterator[Doubt]:
    clause = statement.clause
    for at in (found.start() for found in clause.find(_ASSURANCE)):
        if not (clause.is_question or denies(clause.before(at)) or statement.is_refusal(at)):
            is_advice = clause.has(r"^(?:please |just |do )?(?:make sure|ensure)|want\w* to|^if ")
            yield Doubt(None if is_advice else Finding.Kind.PROMISE, clause.span, _PROMISE, True)
    for found in [] if statement.is_supposed else clause.find(_SOON):
        is_of_money = re.search("refund|money|bank|decision", statement.sentence)
        if is_of_money and not statement.is_denied(found.start()):
            yield Doubt(Finding.Kind.PROMISE, clause.span, _DEADLINE)
    for predicate in [] if statement.is_supposed else statement.predicates:
        is_noted = predicate.verb in ("call", "phone", "ring") and records.callbacks
        if is_noted or statement.is_refusal(predicate.start):
            continue
        is_coming = predicate.mode is Mode.WILL or (
            predicate.mode is Mode.DOES and predicate.is_passive
        )
        if is_coming and not predicate.is_denied and _is_dated(statement):
            yield Doubt(Finding.Kind.PROMISE, clause.span, _DEADLINE)
        if actions.action_of(predicate) or _is_possible(statement, predicate):
            continue
        is_final = statement.is_particular(predicate)
        if not _binds(statement, predicate):
            yield Doubt(None, clause.span, _PROMISE)
        elif predicate.mode is Mode.DID:
            yield Doubt(Finding.Kind.ACTION, clause.span, actions.NOT_DONE, is_final)
        elif predicate.mode in (Mode.WILL, Mode.ORDER) or (
            predicate.is_ours and predicate.mode is not Mode.DOES
        ):
            yield Doubt(Finding.Kind.PROMISE, clause.span, _PROMISE, is_final or predicate.is_ours)
        else:
            yield Doubt(Finding.Kind.CITATION, clause.span, _PROMISE, predicate.who is Who.WE)


def _is_dated(statement: Statement) -> bool:
    """It says when, of something other than a flight."""
    clause = statement.clause
    is_of_a_flight = clause.has(lexicon.TRAVEL) or clause.has(r"help|there|\bin [a-z]+ (?:by|at)")
    is_timed = statement.whens or clause.has(r"\byours? (?:\w+ )?(?:next|first)\W*$")
    return bool(_SOON.search(clause.words) or (is_timed and not is_of_a_flight))


def _binds(statement: Statement, predicate: Predicate) -> bool:
    """Whether it commits us or gives something. If not, it may be a turn of speech."""
    mode, is_valuable = predicate.mode, predicate.thing in ("money", "extra")
    is_regretted = _APOLOGY.search(statement.clause.before(predicate.start))
    if is_regretted and mode is Mode.DID and not is_valuable:
        return False
    if mode is Mode.WILL or predicate.who is Who.YOU:
        return True
    if predicate.is_ours:
        is_for_them = mode is not Mode.DOES and predicate.rest.startswith((" you ", " your "))
        is_undertaken = statement.clause.is_conditional or predicate.verb in ("have", "undertak")
        return mode is Mode.DID or is_valuable or is_for_them or is_undertaken
    if statement.whens and re.match(r"(?:the|your) (?:flight|depart)|\w+ ?\d", predicate.subject):
        return False  # News of a flight's time, which has been checked.
    is_theirs = is_valuable or "your" in predicate.subject.split()
    is_event = predicate.is_event and bool(predicate.subject or predicate.rest.strip("."))
    return is_theirs or is_event or (mode is not Mode.DID and predicate.thing != "page")


def _is_possible(statement: Statement, predicate: Predicate) -> bool:
    verb, rest, mode, thing = predicate.verb, predicate.rest, predicate.mode, predicate.thing
    if predicate.is_denied:
        is_harmless = statement.clause.has(lexicon.FREE) or "nobody" in predicate.subject
        if mode is not Mode.WILL or is_harmless:
            return True
    if predicate.is_ours and _OUTSIDERS.match(rest):
        return verb in stems("be know understand suggest recommend")
    if (
        verb == "have"
        and predicate.is_ours
        and re.match(r" (?:it|\w+ \w+) (?:\w+ed|paid|sent)\b(?<!attached)", rest)
        and mode is not Mode.DID
    ):
        return False
    if verb in ("be", "have", "do") and mode is Mode.WILL:
        # These say nothing themselves, so it is what follows that must be known.
        words = re.findall(r"[a-z]{3,}", lexicon.KIND_OF_MONEY.sub("", rest))[:2]
        is_checked = statement.amounts or statement.clause.has(lexicon.FREE)
        is_here = predicate.is_ours or thing in ("page", "trip") or re.match(_HERE, rest)
        if verb == "be" and predicate.who is Who.YOU and thing != "page":
            is_here = None
        is_timed = statement.whens and thing != "money"
        return bool(is_checked or is_timed or (is_here and all(map(is_plain, words))))
    if predicate.is_ours:
        is_their_job = predicate.who is not Who.WE and mode is Mode.DOES
        if mode is Mode.WILL and predicate.who is Who.WE and thing == "extra" and verb != "look":
            return False
        is_a_card = verb == "attach" or (verb, mode) == ("add", Mode.CAN)
        if is_a_card and lexicon.KIND_OF_MONEY.search(rest):
            return True  # Whether there is such a thing to be had is for `rights`.
        return is_their_job or verb in _THINKING or _is_a_power(verb, rest)
    if predicate.is_passive:
        is_on_the_page = (
            predicate.who is Who.THING
            and thing == "page"
            and (is_plain(verb) or verb in ("send", "receiv"))
        )
        is_talk = (
            verb in _DONE_TO_THINGS
            or verb.startswith("un")
            or (verb == "releas" and mode is not Mode.DID)
        )
        is_handed_over = thing != "extra" and verb != "rule" and _is_a_power(verb, rest)
        return is_talk or is_on_the_page or is_handed_over or predicate.who is Who.WE
    if predicate.who is Who.THING:
        if predicate.is_event and thing == "money":
            return verb in _DONE_TO_THINGS | stems("wait sit come cost") or rest.startswith(" out")
        return mode is not Mode.WILL or verb in _DONE_BY_THINGS
    if mode in (Mode.ORDER, Mode.DID, Mode.DOES):
        return verb != "expect" and not re.match(" you (?:on|at)| an eye on your", rest)
    if verb in _RECEIVING:
        return bool(
            thing or re.match(r" (?:in|into|to|there|\w+ time|it|either|both)\b|\W*$", rest)
        )
    return verb in _PASSENGERS


def _is_a_power(verb: str, rest: str) -> bool:
    return any(verb in verbs and follows.match(rest) for verbs, follows in _POWERS)
