"""Reads the work in a Kubernetes manifest."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import yaml

from assistant.quoting.work import Script, Work
from common.errors import Refused
from engine.units import HOUR_S
from scheduler_bridge.backends.kubernetes.reading.manifests import Ask, NotUnderstood, asks_of
from scheduler_bridge.gres import split_type
from scheduler_bridge.records import storable

MOST_VALUES = 100_000  # With aliases written out. A few lines of them can stand for billions.
# Kinds that often share a file with a job, and make no pod.
_PODLESS = (
    "ConfigMap",
    "Secret",
    "Service",
    "ServiceAccount",
    "PersistentVolumeClaim",
    "Role",
    "RoleBinding",
    "Namespace",
)


def read_manifest(text: str) -> Script:
    script = Script()
    for item in _objects(text):
        metadata = item["metadata"] if isinstance(item.get("metadata"), dict) else {}
        name = f"{item['kind']} {metadata.get('name') or metadata.get('generateName') or ''}".strip()[:100]
        try:
            asks = [] if item["kind"] in _PODLESS else asks_of(item)
        except NotUnderstood as error:
            script.notes.append(f"{name} is left out, as {error}.")
            continue
        except ImportError as error:
            raise Refused("To read manifests, the portal needs gpufolio[kubernetes].", field="script") from error
        for ask in asks:
            script.works.append(_work(name, ask))
            if ask.other_labels:
                labels = ", ".join(map(str, ask.other_labels))[:200]
                script.notes.append(f"{name} also selects nodes by {labels}, which may rule some options out.")
    script.works = _merged(script.works)
    return script


def _work(name: str, ask: Ask) -> Work:
    profile = split_type(ask.resource.removesuffix(".shared").partition("/")[2])[1]
    return Work(
        name=name,
        gpus=ask.units,
        hours=ask.time_limit_s and ask.time_limit_s / HOUR_S,
        count=ask.jobs,
        at_once=ask.at_once,
        model="|".join(f"{model} {profile}".strip() for model in ask.models or [""]),
        resource=ask.resource,
        partitions=ask.pools,
        account=ask.account,
        scheduler="kubernetes",
        job_class=ask.job_class,
        unfunded=ask.wants_unfunded,
        requeueable=not ask.warning,
    )


def _objects(text: str) -> Iterator[dict[str, Any]]:
    try:
        documents = [document for document in _documents(text) if document is not None]
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:  # As a wrong tag gives.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "it cannot be read"
        place = f", line {mark.line + 1}" if mark else ""
        raise Refused(f"The manifest{place}: {problem[:200]}. Correct its YAML.", field="script") from None
    for number, document in enumerate(documents, 1):
        is_list = isinstance(document, dict) and isinstance(document.get("items"), list)
        for item in document["items"] if is_list else [document]:
            if not (isinstance(item, dict) and isinstance(item.get("kind"), str)):
                raise Refused(f"Document {number} of the manifest has no kind.", field="script")
            yield item


def _documents(text: str) -> Iterator[Any]:
    """Each is measured before it is built, since building would already write merged aliases out."""
    loader, room = yaml.SafeLoader(text), MOST_VALUES
    while loader.check_node() and (root := loader.get_node()):
        nodes = [root]
        for node in nodes:  # The list grows as it is read.
            if isinstance(node, yaml.CollectionNode):
                nodes += chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
            else:
                node.value = storable(node.value)  # An escape can stand for any character.
            if len(nodes) > room:
                raise Refused(f"The manifest holds over {MOST_VALUES:,} values. Quote a part of it.", field="script")
        room -= len(nodes)
        yield loader.construct_document(root)


def _merged(works: list[Work]) -> list[Work]:
    """A sweep is often written as many Jobs that differ only in their names and arguments."""
    alike: dict[Work, list[Work]] = {}
    for work in works:
        alike.setdefault(replace(work, name=""), []).append(work)
    return [
        replace(
            first,
            name=f"{first.name} and {len(rest):,} more" if rest else first.name,
            count=first.count * (len(rest) + 1),
            at_once=first.at_once * (len(rest) + 1),
        )
        for first, *rest in alike.values()
    ]
