"""python -m benchmarks [section ...]"""

import argparse
import platform
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks.harness import Missing
from benchmarks.players import PEERS

SECTIONS = {
    "simulation": "the simulator against Numba, the reference and peers, and on two threads",
    "calls": "select + update from Python against an empty call, the reference and peers",
    "serving": "labels, batches, construction, saving, memory, Ctrl-C and the command line",
    "wide": "every public call from 2 to 1,000,000 arms, on awkward inputs, beside NumPy",
    "ranking": "every policy's regret and cost per round, scenario by scenario",
    "analysis": "off-policy estimates and replay",
    "reports": "cb.report: false winners, days to a verdict, what a floor buys, and speed",
    "stores": "a sync through SQLite and Redis, and regret against the sync interval",
    "fleets": "many bandits in one sync, and stores after restarts and turnover",
    "drift": "half-lives and late clicks: their cost, and what they earn",
    "personalising": "what contextual policies earn on raw features, beside the peers",
    "contexts": "choose + update with a context against Numba and peers, batches and refits",
    "embedding": "a round in other Cython code, import time and size",
}
PACKAGES = ("cbandit", "numpy", "numba", *PEERS, "vowpalwabbit", "redis")


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = f"{models[0]}, {len(models)} cores" if models else platform.machine()
    found = [processor, platform.system(), f"Python {platform.python_version()}"]
    for package in PACKAGES:
        try:
            found.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            continue
    return ", ".join(found)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="sections:\n" + "\n".join(f"  {name:15}{what}" for name, what in SECTIONS.items()),
    )
    parser.add_argument("sections", nargs="*", help="by default, all of them")
    parser.add_argument("--effort", type=float, default=1.0, help="scales the time spent")
    parser.add_argument("--chart", type=Path, help="where the calls section writes its chart")
    parser.add_argument(
        "--skip-peers", action="store_true", help="leaves the slow peers out of personalising"
    )
    arguments = parser.parse_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {name!r}")
    if arguments.chart and "calls" not in (arguments.sections or SECTIONS):
        parser.error("--chart needs the calls section")
    if arguments.skip_peers and "personalising" not in (arguments.sections or SECTIONS):
        parser.error("--skip-peers needs the personalising section")
    extras = {
        "calls": {"chart": arguments.chart},
        "personalising": {"peers": not arguments.skip_peers},
    }
    print(machine())
    for name in arguments.sections or SECTIONS:
        options = extras.get(name, {})
        try:
            for table in import_module(f"benchmarks.{name}").run(arguments.effort, **options):
                print(f"\n{table}", flush=True)
        except (Missing, ModuleNotFoundError) as reason:
            print(f"\n### {name}: not run, because {reason}")


if __name__ == "__main__":
    main()
