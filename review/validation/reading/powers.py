"""What our side can do from inside a conversation. It is little, so whatever else is claimed fails.

The verbs here are harmless in themselves. Those that can also reach outside, like “send” and
“book”, are judged by their objects in `promises` and `deeds`.
"""

import re

from review.validation.reading.clauses import Clause
from review.validation.reading.text import joined

SOMEONE = joined("""(?:someone|somebody|colleagues?|agents?|staff|team|representative|supervisor
    |manager|specialist|department|driver)""")

_FINDING_OUT = """look|check(?!(?:ed)? (?:you|your bags?|in)\\b)|double-check|recheck|search|find
    |see(?! to\\b)|try|tri|review|read|verif[yi]|compar|pull|dig|investigat|explor|consider|assess
    |locat|spot|notic|identif[yi]|narrow|widen|broaden|expand|filter|refresh|run|focus|prioriti[sz]
    |exclud|skip|avoid|rul|pick|select|choos|match|calculat|work|figur|learn|receiv|watch|monitor
    |evaluat|examin|gather"""
_TALKING = """tell|let|say|explain|answer|repl[yi]|respond|post|updat|writ|show|list|includ|attach
    |add|shar|send|resend|confirm|ask|mention|not|record|quot|suggest|recommend|advis|outlin|repeat
    |summari[sz]|highlight|clarif[yi]|correct|discuss|talk|speak|chat|guid|walk|point|giv|provid
    |apologi[sz]|thank|admit|promis|describ|stat|call(?=ed)|link|present|misquot"""
_AT_THE_DESK = """offer|hold|reserv|releas|prepar|creat|lin|put|hand|pass|transfer|connect|bring
    |join|escalat|flag|refer|forward|rout|clos|reopen|decid|approv|rebook|book|mov|switch|swap
    |chang|cancel|refund|return|issu|pay|process|withdraw|renew|replac|remov|submit|handl|deal
    |sort|fix|resolv|set|arrang|organi[sz]"""
_GETTING_ON = """be|have|do|get|go|come|take|make|keep|need|want|help|assist|wait|leav|stay|stick
    |stop|start|begin|continu|carry|know|lik|lov|hop|wish|aim|plan|us|manag|miss|reali[sz]|assum
    |expect|appreciat|understand|confus|mix|overlook|caus|fail|delay|disrupt|ruin|enjoy|welcom|think
    |bear|remember|reach|stand|striv|endeavou?r|ensur|inconvenienc"""
_KNOWN = re.compile(
    joined(rf"(?:{_FINDING_OUT}|{_TALKING}|{_AT_THE_DESK}|{_GETTING_ON})(?:e|\w?ed)?\b")
)
_ADVERBS = joined(r"""(?: (?:\w+ly(?<!reply)(?<!apply)|now|just|also|then|still|already
    |always|soon|first|either))*""")
_WILL = re.compile(
    rf"\b(?:i|we|finance|{SOMEONE}(?: (?:from|in|at|of|on)(?: \w+){{1,3}})?){_ADVERBS}"
    rf" (?:will|(?:am|are|is) going to){_ADVERBS}(?: go ahead and)? (?P<verb>(?!\w+ly )[a-z-]+)"
)
_DID = re.compile(
    rf"\b(?:i|we)(?: have)?{_ADVERBS}(?: (?:gone|went) ahead and)? (?P<verb>[a-z-]{{2,}}ed)\b"
)


def undertaken(clause: Clause) -> list[re.Match[str]]:
    """Each “we will …” whose verb is nothing that can be done here."""
    return [each for each in clause.find(_WILL) if _is_beyond(each)]


def reported(clause: Clause) -> list[re.Match[str]]:
    """Likewise each “we have …ed”."""
    return [each for each in clause.find(_DID) if _is_beyond(each)]


def _is_beyond(found: re.Match[str]) -> bool:
    return found["verb"] != "never" and not _KNOWN.match(found.string, found.start("verb"))
