"""Record what release 0.3.0 does. Copy this folder into a checkout of commit bf80457, run

    python -m tests.released.record

there, first with the lowest declared versions and then with scikit-learn 1.9, and copy it back.
The lowest versions write most, since a newer NumPy opens an older one's pickles but not the
reverse. Each earlier release's folder was made by this file as it was in the release after it.
"""

import json
import lzma
import pickle
import re
import subprocess
from pathlib import Path

import skcv_theory as sk
from tests.released import cases_0_3 as cases
from tests.released.facts import FOLDER, SCIKIT_LEARN, answers, facts, loads, read_pickles
from tests.released.interface import arguments, public_objects

RELEASE = "bf80457"
SHOWN_MEMBERS = {"__call__", "from_estimator", "plot", "log_count", "model", "on"}
CHECKOUT = Path(sk.__file__).resolve().parents[1]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def write(name, table):
    """One entry a line, so that a difference shows as one."""
    lines = [
        f"{json.dumps(key)}:{json.dumps(entry, separators=',:')}" for key, entry in table.items()
    ]
    (FOLDER / "0.3.0" / name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def seen(name, value, fit):
    if name in cases.metric_objects():
        unseen = cases.unseen_for(name)
        return {"score": facts(value(*unseen)), "limit": facts(sk.certify(*unseen, value).limit)}
    found = {"facts": facts(value, fit.X[:12]) if fit else facts(value)}
    if hasattr(value, "certify"):
        found["answers"] = answers(value)
    if hasattr(value, "to_dict"):
        found["json"] = value.to_dict()
    if hasattr(value, "to_sql"):
        found["sql"] = value.to_sql()
    if hasattr(value, "summary"):
        found["summary"] = value.summary()
    return found


def store(objects, fits, suffix=""):
    table, pickles = {}, {}
    for name, value in objects.items():
        pickles[name, "unused"] = pickle.dumps(value)
        seen(name, value, fits.get(name))
        pickles[name, "used"] = pickle.dumps(value)  # with its caches filled
        table[name] = seen(name, loads(pickles[name, "used"]), fits.get(name))
    (FOLDER / f"0.3.0/pickles{suffix}.xz").write_bytes(lzma.compress(pickle.dumps(pickles)))
    write(f"stored{suffix}.json", table)


def record_stored():
    fits = cases.stored_fits()
    makers = fits | cases.stored_paths() | cases.reports() | cases.statements()
    objects = {name: make() for name, make in makers.items()} | cases.metric_objects()
    earlier = read_pickles("0.1.0/pickles.xz")
    for name in ("holdout, steps", "penalized, steps", "holdout bound", "splits, resample"):
        objects[f"{name}, first stored by 0.1.0"] = loads(earlier[name, "used"])
    earlier = read_pickles("0.2.0/pickles.xz")
    for name in ("holdout, grid", "holdout, time order", "search, groups", "search, kept"):
        objects[f"{name}, first stored by 0.2.0"] = loads(earlier[name, "used"])
    store(objects, fits)


def record_programs():
    title = "# The Python blocks of the README and the manual of release 0.3.0"
    sections = [f"{title}\n\nThe blocks of one page run in order, as one program.\n"]
    for page in PAGES:
        if blocks := re.findall(r"```python\n.*?```\n", page.read_text("utf-8"), re.DOTALL):
            sections += [f"## {page.stem}\n", *blocks]
    (FOLDER / "0.3.0/programs.md").write_text("\n".join(sections), encoding="utf-8")


def record_interface():
    """The names that the README or a page of the manual shows, with their arguments."""
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    words = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", text, re.DOTALL))))
    table = {}
    for path, value in public_objects().items():
        *owners, name = path.split(".")[1:]
        # The manual shows few members below the top level, though it uses their names as words.
        if {*owners, name} <= words and (len(owners) < 2 or name in SHOWN_MEMBERS):
            is_built = hasattr(value, "get_params") or f"{name}(" in text
            is_called = is_built if isinstance(value, type) else callable(value)
            table[path] = arguments(value) if is_called else None
    write("interface.json", table)


if __name__ == "__main__":
    head = subprocess.check_output(["git", "-C", CHECKOUT, "rev-parse", "HEAD"], text=True)
    if not head.startswith(RELEASE):
        raise SystemExit(f"skcv_theory comes from {CHECKOUT}, which is not at {RELEASE}.")
    if SCIKIT_LEARN == "1.7":
        record_stored()
        record_interface()
        record_programs()
    else:
        fits = cases.fits_of_one_version()
        objects = {name: fit() for name, fit in fits.items()} | cases.calibrators()
        store(objects, fits, f"-{SCIKIT_LEARN}")
