"""job_submit.lua inside a real slurmctld."""

import os
import re
import time
from datetime import date, timedelta
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import call_command
from slurm_lab.lab import Lab, missing_programs

from assistant.asker import Asker
from assistant.quoting.asking import quote_asked
from budgets.member_caps import set_member_cap
from budgets.pricing import set_rate
from budgets.quarters import Quarter
from budgets.tree import set_role
from common import clock
from people.models import User
from scheduler_bridge.backends.slurm.submit_hook import hook_script
from scheduler_bridge.setup.schedulers import diagnose
from tests.builders import load_budgets

pytestmark = pytest.mark.slurm
# A site's own script, which the hook joins as its first lines say.
SITE_SCRIPT = """
function slurm_job_submit(job)
    if job.name == "forbidden" then return slurm.ERROR end
    if job.name == "short" then job.time_limit = 30 end
    return slurm.SUCCESS
end
pcall(dofile, "{hook}")
return slurm.SUCCESS
"""


class HookedLab(Lab):
    def _slurm_conf(self):
        (self.folder / "job_submit.lua").write_text(hook_script(str(self.folder / "hook é")))
        (self.folder / "hook é").mkdir()
        return super()._slurm_conf() + "JobSubmitPlugins=lua\n"


@pytest.fixture(scope="module")
def slurm_lab():
    if missing := missing_programs():
        pytest.skip(f"The Slurm lab needs {', '.join(missing)}")
    with HookedLab({"n1": "gpu:h100:4", "n2": "gpu:h100:4", "n3": "gpu:a100:2,gpu:a100_3g.20gb:2"}) as lab:
        lab.admin("add", "user", lab.rest_user.pw_name, "Account=root")
        lab.admin("modify", "user", lab.rest_user.pw_name, "set", "AdminLevel=Administrator")
        (lab.folder / "hook é").chmod(0o2750)
        yield lab


@pytest.fixture
def hooked(bench, settings):
    settings.HOOK_DIR = str(bench.lab.folder / "hook é")
    bench.file = bench.lab.folder / "hook é/lab.tsv"
    set_rate(actor=None, model="h100", weight=Decimal(2), price=Decimal("3.5"), since=date(2020, 1, 1))
    set_rate(actor=None, model="a100", weight=Decimal(1), price=Decimal("1.4"), since=date(2020, 1, 1))
    return bench


def sbatch(bench, options, account=None):
    """The lines that it prints, and whether the job was taken. It is held, so nothing is charged."""
    command = f"sbatch --hold -A {account or bench.alder} {options} --wrap=true 2>&1"
    said = bench.lab.run("sh", "-c", command, check=False)
    return re.findall(r"gpufolio: (.*)", said), "Submitted batch job" in said


def told(bench, options, account=None):
    lines, is_taken = sbatch(bench, options, account)
    assert is_taken
    return lines


REQUESTS = (
    "--gpus=1",  # The partition gives it a day.
    "--gres=gpu:2 -t 6:00:00",
    "--gres=gpu:a100:2 -t 90",
    "--gres=gpu:a100_3g.20gb:2 -t 7:00:00",
    "--gpus=h100:6 -t 1:00:00 --array=0-9:2,20%2",
    "--gpus-per-node=h100:3 -N 1-2 -t 10",
    "--gpus-per-task=1 -n 5 -t 2:00:00",
    "--gpus-per-task=h100:1 -N 2 --ntasks-per-node=2 -t 2:00:00",
    "--ntasks=4 --ntasks-per-gpu=2 -t 60",
    "--gres=gpu:h100 -N 2 --exclusive -t 60",
)


def test_it_prints_what_a_quote_gives_what_is_left_and_each_warning(hooked):
    alder, birch = hooked.alder, hooked.birch
    hooked.connect(alder=1000, birch=0)
    assert told(hooked, "--gpus=h100:8 -t 6:00:00") == [
        f"this job takes up to 96 GPU-hours (168.00 USD). Lab/{alder} has 1,000 GPU-hours left."
    ]
    for options in REQUESTS:
        quote = quote_asked(Asker(None), project=alder, script=f"#SBATCH {options}")
        gpu_hours, cost = re.search(r"up to (\S+) GPU-hours \((\S+) USD", told(hooked, options)[0]).groups()
        assert (float(gpu_hours), float(cost)) == (quote.gpu_hours, pytest.approx(quote.cost, abs=0.005)), options
    too_long = quote_asked(Asker(None), project=alder, gpus=1, hours=25)
    assert {option.obstacle for option in too_long.options} == {"No job may run there for more than 1 d."}
    assert told(hooked, "-n 1") == []

    assert told(hooked, "--gpus=8 -t 1-0 --array=1-3 --no-requeue")[1:] == [
        "warning: this is 152 GPU-hours more than the budget can cover. "
        "Once that is spent, a job runs unfunded, and can be preempted at once.",
        "warning: it cannot be requeued, so a preemption ends it.",
    ]
    assert told(hooked, "--gpus=1 -t 5", birch)[1:] == [
        "warning: the budget is spent, so this job runs unfunded, and can be preempted at once."
    ]
    assert "takes nothing from the budget" in told(hooked, "--gpus=1 --qos=gpufolio-free")[0]

    # The next cycle brings what is now committed, a rate that is set for later, a cap and time for one model.
    later = clock.today() + timedelta(days=3)
    set_rate(actor=None, model="h100", weight=Decimal(4), price=Decimal(1), since=later)
    load_budgets(f"Lab/{birch},{Quarter.current()},50,a100", header="path,period,gpu_hours,model")
    person = User.objects.create_user("person")
    hooked.cluster.users.filter(name=hooked.user).update(login=person)
    set_role(actor=None, node=hooked.project(alder), user=person, role="member")
    set_member_cap(actor=None, project=hooked.project(alder), user=person, percent=0)
    hooked.set_mode("observe")
    hooked.cycle()
    line, warning = told(hooked, f"--gpus=h100:1 -t 120 --begin={later - timedelta(days=1)}T23:00 --no-requeue")
    assert re.fullmatch(r"this job takes up to 6 GPU-hours \(4.50 USD\)\. .* left, with \S+ committed\.", line)
    assert warning == "warning: your share of the budget is spent."
    assert told(hooked, "--gpus=a100:1 -t 5", birch)[1:] == []
    assert told(hooked, "--gpus=h100:1 -t 5", birch)[1:] == ["warning: the budget for h100 is spent."]


def test_it_shows_no_outsider_a_balance_and_takes_every_job_with_the_portal_down(hooked, settings):
    lab, file = hooked.lab, hooked.file
    hooked.admin("add", "account", "others")
    hooked.admin("add", "user", "nobody", "Account=others")
    load_budgets(f"Lab/others,{Quarter.current()},777")
    hooked.connect(mode="observe")
    assert file.stat().st_mode & 0o777 == 0o640 and "Lab/others" in file.read_text()
    assert "Submit hook" in [each.check for each in diagnose(hooked.cluster).passed]
    cost = "this job takes up to 2 GPU-hours (3.50 USD)."
    assert sbatch(hooked, "-G 1 -t 60", "others") == ([cost], False)

    whole = file.read_text()

    def aged(*columns):
        head = whole.partition("\n")[0].split("\t")
        return whole.replace("\t".join(head), "\t".join("1" if at in columns else each for at, each in enumerate(head)))

    file.write_text(aged(2))
    assert told(hooked, "-G 1 -t 60") == [f"{cost} The balance is unknown just now."]
    for damaged in (aged(2, 3), whole[:-9], "", "gpufolio\t1\tx\nend\n", whole.replace(":2000:", ":x:"), "\0" * 99):
        file.write_text(damaged)
        assert told(hooked, "-G 1 -t 60") == []
    file.write_text(whole)
    file.chmod(0)
    assert told(hooked, "-G 1 -t 60") == []
    file.unlink()
    assert told(hooked, "-G 1 -t 60") == []
    file.mkdir()
    assert told(hooked, "-G 1 -t 60") == []
    hooked.cycle()  # It cannot write its file either, and goes on.
    file.rmdir()
    hooked.cycle()

    script = lab.folder / "job_submit.lua"
    call_command("submit_hook", stdout=(printed := StringIO()))
    (lab.folder / "gpufolio.lua").write_text(printed.getvalue())
    script.write_text(SITE_SCRIPT.format(hook=lab.folder / "gpufolio.lua"))
    os.utime(script, (time.time() + 5,) * 2)  # Slurm loads it again once it is newer, by whole seconds.
    assert "up to 1 GPU-hours" in told(hooked, "-G 1 -t 60 -J short")[0]
    assert sbatch(hooked, "-G 1 -t 60 -J forbidden") == ([], False)

    settings.HOOK_DIR = ""
    [advice] = [each for each in diagnose(hooked.cluster).advice if each.check == "Submit hook"]
    assert "GPUFOLIO_HOOK_DIR" in advice.fix and ">/etc/slurm/gpufolio.lua" in advice.fix
