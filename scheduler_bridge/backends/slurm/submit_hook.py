"""The file that job_submit.lua reads. It has a record on each line, with tabs between the fields."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from django.conf import settings

from engine.units import CARD
from scheduler_bridge.backends.base import Reading
from scheduler_bridge.backends.slurm.connection import Connection
from scheduler_bridge.backends.slurm.facts import Site
from scheduler_bridge.backends.slurm.pilot import Scope
from scheduler_bridge.gres import slice_parts, sliced_parts, split_type
from scheduler_bridge.state.price_list import RUNS_UNFUNDED, Payer, PriceList

FORMAT = 1
USUAL_FOLDER = "/var/lib/gpufolio-hook"
_NO_PROJECT = Payer(project="", left=0, committed=0, when_spent=RUNS_UNFUNDED)


def hook_script(folder: str) -> str:
    in_lua = "".join(
        chr(b) if chr(b).isascii() and (chr(b).isalnum() or chr(b) in "/._-") else f"\\{b:03}" for b in folder.encode()
    )
    return files(__package__).joinpath("job_submit.lua").read_text("utf-8").replace(USUAL_FOLDER, in_lua)


def hook_file(site: Site) -> Path:
    return Path(settings.HOOK_DIR, f"{site.name}.tsv")


def write_hook_file(prices: PriceList, reading: Reading, connection: Connection) -> None:
    """Whole or not at all. It holds every project's balance, so only the folder's group may read it."""
    file = hook_file(reading.details)
    lines = ("\t".join(map(_field, record)) + "\n" for record in _records(prices, reading, connection))
    draft = file.with_suffix(".new")  # The cluster's lease keeps a second writer away.
    draft.unlink(missing_ok=True)
    draft.touch(mode=0o600)
    draft.write_text("".join(lines), encoding="utf-8")
    draft.chmod(0o640)
    draft.replace(file)


def _field(value: object) -> str:
    text = str(int(value) if isinstance(value, bool) else value)
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def _records(prices: PriceList, reading: Reading, connection: Connection) -> Iterator[tuple]:
    site: Site = reading.details
    scope = Scope(connection, site)
    times_s = prices.balances_until_s, prices.rates_until_s, prices.counts_until_s
    requeues = site.setting("JobRequeue").lower() not in ("0", "no")
    yield "gpufolio", FORMAT, *times_s, prices.currency, connection.qoses.free, requeues
    for (*kind, model, partition), per_node in _kinds(reading).items():
        steps = " ".join(
            f"{since_s}:{weight}:{'' if price is None else price}" for since_s, weight, price in prices.rates[model]
        )
        yield "gpu", *kind, model, partition, per_node, prices.is_enforced and scope.has_partition(partition), steps
    for account, associations in site.users_in.items():
        payer = prices.payers.get(account.casefold(), _NO_PROJECT)
        for user in sorted({each.user for each in associations}):
            yield "user", account, user, payer.by_user.get(user, "")
        yield "account", account, payer.project, payer.left, payer.committed, scope.is_chosen(account), payer.when_spent
        for model, (left, free) in payer.by_model.items():
            yield "model", account, model, left, free
    yield ("end",)


def _kinds(reading: Reading) -> dict[tuple[str, str, bool, float, str, str], int]:
    """The most on one node, by GRES name and type, whether a request of no type gets it, size, model and partition."""
    records, found = (
        {record.name: record for record in reading.nodes},
        dict[tuple[str, str, bool, float, str, str], int](),
    )
    for node in reading.details.nodes:
        if record := records.get(node.name):
            installed = sum(c.gpus * CARD + sliced_parts(c.model, c.slices) for c in record.by_model)
            for name, gpu_type, count in node.gpus:
                model, profile = split_type(gpu_type)
                model = (model or record.model).casefold()
                parts = slice_parts(model, profile) if name == "gpu" else installed // max(1, record.shards)
                for partition in node.partitions if count and name != "mps" else ():
                    key = name, gpu_type.lower(), not (profile and record.gpus), parts / CARD, model, partition
                    found[key] = max(found.get(key, 0), count)
    return found
