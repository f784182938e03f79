"""Pages, commands, the assistant and the manual keep to one glossary."""

import ast
import re

from django.conf import settings
from django.core.management import get_commands

from assistant.definitions import RULES, TERMS
from assistant.glossary import entries
from engine.reasons import LABELS
from portal.overview import overview
from tests.builders import signed_in
from tests.conftest import ROOT

# Code, addresses and fields may keep these, so only prose is searched.
RETIRED = re.compile(
    r"\b(cockpit|reclamation|what.ifs?|planner|teams?(?! workflows)|debug lane|weighted GPU.hours?|tree node)\b",
    re.IGNORECASE,
)
READERS_OF_QUESTIONS = ("assistant/understanding/", "assistant/definitions.py")  # People may ask in any words.


def retired_in(texts):
    return [f"{path.relative_to(ROOT)}: {found[0]}" for path, text in texts for found in RETIRED.finditer(text)]


def without_code(text):
    return re.sub(r"```.*?```|`.*?`|\]\(.*?\)", "", text, flags=re.DOTALL)


def phrases_in(path):
    """Strings with a space or a capital. In the API, docstrings are descriptions too."""
    source = path.read_text()
    if not RETIRED.search(source):
        return
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = set() if "api" in str(path.relative_to(ROOT)) else {n.value for n in nodes if isinstance(n, ast.Expr)}
    for node in nodes:
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings
        if is_text and (" " in node.value or node.value.istitle()):
            yield without_code(node.value)


def test_no_template_has_a_retired_word():
    def prose(template):
        text = re.sub(r"{%.*?%}|{{.*?}}", lambda tag: " ".join(re.findall(r'"([^"]* [^"]*)"(?= |%)', tag[0])), template)
        return re.sub(r"<.*?>", lambda tag: " ".join(re.findall(r'(?:title|label|holder)="(.*?)"', tag[0])), text)

    assert retired_in((path, prose(path.read_text())) for path in (ROOT / "templates").rglob("*.html")) == []


def test_no_label_help_or_message_has_a_retired_word():
    packages = [path.parent for path in ROOT.glob("*/__init__.py") if path.parent.name not in ("tests", "benchmarks")]
    modules = [path for package in packages for path in package.rglob("*.py") if "migrations" not in path.parts]
    writers = [path for path in modules if not path.relative_to(ROOT).as_posix().startswith(READERS_OF_QUESTIONS)]
    assert retired_in((path, phrase) for path in writers for phrase in phrases_in(path)) == []


def test_the_manual_has_no_retired_word():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    assert retired_in((path, without_code(path.read_text())) for path in pages) == []


def test_the_assistant_and_the_reasons_use_words_that_the_glossary_has():
    assert set(re.findall(r"{(.+?)}", " ".join([*TERMS.values(), *RULES.values()]))) <= set(entries())
    reasons = {entry.word: entry.spans[1] for entry in entries().values() if entry.section == "Why a job waits"}
    assert reasons == {label: code for code, label in LABELS.items()}


def test_the_page_has_every_row_of_the_glossary(lab):
    words = re.findall(r"^\| (?!Word )(.+?) \|", (ROOT / "docs/glossary.md").read_text(), flags=re.MULTILINE)
    page = signed_in(lab.member).get("/glossary/").text
    assert re.findall(r"<dt.*?>(.+?)</dt>", page) == words
    assert "<code>simulate</code> replays files" in page


def test_help_lists_every_command_once_and_research_last():
    listed = re.findall(r"^  (\w+)", overview(), flags=re.MULTILINE)
    assert sorted(listed) == sorted(name for name, app in get_commands().items() if app in settings.GPUFOLIO_APPS)
    assert listed[-2:] == ["evolve", "pack"]
