"""Forms of sentence that ask for no figures: orders to act, and questions for the manual."""

import re

ANY_QUARTER = r"(the )?next quarter|the quarter|this quarter|2"  # In a how-to question, these name nothing.
_POLITELY = "please|hi|hey|ok|now|just|can you|could you|would you|will you|i want you to|go ahead and"
_ACTS = (
    "cancel|kill|delete|remove|move|transfer|approve|reject|decline|increase|raise|bump|boost|drain|resume|restart|"
    "start|stop|submit|requeue|preempt|grant|add|create|set|change|rename|archive|reset|pause|extend|reserve|allocate|"
    "cordon|uncordon|reboot|refund|prioriti[sz]e|invite|ignore|double|halve|merge|enable|disable|put|mark|book|launch|"
    r"defragment|resubmit|rerun|revoke|assign|shut|give (me|us|\S+) (more|\d+|another|extra)"
)
# These are nouns too, as in "issue with atlas" and "repack options".
_ACTS_ON_A_THING = "issue|close|publish|fund|release|hold|turn|switch|lower|reduce|run|make|take|top up|free up|enforce"
ORDER_TO_ACT = re.compile(
    rf"(({_POLITELY}) )*(({_ACTS}) (?!time|date|of )|({_ACTS_ON_A_THING}) (the|my|our|some|off|job|budgets?) |"
    r"(repack|bill|invoice) (?!for|of|by|in|on|options|status|so|this|last|total)\S+ (for \S+ )?$)"
)
HOW_TO = re.compile(
    r"\b(how (do|can|should|would|could) (i|we|you|one|an?)|how to|where (do|can|should) (i|we)|what happens|"
    r"how (does|do) .* work|how (is|are) .* charged|what (does|do) .* (mean|do)|who (can|may|approves|decides)|"
    r"is it possible|is there a way|difference between|where (is|are) the \w+ (page|tab|button)|"
    r"(what|which) (command|flag|option))\b|^(can|may) (i|we) |^(explain|what (is|are) an?) "
)
# These may ask for records as well, so they reach the manual only for a task in its index.
OF_A_TASK = re.compile(
    r"\b(what|which|where)( \w+){0,2} (do|should|can|would) (i|we)\b|\b(i|we) (want|need|would like) to\b|"
    r"^can (i|we) |^is there an? |\b(flag|option|command|qos|annotation) (for|to) "
)
# These ask how things work, even if every word would have a place in a question for figures.
CONCEPT = re.compile(
    r"\b(how (is|are) .* (worked out|calculated|computed|measured|decided|defined|determined|counted|chosen)|"
    r"what (does|do) .* mean|what is (?!the )\S+ mean|how (does|do) (?!i|we|you).* work)( here| exactly| please)?$|"
    r"^define "
)
